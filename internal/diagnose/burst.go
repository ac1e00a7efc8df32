package diagnose

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// blame turns a cliff that has held into a finding.
func (s *saw) blame(cliff int, peak, beyond record.Rate) bool {
	drop := gain(beyond, peak)
	q, burst := s.q, s.period(cliff, drop)
	if burst > maxBurst {
		q.note("Goodput drops by %s just above MTU %d, but not at regular steps as a DMA burst limit would make it.",
			record.Percent(drop/(1+drop)), cliff+s.headers)
		return false
	}
	d := verdict.Details{Direction: record.Send, BurstBytes: burst, Limit: s.l.now.mean()}
	var peaks []string
	for payload := burst; payload <= min(s.mss, 1<<16); payload += burst {
		mtu := payload + s.headers
		d.PeakMTUs, peaks = append(d.PeakMTUs, mtu), append(peaks, strconv.Itoa(mtu))
		q.peaks[record.Number(mtu)] = true
	}
	if len(peaks) > 6 {
		peaks = append(peaks[:4], "and so on")
	}
	f := verdict.Finding{
		Cause: verdict.DMABurst, Strength: verdict.Likely,
		Headline: fmt.Sprintf("Sending is held back by a DMA burst limit of %d bytes.", burst),
		Summary: fmt.Sprintf("Sending reaches %s of the %s expected, with no loss. Goodput peaks at MTU %s and falls %s one byte above MTU %d.",
			q.under(s.l.condition).mean(), q.ceiling(s.l.now), strings.Join(peaks, ", "), record.Percent(drop/(1+drop)), cliff+s.headers),
		Evidence: []string{fmt.Sprintf("The peaks are multiples of %d plus %d bytes of IP and TCP headers.", burst, s.headers)},
		Advice:   "Only a driver that raises the burst limit can confirm and cure this; try a newer kernel, or report it.",
	}
	if perBurst, perByte, ok := s.fit(cliff, burst, peak, beyond); ok {
		d.BurstCost = perBurst
		d.UnlimitedRate = min(record.Bytes(s.mss).Over(perBurst+perByte*record.Seconds(s.mss)), q.ceiling(s.l.now))
		f.Evidence = append(f.Evidence, fmt.Sprintf("A fit gives %.2f µs for each burst and %.2f ns for each byte, which predicts %s with unlimited bursts.",
			float64(perBurst)*1e6, float64(perByte)*1e9, d.UnlimitedRate))
	}
	if register := q.run.Port().TxBurst; register != nil && *register == 0 {
		f.Evidence = append(f.Evidence, "The chip's TxConfig register says unlimited, so look at the PCIe maximum read request size.")
	} else if register != nil {
		f.Evidence = append(f.Evidence, fmt.Sprintf("The chip's TxConfig register sets bursts of %d bytes.", *register))
	}
	s.offerStopgap(&f, &d, cliff, peak)
	f.Details, f.Trials = d, slices.Concat(s.l.now, s.looked).indexes()
	q.find(f)
	return true
}

// offerStopgap proposes the MTU of the last peak, if that is faster and can carry the traffic.
func (s *saw) offerStopgap(f *verdict.Finding, d *verdict.Details, cliff int, peak record.Rate) {
	mtu := cliff + s.headers
	if gain(s.l.now.rate(), peak) < 0.02 || mtu < minIPv6MTU && s.l.now.first().Family == record.IPv6 {
		return
	}
	d.BestMTU = mtu
	f.Advice += fmt.Sprintf(" Meanwhile MTU %d gives %s.", mtu, peak)
	if mtu < minIPv6MTU {
		f.Advice += " An MTU that low turns IPv6 off on the interface."
	}
	// Below a bridge or a tunnel, the port's MTU alone would make a black hole.
	if len(s.q.run.Devices) == 1 {
		f.Remedy = s.q.remedy(verdict.Partial, "", record.Settings{setting.MTU: record.Number(mtu)})
	}
}

// fit solves time per segment = perBurst × bursts + perByte × payload.
func (s *saw) fit(cliff, burst int, peak, low record.Rate) (perBurst, perByte record.Seconds, ok bool) {
	timeAt := func(payload int, rate record.Rate) record.Seconds {
		return record.Seconds(float64(payload) * 8 / float64(max(rate, 1)))
	}
	top, bursts := min(s.mss, topPayload), record.Seconds(cliff/burst+1)
	beyond := timeAt(cliff+1, low)
	perBurst = beyond - timeAt(cliff, peak)
	// Where the wire caps the peak it hides part of the step, and the slope beyond says more.
	if wire := s.q.run.LinkAllows(record.Transfer{MSS: cliff, Headers: s.headers}); wire > 0 && peak >= 0.995*wire && top-cliff > minBurst {
		slope := (timeAt(top, s.rate(top)) - beyond) / record.Seconds(top-cliff-1)
		perBurst = max(perBurst, (beyond-slope*record.Seconds(cliff+1))/bursts)
	}
	perByte = (beyond - perBurst*bursts) / record.Seconds(cliff+1)
	// A fit that noise has bent predicts no gain, or a cost below nothing.
	return perBurst, perByte, perBurst > 0 && perByte > 0 && record.Bytes(s.mss).Over(perBurst+perByte*record.Seconds(s.mss)) > s.l.now.rate()
}

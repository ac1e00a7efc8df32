package rules

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/nicsleuth/nicsleuth/internal/diagnose/evidence"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/known"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/threshold"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
	"github.com/nicsleuth/nicsleuth/internal/stats"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// sawtooth finds a DMA burst limit.
func (j *judge) sawtooth(st *evidence.Stage) bool {
	const tooNoisy = "The rate varies too much from trial to trial to show a cliff."
	scope, sizes := j.scopeOf(st, ""), st.Sizes()
	if !st.Sending() || st.Symptom == evidence.Lossy {
		return false
	}
	if len(st.Studied(evidence.Sawtooth)) == 0 {
		// Where the search is dear, or receiving is held back too, it needs a sign that the NIC is the bottleneck.
		if back := j.received(); st.Now.Far() || back != nil && back.Symptom == evidence.Slow {
			if pushed, _ := j.pushed(st, verdict.DMABurst); !pushed.QueuedAtNIC() && !st.RingHolds(pushed) || st.Outsent(pushed) {
				return false
			}
		}
		if !st.Now.Within(threshold.Steady) && st.BusyEnd() != "" {
			j.untested(verdict.DMABurst, scope, tooNoisy)
			return false
		}
	}
	if !j.has(st, evidence.Sawtooth, verdict.DMABurst) {
		return false
	}
	for _, cliff := range sizes.Cliffs() {
		if cliff.Outcome == stats.Better {
			return j.blameBurst(st, cliff)
		}
	}
	switch {
	case len(st.Studied(evidence.Sawtooth)) == 0:
		j.untested(verdict.DMABurst, scope, "This peer does not let the segment size be set.")
	case sizes.Smooth():
		j.ruleOut(verdict.DMABurst, scope, "Goodput has no cliff between segments of %d and %d bytes.", sizes.Top()/2, sizes.Top())
	default:
		j.untested(verdict.DMABurst, scope, tooNoisy)
	}
	return false
}

// blameBurst turns a cliff that has held into a finding.
func (j *judge) blameBurst(st *evidence.Stage, cliff evidence.Cliff) bool {
	sizes := st.Sizes()
	burst, fall, mtu := sizes.Burst(cliff), record.Percent(cliff.Drop()/(1+cliff.Drop())), cliff.Payload+sizes.Headers
	if burst > threshold.MaxBurst || burst < threshold.MinBurst {
		j.remark("Goodput drops by %s just above MTU %d, but not at regular steps as a DMA burst limit would make it.", fall, mtu)
		return false
	}
	f := verdict.Finding{
		Cause: verdict.DMABurst, Strength: verdict.Likely, Details: verdict.Details{BurstBytes: burst, Limit: st.Now.Mean()},
		Headline: fmt.Sprintf("Sending is held back by a DMA burst limit of %d bytes.", burst),
		Evidence: []string{fmt.Sprintf("The peaks are multiples of %d plus %d bytes of IP and TCP headers.", burst, sizes.Headers)},
		Advice:   "Only a driver that raises the burst limit can confirm and cure this; try a newer kernel, or report it.",
	}
	d := &f.Details
	var peaks []string
	for payload := burst; payload <= min(sizes.MSS, 1<<16); payload += burst {
		d.PeakMTUs, peaks = append(d.PeakMTUs, payload+sizes.Headers), append(peaks, strconv.Itoa(payload+sizes.Headers))
	}
	if len(peaks) > 6 {
		peaks = append(peaks[:4], "and so on")
	}
	f.Summary = fmt.Sprintf("%s Goodput peaks at MTU %s and falls %s one byte above MTU %d.",
		j.describe(st), strings.Join(peaks, ", "), fall, mtu)
	if perBurst, perByte, ok := j.fitBurst(st, cliff, burst); ok {
		d.BurstCost = perBurst
		d.UnlimitedRate = min(record.Bytes(sizes.MSS).Over(perBurst+perByte*record.Seconds(sizes.MSS)), st.Ceiling())
		f.Evidence = append(f.Evidence, fmt.Sprintf("A fit gives %.2f µs for each burst and %.2f ns for each byte, "+
			"which predicts %s with unlimited bursts.", float64(perBurst)*1e6, float64(perByte)*1e9, d.UnlimitedRate))
	}
	if register := j.NIC.TxBurst; register != nil && *register == 0 {
		f.Evidence = append(f.Evidence, "The chip's TxConfig register says unlimited, so look at the PCIe maximum read request size.")
	} else if register != nil {
		f.Evidence = append(f.Evidence, fmt.Sprintf("The chip's TxConfig register sets bursts of %d bytes.", *register))
	}
	j.offerStopgap(st, &f, mtu, cliff.Peak)
	c := j.claimOn(st, f, st.Studied(evidence.Sawtooth))
	c.signs = append(c.signs, known.MTUCliff)
	return true
}

// offerStopgap proposes the MTU of the last peak, if that is faster and can carry the traffic.
func (j *judge) offerStopgap(st *evidence.Stage, f *verdict.Finding, mtu int, peak record.Rate) {
	tooLow := mtu < record.MinIPv6MTU
	if !stats.Exceeds(peak, st.Now.Rate(), threshold.StopgapGain) || tooLow && st.Now.First().Family == record.IPv6 {
		return
	}
	f.Details.BestMTU = mtu
	f.Advice += fmt.Sprintf(" Meanwhile MTU %d gives %s.", mtu, peak)
	if tooLow {
		f.Advice += " An MTU that low turns IPv6 off on the interface."
	}
	// Below a bridge or a tunnel, the port's MTU alone would make a black hole.
	if len(j.Run.Devices) == 1 {
		f.Remedy = provedRemedy(verdict.Partial, j.NIC.Name, record.Settings{setting.MTU: record.Number(mtu)})
	}
}

// fitBurst solves time per segment = perBurst × bursts + perByte × payload.
func (j *judge) fitBurst(st *evidence.Stage, c evidence.Cliff, burst int) (perBurst, perByte record.Seconds, ok bool) {
	timeAt := func(payload int, rate record.Rate) record.Seconds {
		return record.Seconds(float64(payload) * 8 / float64(max(rate, 1)))
	}
	sizes, cliff := st.Sizes(), c.Payload
	top, bursts := sizes.Top(), record.Seconds(cliff/burst+1)
	beyond := timeAt(cliff+1, c.Beyond)
	perBurst = beyond - timeAt(cliff, c.Peak)
	// Where the wire caps the peak it hides part of the step, and the slope beyond says more.
	wire := j.Run.LinkAllows(record.Transfer{MSS: cliff, Headers: sizes.Headers})
	if atTop, _ := sizes.At(top).Agreed(); atTop > 0 && wire > 0 && c.Peak >= threshold.WireCapped*wire && top-cliff > threshold.MinBurst {
		slope := (timeAt(top, atTop) - beyond) / record.Seconds(top-cliff-1)
		perBurst = max(perBurst, (beyond-slope*record.Seconds(cliff+1))/bursts)
	}
	perByte = (beyond - perBurst*bursts) / record.Seconds(cliff+1)
	// A fit that noise has bent predicts no gain, or a cost below nothing.
	unlimited := record.Bytes(sizes.MSS).Over(perBurst + perByte*record.Seconds(sizes.MSS))
	return perBurst, perByte, perBurst > 0 && perByte > 0 && unlimited > st.Now.Rate()
}

// burstBetween is the largest burst size of which a multiple lies between the payloads of two MTUs.
func burstBetween(low, high int) int {
	const headers = 52
	for burst := 1024; burst >= 256; burst /= 2 {
		if (low-headers-1)/burst != (high-headers-1)/burst {
			return burst
		}
	}
	return 0
}

package diagnose

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
	"github.com/nicsleuth/nicsleuth/internal/stats"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// On any smooth link, larger segments are at least as fast as smaller ones. A
// NIC that fetches in bursts breaks that rule: one byte past a multiple of the
// burst size costs a whole further fetch. So the search looks for a smaller
// size that is faster, and closes in on the cliff between the two.
const (
	minBurst, maxBurst = 128, 1024
	// stride is under minBurst, so that no cliff hides behind the rise around it.
	stride = 64
	// topPayload keeps the search where a burst is a large part of a segment, even with jumbo frames.
	topPayload = 1448
	leastDrop  = 0.015
	// A cliff must hold over this many fresh pairs with no overlap (p = 0.004).
	cliffPairs = 5
	// cliffAttempts bounds the searches that noise can start.
	cliffAttempts = 3
	maxUnsettled  = 3
)

const tooNoisy = "The rate varies too much from trial to trial to show a cliff."

// saw is the search of one lane.
type saw struct {
	q            *inquiry
	l            *lane
	mss, headers int
	// unsettled holds the sizes whose trials never agreed.
	unsettled map[int]bool
	looked    sample
	round     int // of fresh trials, after a search went astray
}

func (s *saw) probe(step record.Step, payload int) record.Probe {
	c := s.l.condition
	c.load.MaxSeg = payload + s.headers - s.l.now.first().Family.Headers()
	p := c.probe(step)
	p.Point = record.Number(payload + s.headers)
	return p
}

// glimpse measures a payload n times, and gives the rates from the fastest down.
func (s *saw) glimpse(payload, n int) []record.Rate {
	trials := s.q.ask(s.probe(stepSawtooth, payload), n)
	s.looked = append(s.looked, trials...)
	rates := each(trials, trial.pace)
	slices.Sort(rates)
	slices.Reverse(rates)
	return append(rates, 0)
}

// rate measures a payload until two trials agree. One misread trial would send
// the search astray, and hiccups seldom agree with each other.
func (s *saw) rate(payload int) record.Rate {
	for n := 2 + s.round; ; n++ {
		rates := s.glimpse(payload, n)
		if len(rates) < 3 || gain(rates[1], rates[0]) <= leastDrop {
			return rates[0]
		}
		if n >= 4+s.round {
			s.unsettled[payload] = true
			return rates[1]
		}
	}
}

// edge closes in on the last payload before the cliff. The rate rises within
// each tooth, so every size on the near side is faster than every size beyond.
func (s *saw) edge(low, high int) int {
	between := (s.rate(low) + s.rate(high)) / 2
	for high-low > 1 && !s.q.waiting() {
		// Noise only lowers a rate, so one fast trial settles it.
		if mid := (low + high) / 2; s.round == 0 && s.glimpse(mid, 1)[0] > between || s.rate(mid) > between {
			low = mid
		} else {
			high = mid
		}
	}
	return low
}

// holds checks a cliff on fresh trials, and gives the rates on its two sides.
func (s *saw) holds(payload int) (peak, beyond record.Rate, ok bool) {
	for n := 2; n <= maxPairs; n++ {
		before, after := s.q.pair(s.probe(stepCliff, payload), s.probe(stepCliff, payload+1), n)
		high, low := each(before, trial.pace), each(after, trial.pace)
		s.looked = slices.Concat(s.looked, before, after)
		peak, beyond = stats.Median(high), stats.Median(low)
		if len(high) == 0 || gain(slices.Max(low), slices.Max(high)) < leastDrop && gain(beyond, peak) < leastDrop {
			break
		}
		if n >= cliffPairs && gain(beyond, peak) >= leastDrop && stats.Greater(low, high) < 0.005 {
			return peak, beyond, true
		}
	}
	return 0, 0, false
}

// period finds the burst size, which divides the place of every cliff. The
// smallest divisor with a cliff that far below the known one is it.
func (s *saw) period(cliff int, drop float64) int {
	for burst := minBurst; burst <= min(cliff/2, maxBurst); burst++ {
		// Lower cliffs are at least as steep, so a third of the height parts them from noise.
		if at := cliff - burst; cliff%burst == 0 && gain(s.rate(at+1), s.rate(at)) > drop/3 &&
			gain(s.glimpse(at+1, 4)[0], s.rate(at)) > drop/4 {
			return burst
		}
	}
	return cliff
}

// sawtooth looks for a DMA burst limit.
func (q *inquiry) sawtooth(l *lane) bool {
	if !l.sending() || l.now.loss() >= lossLimit {
		return false
	}
	// Where the search is dear, or receiving is held back too, it needs a sign that the NIC is the bottleneck.
	if (l.now.far() || q.symptom(q.received()) == slow) && backlog(q.pushed(l)) < 0.5 {
		return false
	}
	if !l.now.steady() && q.busyEnd(l.now) != "" {
		q.skip(verdict.DMABurst, tooNoisy, "")
		return false
	}
	s := &saw{q: q, l: l, unsettled: map[int]bool{}}
	s.mss, s.headers = q.run.Framing(l.now.first().Transfer)
	top := min(s.mss, topPayload)
	// Whatever the burst, its last multiple lies in the upper half of the sizes.
	for high, attempts := top, 0; high > top/2 && high > minBurst && attempts < cliffAttempts && !q.waiting(); {
		low := high - stride
		if len(s.unsettled) >= maxUnsettled {
			q.skip(verdict.DMABurst, tooNoisy, "")
			return false
		}
		// A size that is a little slower than the last needs no second look: no hiccup would land there.
		if step := gain(s.glimpse(high, 1)[0], s.glimpse(low, 1)[0]); s.round == 0 && step > -0.025 && step < leastDrop/2 ||
			gain(s.rate(high), s.rate(low)) <= leastDrop {
			high, s.round = low, 0
			continue
		}
		cliff := s.edge(low, high)
		if peak, beyond, ok := s.holds(cliff); ok {
			return s.blame(cliff, peak, beyond)
		}
		attempts++
		// The search is made once more, with a further trial of each size.
		if s.round++; s.round > 1 {
			high, s.round = low, 0
		}
	}
	if len(s.looked) > 0 {
		q.ruleOut(verdict.DMABurst, "Goodput has no cliff between segments of %d and %d bytes.", top/2, top)
	}
	return false
}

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
	for payload := burst; payload <= s.mss; payload += burst {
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
	const ipv6Minimum = 1280
	mtu := cliff + s.headers
	if gain(s.l.now.rate(), peak) < 0.02 || mtu < ipv6Minimum && s.l.now.first().Family == record.IPv6 {
		return
	}
	d.BestMTU = mtu
	f.Advice += fmt.Sprintf(" Meanwhile MTU %d gives %s.", mtu, peak)
	if mtu < ipv6Minimum {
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

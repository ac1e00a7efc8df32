package diagnose

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/mat"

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
)

// saw is the search of one lane.
type saw struct {
	q            *inquiry
	l            *lane
	mss, headers int
	looked       sample
	round        int // of fresh trials, after a search went astray
}

func (s *saw) probe(step record.Step, payload int) record.Probe {
	c := s.l.condition
	c.load.MaxSeg = payload + s.headers - s.l.now.first().Family.Headers()
	p := c.probe(step)
	p.Point = record.Number(payload + s.headers)
	return p
}

// rate is the best of n trials with this payload, since noise only lowers a rate.
func (s *saw) rate(payload, n int) record.Rate {
	trials := s.q.ask(s.probe(stepSawtooth, payload), n+s.round)
	s.looked = append(s.looked, trials...)
	return slices.Max(append(each(trials, trial.pace), 0))
}

// drops reports whether the smaller payload is clearly the faster.
func (s *saw) drops(smaller, larger int, by float64) bool {
	return gain(s.rate(larger, 1), s.rate(smaller, 1)) > by && gain(s.rate(larger, 2), s.rate(smaller, 1)) > by
}

// edge closes in on the last payload before the cliff. The rate rises within
// each tooth, so every size on the near side is faster than every size beyond.
func (s *saw) edge(low, high int) int {
	for high-low > 1 && !s.q.waiting() {
		mid, between := (low+high)/2, (s.rate(low, 1)+s.rate(high, 2))/2
		if s.rate(mid, 1) > between || s.rate(mid, 2) > between {
			low = mid
		} else {
			high = mid
		}
	}
	return low
}

// holds checks a cliff on fresh trials, and gives its height.
func (s *saw) holds(payload int) (drop float64, ok bool) {
	for n := 2; n <= cliffPairs+2; n++ {
		before, after := s.q.pair(s.probe(stepCliff, payload), s.probe(stepCliff, payload+1), n)
		high, low := each(before, trial.pace), each(after, trial.pace)
		s.looked = slices.Concat(s.looked, before, after)
		if drop = gain(stats.Median(low), stats.Median(high)); drop < leastDrop {
			break
		}
		if n >= cliffPairs && stats.Greater(low, high) < 0.005 {
			return drop, true
		}
	}
	return 0, false
}

// period finds the burst size, which divides the place of every cliff. The
// smallest divisor with a cliff that far below the known one is it.
func (s *saw) period(cliff int, drop float64) int {
	for burst := minBurst; burst <= min(cliff/2, maxBurst); burst++ {
		if cliff%burst != 0 {
			continue
		}
		// Lower cliffs are at least as steep, so a third of the height parts them from noise.
		at, n := cliff-burst, 2
		height := func() float64 { return gain(s.rate(at+1, n), s.rate(at, n)) }
		if h := math.Abs(height()); h > drop/6 && h < drop*2/3 {
			n = 4
		}
		if height() > drop/3 {
			return burst
		}
	}
	return cliff
}

// sawtooth looks for a DMA burst limit.
func (q *inquiry) sawtooth(l *lane) bool {
	// On a long path this would take minutes, so it needs a sign that the NIC is the bottleneck.
	if !l.sending() || l.now.loss() >= lossLimit || l.now.far() && backlog(l.now) < 0.5 {
		return false
	}
	s := &saw{q: q, l: l}
	s.mss, s.headers = q.run.Framing(l.now.first().Transfer)
	top := min(s.mss, topPayload)
	// Whatever the burst, its last multiple lies in the upper half of the sizes.
	for high, attempts := top, 0; high > top/2 && high > minBurst && attempts < cliffAttempts && !q.waiting(); {
		low := high - stride
		if !s.drops(low, high, leastDrop) {
			high, s.round = low, 0
			continue
		}
		cliff := s.edge(low, high)
		if drop, ok := s.holds(cliff); ok {
			return s.blame(cliff, drop)
		}
		attempts++
		// One misread trial sends the search astray, so it is made once more with a trial more.
		if s.round++; s.round > 1 {
			high, s.round = low, 0
		}
	}
	if len(s.looked) > 0 {
		q.ruleOut(verdict.DMABurst, "Goodput has no cliff between segments of %d and %d bytes.", top/2, top)
	}
	return false
}

func (s *saw) blame(cliff int, drop float64) bool {
	q, burst := s.q, s.period(cliff, drop)
	if burst > maxBurst {
		q.note("Goodput drops by %s just above MTU %d, but not at regular steps as a DMA burst limit would make it.",
			record.Percent(drop/(1+drop)), cliff+s.headers)
		return false
	}
	// The cliff below fills out the curve, and gives the fit a second tooth.
	if below := cliff - burst; below > 0 {
		s.rate(below, 1)
	}
	s.rate(cliff-min(burst/2, 256), 1)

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
			s.l.now.mean(), q.ceiling(s.l.now), strings.Join(peaks, ", "), record.Percent(drop/(1+drop)), cliff+s.headers),
		Evidence: []string{fmt.Sprintf("The peaks are multiples of %d plus %d bytes of IP and TCP headers.", burst, s.headers)},
		Advice:   "Only a driver that raises the burst limit can confirm and cure this; try a newer kernel, or report it.",
	}
	if perBurst, perByte, ok := s.fit(burst); ok {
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
	s.offerStopgap(&f, &d, cliff)
	f.Details, f.Trials = d, slices.Concat(s.l.now, s.looked).indexes()
	q.find(f)
	return true
}

// offerStopgap proposes the MTU of the last peak, if that is faster and can carry the traffic.
func (s *saw) offerStopgap(f *verdict.Finding, d *verdict.Details, cliff int) {
	const ipv6Minimum = 1280
	peak := s.q.ask(s.probe(stepCliff, cliff), cliffPairs)
	mtu := cliff + s.headers
	if gain(s.l.now.rate(), peak.rate()) < 0.02 || mtu < ipv6Minimum && s.l.now.first().Family == record.IPv6 {
		return
	}
	d.BestMTU = mtu
	f.Advice += fmt.Sprintf(" Meanwhile MTU %d gives %s.", mtu, peak.mean())
	if mtu < ipv6Minimum {
		f.Advice += " An MTU that low turns IPv6 off on the interface."
	}
	// Below a bridge or a tunnel, the port's MTU alone would make a black hole.
	if len(s.q.run.Devices) == 1 {
		f.Remedy = s.q.remedy(verdict.Partial, "", record.Settings{setting.MTU: record.Number(mtu)})
	}
}

// fit solves time per segment = perBurst × bursts + perByte × payload by least
// squares, over the sizes at which the wire is not the limit.
func (s *saw) fit(burst int) (perBurst, perByte record.Seconds, ok bool) {
	byPayload := map[int][]record.Rate{}
	for _, t := range s.looked {
		byPayload[t.MSS] = append(byPayload[t.MSS], t.pace())
	}
	var terms, times []float64
	for payload := 1; payload <= topPayload; payload++ {
		rate := stats.Median(byPayload[payload])
		if wire := s.q.run.LinkAllows(record.Transfer{MSS: payload, Headers: s.headers}); rate > 0 && (wire == 0 || rate < 0.99*wire) {
			terms = append(terms, math.Ceil(float64(payload)/float64(burst)), float64(payload))
			times = append(times, float64(payload)*8/float64(rate))
		}
	}
	var solution mat.VecDense
	if len(times) < 3 || solution.SolveVec(mat.NewDense(len(times), 2, terms), mat.NewVecDense(len(times), times)) != nil {
		return 0, 0, false
	}
	perBurst, perByte = record.Seconds(solution.AtVec(0)), record.Seconds(solution.AtVec(1))
	return perBurst, max(perByte, 0), perBurst > 0
}

package diagnose

import (
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/record"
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
	for high, attempts := top, 0; high > top/2 && high > minBurst && !q.waiting(); {
		low := high - stride
		if len(s.unsettled) >= maxUnsettled || attempts >= cliffAttempts {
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

package meter

import (
	"sort"
	"time"

	"github.com/nicsleuth/nicsleuth/internal/record"
)

// point is the payload that had arrived by some time since the trial began.
type point struct {
	at      time.Duration
	arrived record.Bytes
}

// trace is the history of arrivals, in bounded memory however long a trial lasts.
type trace struct {
	points  []point       // the origin, then each sample that showed progress
	spacing time.Duration // the least time between kept points, once thinned
}

const (
	maxPoints = 4096
	// longestStep is the time that 64 kB, which one ACK may cover, takes at 10
	// Mbit/s. An arrival is spread over the gap before it up to this length;
	// the rest of a longer gap was a stall.
	longestStep = 60 * time.Millisecond
)

func newTrace() *trace { return &trace{points: make([]point, 1, maxPoints)} }

func (t *trace) last() point { return t.points[len(t.points)-1] }

func (t *trace) add(p point) {
	n := len(t.points)
	switch {
	case p.arrived <= t.last().arrived:
		return
	case n > 1 && t.last().at-t.points[n-2].at < t.spacing:
		t.points[n-1] = p
		return
	case n == maxPoints:
		for i := range n / 2 {
			t.points[i] = t.points[2*i]
		}
		t.points, t.spacing = t.points[:n/2], p.at/(maxPoints/2)
	}
	t.points = append(t.points, p)
}

// by is the payload that had arrived by a time.
func (t *trace) by(at time.Duration) float64 {
	i := sort.Search(len(t.points), func(i int) bool { return t.points[i].at > at })
	if i == 0 {
		return 0
	}
	before := t.points[i-1]
	if i == len(t.points) {
		return float64(before.arrived)
	}
	after := t.points[i]
	from := max(before.at, after.at-longestStep-2*t.spacing)
	return float64(before.arrived) + float64(after.arrived-before.arrived)*float64(max(at-from, 0))/float64(after.at-from)
}

// slices is the goodput of n equal parts of a span.
func (t *trace) slices(from, to time.Duration, n int) []record.Rate {
	part := (to - from) / time.Duration(n)
	if part <= 0 {
		return nil
	}
	rates := make([]record.Rate, n)
	for i := range rates {
		start := from + time.Duration(i)*part
		rates[i] = record.Rate((t.by(start+part) - t.by(start)) * 8 / part.Seconds())
	}
	return rates
}

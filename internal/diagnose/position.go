package diagnose

import (
	"fmt"
	"maps"
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// Capturing goes on until this many TSO packets have been seen to lose
// something, and with fewer than the least it names no position.
const (
	enoughDamaged = 40
	leastDamaged  = 8
	maxCaptures   = 4
)

// locateLoss says which segment of a TSO packet is lost.
func (q *inquiry) locateLoss(l *lane, c *cure, f *verdict.Finding) {
	p := l.probe(stepCapture)
	p.Capture = true
	var seen record.Segments
	for n := 1; n <= maxCaptures && seen.Damaged < enoughDamaged && (seen.Whole < leastDamaged || seen.Whole < seen.Damaged); n++ {
		s := q.ask(p, n)
		if len(s) < n || s[n-1].Segments == nil {
			return
		}
		if why := s[n-1].Segments.Unavailable; why != "" {
			q.note("Could not tell which segment is lost: %s.", why)
			return
		}
		seen = addSegments(seen, *s[n-1].Segments)
		f.Trials = append(f.Trials, s[n-1].index)
	}
	f.Details.Segments = &seen
	if seen.Damaged < leastDamaged {
		q.note("Too few losses were captured to tell which segment is lost.")
		return
	}
	f.Details.LostSegment = lostSegment(seen, c.with.loss())
	what := map[verdict.LostSegment]string{
		verdict.LostFirst: "The first segment of a TSO packet is what goes missing",
		verdict.LostLast:  "The last segment of a TSO packet is what goes missing",
		verdict.LostWhole: "TSO packets go missing whole",
		verdict.LostAny:   "Segments go missing at any place in a TSO packet",
	}[f.Details.LostSegment]
	share := func(t record.Tally) string {
		if t.Sent == 0 {
			return "none sent"
		}
		return record.Percent(t.Share())
	}
	f.Evidence = append(f.Evidence, fmt.Sprintf("%s. Lost: first %s, middle %s, last %s; packets not offloaded %s.",
		what, share(seen.First), share(seen.Middle), share(seen.Last), share(seen.Plain)))
}

// lostSegment reads the position from the tallies, given the share that is
// lost even with TSO off.
func lostSegment(s record.Segments, background float64) verdict.LostSegment {
	own := func(t record.Tally) float64 { return max(t.Share()-background, 0) }
	first, middle, last := own(s.First), own(s.Middle), own(s.Last)
	// Chance alone loses both segments of a small packet now and then, and
	// background loss damages large packets that the fault has spared.
	fromFault := float64(s.Damaged) - background*float64(s.First.Sent+s.Middle.Sent+s.Last.Sent)
	switch {
	case float64(s.Whole) >= 0.6*fromFault && s.Whole >= leastDamaged/2:
		return verdict.LostWhole
	case first > 4*max(middle, last):
		return verdict.LostFirst
	case last > 4*max(middle, first):
		return verdict.LostLast
	}
	return verdict.LostAny
}

func addSegments(a, b record.Segments) record.Segments {
	add := func(x, y record.Tally) record.Tally {
		return record.Tally{Sent: x.Sent + y.Sent, Lost: x.Lost + y.Lost}
	}
	sum := record.Segments{
		First: add(a.First, b.First), Middle: add(a.Middle, b.Middle), Last: add(a.Last, b.Last), Plain: add(a.Plain, b.Plain),
		Damaged: a.Damaged + b.Damaged, Whole: a.Whole + b.Whole,
	}
	sizes := map[int]record.Tally{}
	for _, t := range slices.Concat(a.BySize, b.BySize) {
		sizes[t.Size] = add(sizes[t.Size], t.Tally)
	}
	for _, size := range slices.Sorted(maps.Keys(sizes)) {
		sum.BySize = append(sum.BySize, record.SizeTally{Size: size, Tally: sizes[size]})
	}
	return sum
}

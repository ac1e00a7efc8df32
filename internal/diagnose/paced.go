package diagnose

import (
	"math"
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/record"
)

// paced measures at a set rate, and reports whether the loss in like is still
// there. To call it gone takes a trial long enough for a score of losses, even
// if whole TSO packets are what is lost.
func (q *inquiry) paced(c condition, rate record.Rate, like sample) (s sample, stays bool) {
	keeps := func(share float64) bool { return s.loss() >= share*like.loss() }
	const least = 0.25

	slowed := c
	slowed.load.Pace = record.Rate(math.Round(float64(max(rate, 2*record.Mbit))))
	for _, bytesPerLoss := range []float64{1500, 40_000} {
		lossesPerSecond := float64(slowed.load.Pace) / 8 / bytesPerLoss * max(like.loss(), 1e-6)
		time := record.Seconds(math.Round(10*min(max(20/lossesPerSecond, 0.3, 6*float64(like.minRTT())), 2.5)) / 10)
		if time == slowed.load.Time || len(s) > 0 && keeps(least) {
			break
		}
		slowed.load.Time = time
		s = append(s, q.ask(slowed.probe(stepPaced), 1)...)
	}
	// A loss that fell but did not vanish may be luck on either side, as each
	// figure can rest on a handful of packets. So both are measured further.
	if !keeps(least) && keeps(least/10) {
		like = slices.Concat(like, q.ask(c.probe(stepPaced), 3))
		s = union(s, q.ask(slowed.probe(stepPaced), 3))
	}
	return s, keeps(least)
}

package diagnose

import (
	"gonum.org/v1/gonum/stat/combin"

	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
	"github.com/nicsleuth/nicsleuth/internal/stats"
)

const (
	// A cure for loss must leave at most this share of it.
	lossRatio = 0.4
	// significance is for an effect that is small enough to be noise. Six pairs
	// with no overlap reach it, and each overlap takes more pairs.
	significance = 0.0011
	maxPairs     = 10
)

// cure is a change that made a symptom go and come back.
type cure struct {
	candidate
	without, with sample
	p             float64
}

// gains reports whether a change that led to a rate did enough to blame a
// setting. Screening passes a share of the bar that is less than 1.
func (q *inquiry) gains(without, with sample, rate record.Rate, share float64) bool {
	ceiling, least := q.ceiling(without), 0.08
	full := ceiling > 0 && rate >= fullRate*ceiling
	switch {
	case q.busyEnd(without) != "":
		least = 0.5 // almost any change moves the rate of a host that is short of CPU
	case full:
		least = 0.04
	}
	// Offloads change how TCP copes with a path that loses packets. A gain that
	// leaves that loss in place, and the rate short, says nothing of the NIC.
	if without.loss() >= lossLimit/20 && !full && !shedsLoss(without, with) {
		return false
	}
	return gain(without.rate(), rate) >= share*least
}

// confirm sets a candidate against the lane's present condition on fresh,
// interleaved trials. Those that picked it are left out, since they were
// picked for looking good.
func (q *inquiry) confirm(l *lane, c candidate) *cure {
	step := stepConfirm + record.Step(" "+c.changes().String())
	byLoss := q.symptom(l.now) == lossy
	for n := 2; n <= 2*maxPairs; n++ {
		without, with := q.pair(l.probe(step), c.condition.probe(step), n)
		if with == nil {
			break
		}
		e := q.effectOnRate(without, with)
		if byLoss {
			e = effectOnLoss(without, with)
		}
		// A tenfold effect with no overlap needs no more than five pairs
		// (p = 0.004), or four (p = 0.014) where each takes seconds.
		enough := 5
		if without.far() || setting.DropsLink(c.changes()) {
			enough = 4
		}
		if e.large && (e.p <= significance || e.huge && n >= enough && e.p <= 1.01/float64(combin.Binomial(2*n, n))) {
			if byLoss && !q.lossIsOwn(l, without, with) {
				q.ruleOut(c.options[0].cause, "%s ends the loss only by sending slower: so do the original settings, when paced.", setting.Describe(c.changes()))
				return nil
			}
			return &cure{c, without, with, e.p}
		}
		// Where few packets are lost, some trials lose none even without the cure.
		// Such ties weaken the test, so a tenfold effect gets more pairs to outweigh them.
		tied := byLoss && e.large && e.huge
		if !tied && (n >= maxPairs || e.futile && n >= 3 || e.p > 0.3 && n >= 4) {
			break
		}
	}
	for _, o := range c.options {
		q.ruleOut(o.cause, "%s seemed to help once, but not reliably on fresh trials.", setting.Describe(o.changes))
	}
	return nil
}

// effect is the size and the certainty of a difference between two samples.
type effect struct {
	p                   float64
	futile, large, huge bool
}

func effectOnLoss(without, with sample) effect {
	// A connection that has backed off may lose nothing in the measured window,
	// while the warm-up may hold the overshoot of slow start. Either view counts.
	p := 1.0
	for _, view := range []func(trial) float64{trial.loss, trial.wholeLoss} {
		// A stall hides its losses, so it must never pass for a cure.
		after := each(with, func(t trial) float64 {
			if t.Outcome == record.Stalled {
				return 1
			}
			return view(t)
		})
		p = min(p, stats.Greater(after, each(without, view)))
	}
	before, left := without.loss(), with.loss()
	return effect{
		p:      p,
		futile: left > 1.5*lossRatio*before,
		large:  left <= lossRatio*before && before-left >= lossLimit/2,
		huge:   left <= before/10,
	}
}

func (q *inquiry) effectOnRate(without, with sample) effect {
	return effect{
		p:      stats.Greater(without.rates(), with.rates()),
		futile: !q.gains(without, with, with.rate(), 0.5),
		large:  q.gains(without, with, with.rate(), 1),
		huge:   with.rate() >= 10*without.rate(),
	}
}

// lossIsOwn guards against a change that ends loss merely by slowing the
// sender below some bottleneck's rate. If the cure is no faster, the original
// settings must lose packets at a gentle rate too.
func (q *inquiry) lossIsOwn(l *lane, without, with sample) bool {
	if gain(without.rate(), with.rate()) >= 0.1 {
		return true
	}
	_, stays := q.paced(l.condition, 0.7*min(without.rate(), with.rate()), without)
	return stays
}

package diagnose

import (
	"cmp"
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// Screening takes a trial or two of each change. It only picks candidates:
// nothing is blamed until confirm has repeated the effect on fresh trials.

// candidate is one or more options that were screened together.
type candidate struct {
	options   []option
	condition condition
	seen      sample
	// help is how much of the symptom went away, on the lane's scale; 0 if it did not promise.
	help float64
}

func (c candidate) changes() record.Settings {
	changes := record.Settings{}
	for _, o := range c.options {
		changes = changes.With(o.changes)
	}
	return changes
}

// findCure looks for the smallest change that helps a lane, and proves it.
func (q *inquiry) findCure(l *lane) *cure {
	options := q.options(l)
	harmless := combinable(options, func(o option) bool { return !o.risky() })
	var partial []candidate
	cleared := false
	for i, o := range options {
		// Loss that survives all the harmless changes at once survives each of
		// them, which saves many trials. So does slowness, but for a host that
		// the changes slow down, so on a short path each is tried anyway.
		if i == 1 && len(harmless) > 2 && (q.symptom(l.now) == lossy || l.now.stalled() || l.now.far() || len(l.changes) > 0) {
			all := q.screen(l, harmless...)
			cleared = len(all.seen) > 0 && all.help == 0
			if cleared {
				q.acquit(l, all)
			}
		}
		if cleared && slices.ContainsFunc(harmless, o.same) {
			continue
		}
		switch c := q.screen(l, o); {
		case c.help == 0:
			q.acquit(l, c)
		case !q.cured(l, c.seen):
			partial = append(partial, c)
		default:
			if proof := q.confirm(l, q.narrow(l, c, options)); proof != nil {
				return proof
			}
		}
	}
	// Each attempt is another chance of a fluke, so only the best two are made.
	slices.SortStableFunc(partial, func(a, b candidate) int { return cmp.Compare(b.help, a.help) })
	for _, c := range partial[:min(len(partial), 2)] {
		if proof := q.confirm(l, q.narrow(l, c, options)); proof != nil {
			return proof
		}
	}
	if q.symptom(l.now) == unjudged {
		return nil
	}
	return q.combine(l, options)
}

func (o option) same(other option) bool {
	return o.while == other.while && o.device == other.device && o.only == other.only
}

// combinable picks the options that can be in force together.
func combinable(options []option, keep func(option) bool) (set []option) {
	for _, o := range options {
		if !o.alone && o.device == options[0].device && keep(o) {
			set = append(set, o)
		}
	}
	return set
}

func (q *inquiry) screen(l *lane, options ...option) candidate {
	c := candidate{options: options}
	c.condition = l.with(options[0].device, c.changes())
	c.seen = q.ask(c.condition.probe(stepScreen), 1)
	c.help = q.help(l, c.seen)
	// One hiccup of the host can hide a gain, or an unlucky burst of loss a cure.
	// But a hiccup would hardly land on the very rate that the lane had before.
	moved := gain(l.now.rate(), c.seen.rate())
	hiccup := q.symptom(l.now) == slow && !c.seen.stalled() && !options[0].risky() && len(options) == 1 &&
		(moved > 0.015 || moved < -0.015 && !c.seen.far())
	borderline := q.symptom(l.now) == lossy && c.seen.loss() < 0.6*l.now.loss()
	if c.help == 0 && (hiccup || borderline) {
		if again := q.ask(c.condition.probe(stepScreen), 2); len(again) == 2 {
			c.seen, c.help = again, q.help(l, again[1:])
		}
	}
	return c
}

// help scores a change: the share of the loss that it removed or, where
// nothing was being lost, the share of its own rate that it added.
func (q *inquiry) help(l *lane, with sample) float64 {
	if len(with) == 0 || with.stalled() {
		return 0
	}
	if q.symptom(l.now) == lossy {
		if !shedsLoss(l.now, with) {
			return 0
		}
		return 1 - with.loss()/l.now.loss()
	}
	if !q.gains(l.now, with, with.best(), 0.75) {
		return 0
	}
	return float64(1 - l.now.rate()/with.best())
}

// shedsLoss reports whether most of a loss is gone, in enough traffic for that not to be luck.
func shedsLoss(without, with sample) bool {
	const leastExpected = 6 // segments
	mss, sent := max(without.first().MSS, 1), with.pooled()
	return sent != nil && with.loss() <= lossRatio*without.loss() && without.loss()*float64(sent.Sent) >= float64(leastExpected*mss)
}

// cured reports whether a sample is free of the lane's symptom.
func (q *inquiry) cured(l *lane, with sample) bool {
	if q.symptom(l.now) == lossy {
		return with.loss() < lossLimit/4
	}
	return q.ceiling(with) > 0 && with.best() >= fullRate*q.ceiling(with)
}

// narrow prefers a lesser change that a candidate drags along, if that does
// about as well. Turning checksums off cures a TSO fault, but is not its cause.
func (q *inquiry) narrow(l *lane, c candidate, options []option) candidate {
	for _, o := range options {
		if o.device == c.condition.device && implies(c.changes(), o.changes) {
			lesser := q.screen(l, o)
			// Overlooking it would blame the wrong setting, so it gets one more trial,
			// and on a long path the one that screening saved as well.
			most := len(lesser.seen) + 1
			if lesser.seen.far() && q.symptom(l.now) == slow {
				most = 3
			}
			for n := len(lesser.seen); n > 0 && n < most && lesser.help < 0.7*c.help; n++ {
				more := q.ask(lesser.condition.probe(stepScreen), n+1)
				lesser.help = q.help(l, more[min(len(more), n):])
			}
			if lesser.help >= 0.7*c.help {
				return lesser
			}
		}
	}
	return c
}

// combine tries every change at once, and if that helps, drops each one that it can do without.
func (q *inquiry) combine(l *lane, options []option) *cure {
	set := combinable(options, func(o option) bool { return q.refusal(l.with(o.device, o.changes)) == nil })
	if len(set) < 2 {
		return nil
	}
	best := q.screen(l, set...)
	if best.help == 0 {
		return nil
	}
	// The broadest go first, so that the narrower ones stay.
	for _, o := range slices.Backward(set) {
		if rest := slices.DeleteFunc(slices.Clone(best.options), o.same); len(rest) > 0 {
			if c := q.screen(l, rest...); c.help >= 0.7*best.help {
				best = c
			}
		}
	}
	return q.confirm(l, best)
}

// acquit records why a screened change is not the cure.
func (q *inquiry) acquit(l *lane, c candidate) {
	change := setting.Describe(c.changes())
	if len(c.options) > 1 {
		change = "this and the other harmless changes made at once"
	}
	for _, o := range c.options {
		refusal := q.refusal(c.condition)
		switch {
		case len(c.seen) == 0 && refusal != nil && refusal.Outage:
			q.skip(o.cause, "With "+setting.Describe(o.changes)+" no traffic got through, so it was rolled back: "+refusal.Why+".", "")
		case len(c.seen) == 0 && refusal != nil:
			q.skip(o.cause, "Asked for "+setting.Describe(o.changes)+", but "+refusal.Why+".", "")
		case q.symptom(l.now) == lossy:
			q.ruleOut(o.cause, "With %s, %s is still retransmitted.", change, c.seen.retransmitted())
		default:
			q.ruleOut(o.cause, "With %s the rate is %s, against %s.", change, c.seen.mean(), l.now.mean())
		}
	}
}

// acquitRest rules out the offloads that were still on when a cure left a lane clean.
func (q *inquiry) acquitRest(c *cure) {
	for _, cause := range []verdict.Cause{verdict.TxChecksum, verdict.ScatterGather} {
		q.ruleOut(cause, "The fault is gone with %s while %s stays as it was.", setting.Describe(c.changes()), cause.Title())
	}
}

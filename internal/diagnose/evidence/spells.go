package evidence

import (
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/diagnose/threshold"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/stats"
)

// A fault that comes and goes strikes some trials and spares others, whatever the settings. This file tells that
// from chance, for every kind of traffic.

// StepOneWay files the trials of one direction that are made between those of both at once.
const StepOneWay record.Step = "one-way"

// Struck picks the trials of a sample that plainly lost packets or stalled, or came to more harm than the
// link's ordinary loss explains.
func (st *Stage) Struck(s Sample) Sample {
	if st.Load.Bulk() {
		return s.Where(func(t Trial) bool { return t.losesPlainly() || t.Stalled() && !t.Blocked })
	}
	if s.Harm().Hit == 0 {
		return nil
	}
	allowed := stats.Exactly(st.set.allowedHarm(s))
	return s.Where(func(t Trial) bool {
		return t.damaged() || stats.Compare(allowed, Sample{t}.harms(), stats.Bar{}).Outcome == stats.Better
	})
}

// spells is the course of a stage's fault in time.
type spells struct {
	// spared are the trials that were so long and clean that the fault which struck others cannot have been at work.
	struck, spared Sample
	// count is the number of separate spells, and latest the trials that the last one struck.
	count  int
	latest Sample
}

func (st *Stage) spells() *spells {
	if st.inTime != nil {
		return st.inTime
	}
	all := st.All()
	c := &spells{struck: st.Struck(all)}
	if st.inTime = c; len(c.struck) == 0 {
		return c
	}
	// missed counts the losses that the clean trials since the last one should have had.
	due, missed, clean := st.lossesDue(c.struck), float64(threshold.AmpleLosses), Sample{}
	for _, t := range all {
		if slices.Contains(c.struck, t) {
			if missed >= threshold.AmpleLosses {
				c.count, c.latest = c.count+1, nil
			}
			missed, clean, c.latest = 0, nil, append(c.latest, t)
		} else if n := due(t); n > 0 {
			if missed, clean = missed+n, append(clean, t); missed >= threshold.AmpleLosses {
				c.spared, clean = append(c.spared, clean...), nil
			}
		}
	}
	return c
}

// lossesDue gives how many bursts of loss a clean trial would have had, if it had fared like the struck ones.
// That is 0 for a trial that was not clean.
func (st *Stage) lossesDue(struck Sample) func(Trial) float64 {
	if !st.Load.Bulk() {
		share := struck.harms().Mean
		return func(t Trial) float64 {
			if harm := t.harm(); harm.Hit == 0 {
				return share * harm.Of / struck.burst()
			}
			return 0
		}
	}
	share, ceiling := struck.Loss(), st.set.Ceiling(st.All())
	if struck.Count(Trial.Stalled) > 0 {
		share = 1
	}
	return func(t Trial) float64 {
		if needed(withWarmUp(t.Transfer)) > 0 || t.Goodput < threshold.NearlyAsFast*ceiling {
			return 0
		}
		return share * float64(max(t.Total, t.Delivered)) / tsoPacket
	}
}

// ComesAndGoes reports whether the flow loses packets in spells, and nothing between them.
func (st *Stage) ComesAndGoes() bool {
	c := st.spells()
	return c.count >= threshold.Recurring && len(c.struck) >= threshold.OddTrials
}

// SpellsArePlain reports whether a spell loses so much that a brief trial shows it. More trials then fit into one.
func (st *Stage) SpellsArePlain() bool {
	return st.Load.Bulk() && st.Sending() && st.ComesAndGoes() && st.spells().struck.Loss() >= threshold.PlainLoss
}

// SpellsAreSevere reports whether the flow stops in spells, or loses more in them than a busy receiver does.
func (st *Stage) SpellsAreSevere() bool {
	struck := st.spells().struck
	return st.ComesAndGoes() &&
		(struck.Count(Trial.Stalled) >= threshold.Recurring || struck.Loss() >= threshold.PlainLoss)
}

// MayComeBack reports whether a loss has started or stopped by itself, so that only more trials can tell
// an accident from a spell. One that has gone on for long is studied as it is.
func (st *Stage) MayComeBack() bool {
	c := st.spells()
	if len(c.spared) == 0 || st.ComesAndGoes() || len(st.Cures) > 0 && !st.Loses() {
		return false
	}
	quiet := st.QuietFor()
	return quiet < threshold.QuietTime && (quiet > 0 || 2*c.latest.Lasted() < threshold.QuietTime || !st.Loses()) &&
		st.set.Made(st.Probe(StepRepeat)).Lasted() < threshold.OddTrials*threshold.QuietTime
}

// QuietFor is how long the flow has run under the stage's settings since its last loss.
func (st *Stage) QuietFor() record.Seconds { return st.All().quietSince(st.spells().struck) }

// HarmedAtFirst reports whether the first trials of traffic other than bulk TCP came to harm, whatever later ones did.
func (st *Stage) HarmedAtFirst() bool {
	first := st.set.Made(st.Probe(StepBaseline))
	return !st.Load.Bulk() && len(first) > 0 && st.set.harmed(first) && !st.hasOneWayLoss()
}

// SoundOneWay reports whether bulk TCP neither loses packets nor stalls in either direction alone.
// Only then can both directions at once show a fault of their own.
func (set *Set) SoundOneWay() bool {
	return !slices.ContainsFunc(set.Flows, func(f *Flow) bool { return f.Baseline.Loses() || f.Baseline.Now.Stalled() })
}

func (st *Stage) hasOneWayLoss() bool {
	return st.Load.Traffic == record.BothWays && !st.set.SoundOneWay()
}

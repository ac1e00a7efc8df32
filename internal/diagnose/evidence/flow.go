package evidence

import (
	"cmp"
	"math"
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/diagnose/threshold"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/record/mix"
	"github.com/nicsleuth/nicsleuth/internal/stats"
)

// Flow is one kind of traffic, in one direction, over one IP version.
type Flow struct {
	// Baseline is what it did with the settings as they were found.
	Baseline *Stage
	// Stages follow the investigation: each has the cure of the one before in force.
	Stages []*Stage
}

// Last is the stage with every cure in force.
func (f *Flow) Last() *Stage { return f.Stages[len(f.Stages)-1] }

// Loads lists the flows that a run's peer can carry.
func Loads(run *record.Run) []record.Load {
	if !run.Peer.Carries(record.BulkTCP) {
		return nil
	}
	if run.Peer.ReceiveOnly {
		return []record.Load{{Direction: record.Receive}}
	}
	loads := []record.Load{{Direction: record.Send}}
	if run.Peer.OtherFamily {
		loads = append(loads, record.Load{Direction: record.Send, Family: run.Peer.Family.Other()})
	}
	if !run.Peer.SendOnly {
		loads = append(loads, record.Load{Direction: record.Receive})
	}
	return loads
}

func (set *Set) flow(load record.Load) *Flow {
	baseline := func(c Condition) *Stage { return set.NewStage(c, set.Made(c.Probe(StepBaseline))) }
	f := &Flow{Baseline: baseline(Condition{Load: load})}
	st := f.Baseline
	// A fault in one direction can hurt the other through its acknowledgements,
	// so a flow may have been measured again with another's cure in force.
	for _, t := range set.Trials {
		if c := ConditionOf(t.Probe); t.Step == StepBaseline && c.atOnce() == load && !c.Equal(st.Condition) {
			if again := baseline(c); !set.ReachesOneEnd(again) {
				st = again
			}
		}
	}
	for {
		st.readProofs()
		// A fault that outlasts its trigger spoils the trials so far. They are made again, each after a wait.
		if wait := st.recovery(); st.Cure == nil && wait > 0 {
			slow := *st
			slow.Load.Settle, slow.Proofs, slow.derived = wait, nil, derived{}
			st = &slow
			st.readProofs()
		}
		if f.Stages = append(f.Stages, st); st.Cure == nil {
			return f
		}
		cure := st.Remedy()
		next := set.NewStage(cure.Condition, cure.With)
		next.Cures = append(slices.Clone(st.Cures), cure)
		st.until = st.Cure.With[len(st.Cure.With)-1].Index
		st = next
	}
}

// Symptom is what is wrong with a sample. Each is worse than the one before.
type Symptom int

// The symptoms.
const (
	Sound    Symptom = iota
	Unjudged         // no loss to speak of, and nothing says what rate to expect
	Slow
	Lossy
)

// SymptomOf says what is wrong with a sample.
func (set *Set) SymptomOf(s Sample) Symptom {
	switch bulk := s.First().Load.Bulk(); {
	case !bulk && set.harmed(s):
		return Lossy
	case !bulk:
		return Sound
	case s.Loss() >= threshold.Lossy:
		return Lossy
	}
	return set.symptomOfRate(s)
}

func (set *Set) symptomOfRate(s Sample) Symptom {
	switch reached := s.Count(func(t Trial) bool { return set.atCeiling(s, t.Goodput) }); {
	case s.Stalled():
		return Slow
	case set.Ceiling(s) == 0:
		return Unjudged
	case reached < min(len(s), threshold.FullRateTrials):
		return Slow
	}
	return Sound
}

// Stage is a flow under one state of the settings, with the experiments that started from there.
type Stage struct {
	set *Set
	// paste is the device of a pasted test, and otherwise nil.
	paste *Device
	Condition
	// Now is what the flow does in this state.
	Now     Sample
	Symptom Symptom
	// SlightLoss is set if it loses too little to be Lossy, but steadily.
	SlightLoss bool
	// Cures are those of this flow that are in force.
	Cures []*Proof

	// Proofs are the changes that were put to the proof, and Cure is the first that stood.
	Proofs []*Proof
	Cure   *Proof
	// SizeLimit is set if the Cure is TSO off, and a limit on packets' size did as well.
	SizeLimit *Proof

	// Tagging is set if the Cure is TSO off, and leaving VLAN tags to the kernel did as well.
	Tagging *Proof
	// until is the last trial that can belong to this stage's search.
	until int
	derived
}

// derived is what is worked out of a stage when first asked for.
type derived struct {
	candidates []Candidate
	screenings []Screening
	inTime     *spells
	toHold     *Condition
}

// NewStage is a flow that does what a sample shows.
func (set *Set) NewStage(c Condition, now Sample) *Stage {
	if repeated := set.Made(c.Probe(StepRepeat)); len(repeated) > 0 {
		now = Union(now, repeated)
	}
	st := &Stage{set: set, Condition: c, Now: now, Symptom: set.SymptomOf(now), until: math.MaxInt}
	switch {
	case st.hasOneWayLoss():
		st.Symptom = Sound // the loss is judged in the flow that has it alone
	case st.Symptom == Lossy && now.overshoots():
		st.Symptom = set.symptomOfRate(now)
	case len(now) > 0 && st.ComesAndGoes():
		st.Symptom = Lossy
	}
	// Where a queue beyond this NIC holds a flow back, its overflow is to be expected.
	congested := st.Symptom == Slow && now.Queueing() && !now.QueuedAtNIC() && !st.queuesWithoutLoss()
	st.SlightLoss = c.Load.Bulk() && st.Symptom != Lossy && !now.Stalled() && !congested && now.LosesSteadily()
	return st
}

// queuesWithoutLoss reports whether most changes left the rate and the queue as they were, and lost nothing.
// The queue's overflow is then not what loses packets.
func (st *Stage) queuesWithoutLoss() bool {
	screened := st.screened()
	spared := screened.Count(func(t Trial) bool {
		one := Sample{t}
		return one.Queueing() && one.WholeLoss() == 0 && !stats.Exceeds(st.Now.Rate(), t.Goodput, threshold.HardwareSpread)
	})
	return spared >= threshold.OddTrials && 2*spared > len(screened)
}

// Evidence is all that was observed beside the stage.
func (st *Stage) Evidence() *Set { return st.set }

// Remedy is the smallest cure that stood, or nil.
func (st *Stage) Remedy() *Proof { return cmp.Or(st.Tagging, st.SizeLimit, st.Cure) }

// HasSymptom reports whether the flow is plainly slow or lossy.
func (st *Stage) HasSymptom() bool { return st.Symptom >= Slow }

// Loses reports whether the flow loses enough to look for the cause.
func (st *Stage) Loses() bool { return st.Symptom == Lossy || st.SlightLoss }

// Family is the flow's IP version.
func (st *Stage) Family() record.Family {
	if named := mix.Read(st.Load.Mix.Trigger).Of(mix.ByIP); len(named) == 1 {
		return record.Family(named[0])
	}
	return cmp.Or(st.Load.Family, cmp.Or(st.set.Run.Peer, &record.Peer{}).Family)
}

// Ceiling is the rate that the flow should reach, or 0.
func (st *Stage) Ceiling() record.Rate {
	if st.Pasted() {
		return st.paste.Expected()
	}
	return st.set.Ceiling(st.Now)
}

// All gives the trials under the stage's condition, from any step.
func (st *Stage) All() Sample {
	if st.Pasted() {
		return st.Now
	}
	if st.Load.Settle > 0 {
		return Union(st.Now, st.set.Under(st.Condition))
	}
	return st.set.Under(st.Condition)
}

// Reached counts those of All that reached the ceiling.
func (st *Stage) Reached() int {
	return st.All().Count(func(t Trial) bool { return t.Goodput >= threshold.FullRate*st.Ceiling() })
}

// FasterLaterTrial gives a trial of verified TCP that reached the ceiling under the stage's settings, if there is one.
// It asks more of both ends than the stage's own load does, so no fixed limit can lie below it.
func (st *Stage) FasterLaterTrial() (t record.Trial, ok bool) {
	verified := st.Condition
	verified.Load.Traffic = record.Verified
	fast := st.set.Under(verified).Where(func(t Trial) bool {
		return st.Ceiling() > 0 && t.Goodput >= threshold.FullRate*st.Ceiling()
	})
	return fast.First(), len(fast) > 0
}

// lossSpan is where the stage's loss shows.
func (st *Stage) lossSpan() span {
	if st.Symptom == Lossy {
		return inWindow
	}
	return st.Now.slightSpan()
}

// TrialTime is how long the stage's experiments must measure for its loss to show, or 0 if the usual length will do.
func (st *Stage) TrialTime() record.Seconds {
	switch {
	case st.ComesAndGoes():
		return st.Now.First().Load.Time
	case !st.Load.Bulk():
		return st.Now.harmTime()
	}
	// On a long path a slight loss shows in the rate long before it can be counted.
	if !st.Loses() || st.Symptom == Slow && st.Now.Far() {
		return 0
	}
	time := st.Now.ampleTime(st.lossSpan())
	if limit := st.set.Run.Options.MaxData; limit > 0 {
		affordable := record.Seconds(float64(limit) / threshold.TrialsInData * 8 / float64(max(st.Now.Best(), 1)))
		if time = min(time, affordable); time <= st.Now.First().Measured {
			return 0
		}
	}
	return time
}

// LossIsPlain reports whether every trial has lost so much that a brief one would show it too.
func (st *Stage) LossIsPlain() bool {
	return st.Load.Bulk() && st.Sending() && st.Symptom == Lossy && st.Now.Loss() >= threshold.PlainLoss &&
		st.Now.losing(inWindow) == len(st.Now) && (st.Now.Far() || st.TrialTime() == 0)
}

// SizeIsWorthSearching reports whether trials are quick enough for the search for a safe size of TSO packet.
func (st *Stage) SizeIsWorthSearching() bool { return st.Load.Settle == 0 && !st.ComesAndGoes() }

// HeldLikeSending reports whether receiving runs at the very rate to which something beyond the NIC holds sending.
// No fault of receiving would hit on that rate.
func (st *Stage) HeldLikeSending() bool {
	sent := st.set.Sent()
	return !st.Sending() && st.Symptom == Slow && !st.Loses() && st.Now.Far() && sent != nil && sent.Symptom == Slow &&
		!sent.Now.QueuedAtNIC() && math.Abs(Gain(sent.Now.Rate(), st.Now.Rate())) <= threshold.HardwareSpread
}

// PeerInTheWay reports whether the peer cut or stalled most trials, which leaves nothing to judge.
func (st *Stage) PeerInTheWay() bool {
	spoilt := st.Now.Count(func(t Trial) bool {
		return t.Remark != "" && (t.Outcome == record.Cut && t.Total < threshold.ShortTransfer ||
			t.Stalled() && t.WholeLoss != nil && needed(t.WholeLoss) == 0)
	})
	return 2*spoilt > len(st.Now)
}

// WorthSearching reports whether changing settings could tell anything about the stage.
func (st *Stage) WorthSearching() bool {
	cured := len(st.Cures) > 0
	switch {
	case len(st.Cures) >= threshold.MostCures || len(st.Now) == 0:
		return false
	case st.Loses():
		return true
	case st.Symptom != Slow:
		return st.Symptom == Unjudged && !cured
	case cured && st.Reached() >= threshold.FullRateTrials, st.HeldLikeSending():
		return false
	// Here any gain would be a gain on others' traffic, or on collisions.
	case st.Crowd(st.Now) > 0, HalfDuplex(st.set.Run.Port()):
		return false
	}
	// On a long path the time is better spent on the usual suspect.
	return !st.Now.Far() || !st.BufferLimits()
}

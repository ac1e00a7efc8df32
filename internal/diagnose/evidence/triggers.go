package evidence

import (
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/diagnose/threshold"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/trigger"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/record/mix"
)

// The steps of the search for a trigger. Saved runs hold these names.
const (
	// StepExplore varies everything at once, and StepContrast sets a suspect's values against others.
	StepExplore  record.Step = "explore"
	StepContrast record.Step = "contrast"
)

// Logs gives the exchanges of the trials that have any.
func (s Sample) Logs() []*record.Exchanges {
	return slices.DeleteFunc(Each(s, func(t Trial) *record.Exchanges { return t.Exchanges }),
		func(log *record.Exchanges) bool { return log == nil })
}

// Explored gives the trials that varied everything at once.
func (set *Set) Explored() Sample {
	return set.Trials.Where(func(t Trial) bool { return t.Step == StepExplore && t.Exchanges != nil })
}

// Trigger is what brings a fault on, confirmed on fresh traffic.
type Trigger struct {
	trigger.Suspect
	// Load is the traffic in which every exchange has it. A cure is sought under that.
	Load record.Load
	// Fresh are the trials that confirmed it.
	Fresh Sample
	// Spells has the length of each, if it is the moment that matters.
	Spells []record.Seconds
}

// ContrastOf is the load that sets a suspect's values against others, in traffic that is otherwise like a load's.
// Time cannot be chosen, so for spells it is the same traffic again, in one direction.
func ContrastOf(explored record.Load, s trigger.Suspect) record.Load {
	load := explored
	if load.Direction = s.Direction; len(s.Terms) == 0 {
		return load
	}
	load.Mix.Trigger, load.Mix.Contrast, load.Mix.Counts = s.Terms.String(), true, s.Counts
	// No time goes into exchanges that cannot show the harm, or into long silences that are not suspected.
	only := slices.Concat(s.Among(), mix.Read(load.Mix.Only))
	if s.Terms.Of(mix.ByFlow) != nil && only.Of(mix.ByProtocol) == nil {
		only = slices.Concat(mix.Read("protocol=tcp"), only)
	}
	only = only.With(mix.Read("silence=0s,8ms")[0])
	// The longest bursts would take half of the time.
	if i := slices.IndexFunc(only, func(t mix.Term) bool { return t.Dimension == mix.ByPackets }); i >= 0 {
		only[i].Values = slices.DeleteFunc(only[i].Values, func(name string) bool { return name == "flood" })
	}
	if load.Mix.Only, load.Mix.Spells = only.String(), s.InSpells; !s.InSpells {
		load.Time = threshold.ContrastTime
	}
	exchanges := threshold.ContrastExchanges
	if s.With.Failed > 1 {
		exchanges = min(exchanges, threshold.NearFailures*s.With.Made/s.With.Failed)
	}
	load.Time = max(load.Time, min(record.Seconds(exchanges)*s.Terms.Interval(), record.SecondsOf(mix.Longest)))
	return load
}

// Near is the load that is like a trial's few failed exchanges in one direction. There is none if they are many, or
// no more than the link loses of any traffic.
func (set *Set) Near(
	t Trial, about *mix.Term, explored record.Load, direction record.Direction,
) (load record.Load, ok bool) {
	values, all := trigger.Shared(t.Exchanges, direction, about)
	due := threshold.TriggerExcess * set.FrameLoss(direction).Mean * float64(all.Frames)
	if float64(all.Failed) <= due || len(values) == 0 {
		return load, false
	}
	return ContrastOf(explored, trigger.Suspect{Question: trigger.Question{Direction: direction}, Terms: values}), true
}

// TriggerOf judges the fresh trials of one suspect.
func TriggerOf(fresh Sample, s trigger.Suspect) (t Trigger, outcome trigger.Outcome) {
	t = Trigger{Suspect: s, Load: fresh.First().Load, Fresh: fresh}
	if len(s.Terms) == 0 {
		return t, t.findSpells()
	}
	t.Suspect, outcome = trigger.Confirm(fresh.Logs(), s)
	t.Load.Mix.Trigger, t.Load.Mix.Contrast = t.Values().String(), false
	// Offloads are switched for one IP version at a time. A port, though, stands for a flow of one version or the other.
	if only, usual := mix.Read(t.Load.Mix.Only), string(fresh.First().Family); usual != "" && only.Of(mix.ByIP) == nil &&
		t.Terms.Of(mix.ByIP) == nil && t.Terms.Of(mix.ByFlow) == nil {
		t.Load.Mix.Only = only.With(mix.Term{Dimension: mix.ByIP, Values: []string{usual}}).String()
	}
	return t, outcome
}

// Values are the trigger's terms, with the protocol if only one can show its harm.
func (t Trigger) Values() mix.Terms {
	if t.Terms.Of(mix.ByProtocol) != nil {
		return t.Terms
	}
	return slices.Concat(t.Among(), t.Terms)
}

// TriggerUnder gives the values that a load's harm needs, which its trials may have narrowed.
func (set *Set) TriggerUnder(load record.Load) mix.Terms {
	for _, t := range set.Triggers() {
		if t.Load.Mix == load.Mix && t.Direction == load.Direction {
			return t.Values()
		}
	}
	return mix.Read(load.Mix.Trigger)
}

func (t *Trigger) findSpells() trigger.Outcome {
	showing := 0
	for _, log := range t.Fresh.Logs() {
		if s, lengths := trigger.Spells(log, t.Direction); len(lengths) > 0 {
			t.Suspect, t.Spells, showing = s, append(t.Spells, lengths...), showing+1
		}
	}
	switch {
	case showing >= threshold.Recurring:
		return trigger.Confirmed
	case len(t.Fresh)-showing >= threshold.Recurring:
		return trigger.Refuted
	}
	return trigger.Undecided
}

// Cured reports whether a change of settings ends the trigger's fault.
func (set *Set) Cured(t Trigger) bool {
	return slices.ContainsFunc([]*Flow{set.FlowOf(t.Load), set.BulkMeeting(t)}, func(f *Flow) bool {
		return f != nil && len(f.Last().Cures) > 0 && !f.Last().HasSymptom()
	})
}

// Triggers gives the ones that the run confirmed.
func (set *Set) Triggers() []Trigger { return set.Suspected(trigger.Confirmed) }

// Suspected gives the suspects that came to an outcome. It reads each from the load of its fresh trials.
func (set *Set) Suspected(wanted trigger.Outcome) (all []Trigger) {
	fresh := set.Trials.Where(func(t Trial) bool {
		spells := t.Step == StepBaseline && t.Load.Mix.Trigger == "" && len(t.Changes) == 0
		return t.Exchanges != nil && (t.Step == StepContrast || spells)
	})
	for _, s := range Group(fresh, func(t Trial) record.Load { return ConditionOf(t.Probe).Load }) {
		load := s[0].Load
		suspect := trigger.Suspect{
			Question: trigger.Question{Direction: load.Direction, Counts: load.Mix.Counts}, Terms: mix.Read(load.Mix.Trigger),
		}
		t, outcome := TriggerOf(s, suspect)
		if outcome != wanted {
			continue
		}
		if f := set.FlowOf(t.Load); f != nil && len(t.Terms) > 0 {
			t.Suspect = trigger.Narrow(set.underTrigger(t, f).Logs(), t.Suspect)
		}
		all = append(all, t)
	}
	return all
}

// underTrigger gives the trials that show a trigger's harm: those that confirmed it, and those of its flow.
// A change of settings that cures it adds no failures, and so favours no value.
func (set *Set) underTrigger(t Trigger, f *Flow) Sample {
	return slices.Concat(t.Fresh, set.Trials.Where(func(made Trial) bool {
		return ConditionOf(made.Probe).Load == f.Baseline.Load
	}))
}

// Fates counts the exchanges of a sample by what became of them.
func (s Sample) Fates() map[record.Fate]int {
	counts := map[record.Fate]int{}
	for _, log := range s.Logs() {
		for _, letter := range log.Sent + log.Received {
			counts[record.Fate(letter)]++
		}
	}
	return counts
}

// FailsUnpredicted reports whether the exploring trials failed more often than the link's loss of other traffic
// explains, and not just in one bad moment.
func (set *Set) FailsUnpredicted() bool {
	explored := set.Explored()
	for _, direction := range []record.Direction{record.Send, record.Receive} {
		rest := trigger.OutsideSpells(explored.Logs(), direction)
		due := threshold.TriggerExcess * set.FrameLoss(direction).Mean * float64(rest.Frames)
		if float64(rest.Failed) >= max(due, threshold.Harmed*float64(rest.Made))+threshold.FutileFailures {
			return true
		}
	}
	return false
}

// ExploredUDP reports whether the exploring trials had UDP, which takes 'nicsleuth serve'. They then hold all that
// trials of UDP GSO and of sparse traffic would.
func (set *Set) ExploredUDP() bool { return set.Had(mix.ByProtocol, "udp") }

// Erratic reports whether a flow's trials differ more than chance allows: some lose plainly, and others nothing.
// Each had a connection and a moment of its own, so something about those may bring the loss on.
func (st *Stage) Erratic() bool {
	return len(st.Changes) == 0 && len(st.spells().spared) > 0
}

// HasTrigger reports whether the flow is erratic, and mixed traffic has shown why. The search for a cure then
// goes on under that trigger, where it does not depend on luck.
func (st *Stage) HasTrigger() bool {
	return st.Erratic() && slices.ContainsFunc(st.set.Triggers(), func(t Trigger) bool {
		return st.set.BulkMeeting(t) == nil
	})
}

// BulkMeeting gives the flow of bulk TCP of which every trial has a trigger's values, or nil. That is so for
// TSO packets and for spells. Its short trials then find a cure sooner than mixed traffic would.
func (set *Set) BulkMeeting(t Trigger) *Flow {
	inBulk := map[string]string{mix.ByProtocol: "tcp", mix.ByPackets: "segmented"}
	if slices.ContainsFunc(t.Terms,
		func(term mix.Term) bool { return !slices.Contains(term.Values, inBulk[term.Dimension]) }) {
		return nil
	}
	if i := slices.IndexFunc(set.Flows, func(f *Flow) bool { return t.Load.Moves(f.Baseline.Load.Direction) }); i >= 0 {
		return set.Flows[i]
	}
	return nil
}

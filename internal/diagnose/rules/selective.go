package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nicsleuth/nicsleuth/internal/counter"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/evidence"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/hypothesis"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/threshold"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/trigger"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/record/mix"
	"github.com/nicsleuth/nicsleuth/internal/stats"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

const selectiveAdvice = "Test against another machine, and then from another one. " +
	"That shows whether this NIC, the other NIC or a switch between them is at fault."

const unsoughtAdvice = "A setting may cure it, but the run ended before all were tried. Give a larger --budget. "

// selective reports each confirmed trigger that no setting cures, and the failures that nothing predicts.
func (j *judge) selective() {
	triggers := j.set.Triggers()
	for _, t := range triggers {
		if j.set.Cured(t) {
			continue
		}
		if dropped := j.overflow(t); dropped > 0 {
			j.leaveOpen("Receiving fails for %s. The NIC dropped %d frames because it had no room for them, as a sound one "+
				"does if its ring is short or its host is slow.", t.Terms.Words(), dropped)
			continue
		}
		st := j.set.NewStage(evidence.ConditionOf(record.Probe{Load: t.Load}), t.Fresh)
		f := verdict.Finding{Strength: verdict.Likely, Advice: selectiveAdvice}
		j.wordHarm(st, &f, "")
		f.Summary, f.Details.PValue, f.Details.Episodes = contrastInWords(t), t.P(), len(t.Spells)
		f.Evidence = append(f.Evidence,
			fmt.Sprintf("That held in %d fresh trials (p = %.1g).", len(t.Fresh), max(t.P(), 1e-99)))
		terms := t.Values()
		switch f.Cause = cmp.Or(verdict.Cause(terms.Cause()), verdict.Selective); {
		case f.Details.Symptom == verdict.Corruption:
			f.Cause, f.Advice = verdict.Corrupted, corruptionAdvice
		case f.Cause == verdict.IdleLoss:
			f.Advice = j.idleAdvice(terms.Silence())
		case f.Cause == verdict.UDPGSO:
			f.Advice = udpGSOAdvice
		case terms.Of(mix.ByFlow) != nil, terms.Of(mix.ByCore) != nil:
			f.Advice = "A connection's ports, or its core, choose the NIC's queue, a bond's port and a router's path. " +
				"Try one queue at either end (ethtool -L DEVICE combined 1), and each port of any bond by itself."
		}
		switch {
		case f.Cause != verdict.Selective:
		case !j.set.MayChange():
			f.Strength = verdict.Possible
			j.leaveOpen("%s Whether a NIC setting is the cause was not settled.", f.Headline)
		case j.cureUnsought(t):
			f.Advice = unsoughtAdvice + f.Advice
		}
		switch {
		case t.MayBeAcknowledgements():
			j.claimUnacknowledged(t, st, f)
		case slices.Equal(terms.Of(mix.ByProtocol), []string{"syn"}) && !j.set.SawAnswers():
			f.Headline = fmt.Sprintf("Sending or receiving fails for %s.", f.Details.Trigger)
			f.Summary += " A lost answer looks the same as a lost request; 'nicsleuth serve' at the peer tells which."
			c := j.claimOn(st, f)
			c.Details.Direction, c.Scopes[0].Direction = "", ""
		default:
			j.claimOn(st, f)
		}
	}
	if len(triggers) == 0 {
		j.unpredicted()
	}
}

// claimSpells claims a loss of bulk TCP that came back time and again, and whose cure the run had no time to find.
// Each spell tests one setting only, so that takes long.
func (j *judge) claimSpells(st *evidence.Stage) {
	all := st.All()
	struck := st.Struck(all)
	f := verdict.Finding{Cause: verdict.Selective, Strength: verdict.Likely, Advice: unsoughtAdvice + selectiveAdvice}
	f.Details.Symptom, f.Details.Trigger = verdict.Loss, cmp.Or(j.lossTrigger(st, f.Cause), "packets in spells")
	f.Headline = fmt.Sprintf("%s fails for %s.", st.Verb(), f.Details.Trigger)
	f.Summary = fmt.Sprintf("%d of %d trials lost packets or stopped, with clean ones between.", len(struck), len(all))
	j.claimOn(st, f, struck)
}

// overflow counts the frames that the NIC had no room for, if they account for a trigger's failures.
// The trigger need not name bursts: UDP has no window, so it overflows a ring that TCP does not.
func (j *judge) overflow(t evidence.Trigger) uint64 {
	dropped := counter.Most(j.NIC.Driver, t.Fresh.Counters(), counter.NoRoom, record.Receive)
	if t.Direction != record.Receive || len(t.Terms) == 0 || dropped < uint64(t.With.Failed) {
		return 0
	}
	return dropped
}

// cureUnsought reports whether the run ended before every setting had been tried under a trigger.
func (j *judge) cureUnsought(t evidence.Trigger) bool {
	f := j.set.FlowOf(t.Load)
	return j.set.CutShort() && (f == nil || !f.Last().HasSymptom() || j.searchUnfinished(f.Last()))
}

// claimUnacknowledged claims a trigger under which data arrives, but its acknowledgement does not come in time.
// Either direction can be why, so none is named unless transfers the other way have shown it.
func (j *judge) claimUnacknowledged(t evidence.Trigger, st *evidence.Stage, f verdict.Finding) {
	back, direction := j.set.MadeBack(t), record.Direction("")
	lossy := back.Count(func(t evidence.Trial) bool { return evidence.Sample{t}.WholeLoss() >= threshold.Lossy })
	switch {
	case lossy >= threshold.Recurring:
		losing := j.set.NewStage(evidence.ConditionOf(back[0].Probe), back)
		direction, f.Details.Symptom = losing.Load.Direction, verdict.Loss
		f.Headline = fmt.Sprintf("%s fails for %s.", losing.Verb(), f.Details.Trigger)
		f.Summary += fmt.Sprintf(" Transfers the other way on those ports lose %s.", record.Percent(back.WholeLoss()))
	case lossy == 0 && len(back) >= threshold.Recurring:
		direction = t.Direction
	default:
		f.Headline = fmt.Sprintf("Acknowledgements come late, or not at all, for %s.", f.Details.Trigger)
	}
	c := j.claimOn(st, f, back)
	c.Details.Direction, c.Scopes[0].Direction = direction, direction
}

func contrastInWords(t evidence.Trigger) string {
	with, others := "Of those messages", "of the others"
	if len(t.Terms) == 0 {
		with, others = fmt.Sprintf("In %d spells", len(t.Spells)), "between them"
	}
	return fmt.Sprintf("%s, %d of %d fail, against %d of %d %s. Failures: %s.",
		with, t.With.Failed, t.With.Made, t.Without.Failed, t.Without.Made, others, fatesInWords(t.Fresh, t.Counts))
}

// fatesInWords lists the outright failures of a sample's exchanges, and one lesser harm.
func fatesInWords(s evidence.Sample, lesser record.Fate) string {
	var parts []string
	counts := s.Fates()
	for _, fate := range []struct {
		record.Fate
		words string
	}{
		{record.Damaged, "changed"}, {record.Lost, "with lost packets"}, {record.Unconnected, "not connected"},
		{record.Stuck, "over 70 ms late"}, {record.Late, "over 5 ms late"}, {record.Resent, "not acknowledged in time"},
		{record.SlowAck, "acknowledged over 5 ms late"},
	} {
		if counts[fate.Fate] > 0 && fate.Failed(lesser) {
			parts = append(parts, fmt.Sprintf("%d %s", counts[fate.Fate], fate.words))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}

// mixedTrigger names the exchanges of a stage of mixed traffic.
func (j *judge) mixedTrigger(st *evidence.Stage) string {
	if st.Load.Mix.Trigger != "" {
		return j.set.TriggerUnder(st.Load).Words()
	}
	triggers := j.set.Triggers()
	i := slices.IndexFunc(triggers, func(t evidence.Trigger) bool { return len(t.Spells) > 0 })
	if i < 0 {
		return "packets of every kind"
	}
	return spellsInWords(triggers[i].Spells)
}

func spellsInWords(lengths []record.Seconds) string {
	// A spell that a trial's start or end cut short says too little, so the longer ones count.
	spells := slices.Sorted(slices.Values(lengths))
	return fmt.Sprintf("packets in spells of about %.0f ms", 1000*float64(stats.Median(spells[len(spells)/2:])))
}

// lossTrigger says what brings a loss of bulk TCP on, if mixed traffic has shown that. Only a loss on the local link
// is tied to a kind of packet, since a full queue on a path drops the largest bursts too.
func (j *judge) lossTrigger(st *evidence.Stage, cause verdict.Cause) string {
	if cause == verdict.LinkLoss {
		for _, t := range slices.Backward(j.set.Triggers()) {
			if t.Direction == st.Load.Direction && len(t.Terms) > 0 {
				return t.Values().Words()
			}
		}
	}
	var spells []record.Seconds
	for _, log := range j.set.Explored().Logs() {
		_, lengths := trigger.Spells(log, st.Load.Direction)
		spells = append(spells, lengths...)
	}
	if len(spells) == 0 || len(spells) < threshold.Recurring && !st.ComesAndGoes() {
		return ""
	}
	return spellsInWords(spells)
}

// metASpell reports whether a stage of sparse traffic goes in a direction in which all traffic fails in spells.
// Its few short trials may have fallen into those, so they show nothing of silences.
func (j *judge) metASpell(sparse *evidence.Stage) bool {
	return sparse.Load.Traffic == record.Sparse && slices.ContainsFunc(j.set.Flows, func(f *evidence.Flow) bool {
		st := f.Last()
		return st.Load.Direction == sparse.Load.Direction && st.ComesAndGoes() && j.lossTrigger(st, "") != ""
	})
}

// nameTrigger adds its trigger to a loss of bulk TCP. A loss on the local link is then no longer steady, but selective.
func (j *judge) nameTrigger(st *evidence.Stage, f *verdict.Finding) {
	if f.Details.Symptom != verdict.Loss || !st.Load.Bulk() {
		return
	}
	f.Details.Trigger = cmp.Or(j.lossTrigger(st, f.Cause), f.Details.Trigger)
	if f.Cause == verdict.LinkLoss && f.Details.Trigger != "" {
		f.Cause, f.Headline = verdict.Selective, fmt.Sprintf("%s fails for %s.", st.Verb(), f.Details.Trigger)
	}
}

// withoutVaguer drops the rows that would say that nothing is known of a loss whose trigger is.
func (j *judge) withoutVaguer(st *evidence.Stage, outcomes []hypothesis.Outcome) []hypothesis.Outcome {
	local := func(o hypothesis.Outcome) bool { return o.Cause == verdict.LinkLoss && o.State == hypothesis.Likely }
	if !slices.ContainsFunc(outcomes, local) || j.lossTrigger(st, verdict.LinkLoss) == "" {
		return outcomes
	}
	return slices.DeleteFunc(slices.Clone(outcomes), func(o hypothesis.Outcome) bool {
		return o.State >= hypothesis.Possible && (o.Kind == hypothesis.Obstacle || o.Cause == verdict.PathLoss)
	})
}

// unpredicted keeps a run from being cleared while mixed traffic fails far more than other traffic does.
func (j *judge) unpredicted() {
	explored := j.set.Explored()
	if len(explored) == 0 || len(j.set.Stops()) > 0 {
		return
	}
	for _, t := range j.set.Suspected(trigger.Doubted) {
		j.leaveOpen("There may be a fault that needs %s. %s That is too few to be sure; run again.", t.Terms.Words(),
			contrastInWords(t))
	}
	switch fates := explored.Fates(); {
	case fates[record.Damaged] > 0:
		st := j.set.NewStage(evidence.ConditionOf(explored[0].Probe), explored)
		f := verdict.Finding{Cause: verdict.Corrupted, Strength: verdict.Likely, Advice: corruptionAdvice}
		j.wordHarm(st, &f, "")
		j.claimOn(st, f)
	case j.set.FailsUnpredicted():
		j.leaveOpen("%.0f of %.0f small test messages failed (%s). No one kind of them was shown to fail more.",
			explored.Harm().Hit, explored.Harm().Of, fatesInWords(explored, ""))
		if j.Run.Kind != record.KindCheck {
			j.follow = "sudo nicsleuth check " + target(j.Run)
		}
	case explored.Harm().Hit >= threshold.SpellFailures:
		j.remark("Of %.0f small messages, some failed (%s). No one kind of them was shown to fail more.",
			explored.Harm().Of, fatesInWords(explored, ""))
	}
}

// variedInWords says how much mixed traffic a run had. It is empty if there was none.
func variedInWords(set *evidence.Set) string {
	if made := set.Explored().Harm().Of; made > 0 {
		return fmt.Sprintf(" Mixed traffic was %.0f small messages of many kinds.", made)
	}
	return ""
}

// mixedGaps lists the kinds of packet that a run's mixed traffic could have had, and did not.
func mixedGaps(set *evidence.Set) (gaps []verdict.Gap) {
	if len(set.Explored()) == 0 || len(set.Stops()) > 0 {
		return nil
	}
	withheld := Withheld(set.Run)
	for _, term := range withheld {
		gaps = append(gaps, verdict.Gap{
			What: mix.Terms{term}.Words() + " (known to hang some NICs of this kind)", Command: rerun(set.Run, true),
		})
	}
	var missing []string
	for _, kind := range []struct{ dimension, value, words string }{
		{mix.ByDestination, "multicast", "multicast"}, {mix.ByDestination, "broadcast", "broadcast"},
		{mix.ByOptions, "no-timestamps", "TCP without timestamps"}, {mix.ByOptions, "small-mss", "a small MSS"},
		{mix.ByBuffers, "long-first", "packets like a guest's"},
	} {
		if !set.Had(kind.dimension, kind.value) && !withheld.Name(kind.dimension, kind.value) {
			missing = append(missing, kind.words)
		}
	}
	if missing != nil {
		gaps = append(gaps, verdict.Gap{What: strings.Join(missing, ", ")})
	}
	return gaps
}

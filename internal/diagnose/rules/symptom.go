package rules

import (
	"cmp"
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/diagnose/evidence"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/fact"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/hypothesis"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/known"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// This file turns what the table of hypotheses says of a flow into claims.

// hypotheses judges what a flow does with every cure in force. It is empty where the table does not apply.
func (j *judge) hypotheses(st *evidence.Stage) []hypothesis.Outcome {
	// A soak judges chance hangs, and what lies outside the NIC is studied over the first IP version.
	if !st.Load.Bulk() || st.Load.Family != "" || j.set.HangsByChance() || j.searchUnfinished(st) {
		return nil
	}
	return hypothesis.Judge(fact.Of(st, j.Device))
}

// explainRest accounts for the symptom that is left of a stage, or leaves it open.
func (j *judge) explainRest(st *evidence.Stage, outcomes []hypothesis.Outcome) {
	switch {
	case !st.Load.Bulk():
		if j.explainHarm(st); !st.HasSymptom() && st.HarmedAtFirst() {
			j.remark("%s That happened at first, and not when the test was repeated.", describeHarm(st))
		}
		return
	case outcomes == nil && st.SpellsAreSevere() && j.searchUnfinished(st):
		j.claimSpells(st)
		return
	case outcomes == nil:
		if st.Load.Family != "" && (st.HasSymptom() || st.SlightLoss) {
			j.leaveOpen("%s", st.Describe())
		}
		return
	}
	s := fact.Of(st, j.Device)
	explained := false
	var doubts []string
	for _, o := range j.withoutVaguer(st, outcomes) {
		seen := sentences(st.Describe(), o.Seen(), o.Headline)
		switch {
		case o.State < hypothesis.Possible:
			j.accountFor(st, o)
		case o.Kind == hypothesis.Fault:
			j.claimFault(s, o)
		case o.Kind == hypothesis.Harmless && o.State == hypothesis.Likely:
			j.remark("%s", seen)
		case st.Now.Blocked():
			j.leaveOpen("%s", o.Seen())
		default:
			j.leaveOpen("%s", sentences(seen, o.Why))
		}
		explained = explained || o.State == hypothesis.Likely || o.State == hypothesis.Possible && o.Kind != hypothesis.Fault
		if o.State != hypothesis.Refuted && o.Why != "" && (o.State == hypothesis.Possible || o.Indirect) {
			doubts = append(doubts, o.Why)
		}
	}
	switch troubled := st.HasSymptom() || fact.LosesSteadily(s).Answer == fact.Yes; {
	case troubled && !explained && doubts != nil:
		j.leaveOpen("%s %s", st.Describe(), doubts[0])
	case troubled && !explained && !j.set.CutShort():
		j.leaveOpen("%s This run has no trials that would say why; diagnose again.", st.Describe())
	case st.Symptom == evidence.Unjudged && !explained:
		j.noteUnjudged()
	}
}

// accountFor lists the cause of a row that bears on a stage as ruled out or as not tested.
func (j *judge) accountFor(st *evidence.Stage, o hypothesis.Outcome) {
	switch scope := j.scopeOf(st, ""); {
	case o.Kind != hypothesis.Fault:
	case o.State == hypothesis.Refuted && o.Why != "":
		j.ruleOut(o.Cause, scope, "%s", o.Why)
	case o.State == hypothesis.Untested && (o.Why != "" || len(o.Studies) > 0):
		j.untested(o.Cause, scope, "%s", cmp.Or(o.Why, j.noTrial()))
	}
}

func (j *judge) claimFault(s fact.Subject, o hypothesis.Outcome) {
	f, trials := o.Finding(s)
	if r := f.Remedy; r != nil && r.Commands == nil {
		f.Remedy = provedRemedy(r.Kind, cmp.Or(f.Interface, j.NIC.Name), r.Settings)
	}
	if c := j.claimOn(s.Stage, f, trials); f.Cause == verdict.DMABurst {
		c.signs = append(c.signs, known.MTUCliff)
	}
}

// claimOn records a finding that rests on a stage's trials and on more.
func (j *judge) claimOn(st *evidence.Stage, f verdict.Finding, more ...evidence.Sample) *claim {
	f.Details.Direction, f.Details.Symptom = st.Load.Direction, cmp.Or(f.Details.Symptom, verdict.Slow)
	j.nameTrigger(st, &f)
	f.Trials, f.Scopes = evidence.Union(append(more, st.Now)...).Indexes(), []verdict.Scope{j.scopeOf(st, f.Interface)}
	c := j.find(byTrials, f)
	c.signs = append(c.signs, signsOf(st, f.Details.Symptom)...)
	return c
}

func (j *judge) noteUnjudged() {
	where := "here, so the link"
	// A shaper gives sending a rate to expect, and receiving none.
	if j.set.Flows[0].Baseline.Ceiling() > 0 {
		where = "when receiving, so that"
	}
	j.remark("Nothing says what rate to expect %s was judged by loss and by comparison. "+
		"Give --expect RATE to judge its rate too.", where)
}

// oddities keeps a run from clearing a link while anything odd is neither explained nor shown to be an accident.
func (j *judge) oddities() {
	if j.Run.Options.Soak > 0 || j.set.HangsByChance() {
		return // the soak looks for them again
	}
	for _, o := range j.set.Oddities() {
		switch {
		case o.Recurs:
			j.leaveOpen("In %d of %d trials, %s. Nothing explains that, and a good link does not do that.",
				len(o.Seen), len(o.Of), o.What)
			j.follow = rerun(j.Run, false) + " --soak 10m"
		case o.OneOff:
			j.remark("In %d of %d trials, %s. It did not happen again when the test was repeated.",
				len(o.Seen), len(o.Of), o.What)
		case !slices.ContainsFunc(j.found, func(c *claim) bool { return c.Strength != verdict.Possible }):
			j.leaveOpen("In %d of %d trials, %s, and the run ended before it could repeat the test.",
				len(o.Seen), len(o.Of), o.What)
		}
	}
}

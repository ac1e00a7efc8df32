package rules

import (
	"cmp"
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/diagnose/evidence"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/threshold"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// explanations is the one list of rules for a symptom that no setting cures.
// Each reports whether it has accounted for the symptom, which ends the list.
// So direct evidence comes first, and what is inferred by elimination last.
var explanations = []func(*judge, *evidence.Stage) bool{
	// Why packets are lost.
	(*judge).blackHole, (*judge).seenAtThePort, (*judge).overrun, (*judge).peerBursts, (*judge).pathLoss,
	// What is left of a loss is congestion or unexplained; only slowness goes further.
	(*judge).stalledOrLossy, (*judge).reachedLater,
	// Limits that show by themselves.
	(*judge).competition, (*judge).socketBuffer, (*judge).shaper, (*judge).paused, (*judge).processor,
	// Limits that show under another load.
	(*judge).sameHop, (*judge).perConnection, (*judge).sawtooth, (*judge).bottleneck,
}

// explainRest accounts for what a flow does with every cure in force. It gives the cause that it found, if any.
func (j *judge) explainRest(st *evidence.Stage) verdict.Cause {
	j.inferred = ""
	switch {
	case !st.Load.Bulk():
		j.explainHarm(st)
	case j.blocked(st):
	case j.set.HangsByChance(): // the soak judges that
	case j.searchUnfinished(st):
	case st.Symptom == evidence.Sound:
		if j.slightLoss(st); st.Now.Mean() < threshold.UnevenRate*st.Ceiling() {
			j.noteUneven(st)
		}
	case st.Symptom == evidence.Unjudged:
		if j.slightLoss(st); !j.socketBuffer(st) {
			j.noteUnjudged()
		}
	case st.Load.Family != "":
		// What lies outside the NIC is studied over the first IP version.
		j.leaveOpen("%s", j.describe(st))
	default:
		j.explainSymptom(st)
	}
	return j.inferred
}

func (j *judge) explainSymptom(st *evidence.Stage) {
	// A finished run that lacks a study is from another release, and still has all that its rules needed.
	stopped := func() bool { return j.set.CutShort() && len(j.lacking[st]) > 0 }
	if !slices.ContainsFunc(explanations, func(explain func(*judge, *evidence.Stage) bool) bool { return explain(j, st) || stopped() }) {
		j.leaveOpen("%s This run has no trials that would say why; diagnose again.", j.describe(st))
	}
	if st.Symptom == evidence.Slow && !st.Now.Stalled() && st.BusyEnd() == "" {
		j.ruleOut(verdict.CPU, j.scopeOf(st, ""), "Neither end's test program is short of processor time.")
	}
}

// has reports whether a stage has a study's trials, or was refused them. If not, the cause is not tested.
func (j *judge) has(st *evidence.Stage, study evidence.Study, cause verdict.Cause) bool {
	s := st.Studied(study)
	interrupted := j.set.CutShort() && len(s) > 0 && s[len(s)-1].Index == len(j.Run.Trials)-1
	if len(s) > 0 && !interrupted || j.set.Refusal(evidence.ConditionOf(st.StudyProbe(study))) != nil {
		return true
	}
	j.lacking[st] = append(j.lacking[st], study)
	j.untested(cause, j.scopeOf(st, ""), "%s", j.noTrial())
	return false
}

// claimOn records a finding that rests on a stage's trials and on more.
func (j *judge) claimOn(st *evidence.Stage, f verdict.Finding, more ...evidence.Sample) *claim {
	f.Details.Direction, f.Details.Symptom = st.Load.Direction, cmp.Or(f.Details.Symptom, verdict.Slow)
	f.Trials, f.Scopes = evidence.Union(append(more, st.Now)...).Indexes(), []verdict.Scope{j.scopeOf(st, f.Interface)}
	j.inferred = f.Cause
	c := j.find(byTrials, f)
	c.signs = append(c.signs, signsOf(st, f.Details.Symptom)...)
	return c
}

// infer is claimOn for a cause that no experiment can confirm. One that was
// reached by elimination is only possible while settings are in doubt.
func (j *judge) infer(st *evidence.Stage, f verdict.Finding, more ...evidence.Sample) bool {
	f.Strength, f.Summary = verdict.Likely, j.describe(st)+" "+f.Summary
	direct := f.Cause == verdict.SocketBuffer || f.Cause == verdict.CPU || f.Cause == verdict.Pause
	byRate := f.Cause == verdict.PathLimit || f.Cause == verdict.TxLimit
	switch fast, outrun := st.Outrun(); {
	case byRate && !st.All().Within(threshold.Fixed) && j.isPrice(st):
		return true
	case !direct && j.settingsInDoubt(st):
		f.Strength = verdict.Possible
		j.leaveOpen("%s Whether a NIC setting is the cause was not settled.", j.describe(st))
	case byRate && !st.All().Within(threshold.Steady):
		f.Strength = verdict.Possible
		j.leaveOpen("%s The rate varies too much from trial to trial to say why; other traffic may share the path.", j.describe(st))
	// A queue at the NIC was seen, so a NIC that recovers is still to blame. The path is blamed by elimination alone.
	case f.Cause == verdict.PathLimit && outrun:
		f.Strength = verdict.Possible
		j.leaveOpen("%s A later trial reached %s, so the limit comes and goes; run again when both hosts and the path are quiet.",
			j.describe(st), fast.Goodput)
	}
	j.claimOn(st, f, more...)
	return true
}

// isPrice puts a small shortfall that follows the host's load down to a cure
// for loss, as doing an offload's work in software has a price.
func (j *judge) isPrice(st *evidence.Stage) bool {
	if len(st.Cures) == 0 || !st.Cures[len(st.Cures)-1].HadLoss() || st.Now.Best() < threshold.Price*st.Ceiling() {
		return false
	}
	j.remark("%s That follows the host's load, so it is taken for the remedy's price.", j.describe(st))
	return true
}

// seenAtThePort leaves the symptom to a finding about the cable, the link or the bus.
func (j *judge) seenAtThePort(st *evidence.Stage) bool {
	return slices.ContainsFunc(j.found, func(c *claim) bool {
		return c.Strength != verdict.Possible &&
			(c.Cause == verdict.Cable || c.Cause == verdict.Duplex || c.Cause == verdict.Bus && st.Symptom == evidence.Slow)
	})
}

// reachedLater ends the search where later trials under the same settings reached the expected rate.
func (j *judge) reachedLater(st *evidence.Stage) bool {
	if st.Reached() < threshold.FullRateTrials {
		return false
	}
	j.slightLoss(st)
	j.noteUneven(st)
	return true
}

func (j *judge) noteUneven(st *evidence.Stage) {
	j.remark("%s reached the expected rate in only %d of %d trials; other traffic or a busy host may be interfering.",
		verb(st.Condition), st.Reached(), len(st.All()))
}

func (j *judge) noteUnjudged() {
	where := "here, so the link"
	// A shaper gives sending a rate to expect, and receiving none.
	if j.set.Flows[0].Baseline.Ceiling() > 0 {
		where = "when receiving, so that"
	}
	j.remark("Nothing says what rate to expect %s was judged by loss and by comparison. Give --expect RATE to judge its rate too.", where)
}

func (j *judge) competition(st *evidence.Stage) bool { return j.crowded(st, st.Now) }

func (j *judge) crowded(st *evidence.Stage, s evidence.Sample) bool {
	others := st.Crowd(s)
	if others > 0 {
		j.leaveOpen("%s Other traffic was using %s of the link; run again when it is quiet.", j.describe(st), others)
	}
	return others > 0
}

// received is the baseline of receiving, or nil if there is none.
func (j *judge) received() *evidence.Stage {
	if st := j.set.Flows[len(j.set.Flows)-1].Baseline; !st.Sending() && len(st.Now) > 0 {
		return st
	}
	return nil
}

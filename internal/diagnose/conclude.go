package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// conclude joins what the trials showed with what could be seen without them.
func (q *inquiry) conclude() verdict.Result {
	unfinished := q.unfinished()
	q.want = nil
	if q.run.Kind != record.KindDiagnose {
		q.judgeMeasurements()
	}
	q.blameRestore()
	seen := q.passive()
	r := verdict.Result{Findings: q.mergeFindings(seen.Findings), Notes: slices.Concat(q.notes, seen.Notes)}
	proven := func(reason verdict.Reason) bool {
		return slices.ContainsFunc(r.Findings, func(f verdict.Finding) bool { return f.Cause == reason.Cause && f.Strength != verdict.Possible })
	}
	r.RuledOut = slices.DeleteFunc(slices.Clone(q.ruledOut), proven)
	r.NotTested = slices.DeleteFunc(slices.Clone(q.notTested), func(reason verdict.Reason) bool {
		return proven(reason) && reason.Command == "" || mentions(r.RuledOut, reason.Cause) && reason.Command == ""
	})
	if unfinished != "" {
		q.open = append(q.open, unfinished)
	}

	switch {
	case len(r.Findings) > 0 && r.Findings[0].Strength != verdict.Possible:
		r.Verdict, r.Summary, r.Notes = verdict.Fault, r.Findings[0].Headline, slices.Concat(q.open, r.Notes)
	case len(q.open) > 0:
		r.Verdict, r.Summary, r.Notes = verdict.Inconclusive, q.open[0], slices.Concat(q.open[1:], r.Notes)
		r.Next = q.next()
	default:
		r.Verdict, r.Summary = verdict.NoFaultFound, fmt.Sprintf("No fault was reproduced in %d trials.", len(q.run.Trials))
		if len(q.run.Trials) == 1 {
			r.Summary = "No fault was reproduced in this trial."
		}
	}
	return r
}

// unfinished says why the run stopped short of its plan, if it did.
func (q *inquiry) unfinished() string {
	if q.want == nil && q.run.Ending != record.Failed {
		return ""
	}
	why := map[record.Ending]string{
		record.OutOfTime:   "The time ran out; give a larger --budget.",
		record.OutOfData:   "The data limit was reached; give a larger --max-data.",
		record.Interrupted: "The run was interrupted.",
		record.Failed:      "The run failed: " + strings.TrimSuffix(q.run.Failure, ".") + ".",
	}[q.run.Ending]
	why = cmp.Or(why, "This run lacks trials that today's rules would make; diagnose again for a full answer.")
	if q.want == nil || q.run.Kind != record.KindDiagnose {
		return why
	}
	stoppedAt := q.want.Step
	q.want = nil
	if stoppedAt == stepSize {
		q.skip(verdict.GSOSize, why, "")
	}
	var symptoms []string
	for _, l := range q.lanes() {
		l.now = q.under(l.condition)
		if symptom := q.symptom(l.now); len(q.findings) == 0 && (symptom == slow || symptom == lossy) {
			symptoms = append(symptoms, q.describe(l))
			for _, o := range q.options(l) {
				if !mentions(q.ruledOut, o.cause) {
					q.skip(o.cause, "The run ended first.", "")
				}
			}
		}
	}
	return strings.Join(append(symptoms, why), " ")
}

// judgeMeasurements states the symptom, if any, of a run that made no experiment.
func (q *inquiry) judgeMeasurements() {
	var worst sample
	for _, s := range group(q.run, func(t *record.Trial) (string, bool) { return label(t.Probe), true }) {
		if len(worst) == 0 || q.symptom(s) > q.symptom(worst) || q.symptom(s) == q.symptom(worst) && s.rate() < worst.rate() {
			worst = s
		}
	}
	if symptom := q.symptom(worst); symptom != slow && symptom != lossy {
		return
	}
	text := q.describe(&lane{condition: conditionOf(worst[0].Probe)})
	if sweep := q.run.Options.Sweep; sweep != nil && worst[0].Point != "" {
		text = fmt.Sprintf("The worst is at %s %s. %s", sweep.Setting, worst[0].Point, text)
	}
	q.leaveOpen("%s", text)
}

func (q *inquiry) next() string {
	if q.run.Kind != record.KindDiagnose || !q.mayChange() {
		return q.rerun(false)
	}
	for _, r := range q.notTested {
		if r.Command != "" && q.run.Ending == record.Finished {
			return r.Command
		}
	}
	return ""
}

// blameRestore reports a driver that stopped working when its settings were put back.
func (q *inquiry) blameRestore() {
	if c := q.run.Cleanup; c != nil && len(c.Kept) > 0 && q.run.Port() != nil {
		q.findings = slices.Insert(q.findings, 0, &verdict.Finding{
			Cause: verdict.DriverBug, Strength: verdict.Confirmed, Interface: q.run.Port().Name,
			Headline: "The NIC stops sending when a setting is changed and changed back.",
			Summary:  fmt.Sprintf("Traffic flowed at first, flows with %s, and stops each time that is undone.", setting.Describe(c.Kept)),
			Advice:   "Reload the driver or reboot, and report it.",
		})
	}
}

// mergeFindings gives one finding for each cause and interface, strongest first.
func (q *inquiry) mergeFindings(seen []verdict.Finding) (merged []verdict.Finding) {
	twin := func(f verdict.Finding) int {
		return slices.IndexFunc(merged, func(m verdict.Finding) bool { return m.Cause == f.Cause && m.Interface == f.Interface })
	}
	for _, f := range q.findings {
		i := twin(*f)
		if i < 0 {
			merged = append(merged, *f)
			continue
		}
		m := &merged[i]
		m.Evidence = append(slices.Clone(m.Evidence), f.Summary)
		m.Trials = slices.Concat(m.Trials, f.Trials)
		if f.Strength.Rank() < m.Strength.Rank() {
			m.Strength = f.Strength
		}
		if m.Remedy != nil && f.Remedy != nil {
			m.Remedy = q.remedy(m.Remedy.Kind, m.Interface, m.Remedy.Settings.With(f.Remedy.Settings))
		}
	}
	for _, f := range seen {
		switch i := twin(f); {
		case i >= 0:
			merged[i].Known = cmp.Or(merged[i].Known, f.Known)
			if f.Known == nil {
				merged[i].Evidence = append(slices.Clone(merged[i].Evidence), f.Summary)
			}
		case f.Strength == verdict.Possible && mentions(q.ruledOut, f.Cause):
		case f.Cause == verdict.LinkSpeed && q.speedIsNominal():
		default:
			merged = append(merged, f)
		}
	}
	outside := func(f verdict.Finding) int {
		if f.Cause.InNIC() {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(merged, func(a, b verdict.Finding) int {
		return cmp.Or(a.Strength.Rank()-b.Strength.Rank(), outside(a)-outside(b))
	})
	return merged
}

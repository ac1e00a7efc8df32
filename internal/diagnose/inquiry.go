package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/diagnose/passive"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// inquiry is one walk through an investigation.
type inquiry struct {
	run *record.Run

	// want is the first trial that the run lacks. Once it is set, every request
	// comes back empty and every conclusion is dropped, as it would rest on nothing.
	want *record.Probe

	findings  []*verdict.Finding
	ruledOut  []verdict.Reason
	notTested []verdict.Reason
	notes     []string
	// open holds symptoms that nothing explained, a sentence each.
	open []string
	// cures are the conditions that confirmed changes led to.
	cures []condition
	peaks map[record.Value]bool
}

// passive is what can be seen without trials.
func (q *inquiry) passive() verdict.Result { return passive.Judge(q.run) }

func (q *inquiry) waiting() bool { return q.want != nil }

// condition is what a trial is made under.
type condition struct {
	device  string // empty for the port
	changes record.Settings
	load    record.Load
}

func conditionOf(p record.Probe) condition { return condition{p.Device, p.Changes, p.Load} }

func (c condition) equal(other condition) bool {
	return c.device == other.device && c.load == other.load && maps.Equal(c.changes, other.changes)
}

func (c condition) with(device string, changes record.Settings) condition {
	return condition{device, c.changes.With(changes), c.load}
}

func (c condition) probe(step record.Step) record.Probe {
	return record.Probe{Step: step, Device: c.device, Changes: c.changes, Load: c.load}
}

// ask gives the first n trials of a probe. It gives fewer if the probe was
// refused, and none if the run has yet to make them.
func (q *inquiry) ask(p record.Probe, n int) sample {
	if q.waiting() {
		return nil
	}
	var s sample
	for i := range q.run.Trials {
		t := &q.run.Trials[i]
		if len(s) < n && t.Step == p.Step && t.Point == p.Point && conditionOf(t.Probe).equal(conditionOf(p)) {
			s = append(s, trial{t, i})
		}
	}
	if len(s) < n && q.refusal(conditionOf(p)) == nil {
		q.want = &p
		return nil
	}
	return s
}

func (q *inquiry) refusal(c condition) *record.Refusal {
	for i := range q.run.Refusals {
		if r := &q.run.Refusals[i]; conditionOf(r.Probe).equal(c) {
			return r
		}
	}
	return nil
}

// pair gives n trials of each of two probes, made in pairs whose order is
// drawn at random, so that neither drift nor a periodic disturbance favours one.
func (q *inquiry) pair(a, b record.Probe, n int) (as, bs sample) {
	random := q.random()
	for round := 1; round <= n; round++ {
		if random.IntN(2) == 0 {
			q.ask(b, round)
		}
		as, bs = q.ask(a, round), q.ask(b, round)
	}
	if len(as) < n || len(bs) < n {
		return nil, nil
	}
	return as, bs
}

func (q *inquiry) random() *rand.Rand { return rand.New(rand.NewPCG(uint64(q.run.Seed), 0)) }

// under gives every trial made under a condition, whatever it was made for.
func (q *inquiry) under(c condition) (s sample) {
	for i := range q.run.Trials {
		if t := &q.run.Trials[i]; conditionOf(t.Probe).equal(c) {
			s = append(s, trial{t, i})
		}
	}
	return s
}

func (q *inquiry) deviceName(device string) string { return cmp.Or(device, q.run.Port().Name) }

func (q *inquiry) mayChange() bool { return !q.run.Options.NoChanges && !q.run.Options.Unprivileged }

// find records a finding, which the caller may go on to add to.
func (q *inquiry) find(f verdict.Finding) *verdict.Finding {
	f.Interface = cmp.Or(f.Interface, q.run.Port().Name)
	if !q.waiting() {
		q.findings = append(q.findings, &f)
	}
	return &f
}

func (q *inquiry) found(cause verdict.Cause) bool {
	return slices.ContainsFunc(q.findings, func(f *verdict.Finding) bool { return f.Cause == cause })
}

func (q *inquiry) ruleOut(cause verdict.Cause, format string, args ...any) {
	q.addReason(&q.ruledOut, verdict.Reason{Cause: cause, Why: fmt.Sprintf(format, args...)})
}

func (q *inquiry) skip(cause verdict.Cause, why, command string) {
	q.addReason(&q.notTested, verdict.Reason{Cause: cause, Why: why, Command: command})
}

// addReason keeps the first reason given for each cause.
func (q *inquiry) addReason(list *[]verdict.Reason, r verdict.Reason) {
	if !q.waiting() && !mentions(*list, r.Cause) {
		*list = append(*list, r)
	}
}

func mentions(reasons []verdict.Reason, cause verdict.Cause) bool {
	return slices.ContainsFunc(reasons, func(r verdict.Reason) bool { return r.Cause == cause })
}

func (q *inquiry) note(format string, args ...any) { q.addSentence(&q.notes, format, args...) }

func (q *inquiry) leaveOpen(format string, args ...any) { q.addSentence(&q.open, format, args...) }

func (q *inquiry) addSentence(list *[]string, format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !q.waiting() && !slices.Contains(*list, text) {
		*list = append(*list, text)
	}
}

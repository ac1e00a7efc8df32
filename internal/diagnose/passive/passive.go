// Package passive judges what can be seen without an experiment: a NIC's link,
// bus, counters and log, and whatever traffic a paste describes. It is pure.
package passive

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/chip"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/known"
	"github.com/nicsleuth/nicsleuth/internal/kernlog"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// rules run in this order for each device. Among findings of one strength an
// earlier rule's come first, and later rules may rest on what earlier ones saw.
var rules = []func(*inquiry){
	(*inquiry).toggles, (*inquiry).mtuSteps, (*inquiry).comparisons,
	(*inquiry).link, (*inquiry).bus,
	(*inquiry).damagedFrames, (*inquiry).missedFrames, (*inquiry).pauseFrames,
	(*inquiry).flaps, (*inquiry).timeouts, (*inquiry).complaints,
	(*inquiry).sockets, (*inquiry).pings, (*inquiry).transfers,
	(*inquiry).circumstances, (*inquiry).knownFaults,
}

// Judge gives the whole result of an inspect or paste run. For a run with a
// peer it leaves the trials' rates and loss to the experiments, and gives each
// known fault as a finding of its own.
func Judge(run *record.Run) verdict.Result {
	result := verdict.Result{Schema: verdict.Schema, Findings: []verdict.Finding{}, RuledOut: []verdict.Reason{}, NotTested: []verdict.Reason{}}
	inquiries := inquire(run)
	var claims []claim
	for _, q := range inquiries {
		claims = append(claims, q.claims...)
		result.RuledOut = append(result.RuledOut, q.ruledOut...)
		for _, note := range q.notes {
			if !slices.Contains(result.Notes, note) {
				result.Notes = append(result.Notes, note)
			}
		}
	}
	slices.SortStableFunc(claims, func(a, b claim) int {
		return cmp.Or(a.Strength.Rank()-b.Strength.Rank(), int(a.basis-b.basis))
	})
	for _, c := range claims {
		result.Findings = append(result.Findings, c.Finding)
	}
	conclude(run, inquiries, claims, &result)
	if !live(run) {
		result.Seen = inventory(run, inquiries)
	}
	return result
}

// Suspects lists the causes whose experiments should go first, the best supported first.
func Suspects(run *record.Run) (causes []verdict.Cause) {
	for _, q := range inquire(run) {
		slices.SortStableFunc(q.claims, func(a, b claim) int { return a.Strength.Rank() - b.Strength.Rank() })
		var all []verdict.Cause
		for _, c := range q.claims {
			if c.Known != nil {
				all = append(all, c.Cause)
			}
		}
		for _, cause := range append(all, q.suspects...) {
			if !slices.Contains(causes, cause) {
				causes = append(causes, cause)
			}
		}
	}
	return causes
}

// live reports whether a run sent traffic of its own.
func live(run *record.Run) bool {
	return run.Kind != record.KindInspect && run.Kind != record.KindPaste
}

// basis orders findings of equal strength.
type basis int

const (
	byComparison basis = iota // a change made a difference
	byKnownFault              // a known fault is seen at work
	byObservation
	bySymptom  // a symptom that has several causes
	byHardware // the hardware has a known fault, and nothing shows it
)

type claim struct {
	verdict.Finding
	basis basis
}

// inquiry is the work on one device.
type inquiry struct {
	run    *record.Run
	device *record.Device
	port   record.Rate // a speed that its port can reach, or 0
	log    []logged
	// The pasted traffic that crossed this device.
	tests, readings []transfer
	echoes          []record.Ping

	claims   []claim
	signs    []sign
	suspects []verdict.Cause
	ruledOut []verdict.Reason
	notes    []string
}

type logged struct {
	record.LogLine
	kernlog.Message
}

// sign is a symptom or circumstance, with the sentence and lines that show it.
type sign struct {
	known.Sign
	text  string
	lines []record.Source
}

func inquire(run *record.Run) []*inquiry {
	devices := run.Devices
	if len(devices) == 0 && run.Kind == record.KindPaste {
		devices = []record.Device{{}} // traffic and log lines need not name one
	}
	inquiries := make([]*inquiry, len(devices))
	for i := range devices {
		inquiries[i] = &inquiry{run: run, device: &devices[i], port: chip.PortSpeed(&devices[i])}
	}
	for _, line := range run.Log {
		m := kernlog.Parse(line.Text)
		i := m.Owner(devices)
		if i < 0 && run.Kind == record.KindPaste && m.Address == "" && m.Interface == "" {
			i = len(devices) - 1
		}
		if i >= 0 {
			inquiries[i].log = append(inquiries[i].log, logged{line, m})
		}
	}
	if run.Kind == record.KindPaste {
		shareTraffic(run, inquiries)
	}
	for _, q := range inquiries {
		for _, rule := range rules {
			rule(q)
		}
	}
	return inquiries
}

// find adds a finding, unless one of that cause is there and no weaker.
func (q *inquiry) find(b basis, f verdict.Finding) {
	f.Interface, f.Lines = q.device.Name, tidy(f.Lines)
	i := slices.IndexFunc(q.claims, func(c claim) bool { return c.Cause == f.Cause })
	switch {
	case i < 0:
		q.claims = append(q.claims, claim{f, b})
	case f.Strength.Rank() < q.claims[i].Strength.Rank():
		q.claims[i] = claim{f, b}
	}
}

// explained reports whether there is a likely finding already.
func (q *inquiry) explained() bool {
	return slices.ContainsFunc(q.claims, func(c claim) bool { return c.Strength == verdict.Likely })
}

func (q *inquiry) see(s known.Sign, text string, lines ...record.Source) {
	if !q.saw(s) {
		q.signs = append(q.signs, sign{s, text, lines})
	}
}

func (q *inquiry) saw(s known.Sign) bool {
	return slices.ContainsFunc(q.signs, func(seen sign) bool { return seen.Sign == s })
}

func (q *inquiry) note(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if len(q.run.Devices) > 1 && q.device.Name != "" {
		text = q.device.Name + ": " + text
	}
	q.notes = append(q.notes, text)
}

// cite gives the pasted lines that the device's facts were read from.
func (q *inquiry) cite(facts ...record.Fact) (lines []record.Source) {
	for _, fact := range facts {
		lines = append(lines, q.device.Sources[fact])
	}
	return lines
}

// tidy sorts citations, and drops the empty ones of a run that was not pasted.
func tidy(lines []record.Source) []record.Source {
	const most = 12
	lines = slices.DeleteFunc(slices.Clone(lines), func(s record.Source) bool { return s.Line == 0 })
	slices.SortFunc(lines, func(a, b record.Source) int { return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line) })
	if lines = slices.Compact(lines); len(lines) == 0 {
		return nil
	}
	return lines[:min(len(lines), most)]
}

// strength is likely where the evidence is direct.
func strength(direct bool) verdict.Strength {
	if direct {
		return verdict.Likely
	}
	return verdict.Possible
}

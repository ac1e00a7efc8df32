package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// grade is how well a bad build was diagnosed.
type grade string

const (
	named   grade = "named"   // with a setting that cures it, or with its cause where none does
	found   grade = "found"   // with the traffic that brings it on
	noticed grade = "noticed" // with a symptom, and nothing else blamed
	// undecided is inconclusive with no symptom, as a good build can be on a busy machine.
	undecided grade = "undecided"
	cleared   grade = "cleared"
	blamed    grade = "wrongly blamed"

	// These mutants need no diagnosis, and are counted apart.
	noBoot  grade = "does not boot"
	noPing  grade = "cannot ping"
	crashed grade = "crashes the guest"
)

// grades is in the order of the summary.
var grades = []grade{named, found, noticed, undecided, cleared, blamed, noBoot, noPing, crashed}

// truth is what a right answer says.
type truth struct {
	// Cures are the settings that stock tools have shown to cure the bug, or that imply one of those.
	Cures []record.SettingName `yaml:"cures"`
	// Causes are right without a cure.
	Causes []verdict.Cause `yaml:"causes"`
	// Trigger matches a true details.trigger.
	Trigger string `yaml:"trigger"`
	// unknown is set for a mutant, whose cure nobody has worked out. Any cure that was proved by experiment counts.
	unknown bool
	// sound is set for a good build.
	sound bool
	// overflows is set if even the good build loses received cases, so that those show no fault.
	overflows bool
}

var (
	// ofTheRig is true of any guest: its processor is emulated, and the lab's link runs at 100 Mbit/s.
	ofTheRig = []verdict.Cause{verdict.CPU, verdict.LinkSpeed, verdict.Bufferbloat}
	// vague causes are true of a faulty driver, and give neither its cure nor its trigger.
	vague = []verdict.Cause{verdict.DriverBug, verdict.TxLimit, verdict.LinkLoss, verdict.Selective, verdict.Corrupted}
)

// accusations are the findings that make a fault, less those of the rig.
func accusations(r *verdict.Result) []verdict.Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f verdict.Finding) bool {
		return f.Strength == verdict.Possible || slices.Contains(ofTheRig, f.Cause)
	})
}

// showsSymptom reports whether traffic stalled, a case failed, or nothing passed at all.
func (t truth) showsSymptom(r *verdict.Result) bool {
	const strays = 8 // cases whose acknowledgements met the full ring
	failed := func(s verdict.Suite) bool {
		return s.Failed > 0 && (!t.overflows || s.Direction == record.Send && s.Failed > strays)
	}
	return slices.ContainsFunc(r.Measurements, func(m verdict.Measurement) bool { return m.Stalled }) ||
		slices.ContainsFunc(r.Grid, failed) ||
		len(r.Measurements) == 0 && !slices.ContainsFunc(r.Grid, func(s verdict.Suite) bool { return s.Passed > 0 })
}

func (t truth) cured(f verdict.Finding) bool {
	if f.Remedy == nil || f.Strength != verdict.Confirmed {
		return false
	}
	for name := range f.Remedy.Settings {
		if t.unknown || slices.Contains(t.Cures, name) {
			return true
		}
	}
	return false
}

// gradeOf judges one answer by its first accusation, which is what a user acts on.
func (t truth) gradeOf(a answer) grade {
	if a.Result == nil {
		return noticed
	}
	all := accusations(a.Result)
	if len(all) == 0 {
		switch {
		case a.Result.Verdict != verdict.Inconclusive:
			return cleared
		case t.showsSymptom(a.Result):
			return noticed
		}
		return undecided
	}
	f := all[0]
	known := slices.Contains(vague, f.Cause) || t.unknown && f.Cause.InNIC()
	switch {
	case t.sound:
		return blamed
	case t.cured(f), slices.Contains(t.Causes, f.Cause):
		return named
	case known && f.Details.Trigger != "" &&
		(t.unknown || t.Trigger != "" && regexp.MustCompile(t.Trigger).MatchString(f.Details.Trigger)):
		return found
	case known:
		return noticed
	}
	return blamed
}

// grade judges both commands together. A wrong blame stands unless the other command gave a cure or a trigger.
func (t truth) grade(answers []answer) grade {
	for _, g := range []grade{named, found, blamed, noticed, undecided} {
		if slices.ContainsFunc(answers, func(a answer) bool { return t.gradeOf(a) == g }) {
			return g
		}
	}
	return cleared
}

func (a answer) String() string {
	if a.Result == nil {
		first, _, _ := strings.Cut(a.Failure, "\n")
		return fmt.Sprintf("%s: no result (%.80s)", a.Command, first)
	}
	said := string(a.Result.Verdict)
	if all := accusations(a.Result); len(all) > 0 {
		said = strings.TrimSpace(fmt.Sprintf("%s %s %s", all[0].Cause, all[0].Strength, all[0].Details.Trigger))
	} else if a.Result.Verdict == verdict.Fault {
		said = "only " + string(a.Result.Findings[0].Cause)
	}
	return fmt.Sprintf("%s: %s, %.0f s", a.Command, said, a.Seconds)
}

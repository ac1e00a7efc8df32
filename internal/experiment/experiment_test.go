package experiment

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/nicsleuth/nicsleuth/internal/change/journal"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
)

// scripted is a bench whose link is a function of its settings.
type scripted struct {
	now          record.Settings
	changed      bool
	link         func(*scripted) (record.Rate, error)
	refuse       bool
	cannotUndo   bool
	closed, kept bool
}

func (s *scripted) set(_ context.Context, p record.Probe) (record.Settings, error) {
	if s.refuse && len(p.Changes) > 0 {
		return nil, fmt.Errorf("%w: invalid argument", journal.ErrRefused)
	}
	s.now, s.changed = p.Changes, s.changed || len(p.Changes) > 0
	return p.Changes, nil
}

func (s *scripted) measure(context.Context, record.Probe) (record.Trial, error) {
	rate, err := s.link(s)
	t := record.Trial{Transfer: record.Transfer{Outcome: record.Flowed, Goodput: rate}}
	if rate == 0 {
		t.Outcome = record.Stalled
	}
	return t, err
}

func (s *scripted) touched() bool { return s.changed }

func (s *scripted) close(keep bool) error {
	if s.closed, s.kept = true, keep; s.cannotUndo {
		return errors.New("restore eth0: device or resource busy")
	}
	return nil
}

var change = record.Settings{setting.EEE: record.Off}

// play asks for a baseline, one change, and the baseline again.
func play(bench *scripted) *record.Run {
	send := record.Load{Direction: record.Send}
	plan := []record.Probe{{Load: send}, {Load: send, Changes: change}, {Load: send}}
	e := Experiment{Run: &record.Run{Started: time.Now()}, bench: bench, Next: func(run *record.Run) (record.Probe, bool) {
		done := len(run.Trials) + len(run.Refusals)
		return plan[done%len(plan)], done < len(plan)
	}}
	e.conduct(context.Background())
	return e.Run
}

func TestEveryEndingClosesTheBenchAndSaysHowItWent(t *testing.T) {
	down := errors.New("no route to host")
	// link gives the rate before any change, with the change, and after it is undone. -1 is unreachable.
	link := func(before, with, after record.Rate) func(*scripted) (record.Rate, error) {
		return func(s *scripted) (record.Rate, error) {
			rate := after
			if !s.changed {
				rate = before
			} else if len(s.now) > 0 {
				rate = with
			}
			if rate < 0 {
				return 0, down
			}
			return rate * record.Gbit, nil
		}
	}
	for name, c := range map[string]struct {
		bench                     scripted
		ending                    record.Ending
		outage, kept, notRestored bool
		refusals                  int
	}{
		"all is well":                    {bench: scripted{link: link(1, 1, 1)}, ending: record.Finished},
		"the driver refuses":             {bench: scripted{link: link(1, 1, 1), refuse: true}, ending: record.Finished, refusals: 1},
		"the change cuts the link":       {bench: scripted{link: link(1, -1, 1)}, ending: record.Finished, refusals: 1, outage: true},
		"the peer dies":                  {bench: scripted{link: link(1, -1, -1)}, ending: record.Failed},
		"undoing stalls the NIC":         {bench: scripted{link: link(1, 1, 0)}, ending: record.Failed, kept: true, notRestored: true},
		"undoing kills the NIC":          {bench: scripted{link: link(1, 1, -1)}, ending: record.Failed, kept: true, notRestored: true},
		"it stalled before we came":      {bench: scripted{link: link(0, 1, 0)}, ending: record.Finished},
		"the settings cannot be written": {bench: scripted{link: link(1, 1, 1), cannotUndo: true}, ending: record.Finished, notRestored: true},
	} {
		t.Run(name, func(t *testing.T) {
			run := play(&c.bench)
			if run.Ending != c.ending || len(run.Refusals) != c.refusals || c.refusals > 0 && run.Refusals[0].Outage != c.outage {
				t.Errorf("ended %s (%s) with refusals %+v", run.Ending, run.Failure, run.Refusals)
			}
			if !c.bench.closed || c.bench.kept != c.kept || c.kept && !maps.Equal(c.bench.now, change) {
				t.Errorf("the bench was left as %+v", c.bench)
			}
			if notRestored := run.Cleanup != nil && !run.Cleanup.Restored; notRestored != c.notRestored || notRestored && run.Cleanup.Problem == "" {
				t.Errorf("cleanup: %+v", run.Cleanup)
			}
		})
	}
}

func TestTheBudgetBoundsARunThatNeverEnds(t *testing.T) {
	bench := &scripted{link: func(*scripted) (record.Rate, error) { time.Sleep(time.Millisecond); return record.Gbit, nil }}
	e := Experiment{
		Run: &record.Run{Started: time.Now(), Options: record.Options{Budget: 0.05}}, bench: bench,
		Next: func(*record.Run) (record.Probe, bool) { return record.Probe{Changes: change}, true },
	}
	e.conduct(context.Background())
	if e.Run.Ending != record.OutOfTime || !e.Run.Cleanup.Restored {
		t.Errorf("ended %s with cleanup %+v", e.Run.Ending, e.Run.Cleanup)
	}
}

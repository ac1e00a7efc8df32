package plan

import (
	"cmp"
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/diagnose/evidence"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/threshold"
	"github.com/nicsleuth/nicsleuth/internal/record"
)

// allSilences are those of a check. Runtime suspend sets in within seconds.
var allSilences = []record.Load{
	record.AfterSilence(record.Send, 0.0005, 200), record.AfterSilence(record.Send, 0.006, 100),
	record.AfterSilence(record.Send, 0.05, 20), record.AfterSilence(record.Send, 1, 2),
	record.AfterSilence(record.Receive, 0.006, 100), record.AfterSilence(record.Receive, 0.05, 20),
}

// check tries every case before it follows up any, so that a short budget still gives a whole grid.
// A case that fails by chance comes last. Its shape may not be why it fails, and mixed traffic can tell what is.
func (p *planner) check() {
	suites := p.Suites()
	for _, s := range suites {
		// Each loss costs a case much time. If chance takes many, the grid could use up the budget and show nothing.
		if p.ask(s.Probe(), 1); s.FailsByChance() && s.GaveUp() && len(p.Run.Options.Cases) == 0 {
			p.checkOtherTraffic()
		}
		if p.waiting() {
			return
		}
	}
	for _, s := range suites {
		if s.Solid() {
			p.traceCase(s)
		}
	}
	if len(p.Run.Options.Cases) == 0 {
		p.checkOtherTraffic()
		p.fillRing()
	}
	for _, s := range suites {
		if !p.waiting() && !s.Solid() && len(p.Triggers()) == 0 {
			p.traceCase(s)
		}
	}
}

// fillRing comes late, since a NIC that fails it may be out for seconds. The ring fills only if the link is
// the limit, and neither the path nor the processor.
func (p *planner) fillRing() {
	probe, speed := evidence.FullRing(), p.Run.Port().Link.Speed
	sent := p.Trials.Where(func(t evidence.Trial) bool {
		return t.Load.Traffic == record.Verified && t.Load.Direction == record.Send
	})
	if rate := sent.Best(); p.waiting() || sent.Far() || rate == 0 || rate < threshold.FillsRing*speed ||
		rate > speed || len(p.Made(probe)) == 0 && p.faultIsNamed() {
		return
	}
	if p.ask(probe, 1); len(p.FullRingStops()) > 0 {
		p.ask(probe, threshold.Recurring)
	}
}

// traceCase takes a suite's smallest failure to its cure, and then to the edges of what fails.
func (p *planner) traceCase(s evidence.Suite) {
	load, failed := s.Example()
	if !failed {
		return
	}
	if f := p.trace(load); f != nil && f.Baseline.HasSymptom() && !p.waiting() {
		if probe, more := s.Shrinking(); more {
			p.ask(probe, 1)
		}
	}
}

func (p *planner) checkOtherTraffic() {
	asked := func(loads []record.Load) []record.Load {
		return slices.DeleteFunc(loads, func(l record.Load) bool {
			return !l.Moves(cmp.Or(p.Run.Options.Direction, l.Direction))
		})
	}
	p.investigate(asked(p.quick(record.Verified, record.Flood)))
	if p.Run.Peer.Carries(record.Mixed) && !p.waiting() && (len(p.Explored()) > 0 || !p.faultIsNamed() ||
		!slices.ContainsFunc(p.Suites(), evidence.Suite.Solid) ||
		slices.ContainsFunc(p.Suites(), evidence.Suite.FailsByChance)) {
		// Without a figure for the rate, the schedule assumes a slow one.
		p.explore(p.mixed(cmp.Or(p.Run.Options.Direction, record.Both), p.pathRate(record.Verified), true))
	}
	if !p.ExploredUDP() {
		p.investigate(asked(slices.Clone(allSilences)))
	}
}

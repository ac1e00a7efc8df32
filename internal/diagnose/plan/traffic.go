package plan

import (
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/diagnose/evidence"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/threshold"
	"github.com/nicsleuth/nicsleuth/internal/record"
)

// quick gives the brief trials of some kinds of traffic, in both directions.
func (p *planner) quick(kinds ...record.Traffic) (loads []record.Load) {
	for _, kind := range kinds {
		for _, direction := range []record.Direction{record.Send, record.Receive} {
			loads = append(loads, kind.Row().Quick(direction, p.bulkRate(direction))...)
		}
	}
	return loads
}

// bulkRate is what bulk TCP reached to the peer's usual address with the settings as they were found, or 0.
func (p *planner) bulkRate(direction record.Direction) record.Rate {
	return p.Made(record.Probe{Step: evidence.StepBaseline, Load: record.Load{Direction: direction}}).Rate()
}

// pathRate is what the path carries in its slower direction, going by the first trials of a kind of TCP, or 0.
// Heavy loss nearby all but stops TCP however fast the path is, so the other direction then speaks for both.
func (p *planner) pathRate(kind record.Traffic) record.Rate {
	var rates, spared []record.Rate
	for _, d := range []record.Direction{record.Send, record.Receive} {
		s := p.Trials.Where(func(t evidence.Trial) bool {
			return t.Step == evidence.StepBaseline && len(t.Changes) == 0 && t.Load.Direction == d &&
				t.Load.Kind() == kind && t.Load.Family == ""
		})
		if len(s) == 0 && p.Run.Options.Direction != "" {
			continue
		}
		if rates = append(rates, s.Best()); s.Far() || s.WholeLoss() < threshold.PlainLoss && !s.Stalled() {
			spared = append(spared, s.Best())
		}
	}
	if len(spared) == 1 && !p.slowerHop(spared[0]) {
		return spared[0]
	}
	if len(spared) == 1 {
		return max(slices.Min(rates), threshold.GentleShare*spared[0])
	}
	if len(rates) == 0 {
		return 0
	}
	return slices.Min(rates)
}

// otherTraffic makes a quick pass over what bulk TCP does not touch, before a diagnosis
// says "no fault". Corruption outranks any fault, so that is always looked for.
func (p *planner) otherTraffic() {
	if p.waiting() || slices.ContainsFunc(p.Flows, func(f *evidence.Flow) bool {
		return f.Baseline.PeerInTheWay() ||
			f.Baseline.Now.Blocked()
	}) {
		return
	}
	cured := slices.ContainsFunc(p.Flows, func(f *evidence.Flow) bool { return len(f.Last().Cures) > 0 })
	for _, f := range p.Flows {
		if st := f.Last(); st.QueueGrows() && !cured {
			p.ask(st.BloatProbe(), 1)
		}
	}
	p.investigate(p.quick(record.Verified))
	// What is begun is finished, though its first trials may name a fault.
	begun := func(kinds ...record.Traffic) bool {
		return p.Trials.Count(func(t evidence.Trial) bool { return slices.Contains(kinds, t.Load.Traffic) }) > 0
	}
	// Loss that grows as the traffic thins may be loss after silence, which the passes at the end look for.
	thins := slices.ContainsFunc(p.Flows, func(f *evidence.Flow) bool { return f.Last().LosesMoreWhenPaced() })
	if p.waiting() || !begun(record.BothWays, record.Mixed, record.UDPGSO, record.Sparse) && !thins && p.causeIsKnown() {
		return
	}
	if rate := p.pathRate(record.BulkTCP); rate > 0 && p.SoundOneWay() && !thins && len(p.Triggers()) == 0 {
		p.investigate(p.bothWays(rate))
	}
	if !p.waiting() && (begun(record.Mixed) || !thins && !p.causeIsKnown()) {
		p.searchTriggers()
	}
	var kinds []record.Traffic
	// Where mixed traffic fails and does not show why, each kind gets trials of its own after all.
	switch unclear := len(p.Triggers()) == 0; {
	case !p.ExploredUDP(), unclear && (thins || p.Explored().Harm().Hit >= threshold.SpellFailures):
		kinds = []record.Traffic{record.UDPGSO, record.Sparse}
	case unclear && (begun(record.Sparse) || !p.waiting() && p.silenceCanTell()) && p.longSilenceHarms():
		kinds = []record.Traffic{record.Sparse}
	}
	if !p.waiting() && kinds != nil && (thins || begun(kinds...) || p.silenceCanTell()) {
		p.investigate(p.quick(kinds...))
	}
	if bus := p.Run.Port().Bus; bus.Autosuspend != nil && *bus.Autosuspend {
		p.investigate([]record.Load{record.AfterSilence(record.Send, threshold.PastAutosuspend, 2)})
	}
}

// longSilenceHarms makes one trial of the longest silence. Mixed traffic has too few of those to see a peer that
// wakes late, which also delays the exchanges that come after no silence.
func (p *planner) longSilenceHarms() bool {
	return p.Run.Peer.Carries(record.Sparse) && p.ask(longSilence(), 1).Harm().Hit > 0
}

// wakesLate reports whether every exchange after the longest silence is late. A diagnosis then leaves the
// rest to sparse traffic. In mixed traffic the controls wait for the same wake-up, and anything could get the blame.
func (p *planner) wakesLate() bool {
	if p.Run.Kind != record.KindDiagnose || !p.Run.Peer.Carries(record.Sparse) {
		return false
	}
	for n := 1; n <= threshold.Recurring; n++ {
		if s := p.ask(longSilence(), n); len(s) < n || !s.AllLate() {
			return p.waiting()
		}
	}
	return true
}

func longSilence() record.Probe {
	silences := record.Sparse.Row().Quick(record.Send, 0)
	return record.Probe{Step: evidence.StepBaseline, Load: silences[len(silences)-1]}
}

// bothWays sends and receives at once, each at a pace that a sound link carries without a queue.
func (p *planner) bothWays(rate record.Rate) []record.Load {
	sent, link := p.Flows[0].Baseline.Now, p.Run.Port().Link
	if sent.Far() {
		return nil // it would take seconds to get up to speed
	}
	load := record.Load{Direction: record.Both, Traffic: record.BothWays, Time: threshold.BothWaysTime}
	load.Pace = threshold.GentleShare * min(rate, record.Gbit)
	if allows := p.Run.LinkAllows(sent.First().Transfer); allows > 0 && !p.NominalSpeed &&
		link.Duplex == record.FullDuplex &&
		rate >= threshold.FullRate*allows {
		load.Pace = threshold.BothWaysShare * rate
	}
	return []record.Load{load}
}

// investigate measures each load, and looks for the cure of any that comes to harm.
func (p *planner) investigate(loads []record.Load) {
	type stream struct {
		record.Traffic
		record.Direction
	}
	// One silence that does harm speaks for the longer ones.
	harmed := map[stream]bool{}
	for _, load := range loads {
		key := stream{load.Traffic, load.Direction}
		if !p.Run.Peer.Carries(load.Traffic) || harmed[key] {
			continue
		}
		if f := p.trace(load); f != nil && f.Baseline.HasSymptom() {
			harmed[key] = true
		}
	}
}

// trace takes one load other than bulk TCP from its baseline to its cure.
func (p *planner) trace(load record.Load) *evidence.Flow {
	measure := func(c evidence.Condition) {
		probe := c.Probe(evidence.StepBaseline)
		probe.Load = load
		for n := 1; ; n++ {
			if s := p.ask(probe, n); len(s) < n || p.HarmIsPlain(s) {
				return
			}
		}
	}
	measure(evidence.Condition{})
	f := p.FlowOf(load)
	if p.waiting() || f == nil {
		return f
	}
	switch st := f.Baseline; {
	case st.Cure != nil:
	case load.Mix.Trigger != "":
		p.awaitSpell(st)
	case st.HarmedAtFirst():
		if load.Traffic == record.BothWays {
			p.compareOneWay(st)
		}
		p.followSpell(st)
	}
	if p.waiting() || !f.Baseline.HasSymptom() {
		return f
	}
	// What has cured other traffic may cure this too. Corruption gets a proof of its own.
	if cured := p.curedBefore(f); len(cured.Changes) > 0 && load.Traffic != record.Verified {
		measure(cured)
	}
	last := f.Last()
	if p.search(last); last.HasSymptom() && load.Traffic == record.UDPGSO {
		p.ask(last.PlainUDP(), threshold.Recurring)
	}
	return f
}

// curedBefore is the latest state of the settings that cured an earlier flow in the same direction.
func (p *planner) curedBefore(flow *evidence.Flow) (cured evidence.Condition) {
	for _, f := range p.Others[:slices.Index(p.Others, flow)] {
		if last := f.Last(); len(last.Cures) > 0 && last.Load.Direction == flow.Baseline.Load.Direction {
			cured = last.Condition
		}
	}
	return cured
}

// pings is all that a host allows which runs nothing for us. The lengths come first, as they show up any limit on
// replies.
func (p *planner) pings() {
	p.ask(record.Probe{Step: evidence.StepLengths, Load: record.Load{
		Direction: record.Send, Traffic: record.EchoLengths, Length: p.Run.Devices[0].MTU,
	}}, 1)
	steady := record.AfterSilence(record.Send, 0.002, 300)
	steady.Traffic = record.Echo
	p.investigate([]record.Load{
		steady, record.AfterSilence(record.Send, 0.006, 100), record.AfterSilence(record.Send, 0.05, 20),
		record.AfterSilence(record.Send, 1, 2),
	})
}

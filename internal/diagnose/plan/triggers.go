package plan

import (
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/diagnose/evidence"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/rules"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/threshold"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/trigger"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/record/mix"
)

// mixed is the load that varies everything, on a path that carries a rate. rare adds the values that take long.
func (p *planner) mixed(direction record.Direction, rate record.Rate, rare bool) record.Load {
	var only mix.Terms
	withheld := rules.Withheld(p.Run)
	for _, d := range mix.Dimensions {
		names := slices.DeleteFunc(d.Names(rare), func(name string) bool { return withheld.Name(d.Name, name) })
		switch {
		// A slower hop may have too small a buffer for a burst at the NIC's rate, and that is no fault.
		case d.Name == mix.ByPackets && p.slowerHop(rate):
			names = []string{"single", "train"}
		// Wi-Fi sends to a group slowly and only once, so those frames are late or lost on any sound link.
		case d.Name == mix.ByDestination && (p.slowerHop(rate) || p.Run.Port().Kind == record.WiFi):
			names = []string{"peer"}
		case d.Name == mix.ByIP && p.Run.Peer.OtherFamily && !p.reachesOtherFamily():
			names = []string{string(p.Run.Peer.Family)}
		}
		if !slices.Equal(names, d.Unasked()) {
			only = append(only, mix.Term{Dimension: d.Name, Values: names})
		}
	}
	time := record.Seconds(threshold.ExploreTime)
	if rare {
		time = threshold.LongExploreTime
	}
	return record.Load{
		Direction: direction, Traffic: record.Mixed, Pace: rate, Time: time,
		Mix: record.Mix{Seed: p.Run.Seed, Only: only.String()},
	}
}

func (p *planner) slowerHop(rate record.Rate) bool {
	return rate < threshold.BurstShare*min(p.Run.Port().Link.Speed, record.Gbit)
}

// reachesOtherFamily reports whether any trial got through over the peer's second IP version.
func (p *planner) reachesOtherFamily() bool {
	return p.Trials.Count(func(t evidence.Trial) bool { return t.Load.Family != "" && t.Delivered > 0 }) > 0
}

// searchTriggers runs the short schedule of a diagnosis.
func (p *planner) searchTriggers() {
	if begun := p.Explored(); len(begun) > 0 {
		p.explore(begun[0].Load) // later trials may have changed what it would be drawn from
	} else if rate := p.pathRate(record.BulkTCP); rate > 0 && p.Run.Peer.Carries(record.Mixed) {
		p.explore(p.mixed(record.Both, rate, false))
	}
}

// triggerExplains reports whether a stage's loss needs a trigger, which it looks for if the stage is erratic.
func (p *planner) triggerExplains(st *evidence.Stage) bool {
	if !st.Erratic() {
		return false
	}
	p.searchTriggers()
	return st.HasTrigger()
}

// explore makes a trial that varies everything, and then one for each value of which that has few exchanges.
// It follows up the failures of each. Those after the longest silence come last, since a shorter one may do as well,
// and takes a tenth of the time.
func (p *planner) explore(load record.Load) {
	probe := record.Probe{Step: evidence.StepExplore, Load: load}
	seen := p.ask(probe, 1)
	if p.narrowStops(probe) || len(seen.Logs()) == 0 || p.followUp(seen, seen[0], nil) {
		return
	}
	scarce, time := mix.LongSilences(), record.Seconds(threshold.SilenceTime)
	if load.Time > threshold.ExploreTime {
		time = threshold.LongSilenceTime
		if groups := mix.Groups(); p.Had(groups.Dimension, groups.Values[0]) {
			scarce = append(scarce, groups)
		}
	}
	for _, value := range scarce {
		only := mix.Read(load.Mix.Only).With(value)
		if probe.Load.Time = time; value.Dimension != mix.BySilence {
			only, probe.Load.Time = only.With(mix.Read("silence=0s,8ms")[0]), load.Time
		}
		probe.Load.Mix.Only = only.String()
		made := p.ask(probe, 1)
		if seen = evidence.Union(seen, made); len(p.Stops()) > 0 || len(made.Logs()) == 0 ||
			p.followUp(seen, made[0], &value) {
			return
		}
	}
	if longest := mix.LongestSilence(); p.Had(longest.Dimension, longest.Values[0]) {
		p.followUp(seen, seen[0], &longest)
	}
}

// followUp looks for a trigger in some exploring trials, of which one is new. If that is about one value, only the
// suspects that have it are new. It reports whether the search is over.
func (p *planner) followUp(seen evidence.Sample, latest evidence.Trial, about *mix.Term) bool {
	if seen.Fates()[record.Stuck] > 0 && p.wakesLate() {
		return true
	}
	load := seen[0].Load
	waits := func(terms mix.Terms) bool {
		longest := mix.Terms{mix.LongestSilence()}
		return terms.Silence() >= longest.Silence() && (about == nil || !longest.Name(about.Dimension, about.Values[0]))
	}
	strong, weak := suspectsAbout(seen, about)
	if p.pursue(load, slices.DeleteFunc(slices.Clone(strong), func(s trigger.Suspect) bool { return waits(s.Terms) })) {
		return true
	}
	for _, direction := range []record.Direction{record.Send, record.Receive} {
		near, ok := p.Near(latest, about, load, direction)
		if !ok || waits(mix.Read(near.Mix.Trigger)) {
			continue
		}
		if again := p.repeatFailures(near); again.Harm().Hit > 0 {
			sure, unsure := suspectsAbout(evidence.Union(seen, again), nil)
			if p.pursue(load, atMost(threshold.MostWeakSuspects, slices.Concat(sure, unsure))) {
				return true
			}
		}
	}
	// Those that are slow to try have had their chance, if the link's own loss does not explain them.
	weak = slices.DeleteFunc(weak, func(s trigger.Suspect) bool {
		return threshold.ContrastExchanges*s.Terms.Interval() > threshold.ContrastTime
	})
	return p.pursue(load, atMost(min(threshold.MostWeakSuspects, threshold.MostSuspects-len(strong)), weak))
}

func atMost(n int, suspects []trigger.Suspect) []trigger.Suspect {
	return suspects[:min(n, len(suspects))]
}

// repeatFailures sends traffic that is like a trial's few failed exchanges, until it is plain whether they come back.
func (p *planner) repeatFailures(near record.Load) evidence.Sample {
	for n := 1; ; n++ {
		again := p.ask(record.Probe{Step: evidence.StepExplore, Load: near}, n)
		// Group frames are few, so a check does not take one quiet trial of them for an answer.
		patient := p.Run.Kind == record.KindCheck && mix.Read(near.Mix.Trigger).Of(mix.ByDestination) != nil
		if hit := again.Harm().Hit; len(again) < n || hit == 0 && !patient || hit >= threshold.NearFailures ||
			n == threshold.MostNear {
			return again
		}
	}
}

// suspectsAbout gives the suspects in some trials that have a value, or all of them if that is nil.
func suspectsAbout(seen evidence.Sample, value *mix.Term) (strong, weak []trigger.Suspect) {
	// In a trial of silences, each exchange has one after it as well as before it, and either may be why it was late.
	ofSilences, after := value != nil && value.Dimension == mix.BySilence, mix.Read(mix.SilenceAfter+"=8ms")
	for _, s := range trigger.Suspects(seen.Logs()) {
		if ofSilences && s.Counts != "" && (s.Terms.Of(mix.BySilence) != nil || s.Terms.Of(mix.SilenceAfter) != nil) {
			twin := s
			twin.Terms = after
			weak = append(weak, twin)
		}
		switch {
		case value != nil && !slices.ContainsFunc(value.Values,
			func(name string) bool { return s.Terms.Name(value.Dimension, name) }):
		case s.Strong():
			strong = append(strong, s)
		default:
			weak = append(weak, s)
		}
	}
	return atMost(threshold.MostSuspects, strong), weak
}

// pursue puts suspects to fresh traffic. Once that has confirmed one, it looks for a cure under its values.
// It reports whether the search is over, or has to wait for a trial.
func (p *planner) pursue(load record.Load, suspects []trigger.Suspect) bool {
	for _, s := range suspects {
		// Bulk TCP shows a spell sooner than fresh mixed traffic does.
		inSpells := s.InSpells || len(s.Terms) == 0
		if p.waiting() || len(p.Stops()) > 0 ||
			inSpells && p.losesInBulk(evidence.Trigger{Suspect: s, Load: record.Load{Direction: s.Direction}}) {
			return true
		}
		t, confirmed := p.confirm(load, s)
		// So many failures were no chance. If they stay away from a short trial, that may have fallen between two spells.
		if !inSpells && s.Strong() && s.Counts == "" && len(t.Fresh) > 0 && t.Fresh.Harm().Hit == 0 && !p.waiting() {
			s.InSpells = true
			if p.pursue(load, []trigger.Suspect{s}) {
				return true
			}
		}
		if confirmed {
			for i, back := range t.Back() {
				p.ask(back, 1+i/len(t.Terms.Of(mix.ByFlow)))
			}
			if !p.losesInBulk(t) {
				p.trace(t.Load)
			}
			return true
		}
	}
	return p.waiting()
}

// narrowStops reports whether mixed traffic has stopped the link. If that has come back, the same traffic in another
// order shows which values the stops have in common.
func (p *planner) narrowStops(explore record.Probe) (stopped bool) {
	stops := p.Stops()
	if _, shared := trigger.BeforeStop(stops.Logs()); len(stops) > 0 && !shared &&
		len(p.Made(explore)) < threshold.MostStops {
		p.repeat(explore)
	}
	return len(stops) > 0
}

// losesInBulk reports whether bulk TCP suffers from a trigger too.
func (p *planner) losesInBulk(t evidence.Trigger) bool {
	f := p.BulkMeeting(t)
	if f != nil {
		p.awaitSpell(f.Baseline)
	}
	return f != nil && f.Baseline.Loses()
}

func (p *planner) confirm(explored record.Load, s trigger.Suspect) (t evidence.Trigger, confirmed bool) {
	probe := record.Probe{Step: evidence.StepContrast, Load: evidence.ContrastOf(explored, s)}
	if len(s.Terms) == 0 {
		probe.Step = evidence.StepBaseline // they serve the search for a cure as well
	}
	outcome := trigger.Undecided
	for n := 1; n <= threshold.MostContrasts && outcome <= trigger.Doubted; n++ {
		fresh := p.ask(probe, n)
		if len(fresh) < n {
			break
		}
		// A busy host is late now and then with anything, which would keep each such suspect open to the end.
		if t, outcome = evidence.TriggerOf(fresh, s); outcome == trigger.Undecided && s.Counts != "" &&
			2*n >= threshold.MostContrasts {
			break
		}
		// A suspect that goes on failing, but seldom, needs longer trials to reach a proof.
		if failed := record.Seconds(t.With.Failed); outcome == trigger.Doubted && len(s.Terms) > 0 {
			needed := fresh.Lasted() * (threshold.AmpleFailures - failed) / failed
			probe.Load.Time = max(probe.Load.Time, min(needed, record.SecondsOf(mix.Longest)))
		}
	}
	return t, outcome == trigger.Confirmed
}

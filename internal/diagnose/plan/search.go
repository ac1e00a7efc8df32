package plan

import (
	"cmp"
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/diagnose/evidence"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/threshold"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
	"github.com/nicsleuth/nicsleuth/internal/stats"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// search looks for the smallest change that helps a stage, and puts it to the
// proof. A proof that stands starts the next stage, so this one is not searched again.
func (p *planner) search(st *evidence.Stage) {
	if st.Symptom == evidence.Slow && st.Now.Far() && st.BufferEnd() != "" {
		p.study(st, evidence.Parallel) // it may spare the whole search
	}
	if p.waiting() || !st.WorthSearching() {
		return
	}
	// Whether a busy host is the limit decides how much a change has to gain.
	if st.Symptom == evidence.Slow && st.Sending() && !st.Now.Stalled() && st.Now.LooksBusy() {
		p.study(st, evidence.LightLoad)
	}
	// A trial changes one device, so each has a search of its own.
	var partial []evidence.Screening
	groups := p.byDevice(st, allowed(st, p.suspects()))
	candidates := slices.Concat(groups...)
	if st.ComesAndGoes() {
		p.searchInSpells(st, groups)
		return
	}
	// A NIC that our traffic kills is restarted after each failure, so the search works up from the safest settings.
	if len(p.Run.Port().Deaths) > 0 && len(groups) > 0 {
		p.combine(st, slices.DeleteFunc(slices.Clone(groups[0]), func(c evidence.Candidate) bool {
			return c.Risk.Disruptive()
		}))
	}
	try := func(c evidence.Candidate) {
		s := p.screen(st, c)
		// On a long path a cured flow loses a little as it overshoots, and each further trial takes seconds.
		cured := st.Cured(s.With) || st.Now.Far() && s.With.Rate() >= threshold.FarCure*st.Now.Best()
		// In a brief trial one stray retransmission hides a cure, and another device would get the credit.
		if n := len(s.With); s.Help > 0 && !cured && st.EndsLoss(s) && !st.Now.Far() {
			more := p.ask(ample(st, s.Probe(evidence.StepScreen)), n+1)
			cured = len(more) > n && st.Cured(more[n:])
		}
		switch {
		case s.Help == 0:
		case cured, st.Now.Blocked():
			s = p.narrow(st, s, candidates)
			p.retryLikelier(st, s, candidates)
			p.prove(st, s.Condition)
		default:
			partial = append(partial, s)
		}
	}
	// The likeliest change of each comes before the others of any.
	for _, group := range groups {
		if firstAlone(st, group) {
			try(group[0])
		}
	}
	for _, group := range groups {
		for _, c := range p.shortlist(st, group) {
			try(c)
		}
	}
	// Of the changes that help about as much as the best, the likelier stays first.
	enough := 0.0
	for _, s := range partial {
		enough = max(enough, threshold.AsHelpful*s.Help)
	}
	slices.SortStableFunc(partial, func(a, b evidence.Screening) int {
		return cmp.Compare(min(b.Help, enough), min(a.Help, enough))
	})
	for _, s := range partial[:min(len(partial), threshold.PartialCures)] {
		p.prove(st, p.narrow(st, s, candidates).Condition)
	}
	if st.HasSymptom() && len(groups) > 0 {
		p.combine(st, groups[0])
	}
}

// byDevice sorts candidates by their device, the likeliest device first. A change of the port would cure
// a tunnel's fault too, but is the larger one. So the tunnel comes first if other traffic is spared.
func (p *planner) byDevice(st *evidence.Stage, candidates []evidence.Candidate) [][]evidence.Candidate {
	groups := evidence.Group(candidates, func(c evidence.Candidate) string { return c.Device })
	if probe, ok := st.UnderlayProbe(); ok && len(groups) > 1 {
		p.ask(ample(st, probe), 2)
	}
	_, spared := st.Underlay()
	tunnel := p.Above(record.Tunnel)
	rank := func(g []evidence.Candidate) int {
		_, atPeer := record.CutPeer(g[0].Device)
		switch {
		case tunnel != nil && g[0].Device == tunnel.Name && (spared || st.Now.Blocked()):
			return 0
		case atPeer != st.Sending(): // the sender's
			return 1
		}
		return 2
	}
	slices.SortStableFunc(groups, func(a, b []evidence.Candidate) int { return rank(a) - rank(b) })
	return groups
}

// allowed lists what may be tried: harmless changes first, and among them those that the hardware's known faults
// point to. An offload that is off on a busy host comes before those, since turning others off can move its rate too.
func allowed(st *evidence.Stage, suspects []verdict.Cause) []evidence.Candidate {
	candidates := slices.DeleteFunc(st.Candidates(), func(c evidence.Candidate) bool { return c.Barred != "" })
	rank := func(c evidence.Candidate) (n int) {
		if c.Risk.Disruptive() {
			n += 3
		}
		if c.Restores {
			n--
		} else if !slices.Contains(suspects, c.Cause) {
			n++
		}
		return n
	}
	slices.SortStableFunc(candidates, func(a, b evidence.Candidate) int { return rank(a) - rank(b) })
	return candidates
}

// firstAlone reports whether the likeliest change gets a trial before the others. A far flow that has had its cure is
// seldom worth one.
func firstAlone(st *evidence.Stage, candidates []evidence.Candidate) bool {
	return !st.Now.Far() || len(st.Cures) == 0 || len(candidates) <= 2
}

// shortlist gives the candidates, after one tried first, that are still worth a trial
// each. Loss that survives all the harmless changes at once survives each of
// them. So does slowness, but for a host that the changes slow down, so where
// trials are cheap each is tried anyway.
func (p *planner) shortlist(st *evidence.Stage, candidates []evidence.Candidate) []evidence.Candidate {
	rest := slices.Clone(candidates)
	if firstAlone(st, candidates) {
		rest = rest[1:]
	}
	harmless := evidence.Combinable(candidates, func(c evidence.Candidate) bool { return !c.Risk.Disruptive() })
	slow := st.Loses() || st.Now.Stalled() || st.Now.Far() || len(st.Changes) > 0
	if len(harmless) <= 2 || !slow {
		return rest
	}
	if all := p.screen(st, harmless...); len(all.With) == 0 || all.Help > 0 || st.Costly(all) && !st.Loses() {
		return rest
	}
	return slices.DeleteFunc(rest, func(c evidence.Candidate) bool { return slices.ContainsFunc(harmless, c.Same) })
}

// screen tries changes until they promise a cure, are ruled out, or have had their share of the time.
func (p *planner) screen(st *evidence.Stage, candidates ...evidence.Candidate) (s evidence.Screening) {
	most := threshold.RateScreens
	if st.Symptom == evidence.Lossy && !st.Now.Far() {
		most = threshold.LossScreens
	}
	for n := 1; n <= most && len(s.With) == n-1 && s.TooLittle(); n++ {
		s = p.screenTimes(st, st.Together(candidates...), n)
	}
	return s
}

func (p *planner) screenTimes(st *evidence.Stage, c evidence.Condition, n int) evidence.Screening {
	return st.Screen(st.Now, c, p.ask(ample(st, c.Probe(evidence.StepScreen)), n))
}

// screenAfresh gives a screened change one more trial, and judges that on its own merits.
func (p *planner) screenAfresh(st *evidence.Stage, s evidence.Screening) evidence.Screening {
	more := p.ask(ample(st, s.Probe(evidence.StepScreen)), len(s.With)+1)
	return st.Screen(st.Now, s.Condition, more[min(len(more), len(s.With)):])
}

// retryLikelier gives a cure a second chance on each device that comes before its own. An offload that is
// off in a guest is off for the port too, so one unlucky trial of the port would blame the guest.
func (p *planner) retryLikelier(st *evidence.Stage, cure evidence.Screening, candidates []evidence.Candidate) {
	for _, c := range candidates {
		if c.Device == cure.Device {
			return
		}
		if c.Changes.String() != cure.Tried.String() {
			continue
		}
		if s := p.screenAfresh(st, p.screen(st, c)); s.Help >= threshold.AsHelpful*cure.Help {
			p.prove(st, s.Condition)
		}
	}
}

// narrow prefers a lesser change that a promising one drags along, if that does
// about as well. Turning checksums off cures a TSO fault, but is not its cause.
func (p *planner) narrow(st *evidence.Stage, s evidence.Screening, candidates []evidence.Candidate) evidence.Screening {
	for _, c := range candidates {
		if c.Device != s.Device || !setting.Implies(s.Tried, c.Changes) {
			continue
		}
		lesser := p.screen(st, c)
		if len(lesser.With) > 0 && lesser.Help < threshold.AsHelpful*s.Help {
			// Overlooking it would blame the wrong setting, so it gets one more trial.
			lesser = p.screenAfresh(st, lesser)
		}
		if lesser.Help >= threshold.AsHelpful*s.Help {
			return lesser
		}
	}
	return s
}

// combine tries every change at once, and if that helps, drops each one that it can do without.
func (p *planner) combine(st *evidence.Stage, candidates []evidence.Candidate) {
	set := evidence.Combinable(candidates, func(c evidence.Candidate) bool { return p.Refusal(st.Together(c)) == nil })
	if len(set) < 2 {
		return
	}
	best := p.screen(st, set...)
	if best.Help == 0 {
		return
	}
	// The broadest go first, so that the narrower ones stay.
	for _, c := range slices.Backward(slices.Clone(set)) {
		if rest := slices.DeleteFunc(slices.Clone(set), c.Same); len(rest) > 0 {
			if s := p.screen(st, rest...); s.Help >= threshold.AsHelpful*best.Help {
				best, set = s, rest
			}
		}
	}
	p.prove(st, best.Condition)
}

// prove makes pairs of trials until a change is proved or given up. It gives nil if the trials are not all there.
func (p *planner) prove(st *evidence.Stage, c evidence.Condition) *evidence.Proof {
	step := evidence.ProofStep(c.Device, c.Changes.ChangedFrom(st.Changes))
	// The trials that lose packets with TSO on also show which segments.
	lossy := ample(st, st.Probe(step))
	lossy.Capture = st.LossIsPlain() && st.Cure == nil && evidence.OnlyTSO(c.Changes.ChangedFrom(st.Changes))
	for n := 2; ; n++ {
		without, with := p.pair(lossy, ample(st, c.Probe(step)), n)
		if with == nil {
			return nil
		}
		proof := st.Prove(c, without, with)
		if proof.Outcome == stats.Better {
			if proof.MayHoldBack {
				p.pace(st, proof.GentlePace(), without)
			}
			return proof
		}
		if proof.Coin != nil {
			gone := proof.Coin.Without == 0 && without.Lasted() >= 2*threshold.QuietTime
			if proof.Futile || gone || n >= threshold.MostCoinPairs {
				return proof
			}
			continue
		}
		// A change that plainly helps, but too little, could otherwise use up the budget.
		fallsShort := !proof.Large && without.Lasted()+with.Lasted() >= threshold.LongProof
		futile := n >= threshold.FutilePairs && proof.Futile ||
			n > threshold.FutilePairs && (proof.P > threshold.FutileP || fallsShort)
		if tied := proof.ByLoss && proof.Tenfold; n >= 2*threshold.MostPairs || !tied &&
			(n >= threshold.MostPairs || futile) {
			return proof
		}
	}
}

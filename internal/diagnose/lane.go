package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// A link is sound at this share of its ceiling with less than this loss.
const (
	fullRate  = 0.95
	lossLimit = 0.01
	// maxCures bounds how many separate faults are sought in one lane.
	maxCures = 3
)

// The steps that trials are filed under. Saved runs hold these names.
const (
	stepBaseline record.Step = "baseline"
	stepScreen   record.Step = "screen"
	stepConfirm  record.Step = "confirm"
	stepPaced    record.Step = "paced"
	stepSize     record.Step = "size"
	stepCapture  record.Step = "capture"
	stepPathMTU  record.Step = "path-mtu"
	stepLimit    record.Step = "limit"
	stepSawtooth record.Step = "sawtooth"
	stepCliff    record.Step = "cliff"
	stepSweep    record.Step = "sweep"
)

// lane is one direction over one IP version, with the cures found so far in force.
type lane struct {
	condition
	now sample // what it does under that condition
	// untested is set if a change that would have been harmless could not be tried.
	untested bool
	// settled is set once what remains is the price of a remedy.
	settled bool
}

func (l *lane) sending() bool { return l.load.Direction == record.Send }

// verb is the lane's name at the start of a sentence.
func (l *lane) verb() string {
	verb := "Receiving"
	if l.sending() {
		verb = "Sending"
	}
	if l.load.Family != "" {
		verb += " over " + familyName(l.load.Family)
	}
	return verb
}

func familyName(f record.Family) string {
	if f == record.IPv6 {
		return "IPv6"
	}
	return "IPv4"
}

func otherFamily(f record.Family) record.Family {
	if f == record.IPv6 {
		return record.IPv4
	}
	return record.IPv6
}

func (q *inquiry) lanes() []*lane {
	lanes := []*lane{{condition: condition{load: record.Load{Direction: record.Send}}}}
	if peer := q.run.Peer; peer.OtherFamily {
		lanes = append(lanes, &lane{condition: condition{load: record.Load{Direction: record.Send, Family: otherFamily(peer.Family)}}})
	}
	if !q.run.Peer.SendOnly {
		lanes = append(lanes, &lane{condition: condition{load: record.Load{Direction: record.Receive}}})
	}
	return lanes
}

// symptom is what is wrong with a sample.
type symptom int

const (
	sound    symptom = iota
	unjudged         // no loss, and nothing says what rate to expect
	slow
	lossy
)

func (q *inquiry) symptom(s sample) symptom {
	ceiling := q.ceiling(s)
	// Noise only ever lowers a rate, so two good trials outweigh any poor ones.
	reached := s.count(func(t trial) bool { return t.Goodput >= fullRate*ceiling })
	switch {
	case s.loss() >= lossLimit:
		return lossy
	case s.stalled():
		return slow
	case ceiling == 0:
		return unjudged
	case reached < min(len(s), 2):
		return slow
	}
	return sound
}

// ceiling is the rate that a sample should reach, or 0 if that is unknown.
func (q *inquiry) ceiling(s sample) record.Rate {
	if len(s) == 0 || q.run.Options.Expect == 0 && q.speedIsNominal() {
		return 0
	}
	return q.run.Ceiling(s.first())
}

// speedIsNominal reports whether traffic went faster than the link claims to
// be, as on emulated NICs whose speed is only a label.
func (q *inquiry) speedIsNominal() bool {
	faster := 0
	for i := range q.run.Trials {
		t := &q.run.Trials[i]
		if allows := q.run.LinkAllows(t.Transfer); t.Step == stepBaseline && allows > 0 && t.Goodput > 1.15*allows {
			faster++
		}
	}
	return faster >= 2
}

// baseline measures a condition until it is plain whether anything is wrong.
func (q *inquiry) baseline(c condition) sample {
	p := c.probe(stepBaseline)
	s := q.ask(p, 1)
	if s.far() && q.symptom(s) == sound {
		return s
	}
	s = q.ask(p, 2)
	for n := 3; n <= 4 && len(s) == n-1; n++ {
		nearMiss := q.symptom(s) == slow && s.best() >= (fullRate-0.02)*q.ceiling(s)
		doubtful := n == 3 && !s.far() && q.symptom(s) != sound && s.loss() < 5*lossLimit && !s.stalled()
		if !nearMiss && !doubtful {
			break
		}
		s = q.ask(p, n)
	}
	return s
}

func (q *inquiry) diagnose() {
	lanes := q.lanes()
	for _, l := range lanes {
		l.now = q.baseline(l.condition)
	}
	q.remarkOnPath()
	var cured condition
	for _, l := range lanes {
		if r := q.refusal(l.condition); r != nil && len(l.now) == 0 {
			q.note("%s was not measured: %s.", l.verb(), r.Why)
			continue
		}
		if q.peerGotInTheWay(l) {
			continue
		}
		// A fault in one direction can hurt the other through its acknowledgements.
		if symptom := q.symptom(l.now); len(cured.changes) > 0 && (symptom == slow || symptom == lossy) {
			l.condition = l.with(cured.device, cured.changes)
			l.now = q.baseline(l.condition)
		}
		q.investigate(l)
		if len(l.changes) > 0 {
			cured = l.condition
		}
	}
}

// peerGotInTheWay passes on what the peer did, and reports whether that leaves nothing to judge.
func (q *inquiry) peerGotInTheWay(l *lane) bool {
	// Below this, a transfer ends before TCP has shown what the path can do.
	const tooLittle = 200 << 10
	spoilt := 0
	for _, t := range l.now {
		if t.Remark == "" {
			continue
		}
		q.note("%s", t.Remark)
		if t.Outcome == record.Cut && t.Total < tooLittle || t.Outcome == record.Stalled && t.WholeLoss != nil && t.wholeLoss() == 0 {
			spoilt++
		}
	}
	if 2*spoilt <= len(l.now) {
		return false
	}
	q.leaveOpen("%s could not be judged, because the peer did not take enough data; try another peer.", l.verb())
	return true
}

// investigate cures what settings can cure, and then explains what is left.
func (q *inquiry) investigate(l *lane) {
	var remedies []*verdict.Remedy
	for range maxCures {
		if q.waiting() || !q.worthSearching(l, remedies != nil) {
			break
		}
		c := q.findCure(l)
		if c == nil {
			break
		}
		hadLoss := c.without.loss() >= lossLimit/10
		f, c := q.blame(l, c)
		remedies, q.cures = append(remedies, f.Remedy), append(q.cures, c.condition)
		l.condition, l.now = c.condition, c.with
		// Doing an offload's work in software has a price, which is not a second fault.
		if hadLoss && q.symptom(l.now) == slow && l.now.best() >= 0.75*q.ceiling(l.now) {
			f.Evidence = append(f.Evidence, "With the remedy, "+lowerFirst(q.describe(l)))
			l.settled = true
			break
		}
	}
	before := len(q.findings)
	q.explainRest(l)

	rest := q.findings[before:]
	remedies = slices.DeleteFunc(remedies, func(r *verdict.Remedy) bool {
		return !slices.ContainsFunc(q.findings, func(f *verdict.Finding) bool { return f.Remedy == r })
	})
	for _, r := range remedies {
		switch {
		case len(remedies) > 1, len(rest) > 0 && rest[0].Cause.InNIC():
			r.Kind = verdict.Partial
		case len(rest) > 0 && r.Kind == verdict.Partial:
			r.Kind = verdict.Workaround // it does all that can be done at the NIC
		}
	}
}

// worthSearching reports whether changing settings could still tell anything about a lane.
func (q *inquiry) worthSearching(l *lane, curedOnce bool) bool {
	switch q.symptom(l.now) {
	case sound:
		return false
	case lossy:
		return true
	case unjudged:
		return !curedOnce
	}
	switch {
	case curedOnce && q.reached(l) >= 2:
	// Here any gain would be a gain on others' traffic, or on collisions.
	case q.crowdedBy(l) > 0, q.run.Port().Link.Duplex == record.HalfDuplex && q.seenWithoutTrials(l):
	// On a long path the time is better spent on the usual suspect.
	case l.now.far() && q.bufferEnd(l) != "":
	default:
		return true
	}
	return false
}

func lowerFirst(sentence string) string { return strings.ToLower(sentence[:1]) + sentence[1:] }

// blame turns a confirmed cure into a finding. It may come upon a smaller cure, and returns the one that stands.
func (q *inquiry) blame(l *lane, c *cure) (*verdict.Finding, *cure) {
	change := setting.Describe(c.changes())
	f := verdict.Finding{
		Cause: c.options[0].cause, Strength: verdict.Confirmed, Interface: q.deviceName(c.condition.device),
		Details: verdict.Details{Direction: l.load.Direction, PValue: c.p, Loss: c.without.loss()},
		Trials:  slices.Concat(c.without, c.with).indexes(),
		Remedy:  q.remedy(c.options[0].kind, c.condition.device, c.changes()),
	}
	trouble := "is slow"
	without, with := q.under(l.condition), q.under(c.condition) // as the table pools them
	f.Summary = fmt.Sprintf("%s reaches %s; with %s, %s.", l.verb(), without.mean(), change, with.mean())
	if c.without.loss() >= lossLimit/10 && c.with.loss() < c.without.loss()/2 {
		trouble = "loses packets"
		f.Summary = fmt.Sprintf("%s reaches %s and %s is retransmitted; with %s, %s and %s.",
			l.verb(), without.mean(), without.retransmitted(), change, with.mean(), with.retransmitted())
	}
	f.Headline = fmt.Sprintf("%s %s %s.", l.verb(), trouble, c.options[0].while)
	f.Evidence = []string{fmt.Sprintf("The difference held over %d fresh pairs of trials in random order (p = %.2g).", len(c.with), c.p)}
	if len(c.options) > 1 {
		f.Evidence = append(f.Evidence, "No single change cures it; each of these is needed.")
	}
	if after := q.symptom(c.with); after == lossy || after == slow && trouble == "is slow" {
		f.Remedy.Kind = verdict.Partial
	}

	// A cure that drags an earlier, partial one along makes it needless.
	q.findings = slices.DeleteFunc(q.findings, func(earlier *verdict.Finding) bool {
		return earlier.Remedy != nil && earlier.Interface == f.Interface && implies(c.changes(), earlier.Remedy.Settings)
	})
	finding := q.find(f)
	if f.Cause == verdict.TSO && len(c.options) == 1 {
		c = q.studyTSO(l, c, finding)
	}
	return finding, c
}

func (q *inquiry) remedy(kind verdict.RemedyKind, device string, changes record.Settings) *verdict.Remedy {
	r := &verdict.Remedy{Kind: kind, Settings: changes.With(nil), Commands: setting.Commands(q.deviceName(device), changes)}
	delete(r.Settings, setting.CPULatency) // the host's, not the NIC's
	return r
}

// remarkOnPath says what can and cannot be learned on this kind of interface.
func (q *inquiry) remarkOnPath() {
	port, top := q.run.Port(), q.run.Devices[0]
	if top.Name != port.Name {
		q.note("Traffic on %s (%s) leaves through %s, so that is where settings are tried.", top.Name, top.Kind, port.Name)
	}
	switch port.Kind {
	case record.Ethernet:
	case record.WiFi:
		q.note("%s is Wi-Fi: its rate and loss follow the radio, which is not examined. Only its offloads are tested.", port.Name)
	default:
		q.note("%s is a virtual interface (%s), so only its own offloads are tested. To test the NIC behind it, run on the host that owns the NIC.",
			port.Name, port.Kind)
	}
	if q.speedIsNominal() {
		q.note("Traffic went faster than the %s that %s reports, so that speed is only a label.", port.Link.Speed.Nominal(), port.Name)
	}
	if q.run.Peer.SendOnly {
		q.note("Receiving was not measured; add --download-url to test it.")
	}
}

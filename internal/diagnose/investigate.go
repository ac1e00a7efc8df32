package diagnose

import (
	"slices"
	"strings"

	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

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
	case l.now.far() && q.bufferLimits(l):
	default:
		return true
	}
	return false
}

func lowerFirst(sentence string) string { return strings.ToLower(sentence[:1]) + sentence[1:] }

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

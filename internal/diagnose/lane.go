package diagnose

import "github.com/nicsleuth/nicsleuth/internal/record"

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
	// On a slow link two trials hold only some tens of TSO packets, and one that
	// loses several in a hundred can pass by luck. So few bytes, or any real
	// loss, earn a longer look.
	const enough = 200 * 64 << 10
	for n := len(s) + 1; n <= 12 && len(s) == n-1 && !s.far(); n++ {
		seenEnough := s.loss() < lossLimit/5 && (s.delivered() >= enough || n > 6)
		if symptom := q.symptom(s); symptom == lossy || symptom == slow || seenEnough {
			break
		}
		s = q.ask(p, n)
	}
	return s
}

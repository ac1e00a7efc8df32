package passive

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/chip"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/known"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

const (
	// heavyLoss is well above what TCP causes by probing for the rate of a sound path.
	heavyLoss = 0.02
	// Goodput below slowShare of line rate is slow, and above fullShare is all there is.
	slowShare = 0.85
	fullShare = 0.93
)

const windowAdvice = "Leave out -w. It turns off the kernel's tuning, and net.core.wmem_max and rmem_max silently cap it."

const mtuAdvice = "Give every hop the same MTU, or lower it here. Where the path is not yours, net.ipv4.tcp_mtu_probing=1 lets TCP find it."

// transfer is a pasted test or reading. index is its place in the run's trials, or -1.
type transfer struct {
	*record.Trial
	index int
}

// shareTraffic gives all pasted traffic to the port, which is the device that
// the transcript changed or else the one that the paste says most about.
func shareTraffic(run *record.Run, inquiries []*inquiry) {
	var paste record.Paste
	if run.Paste != nil {
		paste = *run.Paste
	}
	q := inquiries[len(inquiries)-1]
	for i := range run.Trials {
		q.tests = append(q.tests, transfer{&run.Trials[i], i})
	}
	for i := range paste.Readings {
		q.readings = append(q.readings, transfer{&paste.Readings[i], -1})
	}
	q.echoes = paste.Pings
}

// rate counts a stall as nothing, whatever got through before it.
func (t transfer) rate() record.Rate {
	if t.Outcome == record.Stalled {
		return 0
	}
	return t.Goodput
}

func (t transfer) loss() float64 {
	if share := t.Loss.Share(); share != nil {
		return *share
	}
	return 0
}

// like reports whether two transfers are the same traffic, measured the same way.
func (t transfer) like(other transfer) bool {
	return t.Step == other.Step && t.Load == other.Load && t.Buffer == other.Buffer && t.Point == other.Point
}

func (t transfer) String() string {
	lost := record.Percent(t.loss()) + " retransmitted"
	switch {
	case t.Step == pingStep:
		return record.Percent(t.loss()) + " of pings lost"
	case t.Outcome == record.Stalled && t.loss() > 0:
		return "a stall, with " + lost
	case t.Outcome == record.Stalled:
		return "a stall"
	case t.Goodput == 0:
		return lost
	case t.loss() > 0.001:
		return fmt.Sprintf("%v with %s", t.Goodput, lost)
	}
	return t.Goodput.String()
}

func cite(f *verdict.Finding, transfers ...transfer) {
	for _, t := range transfers {
		f.Lines = append(f.Lines, t.Source)
		if t.index >= 0 {
			f.Trials = append(f.Trials, t.index)
		}
	}
}

// plateau is the Ethernet speed whose line rate a goodput sits at, or 0.
func plateau(goodput record.Rate) record.Rate {
	for _, speed := range record.EthernetSpeeds {
		if goodput >= 0.92*speed && goodput <= speed {
			return speed
		}
	}
	return 0
}

// ceiling is the goodput to expect, or 0. Without a link speed it goes by a
// test that ran at a line rate, and then by the chip, up to the usual gigabit.
func (q *inquiry) ceiling() record.Rate {
	speed := q.speed()
	if chip.Virtual(q.device.Driver) || !q.wired() {
		speed = 0
	}
	ceiling := q.lineRate(cmp.Or(speed, plateau(q.fastest()), min(q.port, record.Gbit)))
	if bus := busAllows(q.device.Bus); bus > 0 && q.wired() && q.fastest() < bus {
		return min(ceiling, bus*0.9)
	}
	return ceiling
}

func (q *inquiry) atLineRate(t transfer) bool {
	return q.ceiling() > 0 && t.rate() >= fullShare*q.ceiling() && t.rate() <= 1.1*q.ceiling()
}

// slow reports whether a transfer fell well short of the link, or of another test.
func (q *inquiry) slow(t transfer) bool {
	if t.Load.Pace > 0 || t.Goodput == 0 && t.Outcome != record.Stalled {
		return false
	}
	return t.rate() < slowShare*q.ceiling() || t.rate() < q.fastest()/2
}

func (q *inquiry) ailing(t transfer) bool {
	return q.slow(t) || t.Outcome == record.Stalled || t.loss() >= heavyLoss && !q.atLineRate(t)
}

// baseline is the tests made before the transcript changed anything, or else the first.
func (q *inquiry) baseline() []transfer {
	return slices.DeleteFunc(slices.Clone(q.tests), func(t transfer) bool {
		first := q.tests[slices.IndexFunc(q.tests, t.like)]
		return t.Changes.String() != first.Changes.String()
	})
}

// slowTest gives the best test in a direction, if even that is slow.
func (q *inquiry) slowTest(direction record.Direction) (best transfer, slow bool) {
	for _, t := range q.baseline() {
		if t.Load.Direction == direction && t.Load.Pace == 0 && (best.Trial == nil || t.rate() > best.rate()) {
			best = t
		}
	}
	return best, best.Trial != nil && q.slow(best)
}

// troubled reports whether pasted traffic shows a symptom.
func (q *inquiry) troubled() bool {
	return slices.ContainsFunc([]known.Sign{known.SendLoss, known.SendSlow, known.ReceiveSlow, known.Stall, known.PingLoss}, q.saw)
}

// unplaced reports whether the tests would be slow for a gigabit link, and the link's speed is unknown.
func (q *inquiry) unplaced() bool {
	unpaced := slices.ContainsFunc(q.tests, func(t transfer) bool { return t.Load.Pace == 0 })
	return unpaced && q.ceiling() == 0 && q.fastest() < slowShare*q.lineRate(record.Gbit)
}

package passive

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/chip"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/known"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

const (
	// heavyLoss is well above what TCP causes by probing for the rate of a sound path.
	heavyLoss = 0.02
	// Goodput below slowShare of line rate is slow, and above fullShare is all there is.
	slowShare = 0.85
	fullShare = 0.93
)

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
		if goodput >= 0.9*speed && goodput <= speed {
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
	ceiling := q.lineRate(cmp.Or(speed, plateau(q.fastest()), min(chip.PortSpeed(q.device), record.Gbit)))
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

// transfers judges what single tests and readings show.
func (q *inquiry) transfers() {
	q.cpu()
	q.streams()
	q.slowerHop()
	// Traffic that is held back by something else says nothing of the NIC.
	if slices.ContainsFunc(q.claims, func(c claim) bool { return c.Strength == verdict.Likely && !c.Cause.InNIC() }) {
		return
	}
	for _, t := range slices.Concat(q.baseline(), q.readings) {
		q.stall(t)
		q.lossy(t)
	}
	q.oneWay()
}

func (q *inquiry) cpu() {
	const saturated = 0.9
	for _, t := range q.tests {
		for _, end := range []struct {
			name verdict.End
			load *float64
		}{{verdict.LocalEnd, t.OwnCPU}, {verdict.PeerEnd, t.PeerCPU}} {
			if end.load == nil || *end.load < saturated || *end.load > 1.1 && t.Load.Streams > 1 || t.loss() >= heavyLoss ||
				q.atLineRate(t) || q.speed() == 0 && plateau(t.Goodput) > 0 || t.Outcome == record.Stalled {
				continue
			}
			f := verdict.Finding{
				Cause: verdict.CPU, Strength: verdict.Likely, Headline: "The test ran out of CPU before the link was full.",
				Summary: fmt.Sprintf("At %v, the test program at the %s end used %.0f%% of a core.", t.Goodput, end.name, 100**end.load),
				Details: verdict.Details{Direction: t.Load.Direction, End: end.name, Limit: t.Goodput},
				Advice:  "Use several streams with iperf3 3.16 or later, which gives each a thread, and send with --zerocopy.",
			}
			cite(&f, t)
			q.find(byObservation, f)
		}
	}
}

// streams finds traffic that is limited for each connection and not in all.
func (q *inquiry) streams() {
	for _, one := range q.baseline() {
		for _, other := range q.baseline() {
			if one.Load.Direction != other.Load.Direction || other.rate() < 1.5*one.rate() || one.rate() == 0 || one.loss() >= heavyLoss || one.Load.Pace > 0 {
				continue
			}
			f := verdict.Finding{Strength: verdict.Likely, Details: verdict.Details{Direction: one.Load.Direction, Limit: one.Goodput}}
			cite(&f, one, other)
			switch {
			case one.Buffer > 0 && one.Buffer != other.Buffer && one.Load.Streams == other.Load.Streams:
				f.Cause, f.Headline = verdict.SocketBuffer, "A fixed socket buffer holds the test back."
				f.Summary = fmt.Sprintf("With a window of %v: %v. Otherwise: %v.", one.Buffer, one, other)
				f.Advice = "Leave out -w. It turns off the kernel's tuning, and net.core.wmem_max and rmem_max silently cap it."
			case one.Load.Streams <= 1 && other.Load.Streams > 1 && !q.explained():
				f.Cause, f.Headline = verdict.PathLimit, "Each connection is limited, not the NIC."
				f.Summary = fmt.Sprintf("One stream reached %v, and %d reached %v.", one, other.Load.Streams, other)
				f.Advice = "Clouds cap each flow. A busy core or a small window looks the same."
				q.find(byObservation, f)
				f.Cause, f.Strength, f.Headline = verdict.CPU, verdict.Possible, "One core may be the limit."
				f.Summary, f.Advice = "One connection is handled by one core at each end.", ""
			default:
				continue
			}
			q.find(byObservation, f)
		}
	}
}

// slowerHop finds goodput that sits at the line rate of a slower link.
func (q *inquiry) slowerHop() {
	hop := plateau(q.fastest())
	if hop == 0 || len(q.tests) == 0 || q.explained() {
		return
	}
	t := q.tests[slices.IndexFunc(q.tests, func(t transfer) bool { return t.Goodput == q.fastest() })]
	f := verdict.Finding{
		Cause: verdict.PathLimit, Strength: verdict.Likely, Details: verdict.Details{Limit: t.Goodput},
		Headline: "Something on the path runs at " + hop.Nominal() + ".",
		Summary:  fmt.Sprintf("%v is the line rate of such a link, and this one runs at %s.", t.Goodput, q.speed().Nominal()),
		Advice:   "Check the peer's own link and every switch between. Hosts in different subnets or VLANs go through the router.",
		Lines:    q.cite(record.FactSpeed),
	}
	switch {
	case t.Load.Pace > 0:
		return
	case q.speed() > hop && q.wired():
	case q.speed() == 0 && hop < record.Gbit && (chip.PortSpeed(q.device) == 0 || chip.PortSpeed(q.device) > hop):
		f.Cause, f.Strength = verdict.LinkSpeed, verdict.Possible
		f.Summary = fmt.Sprintf("%v is the line rate of such a link. It may be this NIC's, the peer's or one between.", t.Goodput)
	default:
		return
	}
	cite(&f, t)
	q.find(byObservation, f)
}

func (q *inquiry) stall(t transfer) {
	if t.Outcome != record.Stalled {
		return
	}
	text := "The transfer stalled."
	q.see(known.Stall, text, t.Source)
	if q.explained() {
		return
	}
	f := verdict.Finding{Details: verdict.Details{Direction: t.Load.Direction}}
	cite(&f, t)
	// A black hole lets through the handshake, and not one full segment.
	if t.Goodput < 5*record.Mbit {
		jumbo := q.device.MTU > 1500 || t.MSS > 1500
		f.Cause, f.Strength, f.Headline = verdict.MTU, strength(jumbo), "Full-sized packets seem not to get through."
		f.Summary, f.Advice = "The connection opened, and then stalled at once.", mtuAdvice
		if jumbo {
			f.Evidence = []string{"This end uses jumbo frames, which every hop has to allow."}
		}
		q.find(bySymptom, f)
	}
	if t.Load.Direction == record.Send && !q.explained() {
		q.suspectTSO(t, text)
	}
}

func (q *inquiry) suspectTSO(t transfer, symptom string) {
	if q.device.Settings[setting.TSO4] == record.Off || t.Changes[setting.TSO4] == record.Off || q.cleared(verdict.TSO) {
		return
	}
	f := verdict.Finding{
		Cause: verdict.TSO, Strength: verdict.Possible, Headline: "A transmit offload may be losing packets.",
		Summary: symptom + " Among NIC settings TSO is the most common cause of that, and the quickest to test.",
		Details: verdict.Details{Direction: record.Send, Loss: t.loss()}, Lines: q.cite(record.Fact(setting.TSO4)),
		Remedy: q.remedy(verdict.Workaround, record.Settings{setting.TSO4: record.Off}),
	}
	cite(&f, t)
	q.find(bySymptom, f)
}

func (q *inquiry) lossy(t transfer) {
	if t.loss() < heavyLoss || q.atLineRate(t) || t.Outcome == record.Stalled && t.Goodput < 5*record.Mbit && t.index >= 0 {
		return
	}
	text := record.Percent(t.loss()) + " of what was sent had to be sent again."
	if t.Load.Direction == record.Send {
		q.see(known.SendLoss, text, t.Source)
	}
	if q.explained() {
		return
	}
	f := verdict.Finding{
		Cause: verdict.PathLoss, Strength: strength(q.cleared(verdict.TSO)), Headline: "Packets are being lost.", Summary: text,
		Details: verdict.Details{Direction: t.Load.Direction, Loss: t.loss()},
		Advice:  "Nothing here says where. Test against a host on the same switch, and read 'ethtool -S' at both ends.",
	}
	cite(&f, t)
	// Congestion seldom loses a tenth, and TSO that was seen to be on is then the better guess.
	if t.loss() >= 0.1 && t.Load.Direction == record.Send && q.device.Settings[setting.TSO4] == record.On {
		q.suspectTSO(t, text)
	}
	q.find(bySymptom, f)
}

// oneWay notes slow tests, and judges those that are slow in one direction only.
func (q *inquiry) oneWay() {
	send, sendSlow := q.slowTest(record.Send)
	receive, receiveSlow := q.slowTest(record.Receive)
	// A download from anywhere counts only if it is far below the link.
	for _, t := range q.readings {
		if !receiveSlow && t.Load.Direction == record.Receive && t.Goodput > 0 && t.Goodput < q.ceiling()/3 {
			receive, receiveSlow = t, true
		}
	}
	if sendSlow {
		q.see(known.SendSlow, fmt.Sprintf("Sending reached only %v.", send.Goodput), send.Source)
	}
	// Where both ways are slow, the path is the better guess than a fault in receiving.
	if receiveSlow && (!sendSlow || receive.rate() < send.rate()/2) {
		q.see(known.ReceiveSlow, fmt.Sprintf("Receiving reached only %v.", receive.Goodput), receive.Source)
	}
	switch {
	case q.settled():
	case sendSlow && receive.Trial != nil && q.atLineRate(receive) && send.rate() > 0 && send.loss() < heavyLoss:
		f := verdict.Finding{
			Cause: verdict.TxLimit, Strength: strength(send.Loss != nil), Headline: "This host sends more slowly than it receives.",
			Summary: fmt.Sprintf("It receives %v, the line rate, but sends %v.", receive.Goodput, send.Goodput),
			Details: verdict.Details{Direction: record.Send, Limit: send.Goodput},
			Advice:  "Try another peer, to be sure that the limit is not in this one's receiving.",
		}
		cite(&f, send, receive)
		q.find(bySymptom, f)
	case q.saw(known.ReceiveSlow) && q.device.Link.FlowControl == "off" && q.device.Settings[setting.PauseTx] == record.On:
		f := verdict.Finding{
			Cause: verdict.Pause, Strength: verdict.Possible, Headline: "The NIC wants flow control, and the other end refuses it.",
			Summary: fmt.Sprintf("Receiving reached only %v. A NIC behind a slow bus overflows unless it can ask the switch to wait.", receive.Goodput),
			Details: verdict.Details{Direction: record.Receive}, Lines: q.cite(record.Fact(setting.PauseTx)),
			Advice: "Turn on flow control for that port of the switch.",
		}
		cite(&f, receive)
		q.find(byObservation, f)
	}
}

func (q *inquiry) sockets() {
	const mostly = 0.5
	for _, t := range slices.Concat(q.tests, q.readings) {
		f := verdict.Finding{
			Cause: verdict.SocketBuffer, Strength: verdict.Likely,
			Details: verdict.Details{Direction: record.Send, Limit: t.Goodput, End: verdict.LocalEnd},
			Advice:  "Let the kernel size it: remove the program's SO_SNDBUF, or raise the last figure of net.ipv4.tcp_wmem.",
		}
		switch {
		case t.loss() >= heavyLoss || q.atLineRate(t):
			continue
		case t.BufferLimited != nil && *t.BufferLimited >= mostly:
			f.Headline = "The send buffer is too small for the path."
			f.Summary = fmt.Sprintf("The connection waited for its own buffer %s of the time.", record.Percent(*t.BufferLimited))
		case t.WindowLimited != nil && *t.WindowLimited >= mostly:
			f.Headline, f.Details.End = "The receiver's window holds the connection back.", verdict.PeerEnd
			f.Summary = fmt.Sprintf("The connection waited for that window %s of the time.", record.Percent(*t.WindowLimited))
			f.Advice = "At the receiver, remove the program's SO_RCVBUF or raise net.ipv4.tcp_rmem, and check that the program reads fast enough."
		default:
			continue
		}
		if t.RTT > 0 && t.Goodput > 0 {
			f.Evidence = []string{fmt.Sprintf("It moved %v over a round trip of %.3g ms.", t.Goodput, float64(t.RTT*1e3))}
		}
		cite(&f, t)
		q.find(byObservation, f)
	}
}

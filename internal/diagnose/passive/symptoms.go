package passive

import (
	"fmt"
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/diagnose/known"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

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
	tests := q.baseline()
	for _, one := range tests {
		for _, other := range tests {
			if one.Load.Direction != other.Load.Direction || other.rate() < 1.5*one.rate() || one.rate() == 0 || one.loss() >= heavyLoss || one.Load.Pace > 0 {
				continue
			}
			f := verdict.Finding{Strength: verdict.Likely, Details: verdict.Details{Direction: one.Load.Direction, Limit: one.Goodput}}
			cite(&f, one, other)
			switch {
			case one.Buffer > 0 && one.Buffer != other.Buffer && one.Load.Streams == other.Load.Streams:
				f.Cause, f.Headline = verdict.SocketBuffer, "A fixed socket buffer holds the test back."
				f.Summary = fmt.Sprintf("With a window of %v: %v. Otherwise: %v.", one.Buffer, one, other)
				f.Advice = windowAdvice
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
	case t.Load.Pace > 0 || t.loss() >= heavyLoss:
		return
	case q.speed() > hop && q.wired():
	case q.speed() == 0 && hop < record.Gbit && (q.port == 0 || q.port > hop):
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
	// Congestion seldom loses a tenth, or only one way. TSO is then the better guess.
	back, _ := q.slowTest(record.Receive)
	if t.Load.Direction == record.Send && (t.loss() >= 0.1 && q.device.Settings[setting.TSO4] == record.On || back.Trial != nil && q.atLineRate(back)) {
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
	// A sender that counts no retransmissions is not Linux, so that test may have run towards this host.
	inbound, slowInbound := receive, q.saw(known.ReceiveSlow)
	if receive.Trial == nil && send.Trial != nil && send.Loss == nil && send.Step == "iperf3" {
		inbound, slowInbound = send, sendSlow
	}
	switch {
	case q.settled():
	case sendSlow && receive.Trial != nil && q.atLineRate(receive) && send.rate() > 0 && send.loss() < heavyLoss:
		// Far less than that is how a line to the Internet is sold.
		nearby := send.rate() > receive.rate()/3
		f := verdict.Finding{
			Cause: verdict.TxLimit, Strength: strength(send.Loss != nil && nearby), Headline: "This host sends more slowly than it receives.",
			Summary: fmt.Sprintf("It receives %v, the line rate, but sends %v.", receive.Goodput, send.Goodput),
			Details: verdict.Details{Direction: record.Send, Limit: send.Goodput},
			Advice:  "Try a peer on the same switch, to be sure that the limit is not in the path or the peer.",
		}
		cite(&f, send, receive)
		q.find(bySymptom, f)
	case (slowInbound || inbound.Trial != nil && q.unplaced()) && q.device.Link.FlowControl == "off" && q.device.Settings[setting.PauseTx] == record.On:
		f := verdict.Finding{
			Cause: verdict.Pause, Strength: verdict.Possible, Headline: "The NIC wants flow control, and the other end refuses it.",
			Summary: fmt.Sprintf("Receiving reached only %v. A NIC behind a slow bus overflows unless it can ask the switch to wait.", inbound.Goodput),
			Details: verdict.Details{Direction: record.Receive}, Lines: q.cite(record.Fact(setting.PauseTx)),
			Advice: "Turn on flow control for that port of the switch.",
		}
		cite(&f, inbound)
		q.find(byObservation, f)
	case q.saw(known.ReceiveSlow) && q.device.Settings[setting.ASPML1] == record.On && !q.explained():
		f := verdict.Finding{
			Cause: verdict.ASPM, Strength: verdict.Possible, Headline: "PCIe power saving may be slowing reception.",
			Summary: fmt.Sprintf("Receiving reached only %v. ASPM L1 is on, and frames can overflow the NIC while its link wakes.", receive.Goodput),
			Details: verdict.Details{Direction: record.Receive}, Lines: q.cite(record.Fact(setting.ASPML1)),
			Remedy: q.remedy(verdict.Workaround, record.Settings{setting.ASPML1: record.Off}),
		}
		cite(&f, receive)
		q.find(bySymptom, f)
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
		case t.index >= 0 && t.Buffer > 0 && t.Outcome != record.Stalled && (q.slow(t) || q.unplaced()):
			f.Strength, f.Headline, f.Advice = verdict.Possible, "A fixed socket buffer may hold the test back.", windowAdvice
			f.Summary = fmt.Sprintf("It asked for a window of %v, and reached %v.", t.Buffer, t.Goodput)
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

package rules

import (
	"fmt"
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/diagnose/evidence"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/known"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/threshold"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
	"github.com/nicsleuth/nicsleuth/internal/stats"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// pushed gives trials that fill the queue at a stage's bottleneck, wherever that is.
func (j *judge) pushed(st *evidence.Stage, cause verdict.Cause) (s evidence.Sample, ok bool) {
	if !st.Sending() || st.Now.QueuedAtNIC() {
		return st.Now, true
	}
	s = st.Studied(evidence.FullQueue)
	return s[:min(len(s), 1)], len(s) > 0 || j.has(st, evidence.FullQueue, cause)
}

// bottleneck finds where the queue forms: in front of our NIC, or beyond it.
func (j *judge) bottleneck(st *evidence.Stage) bool {
	if !j.has(st, evidence.Parallel, verdict.PathLimit) {
		return false
	}
	pushed, ok := j.pushed(st, verdict.TxLimit)
	if !ok {
		return false
	}
	stands := false
	if inRing := evidence.Union(st.Studied(evidence.Parallel), pushed); st.Sending() &&
		!pushed.QueuedAtNIC() && st.RingHolds(inRing) {
		if j.hostFillsQueue(st, inRing) {
			return true
		}
		pushed, stands = inRing, true
	} else if st.Sending() && pushed.QueuedAtNIC() {
		if j.hostFillsQueue(st, pushed) {
			return true
		}
		if pushed, stands = st.StandingQueue(); !stands && !j.has(st, evidence.LastingQueue, verdict.TxLimit) {
			return false
		}
	}
	switch {
	case evidence.Union(st.Now, st.Studied(evidence.Parallel), pushed).StealLimited():
		j.leaveOpen("%s The hypervisor keeps taking this machine's processors away, and the rate wanders; "+
			"run again when it is less busy.", j.describe(st))
	case stands:
		j.transmitLimit(st, pushed)
	case pushed.QueuedAtNIC() && !st.Outsent(pushed):
		j.leaveOpen("%s A queue comes and goes at the NIC, so the limit may be there or beyond it; try a nearer peer.", j.describe(st))
	default:
		j.pathLimit(st, pushed)
	}
	return true
}

// hostFillsQueue reports whether this host's own traffic or load accounts for a queue at the NIC.
func (j *judge) hostFillsQueue(st *evidence.Stage, pushed evidence.Sample) bool {
	switch {
	// Traffic that comes and goes may have spared the first trials, so all of them count here.
	case j.crowded(st, slices.Concat(st.All(), pushed)):
	// A virtual NIC drains its queue with the same processors that fill it.
	case st.BusyEnd() != "":
		j.blameProcessor(st, verdict.LocalEnd, "This host has no processor time to spare for it.")
	case st.Now.HostLoad().BusiestCore >= threshold.AllBusy && !st.BusyButKeepsUp():
		j.leaveOpen("%s Packets queue up at the NIC, but the host is too busy to blame it; run again when the host is idle.", j.describe(st))
	default:
		return false
	}
	return true
}

func (j *judge) transmitLimit(st *evidence.Stage, pushed evidence.Sample) {
	f := verdict.Finding{
		Cause: verdict.TxLimit, Headline: "The NIC sends slower than its link, for a reason that no setting reveals.",
		Summary: "Packets queue up in front of the NIC, so it drains its ring too slowly.",
		Details: verdict.Details{Limit: st.Now.Mean()},
		Evidence: []string{
			fmt.Sprintf("%s is retransmitted, and the CPUs are %s idle.", st.Now.Retransmitted(), record.Percent(1-st.Now.HostLoad().AllCores)),
			fmt.Sprintf("Packets were waiting in the qdisc %s of the time, and the driver turned %d away. "+
				"A \"tx busy\" in the log is that full ring: a symptom, not the cause.",
				record.Percent(pushed.HostLoad().Backlog), pushed.Counters()["qdisc.requeues"]),
		},
		Advice: "Look at the NIC's slot and its DMA settings, compare another kernel, and report it to the driver's maintainers.",
	}
	if !pushed.QueuedAtNIC() {
		f.Summary = "Packets queue up in the NIC's ring, so it drains that too slowly."
		f.Evidence[1] = fmt.Sprintf("The driver held %v at a time, which accounts for the round trip under load.",
			pushed.First().Held)
	}
	if st.BusyButKeepsUp() {
		f.Evidence[0] = fmt.Sprintf("The host is busy, but it is not the limit: zero-copy on four connections gives %s too.",
			st.Studied(evidence.LightLoad).Rate())
	}
	switch {
	case j.settingsInDoubt(st):
		f.Headline = "The NIC sends slower than its link."
	case len(st.Changes) > 0:
		f.Headline = "Even then, the NIC sends slower than its link, and no setting says why."
	}
	if back := j.received(); back != nil && back.Symptom == evidence.Sound {
		f.Evidence = append(f.Evidence, fmt.Sprintf("Receiving reaches %s, so the link and the path can carry it.", back.Now.Mean()))
	}
	if r := reasonFor(slices.Concat(j.ruledOut, j.notTested), verdict.TxRing, j.scopeOf(st, "")); r != nil {
		f.Evidence = append(f.Evidence, "Ring size: "+r.why)
	}
	if burst := j.NIC.TxBurst; burst != nil && *burst > 0 {
		f.Evidence = append(f.Evidence, fmt.Sprintf("The chip's TxConfig register limits DMA bursts to %d bytes.", *burst))
	}
	j.infer(st, f, pushed)
}

// oneWay notes slow tests, and judges those that are slow in one direction only.
func (j *judge) oneWay() {
	send, sendSlow := j.SlowTest(record.Send)
	receive, receiveSlow := j.SlowTest(record.Receive)
	// A download from anywhere counts only if it is far below the link.
	for _, t := range j.Readings {
		if !receiveSlow && t.Load.Direction == record.Receive && t.Goodput > 0 && t.Goodput < threshold.FarBelow*j.Expected() {
			receive, receiveSlow = t, true
		}
	}
	if sendSlow {
		j.observe(known.SendSlow, fmt.Sprintf("Sending reached only %v.", send.Goodput), send.Source)
	}
	// Where both ways are slow, the path is the better guess than a fault in receiving.
	if receiveSlow && (!sendSlow || stats.Exceeds(send.Rate(), receive.Rate(), threshold.GreatGain)) {
		j.observe(known.ReceiveSlow, fmt.Sprintf("Receiving reached only %v.", receive.Goodput), receive.Source)
	}
	// A sender that counts no retransmissions is not Linux, so that test may have run towards this host.
	inbound, slowInbound := receive, j.shows(known.ReceiveSlow)
	if receive.Trial == nil && send.Trial != nil && send.Loss == nil && send.Step == "iperf3" {
		inbound, slowInbound = send, sendSlow
	}
	switch {
	case j.settled():
	case sendSlow && receive.Trial != nil && j.AtLineRate(receive) && send.Rate() > 0 && send.Resent() < threshold.PastedLoss:
		// Far less than that is how a line to the Internet is sold.
		nearby := send.Rate() > threshold.FarBelow*receive.Rate()
		f := verdict.Finding{
			Cause: verdict.TxLimit, Strength: strength(send.Loss != nil && nearby), Headline: "This host sends more slowly than it receives.",
			Summary: fmt.Sprintf("It receives %v, the line rate, but sends %v.", receive.Goodput, send.Goodput),
			Details: verdict.Details{Direction: record.Send, Limit: send.Goodput},
			Advice:  "Try a peer on the same switch, to be sure that the limit is not in the path or the peer.",
		}
		citeTrials(&f, send, receive)
		j.find(bySymptom, f)
	case (slowInbound || inbound.Trial != nil && j.SpeedUnknown()) && j.NIC.Link.FlowControl == "off" && j.NIC.Settings[setting.PauseTx] == record.On:
		f := verdict.Finding{
			Cause: verdict.Pause, Strength: verdict.Possible, Headline: "The NIC wants flow control, and the other end refuses it.",
			Summary: fmt.Sprintf("Receiving reached only %v. A NIC behind a slow bus overflows unless it can ask the switch to wait.", inbound.Goodput),
			Details: verdict.Details{Direction: record.Receive}, Lines: j.cite(record.Fact(setting.PauseTx)),
			Advice: "Turn on flow control for that port of the switch.",
		}
		citeTrials(&f, inbound)
		j.find(byObservation, f)
	case j.shows(known.ReceiveSlow) && j.NIC.Settings[setting.ASPML1] == record.On && !j.explained():
		f := verdict.Finding{
			Cause: verdict.ASPM, Strength: verdict.Possible, Headline: "PCIe power saving may be slowing reception.",
			Summary: fmt.Sprintf("Receiving reached only %v. ASPM L1 is on, and frames can overflow the NIC while its link wakes.", receive.Goodput),
			Details: verdict.Details{Direction: record.Receive}, Lines: j.cite(record.Fact(setting.ASPML1)),
			Remedy: j.remedy(verdict.Workaround, record.Settings{setting.ASPML1: record.Off}),
		}
		citeTrials(&f, receive)
		j.find(bySymptom, f)
	}
}

package diagnose

import (
	"fmt"
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// explanations is the one list of rules for a symptom that no setting cures.
// Each reports whether it has accounted for the symptom, which ends the list.
var explanations = []func(*inquiry, *lane) bool{
	(*inquiry).blackHole,
	(*inquiry).seenWithoutTrials,
	(*inquiry).pathLoss,
	(*inquiry).nothingToExplain,
	(*inquiry).competition,
	(*inquiry).socketBuffer,
	(*inquiry).shaper,
	(*inquiry).processor,
	(*inquiry).perConnection,
	(*inquiry).sawtooth,
	(*inquiry).bottleneck,
}

func (q *inquiry) explainRest(l *lane) {
	switch symptom := q.symptom(l.now); {
	case q.waiting() || symptom == sound:
		return
	case symptom == unjudged:
		if !q.socketBuffer(l) {
			q.note("Nothing says what rate to expect here, so the link was judged by loss and by comparison. Give --expect RATE to judge its rate too.")
		}
		return
	case l.load.Family != "":
		// What lies outside the NIC is studied over the first IP version.
		if len(q.findings) == 0 {
			q.leaveOpen("%s", q.describe(l))
		}
		return
	}
	for _, explain := range explanations {
		if explain(q, l) {
			break
		}
	}
	if q.symptom(l.now) == slow && !l.now.stalled() && q.busyEnd(l.now) == "" {
		q.ruleOut(verdict.CPU, "Neither end's test program is short of processor time.")
	}
}

// describe states a lane's symptom in a sentence.
func (q *inquiry) describe(l *lane) string {
	s := q.under(l.condition)
	text := fmt.Sprintf("%s reaches %s", l.verb(), s.mean())
	if s.stalled() {
		text = l.verb() + " stalls"
	} else if ceiling := q.ceiling(s); ceiling > 0 {
		text += fmt.Sprintf(" of the %s expected", ceiling)
	}
	if s.loss() >= lossLimit/10 {
		text += ", with " + s.retransmitted() + " retransmitted"
	}
	return text + "."
}

// infer records a finding that rests on the lane's trials and on more. It is
// only possible while settings that could equally be the cause are untested.
func (q *inquiry) infer(l *lane, f verdict.Finding, more ...sample) bool {
	f.Strength, f.Summary = verdict.Likely, q.describe(l)+" "+f.Summary
	f.Details.Direction = l.load.Direction
	f.Trials = slices.Concat(append(more, l.now)...).indexes()
	direct := f.Cause == verdict.SocketBuffer || f.Cause == verdict.CPU
	switch {
	case l.untested && !direct:
		f.Strength = verdict.Possible
		q.leaveOpen("%s Whether a NIC setting is the cause was not tested.", q.describe(l))
	case (f.Cause == verdict.PathLimit || f.Cause == verdict.TxLimit) && !l.now.steady():
		f.Strength = verdict.Possible
		q.leaveOpen("%s The rate varies too much from trial to trial to say why; other traffic may share the path.", q.describe(l))
	}
	q.find(f)
	return true
}

// seenWithoutTrials leaves the symptom to a finding from the link, the bus or the counters.
func (q *inquiry) seenWithoutTrials(l *lane) bool {
	causes := []verdict.Cause{verdict.Cable, verdict.Duplex, verdict.Bus, verdict.Pause, verdict.RxRing}
	if q.symptom(l.now) == lossy {
		causes = []verdict.Cause{verdict.Cable, verdict.Duplex, verdict.RxRing}
	}
	return slices.ContainsFunc(q.passive().Findings, func(f verdict.Finding) bool {
		return f.Strength != verdict.Possible && slices.Contains(causes, f.Cause) && !mentions(q.ruledOut, f.Cause) &&
			(f.Cause != verdict.RxRing || !l.sending())
	})
}

// pathLoss tells loss that is there at any rate from the overflow of a
// bottleneck's queue, which is only how TCP finds its rate.
func (q *inquiry) pathLoss(l *lane) bool {
	share := l.now.loss()
	// Slight loss matters only if it is what holds each connection back.
	if share == 0 || share < lossLimit && (q.bufferEnd(l) != "" || !q.widerIsFaster(l)) {
		return false
	}
	paced := q.paced(l.condition, l.now.rate()/2, l.now)
	evidence := fmt.Sprintf("At half that rate %s is retransmitted, so it is not congestion.", paced.retransmitted())
	switch {
	case len(paced) == 0 && share >= lossLimit && q.found(verdict.PathLoss):
		return true
	case len(paced) == 0:
		return false
	case paced.loss() < share/4:
		q.ruleOut(verdict.PathLoss, "At half the rate, %s is retransmitted: the loss is the overflow of a bottleneck's queue.", paced.retransmitted())
		return false
	}
	return q.infer(l, verdict.Finding{
		Cause: verdict.PathLoss, Headline: "Packets are lost on the path, whatever the NIC's settings.",
		Summary: evidence, Details: verdict.Details{Loss: share},
		Advice: "Check the error counters of the switch port and of the peer, try another cable, and test against a nearer peer.",
	}, paced)
}

// nothingToExplain ends the search where the only symptom was congestion, or
// where later trials under the same settings reached the expected rate.
func (q *inquiry) nothingToExplain(l *lane) bool {
	all, reached := q.under(l.condition), q.reached(l)
	switch {
	case l.now.stalled():
		q.leaveOpen("%s No experiment showed why.", q.describe(l))
	case q.symptom(l.now) == lossy && !mentions(q.ruledOut, verdict.PathLoss):
		q.leaveOpen("%s This peer cannot be slowed down to tell loss from congestion.", q.describe(l))
	case q.symptom(l.now) == lossy && reached >= min(len(all), 2):
		q.note("%s That is a bottleneck's queue overflowing, and no fault of the NIC.", q.describe(l))
	case reached >= 2:
		q.note("%s reached the expected rate in only %d of %d trials; other traffic or a busy host may be interfering.", l.verb(), reached, len(all))
	default:
		return false
	}
	return true
}

// reached counts the trials under a lane's condition, from any step, that reached its ceiling.
func (q *inquiry) reached(l *lane) int {
	ceiling := q.ceiling(l.now)
	return q.under(l.condition).count(func(t trial) bool { return t.Goodput >= fullRate*ceiling })
}

// competition gives up where other traffic on the NIC accounts for much of what is missing.
func (q *inquiry) competition(l *lane) bool {
	others := record.Rate(l.now.around(func(a *record.Around) float64 { return float64(a.Others) }))
	if ceiling := q.ceiling(l.now); others < (ceiling-l.now.rate())/2 || others < ceiling/50 {
		return false
	}
	q.leaveOpen("%s Other traffic was using %s of the link; run again when it is quiet.", q.describe(l), others)
	return true
}

func (q *inquiry) shaper(l *lane) bool {
	f := verdict.Finding{
		Cause: verdict.PathLimit, Headline: "A traffic shaper on this host limits sending.",
		Details: verdict.Details{Limit: l.now.mean(), End: verdict.LocalEnd},
		Advice:  "See 'tc qdisc show'. The NIC is not the limit.",
	}
	allows := q.run.ShaperAllows(l.now.first().Transfer)
	switch {
	case !l.sending():
		return false
	case allows > 0 && l.now.best() >= 0.9*allows:
		f.Summary = fmt.Sprintf("The shaper allows %s.", allows)
	case allows == 0 && l.now.counter("qdisc.overlimits") > 0 && backlog(l.now) >= 0.5:
		f.Summary = "The interface's qdisc is holding packets back."
	default:
		return false
	}
	return q.infer(l, f)
}

func backlog(s sample) float64 { return s.around(func(a *record.Around) float64 { return a.Backlog }) }

// wider measures a lane with several connections.
func (q *inquiry) wider(l *lane) sample {
	c := l.condition
	c.load.Streams = 4
	s := q.ask(c.probe(stepLimit), 1)
	if len(s) == 1 && !s.far() {
		s = q.ask(c.probe(stepLimit), 2)
	}
	return s
}

func (q *inquiry) widerIsFaster(l *lane) bool {
	wide := q.wider(l)
	rise, ceiling := gain(l.now.best(), wide.rate()), q.ceiling(wide)
	return rise >= 0.25 || rise >= 0.05 && ceiling > 0 && wide.rate() >= fullRate*ceiling
}

func (q *inquiry) perConnection(l *lane) bool {
	if !q.widerIsFaster(l) {
		return false
	}
	if q.found(verdict.SocketBuffer) {
		return true // the peer's buffers, which we cannot see, are probably like ours
	}
	wide := q.wider(l)
	advice := "Look for a per-flow limit in a firewall, a cloud network or the peer, or use several connections."
	if !l.sending() {
		advice += " A small send buffer at the peer looks the same from here."
	}
	return q.infer(l, verdict.Finding{
		Cause: verdict.PathLimit, Headline: "Each connection is limited, but the NIC can do more.",
		Summary: fmt.Sprintf("Four connections together reach %s.", wide.mean()),
		Details: verdict.Details{Limit: l.now.mean()}, Advice: advice,
	}, wide)
}

// bottleneck finds where the queue forms: in front of our NIC, or beyond it.
func (q *inquiry) bottleneck(l *lane) bool {
	pushed := l.now
	if l.sending() && backlog(pushed) < 0.5 {
		c := l.condition
		c.load.Streams, c.load.FillQueue = 4, true
		pushed = q.ask(c.probe(stepLimit), 1)
	}
	if l.sending() && backlog(pushed) >= 0.5 {
		return q.transmitLimit(l, pushed)
	}
	f := verdict.Finding{
		Cause: verdict.PathLimit, Headline: "Something beyond this NIC is slower than the link.",
		Summary: "More connections get no more, and nothing queues up at this NIC.",
		Details: verdict.Details{Limit: l.now.mean()},
		Advice:  "Look for a slower hop, a rate limit, traffic that shares the path, or a slow NIC at the peer; a nearer peer tells which.",
	}
	for _, speed := range record.EthernetSpeeds {
		mss, headers := q.run.Framing(l.now.first().Transfer)
		if g := gain(record.LineRate(speed, mss, headers), l.now.rate()); g > -0.03 && g < 0.015 {
			f.Evidence = append(f.Evidence, fmt.Sprintf("That is just what a hop of %s carries.", speed.Nominal()))
		}
	}
	if gateway := q.run.Peer.Gateway; gateway != "" {
		f.Evidence = append(f.Evidence, "The traffic passes through the router "+gateway+".")
	}
	return q.infer(l, f, pushed)
}

func (q *inquiry) transmitLimit(l *lane, pushed sample) bool {
	cores := l.now.around(func(a *record.Around) float64 { return a.AllCores })
	// A virtual NIC drains its queue with the same processors that fill it.
	if q.busyEnd(l.now) != "" {
		return q.blameProcessor(l, verdict.LocalEnd, "This host has no processor time to spare for it.")
	}
	if l.now.around(func(a *record.Around) float64 { return a.BusiestCore }) >= 0.93 || l.now.around(func(a *record.Around) float64 { return a.Stolen }) >= 0.2 {
		q.leaveOpen("%s Packets queue up at the NIC, but the host is too busy to blame it; run again when the host is idle.", q.describe(l))
		return true
	}
	f := verdict.Finding{
		Cause: verdict.TxLimit, Headline: "The NIC sends slower than its link, for a reason that no setting reveals.",
		Summary: "Packets queue up in front of the NIC, so it drains its ring too slowly.",
		Details: verdict.Details{Limit: l.now.mean()},
		Evidence: []string{fmt.Sprintf("%s is retransmitted, and the CPUs are %s idle.", l.now.retransmitted(), record.Percent(1-cores)),
			fmt.Sprintf("Packets were waiting in the qdisc %s of the time, and the driver turned %d away. A \"tx busy\" in the log is that full ring: a symptom, not the cause.",
				record.Percent(backlog(pushed)), pushed.counter("qdisc.requeues"))},
		Advice: "Look at the NIC's slot and its DMA settings, compare another kernel, and report it to the driver's maintainers.",
	}
	if len(l.changes) > 0 {
		f.Headline = "Even then, the NIC sends slower than its link, and no setting says why."
	}
	if back := q.under(condition{load: record.Load{Direction: record.Receive}}); len(back) > 0 && q.symptom(back) == sound {
		f.Evidence = append(f.Evidence, fmt.Sprintf("Receiving reaches %s, so the link and the path can carry it.", back.mean()))
	}
	for _, r := range slices.Concat(q.ruledOut, q.notTested) {
		if r.Cause == verdict.TxRing {
			f.Evidence = append(f.Evidence, "Ring size: "+r.Why)
		}
	}
	if burst := q.run.Port().TxBurst; burst != nil && *burst > 0 {
		f.Evidence = append(f.Evidence, fmt.Sprintf("The chip's TxConfig register limits DMA bursts to %d bytes.", *burst))
	}
	return q.infer(l, f, pushed)
}

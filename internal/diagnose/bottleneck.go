package diagnose

import (
	"fmt"
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// The rules for a lane that loses nothing and is slow all the same.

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
	case allows == 0 && l.now.counters()["qdisc.overlimits"] > 0 && backlog(l.now) >= 0.5:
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
	if end := q.busyEnd(l.now); end != "" {
		// More connections also win a larger share of busy cores.
		return q.blameProcessor(l, end, "One connection does not get enough processor time.")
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

// pushed gives trials that fill the queue at a lane's bottleneck, wherever that is.
func (q *inquiry) pushed(l *lane) sample {
	if !l.sending() || backlog(l.now) >= 0.5 {
		return l.now
	}
	return q.filled(l, 1)
}

// filled measures a lane with several connections that each fill any queue they meet.
func (q *inquiry) filled(l *lane, n int) sample {
	c := l.condition
	c.load.Streams, c.load.FillQueue = 4, true
	return q.ask(c.probe(stepLimit), n)
}

// standingQueue reports whether a queue stays in front of the NIC while it sends
// too slowly. A sound NIC has a queue too, whenever a burst meets it or the host
// pauses. But it drains that at line rate, so the share of time with a queue
// stays under the share of the link that is used, plus those pauses.
func (q *inquiry) standingQueue(l *lane) (sample, bool) {
	ceiling := q.ceiling(l.now)
	fast := func(t trial) bool { return t.Goodput >= fullRate*ceiling }
	stands := func(t trial) bool {
		if t.Around == nil || fast(t) {
			return false
		}
		// A trial has only a few looks at the queue, hence the margin and the bounds.
		innocent := float64(t.Goodput/ceiling) + t.Around.Stolen + 0.1
		return t.Around.Backlog >= min(max(innocent, 0.6), 0.85)
	}
	s := q.wider(l)
	if len(s) > 0 && s.count(stands) == len(s) && len(s)+l.now.count(stands) >= 2 {
		return s, true
	}
	s = slices.Concat(s, q.filled(l, 3))
	return s, s.count(stands) >= 3 && s.count(fast) == 0
}

// received is the baseline of receiving.
func (q *inquiry) received() sample {
	return slices.DeleteFunc(q.under(condition{load: record.Load{Direction: record.Receive}}), func(t trial) bool { return t.Step != stepBaseline })
}

// bottleneck finds where the queue forms: in front of our NIC, or beyond it.
func (q *inquiry) bottleneck(l *lane) bool {
	pushed := q.pushed(l)
	stands := false
	if l.sending() && backlog(pushed) >= 0.5 {
		if q.hostFillsQueue(l, pushed) {
			return true
		}
		pushed, stands = q.standingQueue(l)
	}
	switch {
	case union(l.now, q.wider(l), pushed).robbed():
		q.leaveOpen("%s The hypervisor keeps taking this machine's processors away, and the rate wanders; run again when it is less busy.", q.describe(l))
	case stands:
		q.transmitLimit(l, pushed)
	case backlog(pushed) >= 0.5:
		q.leaveOpen("%s A queue comes and goes at the NIC, so the limit may be there or beyond it; try a nearer peer.", q.describe(l))
	default:
		q.pathLimit(l, pushed)
	}
	return true
}

func (q *inquiry) pathLimit(l *lane, pushed sample) {
	f := verdict.Finding{
		Cause: verdict.PathLimit, Headline: "Something beyond this NIC is slower than the link.",
		Summary: "More connections get no more, and no queue stays at this NIC.",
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
	q.infer(l, f, pushed)
}

// hostFillsQueue reports whether this host's own traffic or load accounts for a queue at the NIC.
func (q *inquiry) hostFillsQueue(l *lane, pushed sample) bool {
	// Traffic that comes and goes may have spared the first trials, so all of them count here.
	if q.competition(&lane{condition: l.condition, now: slices.Concat(q.under(l.condition), pushed)}) {
		return true
	}
	// A virtual NIC drains its queue with the same processors that fill it.
	if q.busyEnd(l.now) != "" {
		return q.blameProcessor(l, verdict.LocalEnd, "This host has no processor time to spare for it.")
	}
	if l.now.around(func(a *record.Around) float64 { return a.BusiestCore }) >= 0.93 {
		q.leaveOpen("%s Packets queue up at the NIC, but the host is too busy to blame it; run again when the host is idle.", q.describe(l))
		return true
	}
	return false
}

func (q *inquiry) transmitLimit(l *lane, pushed sample) {
	cores := l.now.around(func(a *record.Around) float64 { return a.AllCores })
	f := verdict.Finding{
		Cause: verdict.TxLimit, Headline: "The NIC sends slower than its link, for a reason that no setting reveals.",
		Summary: "Packets queue up in front of the NIC, so it drains its ring too slowly.",
		Details: verdict.Details{Limit: l.now.mean()},
		Evidence: []string{fmt.Sprintf("%s is retransmitted, and the CPUs are %s idle.", l.now.retransmitted(), record.Percent(1-cores)),
			fmt.Sprintf("Packets were waiting in the qdisc %s of the time, and the driver turned %d away. A \"tx busy\" in the log is that full ring: a symptom, not the cause.",
				record.Percent(backlog(pushed)), pushed.counters()["qdisc.requeues"])},
		Advice: "Look at the NIC's slot and its DMA settings, compare another kernel, and report it to the driver's maintainers.",
	}
	switch {
	case l.untested:
		f.Headline = "The NIC sends slower than its link."
	case len(l.changes) > 0:
		f.Headline = "Even then, the NIC sends slower than its link, and no setting says why."
	}
	if back := q.received(); len(back) > 0 && q.symptom(back) == sound {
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
	q.infer(l, f, pushed)
}

package diagnose

import (
	"fmt"

	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// The rules for limits in the two hosts: their buffers and their processors.

// saturated is the share of a core at which it is the limit.
const saturated = 0.85

// bufferEnd names the end whose socket buffer seems to hold a lane back, if any.
func (q *inquiry) bufferEnd(l *lane) verdict.End {
	s, t := l.now, l.now.first()
	inFlight := record.Bytes(float64(s.rate()) / 8 * float64(max(s.rtt(), s.minRTT())))
	// Up to this size a buffer limits even a LAN, as it cannot ride out scheduling delays.
	const small = 192 << 10
	// A connection that fills its buffer behind a bottleneck's queue is not held back by it.
	tight := func(size record.Bytes, used float64) bool {
		return size > 0 && (size <= small || !s.queueing() && float64(inFlight) >= used*float64(size))
	}
	switch {
	case !l.sending():
		if most := q.run.Host.MaxReceiveBuffer; tight(t.Buffer, 0.25) && t.Buffer >= most*9/10 {
			return verdict.LocalEnd
		}
	case s.median(func(t trial) *float64 { return t.WindowLimited }) >= 0.3 && tight(t.Window, 0.4):
		return verdict.PeerEnd
	case tight(t.Buffer, 0.35) && (t.Buffer >= q.run.Host.MaxSendBuffer*9/10 || s.median(func(t trial) *float64 { return t.BufferLimited }) >= 0.3):
		return verdict.LocalEnd
	}
	return ""
}

// bufferLimits tests what bufferEnd suspects. More connections bring more
// buffer, so they must be faster, unless a core gives out first.
func (q *inquiry) bufferLimits(l *lane) bool {
	end := q.bufferEnd(l)
	return end != "" && (q.widerIsFaster(l) || end == verdict.LocalEnd && l.now.first().Buffer <= 64<<10)
}

func (q *inquiry) socketBuffer(l *lane) bool {
	if !q.bufferLimits(l) {
		return false
	}
	end, t := q.bufferEnd(l), l.now.first()
	f := verdict.Finding{Cause: verdict.SocketBuffer, Details: verdict.Details{End: end, Limit: l.now.mean()}}
	size, sysctl, where := t.Buffer, "net.ipv4.tcp_wmem", "on this host"
	switch {
	case end == verdict.PeerEnd:
		size, sysctl, where = t.Window, "net.ipv4.tcp_rmem", "on the peer"
		f.Headline = "The peer's receive window is too small for this path."
	case l.sending():
		f.Headline = "This host's socket send buffer is too small for this path."
	default:
		sysctl, f.Headline = "net.ipv4.tcp_rmem", "This host's socket receive buffer is too small for this path."
	}
	wide := q.wider(l)
	f.Summary = fmt.Sprintf("A connection has %s for a round trip of %.3g ms; four together reach %s.", size, float64(l.now.minRTT())*1e3, wide.mean())
	// The kernel's bookkeeping takes half of a buffer, and a queue as much again.
	need := max(4*record.Bytes(float64(max(q.ceiling(l.now), wide.rate()))/8*float64(l.now.minRTT())), 4<<20)
	f.Advice = fmt.Sprintf("Raise the third number of the sysctl %s %s to at least %d.", sysctl, where, (need>>20+1)<<20)
	return q.infer(l, f, wide)
}

// busyEnd names the end that had no processor time to spare, if any.
func (q *inquiry) busyEnd(s sample) verdict.End {
	own := s.median(func(t trial) *float64 {
		if t.OwnCPU == nil || t.Around == nil {
			return t.OwnCPU
		}
		return new(*t.OwnCPU + t.Around.Waited)
	})
	switch {
	// A sender that keeps the qdisc backed up is keeping up, however long it waits for a core.
	case own >= saturated && backlog(s) < 0.5, s.around(func(a *record.Around) float64 { return a.Interrupts }) >= saturated:
		return verdict.LocalEnd
	// A peer's figure spans the whole test, with its idle start and end.
	case s.median(func(t trial) *float64 { return t.PeerCPU }) >= saturated-0.1:
		return verdict.PeerEnd
	// Busy cores matter only if they keep us waiting; work at a low priority does not.
	case own >= 0.4 && s.around(func(a *record.Around) float64 { return a.AllCores }) >= 0.93:
		return verdict.LocalEnd
	}
	return ""
}

func (q *inquiry) processor(l *lane) bool {
	switch end := q.busyEnd(l.now); {
	case backlog(l.now) >= 0.5:
		return false // the NIC is the one that does not keep up, so it is examined first
	case end == verdict.PeerEnd:
		return q.blameProcessor(l, end, "The peer's test program uses a whole core.")
	case end == verdict.LocalEnd:
		return q.blameProcessor(l, end, "This host has no processor time to spare for it.")
	case l.now.median(func(t trial) *float64 { return t.WindowLimited }) >= 0.5 && !q.widerIsFaster(l) && !l.now.queueing():
		return q.blameProcessor(l, verdict.PeerEnd, "The peer's window is closed most of the time, so it reads too slowly.")
	}
	return false
}

func (q *inquiry) blameProcessor(l *lane, end verdict.End, why string) bool {
	f := verdict.Finding{
		Cause: verdict.CPU, Headline: "This host's CPU is the limit, not the NIC.", Summary: why,
		Details: verdict.Details{End: end, Limit: l.now.mean()},
		Advice:  "Stop other work, keep the NIC's interrupt and the program on different cores, and keep offloads on where they work.",
	}
	if end == verdict.PeerEnd {
		f.Headline, f.Advice = "The peer's CPU is the limit, not the NIC.", "Use a faster or less busy peer."
	}
	// Less work for each byte, spread over more cores, shows what the NIC itself can do.
	c := l.condition
	c.load.Streams, c.load.ZeroCopy = 4, true
	light := q.ask(c.probe(stepLimit), 1)
	if gain(l.now.best(), light.rate()) >= 0.1 {
		f.Evidence = []string{fmt.Sprintf("With zero-copy and four connections the NIC carries %s.", light.rate())}
	}
	return q.infer(l, f, light)
}

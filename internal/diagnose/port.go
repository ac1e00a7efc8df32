package diagnose

import (
	"fmt"
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/diagnose/passive"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// The rules for a symptom that the port itself gives away, which must not be laid on the path.

// seenWithoutTrials leaves the symptom to a finding about the cable, the link or the bus.
func (q *inquiry) seenWithoutTrials(l *lane) bool {
	return slices.ContainsFunc(q.passive().Findings, func(f verdict.Finding) bool {
		return f.Strength != verdict.Possible &&
			(f.Cause == verdict.Cable || f.Cause == verdict.Duplex || f.Cause == verdict.Bus && q.symptom(l.now) == slow)
	})
}

func (q *inquiry) missedFrames(l *lane) bool {
	rise := l.now.counters()
	missed := passive.MissedFrames(rise)
	if l.sending() || missed < 10 || missed < rise["if.rx_packets"]/1000 {
		return false
	}
	seen := fmt.Sprintf("The NIC dropped %d received frames for want of room.", missed)
	if q.busyEnd(l.now) == verdict.LocalEnd {
		return q.blameProcessor(l, verdict.LocalEnd, seen+" This host has no processor time to spare for them.")
	}
	// Any receiver that is offered more than it can take does that, so only an experiment can blame the ring.
	if !mentions(q.ruledOut, verdict.RxRing) {
		q.find(verdict.Finding{
			Cause: verdict.RxRing, Strength: verdict.Possible, Headline: "The RX ring may be too short.", Summary: seen,
			Details: verdict.Details{Direction: l.load.Direction}, Trials: l.now.indexes(),
		})
	}
	q.leaveOpen("%s %s", q.describe(l), seen)
	return true
}

func (q *inquiry) pauseFrames(l *lane) bool {
	pauses := passive.PausesReceived(l.now.counters())
	if !l.sending() || pauses < 20 {
		return false
	}
	f := verdict.Finding{
		Cause: verdict.Pause, Headline: "The other end of the cable keeps asking this NIC to stop sending.",
		Summary: fmt.Sprintf("It sent %d pause frames meanwhile.", pauses), Details: verdict.Details{Limit: l.now.mean()},
		Advice: "It may have good reason, such as a slower hop behind it. Look at the switch port's flow control.",
	}
	if mentions(q.ruledOut, verdict.Pause) {
		f.Cause, f.Advice = verdict.PathLimit, "Ignoring them gains nothing, so look for a slower hop or a slow receiver."
	}
	return q.infer(l, f)
}

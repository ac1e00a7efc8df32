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
	(*inquiry).missedFrames,
	(*inquiry).pathLoss,
	(*inquiry).nothingToExplain,
	(*inquiry).competition,
	(*inquiry).socketBuffer,
	(*inquiry).shaper,
	(*inquiry).pauseFrames,
	(*inquiry).processor,
	(*inquiry).perConnection,
	(*inquiry).sawtooth,
	(*inquiry).bottleneck,
}

func (q *inquiry) explainRest(l *lane) {
	switch symptom := q.symptom(l.now); {
	case q.waiting() || l.settled:
		return
	case symptom == sound:
		// The chart shows the mean, which would otherwise seem to contradict the verdict.
		if l.now.mean() < 0.9*q.ceiling(l.now) {
			q.noteUneven(l)
		}
		return
	case symptom == unjudged:
		if !q.socketBuffer(l) {
			q.noteUnjudged()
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
	direct := f.Cause == verdict.SocketBuffer || f.Cause == verdict.CPU || f.Cause == verdict.Pause
	switch {
	case l.untested && !direct:
		f.Strength = verdict.Possible
		q.leaveOpen("%s Whether a NIC setting is the cause was not tested.", q.describe(l))
	case (f.Cause == verdict.PathLimit || f.Cause == verdict.TxLimit) && !q.under(l.condition).steady():
		f.Strength = verdict.Possible
		q.leaveOpen("%s The rate varies too much from trial to trial to say why; other traffic may share the path.", q.describe(l))
	}
	q.find(f)
	return true
}

// pathLoss tells loss that is there at any rate from the overflow of a
// bottleneck's queue, which is only how TCP finds its rate.
func (q *inquiry) pathLoss(l *lane) bool {
	share := l.now.loss()
	// Slight loss matters only if it is what holds each connection back.
	if share == 0 || share < lossLimit && (q.bufferEnd(l) != "" || !q.widerIsFaster(l)) {
		return false
	}
	paced, stays := q.paced(l.condition, l.now.rate()/2, l.now)
	evidence := fmt.Sprintf("At half that rate %s is retransmitted, so it is not congestion.", paced.retransmitted())
	switch {
	case len(paced) == 0 && share >= lossLimit && q.found(verdict.PathLoss):
		return true
	case len(paced) == 0:
		return false
	case !stays:
		q.ruleOut(verdict.PathLoss, "At half the rate, %s is retransmitted: the loss is the overflow of a bottleneck's queue.", paced.retransmitted())
		return false
	}
	headline := "Packets are lost on the path, whatever the NIC's settings."
	if l.untested {
		headline = "Packets are lost, on the path or in the NIC."
	}
	return q.infer(l, verdict.Finding{
		Cause: verdict.PathLoss, Headline: headline,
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
		q.noteUneven(l)
	default:
		return false
	}
	return true
}

func (q *inquiry) noteUneven(l *lane) {
	q.note("%s reached the expected rate in only %d of %d trials; other traffic or a busy host may be interfering.",
		l.verb(), q.reached(l), len(q.under(l.condition)))
}

func (q *inquiry) noteUnjudged() {
	where := "here, so the link"
	// A shaper gives sending a rate to expect, and receiving none.
	if q.ceiling(q.under(q.lanes()[0].condition)) > 0 {
		where = "when receiving, so that"
	}
	q.note("Nothing says what rate to expect %s was judged by loss and by comparison. Give --expect RATE to judge its rate too.", where)
}

// reached counts the trials under a lane's condition, from any step, that reached its ceiling.
func (q *inquiry) reached(l *lane) int {
	ceiling := q.ceiling(l.now)
	return q.under(l.condition).count(func(t trial) bool { return t.Goodput >= fullRate*ceiling })
}

// crowdedBy is the rate of other traffic on the NIC, if that accounts for much of what a lane is missing.
func (q *inquiry) crowdedBy(l *lane) record.Rate {
	var others record.Rate
	for _, t := range l.now {
		if t.Around != nil {
			others += t.Around.Others / record.Rate(len(l.now))
		}
	}
	if ceiling := q.ceiling(l.now); others < (ceiling-l.now.mean())/3 || others < ceiling/50 {
		return 0
	}
	return others
}

func (q *inquiry) competition(l *lane) bool {
	others := q.crowdedBy(l)
	if others > 0 {
		q.leaveOpen("%s Other traffic was using %s of the link; run again when it is quiet.", q.describe(l), others)
	}
	return others > 0
}

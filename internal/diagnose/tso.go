package diagnose

import (
	"fmt"
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
	"github.com/nicsleuth/nicsleuth/internal/stats"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// sizeLadder holds the segment limits that are tried before size is ruled out.
var sizeLadder = []int{2, 5, 16}

// studyTSO goes on from a confirmed TSO fault: which segment is lost, and
// whether small TSO packets are safe. It returns the smaller of the cures.
func (q *inquiry) studyTSO(l *lane, c *cure, f *verdict.Finding) *cure {
	if q.cured(l, c.with) {
		q.acquitRest(c)
	}
	if c.without.loss() >= lossLimit/10 {
		q.locateLoss(l, c, f)
	}
	if safe, tried := q.searchSize(l, c); safe > 0 {
		if smaller := q.blameSize(l, c, f, safe, tried); smaller != nil {
			return smaller
		}
	}
	if peer := q.run.Peer; !peer.OtherFamily {
		f.Evidence = append(f.Evidence, fmt.Sprintf("Only %s was tested, so the remedy leaves TSO on for %s.",
			familyName(peer.Family), familyName(otherFamily(peer.Family))))
	}
	return c
}

// searchSize looks for the largest segment limit at which TSO does no harm.
// It sets the count and not the size, which is exact and covers both IP versions.
func (q *inquiry) searchSize(l *lane, c *cure) (safe int, tried sample) {
	// Sockets take their limit from the routed interface. A limit on the port
	// below it would have their packets segmented in software, and prove nothing.
	top := ""
	if len(q.run.Devices) > 1 {
		top = q.run.Devices[0].Name
	}
	if top != l.device && len(l.changes) > 0 {
		q.skip(verdict.GSOSize, "It cannot be tested beside another change on a different interface.", "")
		return 0, nil
	}
	// cleanAt gives the largest packet that was sent with this limit, if no harm came of it.
	cleanAt := func(limit int) (sent int) {
		p := l.with(top, record.Settings{setting.GSOMaxSegs: record.Number(limit)}).probe(stepSize)
		p.Capture, p.Point = true, record.Number(limit)
		s := q.ask(p, 1)
		// Harm that is slight gets a second look, and so does a clean trial.
		if len(s) == 1 && harm(c, s) < 0.5 {
			s = q.ask(p, 2)
		}
		tried = append(tried, s...)
		if len(s) < 2 || !asGood(c, s) {
			return 0
		}
		if seen := s.first().Segments; seen != nil && seen.Unavailable == "" {
			return min(limit, max(seen.Largest(), s[1].Segments.Largest()))
		}
		return limit
	}

	unsafe := q.mostSegments(l)
	for _, limit := range sizeLadder {
		if limit >= unsafe {
			break
		}
		if sent := cleanAt(limit); sent >= 2 {
			safe = sent
		} else if safe > 0 {
			unsafe = limit
		}
	}
	if len(tried) == 0 {
		q.skip(verdict.GSOSize, "The kernel would not lower the segment limit.", "")
		return 0, nil
	}
	for low := safe; safe > 0 && unsafe-low > 1; {
		limit := (low + unsafe) / 2
		if sent := cleanAt(limit); sent > 0 {
			low, safe = limit, max(safe, sent)
		} else {
			unsafe = limit
		}
	}
	if safe == 0 {
		q.ruleOut(verdict.GSOSize, "The fault is there at every limit tried, down to two segments in a packet.")
	}
	return safe, tried
}

// blameSize turns a TSO finding into one of size, if the limit stands up to the same proof.
func (q *inquiry) blameSize(l *lane, c *cure, f *verdict.Finding, safe int, tried sample) *cure {
	limit := option{c.options[0].lever, c.condition.device, record.Settings{setting.GSOMaxSegs: record.Number(safe)}}
	limit.cause = verdict.GSOSize
	proof := q.confirm(l, candidate{options: []option{limit}, condition: l.with(limit.device, limit.changes)})
	if proof == nil || !asGood(c, proof.with) {
		q.ruleOut(verdict.GSOSize, "A limit of %d segments looked safe, but was not on fresh trials.", safe)
		return nil
	}
	mss, _ := q.run.Framing(c.without.first().Transfer)
	f.Cause, f.Details.SafeSegments, f.Details.PValue = verdict.GSOSize, safe, proof.p
	f.Headline = fmt.Sprintf("%s goes wrong only with TSO packets of more than %d segments.", l.verb(), safe)
	without, with := q.under(l.condition), q.under(proof.condition)
	f.Summary = fmt.Sprintf("%s reaches %s with %s retransmitted; with TSO packets held to %d segments (%s), %s with %s.",
		l.verb(), without.mean(), without.retransmitted(), safe, record.Bytes(safe*mss), with.mean(), with.retransmitted())
	f.Evidence = append(f.Evidence, fmt.Sprintf("Turning TSO off cures it too (%s), but is the larger change.", c.with.mean()))
	f.Remedy = q.remedy(f.Remedy.Kind, limit.device, limit.changes)
	f.Trials = slices.Concat(c.without, c.with, tried, proof.without, proof.with).indexes()
	q.ruleOut(verdict.TSO, "TSO packets of up to %d segments arrive intact.", safe)
	return proof
}

// mostSegments is the largest TSO packet that the lane's settings allow.
func (q *inquiry) mostSegments(l *lane) int {
	mss, _ := q.run.Framing(l.now.first().Transfer)
	most := 1 << 16
	for _, d := range q.run.Devices {
		if size, ok := d.Settings[setting.GSOMaxSize].Int(); ok {
			most = min(most, size/mss)
		}
		if segments, ok := d.Settings[setting.GSOMaxSegs].Int(); ok {
			most = min(most, segments)
		}
	}
	return most
}

// harm places a sample between a cure (0) and its fault (1).
func harm(c *cure, s sample) float64 {
	if s.stalled() {
		return 1
	}
	if spread := c.without.loss() - c.with.loss(); spread >= lossLimit/10 {
		return (s.loss() - c.with.loss()) / spread
	}
	return float64(c.with.rate()-s.best()) / float64(max(c.with.rate()-c.without.rate(), 1))
}

// asGood reports whether a sample is as free of the fault as the cure is. Loss
// is held to a strict bound: a connection that loses its largest packets slows
// down and builds fewer of them, which makes a bad limit look nearly clean.
func asGood(c *cure, s sample) bool {
	spread := c.without.loss() - c.with.loss()
	if spread < lossLimit/10 {
		return harm(c, s) <= 0.25
	}
	whole := func(s sample) float64 { return stats.Mean(each(s, trial.wholeLoss)).Mean }
	if backedOff := whole(s) > 1.4*whole(c.with)+0.002 && s.rate() < 0.7*c.with.rate(); backedOff || s.stalled() {
		return false
	}
	bound := 1.4*c.with.loss() + 0.0002
	// A hiccup of either host costs one trial a burst of retransmissions. At the
	// cure's rate the packets are as large as they get, so the fault would show in every trial.
	stray := s.rate() >= 0.9*c.with.rate() && s.loss() <= bound+spread/20 &&
		2*s.count(func(t trial) bool { return t.loss() <= bound }) >= len(s)
	return s.loss() <= bound || stray
}

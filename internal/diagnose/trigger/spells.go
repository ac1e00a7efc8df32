package trigger

import (
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/diagnose/threshold"
	"github.com/nicsleuth/nicsleuth/internal/record"
)

// momentLength, in milliseconds, is the unit in which time is a dimension.
const momentLength = 100

// spell finds the moments that hold most of the failures, if chance hardly explains them. The lesser harms come
// in spells on any busy host.
func (t *table) spell() (s Suspect, found bool) {
	if t.Counts != "" {
		return s, false
	}
	moments, peers := t.worstOf(t.moments, t.moments.names)
	s = Suspect{Question: t.Question, rows: both(t.moments.with(moments), t.all)}
	s.Contrast = t.contrast(s.rows, t.all)
	s.Score = s.surprise() - peers
	return s, s.exceeds(threshold.TriggerExcess) && s.P() <= threshold.TriggerConfirmed &&
		s.With.Failed >= threshold.SpellFailures
}

// Spells gives how long each of a trial's spells of failure lasted, or nothing if its failures do not come in spells.
func Spells(log *record.Exchanges, direction record.Direction) (s Suspect, lengths []record.Seconds) {
	t := tabulate([]*record.Exchanges{log}, Question{Direction: direction})
	s, found := t.spell()
	if !found {
		return s, nil
	}
	// A spell ends where a whole moment that had traffic passes without being one of the bad ones.
	var first, last int
	open := false
	for i, at := range log.Milliseconds[:min(len(log.Milliseconds), len(log.Fates(direction)))] {
		switch row := i + 1; {
		case t.all.Bit(row) == 0:
		case s.rows.Bit(row) == 0 && open:
			lengths, open = append(lengths, record.Seconds(last-first)/1000), false
		case s.rows.Bit(row) == 1 && t.failed.Bit(row) == 1:
			// What leaves in the last moments of a stall is not held for long enough to be stuck.
			if last = at; record.Fate(log.Fates(direction)[i:i+1]) == record.Stuck {
				last += int(record.StuckAfter.Milliseconds())
			}
			if !open {
				first, open = at, true
			}
		}
	}
	if open {
		lengths = append(lengths, record.Seconds(last-first)/1000)
	}
	return s, lengths
}

// OutsideSpells counts the exchanges of one direction, but for those in a spell of failure.
func OutsideSpells(logs []*record.Exchanges, direction record.Direction) Tally {
	q := Question{Direction: direction}
	if !slices.ContainsFunc(logs, q.anyFailed) {
		return Tally{}
	}
	t := tabulate(logs, q)
	if s, found := t.spell(); found {
		return s.Without
	}
	return t.tally(t.all)
}

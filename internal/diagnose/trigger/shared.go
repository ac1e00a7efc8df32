package trigger

import (
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/record/mix"
)

// Shared gives the unusual values that a trial's failed exchanges have in common, or else those of the first one.
// A few failures cannot single out a value, but traffic that is like them can. If the trial was made for
// some values, only the exchanges with those count.
func Shared(log *record.Exchanges, direction record.Direction, about *mix.Term) (values mix.Terms, all Tally) {
	fates := log.Fates(direction)
	var first, shared mix.Terms
	for i := range min(len(fates), len(log.Frames)) {
		fate := record.Fate(fates[i : i+1])
		if about != nil && !slices.ContainsFunc(log.Columns, func(c record.Column) bool {
			return c.Name == about.Dimension && slices.Contains(about.Values, c.At(i))
		}) {
			continue
		}
		if fate != record.NotMade {
			all.Made, all.Frames = all.Made+1, all.Frames+log.Frames[i]
		}
		if !fate.Failed("") {
			continue
		}
		own := valuesAt(log, i).Unusual()
		if all.Failed++; all.Failed == 1 {
			first, shared = own, slices.Clone(own)
		}
		shared = slices.DeleteFunc(shared, func(t mix.Term) bool { return !own.Name(t.Dimension, t.Values[0]) })
	}
	if len(shared) > 0 {
		return shared, all
	}
	return first, all
}

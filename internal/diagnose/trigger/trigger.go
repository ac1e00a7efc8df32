// Package trigger finds the values that predict which exchanges of mixed traffic fail. It knows no fault and no
// dimension by name: it tries every set of values of each, alone and in pairs, and allows for how many it tried.
package trigger

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat/combin"

	"github.com/nicsleuth/nicsleuth/internal/diagnose/threshold"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/record/mix"
)

// Question is one kind of harm in one direction. The directions are never set against each other, since a path
// often loses packets in one only.
type Question struct {
	Direction record.Direction
	// Counts is a lesser harm that counts besides outright failure, or empty.
	Counts record.Fate
}

func (q Question) anyFailed(log *record.Exchanges) bool {
	if q.Counts != "" {
		return strings.Contains(log.Fates(q.Direction), string(q.Counts))
	}
	return strings.ContainsFunc(log.Fates(q.Direction), func(letter rune) bool { return record.Fate(letter).Failed("") })
}

// Among holds for the exchanges that can show the harm. Only datagrams are timed, and only TCP is acknowledged.
func (q Question) Among() mix.Terms {
	return mix.Read(map[record.Fate]string{
		record.Late: "protocol=udp", record.Resent: "protocol=tcp", record.SlowAck: "protocol=tcp",
	}[q.Counts])
}

// Suspect is some values with which exchanges fail more often.
type Suspect struct {
	Question
	// Terms are empty if it is the moment that predicts failure, and no value.
	Terms mix.Terms
	Contrast
	// Score is -ln of the chance that any of the sets of values which were looked at would stand out so far.
	Score float64
	// InSpells is set if even the exchanges with the values fail only at some moments.
	InSpells bool
	rows     rows
	// fit is Score against all exchanges, also those to which its dimensions do not apply. Only so can suspects on
	// different dimensions be compared.
	fit float64
}

// P is the chance that Score stands for.
func (s Suspect) P() float64 { return min(1, math.Exp(-s.Score)) }

// Strong reports whether chance hardly explains the suspect, even among so many.
func (s Suspect) Strong() bool { return s.P() <= threshold.StrongSuspect }

func (t *table) suspectOf(set rows, c Contrast, score float64, terms ...mix.Term) Suspect {
	return Suspect{Question: t.Question, Terms: terms, Contrast: c, Score: score, rows: set, fit: score}
}

func byScore(a, b Suspect) int { return cmp.Compare(b.Score, a.Score) }

// Suspects lists what is worth fresh traffic, the best first. Each is sought among the exchanges that the ones
// before it leave, so that a false one cannot hide a true one.
func Suspects(logs []*record.Exchanges) (all []Suspect) {
	for _, direction := range []record.Direction{record.Send, record.Receive} {
		for _, counts := range []record.Fate{"", record.Late, record.Resent, record.SlowAck} {
			q := Question{direction, counts}
			if !slices.ContainsFunc(logs, q.anyFailed) {
				continue
			}
			t := tabulate(logs, q)
			for range threshold.MostSuspects {
				s, found := t.suspect()
				if !found {
					break
				}
				all, t.all = append(append(all, t.within(s)...), s), without(t.all, s.rows)
			}
		}
	}
	slices.SortStableFunc(all, byScore)
	return all
}

func (t *table) suspect() (Suspect, bool) {
	s, found := t.best(nil)
	if spell, spells := t.spell(); spells && (!found || spell.Score > s.Score) {
		return spell, true
	}
	if found {
		narrowed := *t
		narrowed.all = s.rows
		_, s.InSpells = narrowed.spell()
		s.InSpells = s.InSpells || narrowed.followsClock()
	}
	return s, found
}

// followsClock reports whether the failures have one value of a timed dimension. A short trial may never reach that.
func (t *table) followsClock() bool {
	return slices.ContainsFunc(t.candidates(nil), func(c candidate) bool {
		contrast := t.contrast(c.rows, both(c.among, t.all))
		return c.timed && contrast.exceeds(threshold.TriggerExcess) &&
			contrast.surprise() >= -math.Log(threshold.TriggerConfirmed)
	})
}

// within gives the sets of many values, such as flows, that lie wholly within a suspect and hold most of its
// failures. One failure on each of ten flows shows only that TCP fails, yet the flows may be why. So they get the
// suspect's score, and are tried first.
func (t *table) within(s Suspect) (narrower []Suspect) {
	for _, c := range t.candidates(nil) {
		set := both(c.rows, t.all)
		contrast := t.contrast(set, both(c.among, t.all))
		if c.fitted && s.Terms.Of(c.Dimension) == nil && without(set, s.rows).Sign() == 0 &&
			2*contrast.With.Failed > s.With.Failed {
			narrower = append(narrower, t.suspectOf(set, contrast, s.Score, c.Term))
		}
	}
	return narrower
}

// Outcome is what fresh traffic makes of a suspect.
type Outcome int

// The outcomes.
const (
	Undecided Outcome = iota
	// Doubted is still undecided, but too much to be cleared.
	Doubted
	Confirmed
	Refuted
)

// Confirm judges a suspect on fresh trials that set its values against others. What it confirms may have fewer
// terms than the suspect, or one more, or other values of the same dimension.
func Confirm(fresh []*record.Exchanges, s Suspect) (Suspect, Outcome) {
	t := tabulate(fresh, s.Question)
	if best, found := t.best(s.Terms); found && t.recurs(best) {
		// A second term shows only among enough failures.
		ample := len(best.Terms) > 1 || best.With.Failed >= threshold.AmpleFailures ||
			2*len(fresh) >= threshold.MostContrasts && len(s.Terms) == 1 || len(fresh) >= threshold.MostContrasts
		switch {
		case ample && best.P() <= threshold.TriggerConfirmed:
			return best, Confirmed
		case best.P() <= threshold.TriggerDoubted:
			return best, Doubted
		}
	}
	c := t.contrast(t.meeting(s.Terms), t.all)
	switch {
	case c.With.Failed == 0 && s.With.Failed*c.With.Made >= threshold.FailuresDue*s.With.Made,
		c.With.Failed == 0 && !s.Strong() && len(fresh) >= threshold.WeakContrasts,
		c.surprise() < -math.Log(threshold.WeakSuspect) && !s.Strong() && len(fresh) >= threshold.StrayContrasts:
		return s, Refuted
	case c.With.Failed+c.Without.Failed >= threshold.FutileFailures && !c.standsOut(threshold.TriggerFutile):
		return s, Refuted
	}
	return s, Undecided
}

// Narrow adds a term to a confirmed trigger, if its exchanges fail only with that as well. The trials that are made
// under a trigger have far more of its exchanges than those that confirmed it.
func Narrow(logs []*record.Exchanges, s Suspect) Suspect {
	t := tabulate(logs, Question{Direction: s.Direction})
	t.keep(t.meeting(s.Terms))
	var needed []Suspect
	for _, c := range t.candidates(nil) {
		contrast := t.contrast(c.rows, both(c.among, t.all))
		more := t.suspectOf(both(c.rows, t.all), contrast, contrast.surprise()-c.peers, c.Term)
		if s.Terms.Of(c.Dimension) == nil && t.suffers(contrast) &&
			more.P() <= threshold.TriggerConfirmed && t.recurs(more) {
			needed = append(needed, more)
		}
	}
	if len(needed) > 0 {
		s.Terms = slices.Concat(s.Terms, slices.MinFunc(needed, byScore).Terms)
		t = tabulate(logs, s.Question)
		s.Contrast = t.contrast(t.meeting(s.Terms), t.all)
	}
	return s
}

// recurs reports whether a suspect stands out even without its worst trial, and fails in most of those in which
// it should. A bad moment, or a bad port that the kernel chose, is in few trials.
func (t *table) recurs(s Suspect) bool {
	failing, struck, spared := both(s.rows, t.failed), 0, 0
	for _, trial := range t.byTrial {
		switch due := s.With.share() * float64(count(trial, s.rows)); {
		case due < threshold.FailuresDue:
		case threshold.TriggerExcess*float64(count(trial, failing)) >= due:
			struck++
		default:
			spared++
		}
	}
	worst := slices.MaxFunc(t.byTrial, func(a, b rows) int { return count(a, failing) - count(b, failing) })
	rest := t.contrast(s.rows, without(t.all, worst))
	return (spared == 0 || struck > spared) && rest.standsOut(threshold.TriggerFutile) &&
		rest.surprise() >= -math.Log(threshold.TriggerDoubted)
}

// candidate is a term, with the logarithm of how many like it there are.
type candidate struct {
	mix.Term
	rows, among rows
	peers       float64
	// fitted is set if its values were picked, from many, for having failed.
	fitted bool
	timed  bool
	// foretold is set if it is the very term that was suspected, so that it was not picked from among its peers.
	foretold bool
}

// best finds the one or two terms that predict failure best. of has the terms that were suspected before the
// trials, if any. A second term has to be needed: within each of the two, the other stands out.
func (t *table) best(of mix.Terms) (Suspect, bool) {
	candidates := t.candidates(of)
	var found []Suspect
	var firsts []candidate
	scores := map[rows]float64{}
	for _, c := range candidates {
		contrast := t.contrast(c.rows, both(c.among, t.all))
		scores[c.rows] = contrast.surprise() - c.peers
		// Any busy host has a few lesser harms, and some set of flows always holds those.
		// Likewise, any bad moment falls on one value of a dimension that follows the clock.
		chance := (c.fitted && t.Counts != "" && !t.showsWayBack(contrast) || c.timed) &&
			scores[c.rows] < -math.Log(threshold.StrongSuspect)
		if !chance && (of == nil || t.Counts == "" || of.Of(c.Dimension) != nil) {
			s := t.suspectOf(both(c.rows, t.all), contrast, scores[c.rows], c.Term)
			s.fit = t.contrast(s.rows, t.all).surprise() - c.peers
			firsts, found = append(firsts, c), append(found, s)
		}
	}
	// Each half of a true pair predicts failure somewhat, so only the best few are worth a second term.
	const mostFirsts = 6
	slices.SortStableFunc(firsts, func(a, b candidate) int { return cmp.Compare(scores[b.rows], scores[a.rows]) })
	needs := func(term, within candidate) bool {
		chance := threshold.TermSuspected
		if of != nil && !term.foretold {
			chance = threshold.TermConfirmed
		}
		standsOut := func(among rows, chance float64) bool {
			c := t.contrast(term.rows, among)
			return c.standsOut(threshold.TriggerExcess) && c.surprise() >= -math.Log(chance)
		}
		among := both(both(within.rows, term.among), t.all)
		return standsOut(among, chance) && (of == nil || standsOut(t.alike(term.rows, among), threshold.TermSuspected))
	}
	for _, a := range firsts[:min(len(firsts), mostFirsts)] {
		for _, b := range candidates {
			if a.Dimension != b.Dimension && needs(b, a) && needs(a, b) {
				set := both(both(a.rows, b.rows), t.all)
				contrast := t.contrast(set, t.all)
				found = append(found, t.suspectOf(set, contrast, contrast.surprise()-a.peers-b.peers, a.Term, b.Term))
			}
		}
	}
	if found = slices.DeleteFunc(found, func(s Suspect) bool {
		// While everything is varied, one exchange's harm spills over on others. Fresh traffic has less of that.
		blurred := of == nil && t.Counts == "" && s.Strong() && s.standsOut(threshold.TriggerFutile)
		return !t.suffers(s.Contrast) && !blurred || s.surprise() < -math.Log(threshold.WeakSuspect) ||
			of != nil && t.hasSparedValue(s)
	}); len(found) == 0 {
		return Suspect{}, false
	}
	return slices.MaxFunc(found, func(a, b Suspect) int { return cmp.Compare(a.fit, b.fit) }), true
}

// alike leaves, of some exchanges, those with the values that all of a set have, as far as that leaves controls. Only
// UDP has ECN marks, so those would otherwise stand out under any fault of UDP.
func (t *table) alike(set, among rows) rows {
	set = both(set, among)
	for _, c := range t.columns {
		for _, name := range c.names {
			if those := c.rows[name]; those != nil && !c.Many && count(set, those) == count(set, set) &&
				count(among, those) > count(set, set) {
				among = both(among, those)
			}
		}
	}
	return among
}

// hasSparedValue reports whether a suspect names a value with which nothing failed, though several should have.
func (t *table) hasSparedValue(s Suspect) bool {
	return slices.ContainsFunc(s.Terms, func(term mix.Term) bool {
		c := t.named(term.Dimension)
		return !c.Many && slices.ContainsFunc(term.Values, func(value string) bool {
			own := t.tally(both(s.rows, c.rows[value]))
			due := min(s.With.share()*float64(own.Made), float64(s.With.Failed)*own.due/s.With.due)
			return own.Failed == 0 && due >= threshold.SparedDue
		})
	})
}

// suffers reports whether some exchanges fail so much more than the others as a trigger's must.
func (t *table) suffers(c Contrast) bool {
	if t.Counts != "" {
		return c.exceeds(threshold.LesserExcess)
	}
	return c.standsOut(threshold.TriggerExcess)
}

// showsWayBack reports whether some missing acknowledgements are all that the trials can show of the other
// direction, as with a peer that sends nothing. They are then worth fresh traffic.
func (t *table) showsWayBack(c Contrast) bool {
	return t.oneWay && t.Counts == record.Resent && c.With.Failed >= threshold.Recurring
}

// candidates lists the terms to look at. Of a dimension with many values, any that of names are the only ones.
func (t *table) candidates(of mix.Terms) (all []candidate) {
	dimensions := math.Log(float64(len(t.columns)))
	for _, c := range t.columns {
		// A core that is busy with other work is late with ours.
		timed := t.Counts == record.Late || t.Counts == record.SlowAck
		acknowledged := t.Counts == record.Resent || t.Counts == record.SlowAck
		if acknowledged && !c.Neutral || timed && (c.Many || c.Timed) {
			continue
		}
		names := slices.DeleteFunc(slices.Clone(c.names), func(name string) bool {
			return c.rows[name] == nil || count(c.rows[name], t.all) == 0
		})
		if c.Many {
			named := of.Of(c.Name)
			if named != nil || of != nil && t.Counts != "" {
				names = slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(named, name) })
			}
			if values, peers := t.suspectsOf(c, names, named != nil); len(values) > 0 {
				all = append(all, candidate{
					Term: mix.Term{Dimension: c.Name, Values: values}, rows: c.with(values), among: c.any,
					peers: dimensions + peers, fitted: true,
				})
			}
			continue
		}
		sets := subsets(names, c.Ordered)
		for _, values := range sets {
			term := candidate{
				Term: mix.Term{Dimension: c.Name, Values: values}, rows: c.with(values), among: c.any,
				peers: dimensions + math.Log(float64(len(sets))), timed: c.Timed,
			}
			if term.foretold = t.Counts == "" && slices.Equal(values, of.Of(c.Name)); term.foretold {
				term.peers = math.Log(threshold.MostSuspects)
			}
			all = append(all, term)
		}
	}
	return all
}

// subsets lists the proper subsets of some values. Of ordered ones it has each alone, and each run from either end.
func subsets(names []string, ordered bool) (sets [][]string) {
	const mostNames = 8 // only a damaged log has more
	n := min(len(names), mostNames)
	for mask := 1; mask < 1<<n-1; mask++ {
		lower := func(m int) bool { return m&(m+1) == 0 }
		if alone := mask&(mask-1) == 0; ordered && !alone && !lower(mask) && !lower(1<<n-1-mask) {
			continue
		}
		var set []string
		for i, name := range names[:n] {
			if mask>>i&1 == 1 {
				set = append(set, name)
			}
		}
		sets = append(sets, set)
	}
	return sets
}

// suspectsOf picks among some of a column's many values. If no set of them stands out by itself, it takes all that
// were named beforehand, or else all that had a failure, for fresh traffic to sort out.
func (t *table) suspectsOf(c *column, names []string, named bool) (values []string, peers float64) {
	values, peers = t.worstOf(c, names)
	score := func(values []string) float64 { return t.contrast(c.with(values), both(c.any, t.all)).surprise() }
	failing := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return count(both(c.rows[name], t.all), t.failed) == 0
	})
	switch {
	case named && score(names) >= score(values)-peers:
		return names, 0
	case !named && score(values) <= peers-math.Log(threshold.StrongSuspect) && 2*len(failing) <= len(names):
		return slices.Sorted(slices.Values(failing)), setsOf(len(names), len(failing))
	}
	return values, peers
}

// setsOf is the logarithm of how many ways there are to choose a size, and then k of n values.
func setsOf(n, k int) float64 {
	return combin.LogGeneralizedBinomial(float64(n), float64(k)) + math.Log(float64(n))
}

// worstOf picks, among some of a column's many values, the set that stands out most, given how many sets of its
// size there are. The set has at most two thirds of the column's values.
func (t *table) worstOf(c *column, names []string) (worst []string, peers float64) {
	among, shares := both(c.any, t.all), map[string]float64{}
	for _, name := range names {
		set := both(c.rows[name], among)
		shares[name] = float64(count(set, t.failed)) / float64(max(count(set, set), 1))
	}
	names = slices.Clone(names)
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(shares[b], shares[a]) })
	best := math.Inf(-1)
	for k := 1; k <= min(len(names), 2*len(c.rows)/3) && shares[names[k-1]] > 0; k++ {
		sets := setsOf(len(names), k)
		if score := t.contrast(c.with(names[:k]), among).surprise() - sets; score > best {
			best, worst, peers = score, slices.Sorted(slices.Values(names[:k])), sets
		}
	}
	return worst, peers
}

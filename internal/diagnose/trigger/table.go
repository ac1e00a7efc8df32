package trigger

import (
	"math"
	"math/big"
	"math/bits"
	"slices"
	"strconv"

	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/record/mix"
)

// rows is a set of a table's exchanges.
type rows = *big.Int

func both(a, b rows) rows    { return new(big.Int).And(a, b) }
func without(a, b rows) rows { return new(big.Int).AndNot(a, b) }

func count(a, b rows) (n int) {
	x, y := a.Bits(), b.Bits()
	for i := range min(len(x), len(y)) {
		n += bits.OnesCount(uint(x[i] & y[i]))
	}
	return n
}

// table is the exchanges of some trials that can answer one question.
type table struct {
	Question
	all, failed rows
	byFrames    map[int]rows
	// sizes has the keys of byFrames, so that sums are taken in one order.
	sizes []int
	// exposure is the chance that an exchange of so many frames fails, were all failures from random loss of frames.
	exposure map[int]float64
	byTrial  []rows
	columns  []*column
	// moments holds the tenths of a second, as a dimension of many values.
	moments *column
	// oneWay is set if no trial has the fates of both directions.
	oneWay bool
}

// column holds a dimension's values in the log's order, and the exchanges that have each.
type column struct {
	mix.Dimension
	names []string
	rows  map[string]rows
	// any holds the exchanges to which it applies.
	any rows
}

func newColumn(d mix.Dimension, names []string) *column {
	return &column{Dimension: d, names: slices.Clone(names), rows: map[string]rows{}, any: new(big.Int)}
}

func include[K comparable](sets map[K]rows, key K, row int) (isNew bool) {
	if isNew = sets[key] == nil; isNew {
		sets[key] = new(big.Int)
	}
	sets[key].SetBit(sets[key], row, 1)
	return isNew
}

func (c *column) add(value string, row int) {
	if include(c.rows, value, row) && !slices.Contains(c.names, value) {
		c.names = append(c.names, value)
	}
	c.any.SetBit(c.any, row, 1)
}

func (c *column) with(values []string) rows {
	set := new(big.Int)
	for _, v := range values {
		if c.rows[v] != nil {
			set.Or(set, c.rows[v])
		}
	}
	return set
}

func tabulate(logs []*record.Exchanges, q Question) *table {
	t := &table{Question: q, all: new(big.Int), failed: new(big.Int), byFrames: map[int]rows{}}
	t.moments = newColumn(mix.Dimension{Many: true}, nil)
	t.oneWay = !slices.ContainsFunc(logs, func(log *record.Exchanges) bool { return log.Sent != "" && log.Received != "" })
	row := 0
	for n, log := range logs {
		own, fates := new(big.Int), log.Fates(q.Direction)
		for i := range min(len(fates), len(log.Frames), len(log.Milliseconds)) {
			fate := record.Fate(fates[i : i+1])
			if row++; fate == record.NotMade {
				continue
			}
			if own.SetBit(own, row, 1); fate.Failed(q.Counts) {
				t.failed.SetBit(t.failed, row, 1)
			}
			if frames := max(log.Frames[i], 1); include(t.byFrames, frames, row) {
				t.sizes = append(t.sizes, frames)
			}
			t.moments.add(strconv.Itoa(n)+":"+strconv.Itoa(log.Milliseconds[i]/momentLength), row)
			for _, c := range log.Columns {
				if value := c.At(i); value != "" {
					t.column(c).add(value, row)
				}
			}
		}
		t.byTrial = append(t.byTrial, own)
		t.all.Or(t.all, own)
	}
	t.keep(t.meeting(q.Among()))
	return t
}

// keep leaves only some exchanges in the table, and fits the exposure to them. An exchange fails but once, so
// under heavy loss a long burst is little more exposed than a short one.
func (t *table) keep(set rows) {
	const steps = 30
	t.all, t.exposure = set, map[int]float64{}
	failed, low, high := float64(max(count(set, t.failed), 1)), 0.0, 1.0
	made := map[int]float64{}
	for frames, those := range t.byFrames {
		made[frames] = float64(count(set, those))
	}
	for range steps {
		loss, due := (low+high)/2, 0.0
		for _, frames := range t.sizes {
			t.exposure[frames] = 1 - math.Pow(1-loss, float64(frames))
			due += t.exposure[frames] * made[frames]
		}
		if due > failed {
			high = loss
		} else {
			low = loss
		}
	}
}

func (t *table) named(name string) *column {
	if i := slices.IndexFunc(t.columns, func(c *column) bool { return c.Name == name }); i >= 0 {
		return t.columns[i]
	}
	return nil
}

func (t *table) column(c record.Column) *column {
	if known := t.named(c.Name); known != nil {
		return known
	}
	d, _ := mix.Named(c.Name)
	t.columns = append(t.columns, newColumn(d, c.Values))
	return t.columns[len(t.columns)-1]
}

// meeting gives the exchanges that meet all of some terms.
func (t *table) meeting(terms mix.Terms) rows {
	set := t.all
	for _, term := range terms {
		c := t.named(term.Dimension)
		if c == nil {
			return new(big.Int)
		}
		set = both(set, c.with(term.Values))
	}
	return set
}

// Tally counts some exchanges.
type Tally struct {
	Made, Frames, Failed int
	// due is how many would fail of random loss.
	due float64
}

func (t *table) tally(set rows) Tally {
	tally := Tally{Made: count(set, set), Failed: count(set, t.failed)}
	for _, frames := range t.sizes {
		n := count(set, t.byFrames[frames])
		tally.Frames, tally.due = tally.Frames+frames*n, tally.due+t.exposure[frames]*float64(n)
	}
	return tally
}

// Contrast sets the exchanges that have some values against those that lack them.
type Contrast struct{ With, Without Tally }

func (t *table) contrast(set, among rows) Contrast {
	with, all := t.tally(both(set, among)), t.tally(among)
	return Contrast{with, Tally{
		all.Made - with.Made, all.Frames - with.Frames, all.Failed - with.Failed, all.due - with.due,
	}}
}

// chances are how often each kind of exchange would fail by chance. An outage strikes by the exchange, and random
// loss by the frame.
type chances struct{ with, without float64 }

func (c Contrast) byExchange() chances {
	all := float64(c.With.Failed+c.Without.Failed) / float64(c.With.Made+c.Without.Made)
	return chances{all, all}
}

func (c Contrast) byFrame() chances {
	failed := float64(c.With.Failed + c.Without.Failed)
	with := min(failed*c.With.due/(c.With.due+c.Without.due), float64(c.With.Made))
	return chances{with / float64(c.With.Made), (failed - with) / float64(c.Without.Made)}
}

func (t Tally) share() float64 { return float64(t.Failed) / float64(t.Made) }

// exceeds reports whether the exchanges with the values fail so many times as often as the others.
func (c Contrast) exceeds(times float64) bool { return c.exceedsBy(times, times) }

// standsOut is exceeds for outright failures, with a lower bar by the frame. The two measures differ only for bursts.
// A fault that needs one spares its first frames, and also strikes other exchanges when a queue runs them together.
func (c Contrast) standsOut(times float64) bool { return c.exceedsBy(times, math.Sqrt(times)) }

func (c Contrast) exceedsBy(perExchange, perFrame float64) bool {
	if c.With.Failed == 0 || c.Without.Made == 0 {
		return false
	}
	// An exchange fails but once, so its chance is turned into the number of mishaps that it stands for.
	mishaps := func(chance float64) float64 { return -math.Log1p(-min(chance, 0.99)) }
	due := c.byFrame()
	return c.With.share() >= perExchange*c.Without.share() &&
		mishaps(c.With.share())*mishaps(due.without) >= perFrame*mishaps(c.Without.share())*mishaps(due.with)
}

// surprise is -ln p, where p is Chernoff's bound on the chance that so many of the failures have the values, by
// whichever kind of chance explains them best.
func (c Contrast) surprise() float64 {
	if !c.exceeds(1) {
		return 0
	}
	part := func(n, of int, chance float64) float64 {
		if n == 0 {
			return 0
		}
		return float64(n) * math.Log(float64(n)/(float64(of)*max(chance, 1e-9)))
	}
	apart := func(t Tally, chance float64) float64 {
		return part(t.Failed, t.Made, chance) + part(t.Made-t.Failed, t.Made, 1-chance)
	}
	a, b := c.byExchange(), c.byFrame()
	return min(apart(c.With, a.with)+apart(c.Without, a.without), apart(c.With, b.with)+apart(c.Without, b.without))
}

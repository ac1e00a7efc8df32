package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
	"github.com/nicsleuth/nicsleuth/internal/stats"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// group sorts the run's trials by a key, in the order in which the keys first appear.
func group[K comparable](run *record.Run, key func(*record.Trial) (K, bool)) (groups []sample) {
	places := map[K]int{}
	for i := range run.Trials {
		t := &run.Trials[i]
		if k, ok := key(t); ok {
			if _, seen := places[k]; !seen {
				places[k], groups = len(groups), append(groups, nil)
			}
			groups[places[k]] = append(groups[places[k]], trial{t, i})
		}
	}
	return groups
}

// measurements is the before-and-after table: a row for each condition.
func (q *inquiry) measurements() (rows []verdict.Measurement) {
	for _, s := range group(q.run, func(t *record.Trial) (string, bool) { return label(t.Probe), t.Point == "" && t.Step != stepPathMTU }) {
		row, c := q.measurement(s), conditionOf(s[0].Probe)
		row.Main = q.run.Kind != record.KindDiagnose || s[0].Step == stepBaseline && len(c.changes) == 0 ||
			slices.ContainsFunc(q.cures, c.equal)
		rows = append(rows, row)
	}
	if q.run.Kind == record.KindDiagnose {
		slices.SortStableFunc(rows, func(a, b verdict.Measurement) int { return cmp.Compare(b.Direction, a.Direction) })
	}
	return rows
}

func (q *inquiry) measurement(s sample) verdict.Measurement {
	rate := stats.Mean(s.rates())
	if len(s) == 1 && len(s[0].Slices) > 1 {
		spread := stats.Mean(s[0].Slices)
		rate.Low, rate.High = rate.Mean-(spread.Mean-spread.Low), rate.Mean+(spread.High-spread.Mean)
	}
	return verdict.Measurement{
		Label: label(s[0].Probe), Direction: s[0].Load.Direction, Changes: s[0].Changes,
		Goodput: record.Rate(rate.Mean), Low: record.Rate(max(rate.Low, 0)), High: record.Rate(rate.High),
		Loss: s.pooled().Share(), Ceiling: q.ceiling(s), Stalled: s.stalled(), Trials: s.indexes(),
	}
}

// label names a trial's condition: "send, TSO off".
func label(p record.Probe) string {
	parts := []string{string(cmp.Or(p.Load.Direction, record.Send))}
	add := func(when bool, format string, args ...any) {
		if when {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	add(p.Load.Family != "", "%s", familyName(p.Load.Family))
	add(len(p.Changes) > 0, "%s", cmp.Or(setting.Describe(p.Changes), p.Changes.String()))
	add(len(p.Changes) > 0 && p.Device != "", "on %s", p.Device)
	add(p.Load.MaxSeg > 0, "MSS %d", p.Load.MaxSeg)
	add(p.Load.Streams > 1, "%d streams", p.Load.Streams)
	add(p.Load.ZeroCopy, "zero-copy")
	add(p.Load.FillQueue, "loss-based")
	add(p.Load.Pace > 0, "paced at %s", p.Load.Pace)
	return strings.Join(parts, ", ")
}

// Doing says in a few words what a trial is for.
func Doing(p record.Probe) string {
	step, _, _ := strings.Cut(string(p.Step), " ")
	purpose := map[record.Step]string{
		stepScreen: "trying", stepConfirm: "confirming", stepSize: "searching TSO sizes", stepCapture: "capturing",
		stepPathMTU: "searching the path MTU", stepSawtooth: "searching for cliffs", stepCliff: "checking a cliff",
	}[record.Step(step)]
	return cmp.Or(purpose, "measuring") + ": " + label(p)
}

// curves gives goodput across the values of each setting that was swept or searched.
func (q *inquiry) curves() (curves []verdict.Curve) {
	swept := func(t *record.Trial) record.SettingName {
		switch {
		case q.run.Options.Sweep != nil:
			return q.run.Options.Sweep.Setting
		case t.Step == stepSize:
			return setting.GSOMaxSegs
		}
		return setting.MTU
	}
	type key struct {
		record.SettingName
		record.Value
	}
	for _, s := range group(q.run, func(t *record.Trial) (key, bool) { return key{swept(t), t.Point}, t.Point != "" }) {
		i := slices.IndexFunc(curves, func(c verdict.Curve) bool { return c.Setting == swept(s[0].Trial) })
		if i < 0 {
			i, curves = len(curves), append(curves, verdict.Curve{Setting: swept(s[0].Trial)})
		}
		curves[i].Points = append(curves[i].Points, verdict.Point{
			Value: s[0].Point, Measurement: q.measurement(s), MSS: s[0].MSS, Peak: curves[i].Setting == setting.MTU && q.peaks[s[0].Point],
			Segments: slices.Max(each(s, func(t trial) int { return t.Segments.Largest() })),
		})
	}
	for _, c := range curves {
		slices.SortFunc(c.Points, func(a, b verdict.Point) int {
			x, _ := a.Value.Int()
			y, _ := b.Value.Int()
			return cmp.Or(cmp.Compare(x, y), cmp.Compare(b.Value, a.Value))
		})
		if c.Setting == setting.MTU && q.run.Kind == record.KindSweep {
			q.markPeaks(c.Points)
		}
	}
	return curves
}

// markPeaks marks each MTU at which every trial was clearly faster than every trial of the next larger one.
func (q *inquiry) markPeaks(points []verdict.Point) {
	paces := func(p verdict.Point) (rates []record.Rate) {
		for _, i := range p.Trials {
			rates = append(rates, trial{&q.run.Trials[i], i}.pace())
		}
		return rates
	}
	for i := 1; i < len(points); i++ {
		before, after := paces(points[i-1]), paces(points[i])
		points[i-1].Peak = gain(stats.Median(after), stats.Median(before)) > 2*leastDrop && slices.Min(before) > slices.Max(after)
	}
}

package diagnose

import (
	"cmp"
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/diagnose/evidence"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/threshold"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
	"github.com/nicsleuth/nicsleuth/internal/stats"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// measurements is the before-and-after table: a row for each condition.
func measurements(set *evidence.Set) (rows []verdict.Measurement) {
	var cures []evidence.Condition
	for _, f := range set.Flows {
		for _, cure := range f.Last().Cures {
			cures = append(cures, cure.Condition)
		}
	}
	diagnosis := set.Run.Kind.Proves()
	plain := evidence.All(set.Run).Where(func(t evidence.Trial) bool {
		// Other traffic has no rate to compare. Its findings, and what is covered, give its figures.
		return t.Point == "" && t.Step != evidence.StepPathMTU && t.Step != evidence.StepSustain &&
			t.Step != evidence.StepFullRing && (t.Load.Bulk() || !diagnosis)
	})
	for _, s := range evidence.Group(plain, func(t evidence.Trial) string { return evidence.Label(t.Probe) }) {
		row, c := measurement(set, s), evidence.ConditionOf(s[0].Probe)
		row.Main = !diagnosis || s[0].Step == evidence.StepBaseline && len(c.Changes) == 0 ||
			slices.ContainsFunc(cures, c.Equal)
		rows = append(rows, row)
	}
	if diagnosis {
		slices.SortStableFunc(rows, func(a, b verdict.Measurement) int { return cmp.Compare(b.Direction, a.Direction) })
	}
	return rows
}

func measurement(set *evidence.Set, s evidence.Sample) verdict.Measurement {
	rate := stats.Mean(s.Rates())
	if len(s) == 1 && len(s[0].Slices) > 1 {
		spread := stats.Mean(s[0].Slices)
		rate.Low, rate.High = rate.Mean-(spread.Mean-spread.Low), rate.Mean+(spread.High-spread.Mean)
	}
	return verdict.Measurement{
		Label: evidence.Label(s[0].Probe), Direction: s[0].Load.Direction, Changes: s[0].Changes,
		Goodput: record.Rate(rate.Mean), Low: record.Rate(max(rate.Low, 0)), High: record.Rate(rate.High),
		Loss: s.Resent(), Ceiling: set.Ceiling(s), Stalled: s.Stalled(), Trials: s.Indexes(),
	}
}

// curves gives goodput across the values of each setting that was swept or searched.
func curves(set *evidence.Set, findings []verdict.Finding) (curves []verdict.Curve) {
	swept := func(t evidence.Trial) record.SettingName {
		switch {
		case set.Run.Options.Sweep != nil:
			return set.Run.Options.Sweep.Setting
		case t.Step == evidence.StepSize:
			return setting.GSOMaxSegs
		}
		return setting.MTU
	}
	points := evidence.All(set.Run).Where(func(t evidence.Trial) bool { return t.Point != "" })
	for _, trials := range evidence.Group(points, swept) {
		curves = append(curves, curve(set, swept(trials[0]), trials, findings))
	}
	return curves
}

func curve(
	set *evidence.Set, name record.SettingName, trials evidence.Sample, findings []verdict.Finding,
) verdict.Curve {
	samples := evidence.Group(trials, func(t evidence.Trial) record.Value { return t.Point })
	slices.SortFunc(samples, func(a, b evidence.Sample) int {
		x, _ := a[0].Point.Int()
		y, _ := b[0].Point.Int()
		return cmp.Or(cmp.Compare(x, y), cmp.Compare(b[0].Point, a[0].Point))
	})
	c := verdict.Curve{Setting: name}
	for i, s := range samples {
		p := verdict.Point{
			Value: s[0].Point, Measurement: measurement(set, s), MSS: s[0].MSS,
			Segments: slices.Max(evidence.Each(s, func(t evidence.Trial) int { return t.Segments.Largest() })),
		}
		if mtu, _ := p.Value.Int(); name == setting.MTU {
			p.Peak = set.Run.Kind == record.KindSweep && i+1 < len(samples) && dropsAfter(s, samples[i+1]) ||
				slices.ContainsFunc(findings, func(f verdict.Finding) bool { return slices.Contains(f.Details.PeakMTUs, mtu) })
		}
		c.Points = append(c.Points, p)
	}
	return c
}

// dropsAfter reports whether every trial of an MTU was clearly faster than every trial of the next larger one.
func dropsAfter(mtu, larger evidence.Sample) bool {
	before, after := evidence.Each(mtu, evidence.Trial.Carried), evidence.Each(larger, evidence.Trial.Carried)
	return stats.Exceeds(stats.Median(before), stats.Median(after), threshold.PlainCliff) &&
		stats.Exceeds(slices.Min(before), slices.Max(after), 0)
}

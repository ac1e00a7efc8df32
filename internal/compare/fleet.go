package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/stats"
)

const (
	// fleet is the number of runs from which they are grouped, and set against their median.
	fleet = 4
	// oddBy is how far from the median a run must be. Sound machines differ by a few per cent.
	oddBy = 0.07
	// oddLoss is the same for the share retransmitted.
	oddLoss = 0.005
)

// Group is the runs that share a driver, firmware and kernel.
type Group struct {
	Driver   string `json:"driver"`
	Firmware string `json:"firmware"`
	Kernel   string `json:"kernel"`
	Runs     []int  `json:"runs"`
	// Goodput is the median of the runs, in each direction that they measured.
	Goodput map[record.Direction]record.Rate `json:"median_bits_per_second"`
}

// Odd is a run that stands out.
type Odd struct {
	Run int    `json:"run"`
	Why string `json:"why"`
	// Apart lists the facts that it shares with no ordinary run.
	Apart []string `json:"apart,omitempty"`
}

// groups come largest first.
func (r *Result) groups(inputs []Input) (groups []Group) {
	for i, in := range inputs {
		g := Group{Driver: driverOf(in.Run), Firmware: port(in.Run).Firmware, Kernel: in.Run.Host.Kernel, Goodput: map[record.Direction]record.Rate{}}
		at := slices.IndexFunc(groups, func(o Group) bool { return o.Driver == g.Driver && o.Firmware == g.Firmware && o.Kernel == g.Kernel })
		if at < 0 {
			at, groups = len(groups), append(groups, g)
		}
		groups[at].Runs = append(groups[at].Runs, i+1)
	}
	for _, g := range groups {
		for _, c := range r.Conditions {
			var rates []float64
			for _, row := range c.Rows {
				if slices.Contains(g.Runs, row.Run) {
					rates = append(rates, row.Goodput.Mean)
				}
			}
			if c.Changes == nil && rates != nil {
				g.Goodput[c.Direction] = record.Rate(stats.Median(rates))
			}
		}
	}
	slices.SortStableFunc(groups, func(a, b Group) int { return len(b.Runs) - len(a.Runs) })
	return groups
}

func (r *Result) oddOnes(inputs []Input) (odd []Odd) {
	whys := make([][]string, len(inputs))
	for _, c := range r.Conditions {
		for _, row := range c.Rows {
			if why := standsOut(row, c.Rows, inputs); why != "" && c.Changes == nil {
				whys[row.Run-1] = append(whys[row.Run-1], string(c.Direction)+"s "+why)
			}
		}
	}
	for i, why := range whys {
		if why == nil {
			continue
		}
		one := Odd{Run: i + 1, Why: strings.Join(why, "; ")}
		for _, d := range r.Differences {
			ordinary := map[string]int{}
			for j, value := range d.Values {
				if whys[j] == nil {
					ordinary[value]++
				}
			}
			if value := d.Values[i]; value != "" && ordinary[value] == 0 && d.Name != Machine {
				one.Apart = append(one.Apart, d.Name+" "+value)
			}
		}
		odd = append(odd, one)
	}
	return odd
}

// standsOut sets a row against the median of those with the same chip. With
// too few of them it takes all, each as a share of what its own link allows.
func standsOut(row Row, rows []Row, inputs []Input) string {
	kin := slices.DeleteFunc(slices.Clone(rows), func(other Row) bool {
		return chipOf(inputs[other.Run-1].Run) != chipOf(inputs[row.Run-1].Run)
	})
	if len(kin) < 3 {
		kin = slices.Clone(rows)
		for i, other := range kin {
			if row.Ceiling > 0 && other.Ceiling > 0 {
				kin[i].Goodput = other.Goodput.times(float64(row.Ceiling / other.Ceiling))
			}
		}
	}
	if len(kin) < 3 {
		return ""
	}
	// Of two middle runs the better one is the norm, so that a slow half is named.
	slices.SortFunc(kin, func(a, b Row) int { return cmp.Compare(a.Goodput.Mean, b.Goodput.Mean) })
	usual := kin[len(kin)/2].Sample
	// The median of many runs is known better than any one of them.
	usual.Goodput = within(usual.Goodput.Mean, usual.Goodput.Margin()/math.Sqrt(float64(len(kin))))
	change := row.against(usual)
	if change.Goodput != Unclear && math.Abs(change.Difference.Mean) > oddBy*usual.Goodput.Mean {
		return fmt.Sprintf("at %v, where %v is usual", record.Rate(row.Goodput.Mean), record.Rate(usual.Goodput.Mean))
	}
	kin = slices.DeleteFunc(kin, func(other Row) bool { return other.Loss == nil })
	if row.Loss == nil || len(kin) < 3 {
		return ""
	}
	slices.SortFunc(kin, func(a, b Row) int { return cmp.Compare(b.Loss.Mean, a.Loss.Mean) })
	usual = kin[len(kin)/2].Sample
	if row.against(usual).Loss == Worse && row.Loss.Mean-usual.Loss.Mean > oddLoss {
		return fmt.Sprintf("with %s retransmitted, where %s is usual", record.Percent(row.Loss.Mean), record.Percent(usual.Loss.Mean))
	}
	return ""
}

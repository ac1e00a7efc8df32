package diagnose

import (
	"math"
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/stats"
)

// trial is one of the run's trials, with its place in the run.
type trial struct {
	*record.Trial
	index int
}

// sample is some trials. Every figure of an empty sample is zero.
type sample []trial

// union joins samples, with each trial once.
func union(samples ...sample) sample {
	all := slices.Concat(samples...)
	slices.SortFunc(all, func(a, b trial) int { return a.index - b.index })
	return slices.Compact(all)
}

func each[T any](s sample, of func(trial) T) []T {
	values := make([]T, len(s))
	for i, t := range s {
		values[i] = of(t)
	}
	return values
}

func (s sample) count(holds func(trial) bool) (n int) {
	for _, t := range s {
		if holds(t) {
			n++
		}
	}
	return n
}

func (s sample) indexes() []int {
	return slices.Compact(slices.Sorted(slices.Values(each(s, func(t trial) int { return t.index }))))
}

func (s sample) rates() []record.Rate { return each(s, func(t trial) record.Rate { return t.Goodput }) }
func (s sample) rate() record.Rate    { return stats.Median(s.rates()) }
func (s sample) best() record.Rate    { return slices.Max(append(s.rates(), 0)) }

// mean is the rate that reports show, so that sentences and tables agree.
func (s sample) mean() record.Rate { return record.Rate(stats.Mean(s.rates()).Mean) }

func (s sample) delivered() (sum record.Bytes) {
	for _, t := range s {
		sum += t.Delivered
	}
	return sum
}

// first stands for the sample in what all its trials share, such as the MSS.
func (s sample) first() record.Trial {
	if len(s) == 0 {
		return record.Trial{}
	}
	return *s[0].Trial
}

// median is the median of a figure over the trials that report it.
func (s sample) median(of func(trial) *float64) float64 {
	var values []float64
	for _, t := range s {
		if v := of(t); v != nil {
			values = append(values, *v)
		}
	}
	return stats.Median(values)
}

func (s sample) around(of func(*record.Around) float64) float64 {
	return s.median(func(t trial) *float64 {
		if t.Around == nil {
			return nil
		}
		return new(of(t.Around))
	})
}

func (s sample) minRTT() record.Seconds {
	return stats.Median(each(s, func(t trial) record.Seconds { return t.MinRTT }))
}

func (s sample) rtt() record.Seconds {
	return stats.Median(each(s, func(t trial) record.Seconds { return t.RTT }))
}

// queueing reports whether load has stretched the round trip, as a bottleneck's queue does.
func (s sample) queueing() bool { return s.rtt() > 1.5*s.minRTT()+0.002 }

// far reports whether the round trip makes trials dear.
func (s sample) far() bool { return s.minRTT() > 0.008 }

// counters adds up how the port's counters rose.
func (s sample) counters() record.Counters {
	rise := record.Counters{}
	for _, t := range s {
		for name, n := range t.Counters {
			rise[name] += n
		}
	}
	return rise
}

func (t trial) loss() float64 { return sample{t}.loss() }

func (t trial) wholeLoss() float64 { return needed(t.WholeLoss) }

// pooled adds up the trials' losses, or is nil if none reports any count.
func (s sample) pooled() (sum *record.Loss) {
	for _, t := range s {
		if l := t.Counted(); l != nil {
			if sum == nil {
				sum = &record.Loss{}
			}
			*sum = sum.Plus(*l)
		}
	}
	return sum
}

// loss is the share of bytes that were sent again and needed to be.
func (s sample) loss() float64 { return needed(s.pooled()) }

func needed(l *record.Loss) float64 {
	if l == nil || l.Sent <= 0 {
		return 0
	}
	return min(1, float64(max(l.Retransmitted-l.Spurious, 0))/float64(l.Sent))
}

// retransmitted is the share as reports show it.
func (s sample) retransmitted() string {
	if share := s.pooled().Share(); share != nil {
		return record.Percent(*share)
	}
	return "an unknown share"
}

func (s sample) stalled() bool {
	return 2*s.count(func(t trial) bool { return t.Outcome == record.Stalled }) > len(s)
}

// steady reports whether most trials agree to within a few percent.
func (s sample) steady() bool { return s.within(0.06) }

// robbed reports whether a hypervisor's other guests may be what sets the rate.
// They take a different share of each trial, so a rate that hardly moves is not their doing.
func (s sample) robbed() bool {
	return s.around(func(a *record.Around) float64 { return a.Stolen }) >= 0.2 && !s.within(0.025)
}

// within reports whether two in three trials lie within a share of the median rate.
func (s sample) within(share float64) bool {
	mid := s.rate()
	near := s.count(func(t trial) bool { return math.Abs(float64(t.Goodput-mid)) <= share*float64(mid) })
	return 3*near >= 2*len(s)
}

// pace is the rate at which the port carried a trial: with brief hiccups of the
// host left out, and with whatever else it carried meanwhile put in.
func (t trial) pace() record.Rate {
	switch {
	case t.Around != nil && t.Around.Others > t.Goodput/100:
		return t.Goodput + t.Around.Others
	case len(t.Slices) == 0:
		return t.Goodput
	}
	return stats.Median(t.Slices)
}

// gain is how much greater to is than from, as a share.
func gain(from, to record.Rate) float64 { return float64(to-from) / float64(max(from, 1)) }

// Package stats holds the few statistics that judging trials needs.
package stats

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// Median is the middle value, or 0 for no values.
func Median[T ~float64](xs []T) T {
	if len(xs) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(xs))
	return (sorted[(len(xs)-1)/2] + sorted[len(xs)/2]) / 2
}

// Interval is an estimate with its 95% confidence interval.
type Interval struct{ Mean, Low, High float64 }

// Mean estimates a mean with Student's t. One value gives an interval of no width.
func Mean[T ~float64](xs []T) Interval {
	if len(xs) == 0 {
		return Interval{}
	}
	mean, spread := meanAndError(xs)
	return around(mean, spread, float64(len(xs)-1))
}

// Difference estimates mean(b) - mean(a) by Welch's method. It reports false
// unless each side has two values, without which the spread is unknown.
func Difference[T ~float64](a, b []T) (Interval, bool) {
	if len(a) < 2 || len(b) < 2 {
		return Interval{}, false
	}
	meanA, va := meanAndError(a)
	meanB, vb := meanAndError(b)
	freedom := (va + vb) * (va + vb) / (va*va/float64(len(a)-1) + vb*vb/float64(len(b)-1))
	return around(meanB-meanA, va+vb, freedom), true
}

// meanAndError gives the mean and its squared standard error.
func meanAndError[T ~float64](xs []T) (mean, variance float64) {
	plain := make([]float64, len(xs))
	for i, x := range xs {
		plain[i] = float64(x)
	}
	if len(xs) == 1 {
		return plain[0], 0
	}
	mean, variance = stat.MeanVariance(plain, nil)
	return mean, variance / float64(len(xs))
}

func around(mean, variance, freedom float64) Interval {
	if !(variance > 0 && freedom > 0) || math.IsInf(variance, 0) || math.IsInf(freedom, 0) {
		return Interval{mean, mean, mean}
	}
	half := distuv.StudentsT{Sigma: 1, Nu: freedom}.Quantile(0.975) * math.Sqrt(variance)
	return Interval{mean, mean - half, mean + half}
}

// Greater is the exact one-sided p-value of the Mann-Whitney test that b's
// values tend to exceed a's. It assumes no distribution. A tie counts against
// b, which errs towards finding nothing.
func Greater[T ~float64](a, b []T) float64 {
	against := 0
	for _, x := range a {
		for _, y := range b {
			if y <= x {
				against++
			}
		}
	}
	// ways[u] becomes the number of orderings with u pairs against b: the
	// coefficients of the Gaussian binomial, built one factor at a time.
	ways := make([]float64, against+1)
	ways[0] = 1
	orderings := 1.0
	for i := 1; i <= len(a); i++ {
		for u := against; u >= len(b)+i; u-- {
			ways[u] -= ways[u-len(b)-i]
		}
		for u := i; u <= against; u++ {
			ways[u] += ways[u-i]
		}
		orderings *= float64(len(b)+i) / float64(i)
	}
	var atMost float64
	for _, w := range ways {
		atMost += w
	}
	return min(1, atMost/orderings)
}

package report

import (
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/report/rewrite"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// damage sets one value in so many to nothing or to an extreme. Unlike a
// fuzzer's changes to the bytes, this always leaves a run that would load.
func damage(v reflect.Value, r *rand.Rand, oneIn int) {
	hit := v.CanSet() && r.IntN(oneIn) == 0
	switch {
	case hit && v.CanInt():
		v.SetInt([]int64{0, -1, 1, 1<<63 - 1, -1 << 63}[r.IntN(5)])
	case hit && v.CanFloat():
		v.SetFloat([]float64{0, -1, 1e-300, 1.7e308, -1.7e308}[r.IntN(5)])
	case hit && v.Kind() != reflect.Struct:
		v.SetZero()
	case v.Kind() == reflect.Pointer && !v.IsNil():
		damage(v.Elem(), r, oneIn)
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			damage(v.Field(i), r, oneIn)
		}
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			damage(v.Index(i), r, oneIn)
		}
	}
}

func TestDamagedRunsStillRender(t *testing.T) {
	eachRun(t, func(t *testing.T, run *record.Run, _ *verdict.Result) {
		for seed := range uint64(6) {
			renderDamaged(t, run, seed)
		}
	})
}

func FuzzDamagedRun(f *testing.F) {
	var runs []*record.Run
	for _, name := range savedRuns(f) {
		run, _ := load(f, name)
		runs = append(runs, run)
	}
	f.Add(uint8(0), uint64(0))
	f.Fuzz(func(t *testing.T, which uint8, seed uint64) { renderDamaged(t, runs[int(which)%len(runs)], seed) })
}

func renderDamaged(t *testing.T, run *record.Run, seed uint64) {
	t.Helper()
	run = rewrite.Strings(run, func(s string) string { return s })
	damage(reflect.ValueOf(run), rand.New(rand.NewPCG(seed, 0)), 4<<(seed%6))
	renderAll(t, run)
}

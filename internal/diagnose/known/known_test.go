package known

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/nicsleuth/nicsleuth/internal/chip"
	"github.com/nicsleuth/nicsleuth/internal/setting"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

func TestEveryEntryIsComplete(t *testing.T) {
	if len(All()) < 30 {
		t.Errorf("only %d faults", len(All()))
	}
	ids := map[string]bool{}
	for _, f := range All() {
		check := func(ok bool, problem string) {
			t.Helper()
			if !ok {
				t.Errorf("%s: %s", f.ID, problem)
			}
		}
		check(f.ID != "" && !ids[f.ID], "the id is missing or taken")
		ids[f.ID] = true
		check(f.Cause.Valid(), "unknown cause")
		check(f.Title != "" && !strings.HasSuffix(f.Title, "."), "a title has no full stop")
		check(strings.HasSuffix(f.Explanation, "."), "the explanation is not a sentence")
		source, err := url.Parse(f.Source)
		check(err == nil && source.Scheme == "https" && len(source.Path) > 1, "no public source")
		check(f.Advice != "" || f.Remedy.Settings != nil, "neither a remedy nor advice")
		kinds := []verdict.RemedyKind{verdict.Fix, verdict.Workaround, verdict.Partial}
		check(slices.Contains(kinds, f.Remedy.Kind) == (f.Remedy.Settings != nil), "a remedy needs both a kind and settings")
		check(setting.Check(f.Remedy.Settings) == nil && setting.Check(f.Settings.With(f.Shown).With(f.LatentIf)) == nil, "bad setting")
		for _, driver := range f.Drivers {
			check(chip.IsDriver(driver), "package chip does not know the driver "+driver)
		}
		signs := slices.Concat(f.Likely.Signs, f.Possible.Signs)
		for _, sign := range slices.Concat(signs, f.Given) {
			check(slices.Contains(Signs, sign), "unknown sign "+string(sign))
		}
		check(f.Latent || len(signs) > 0 || f.Likely.Log.set() || f.Possible.Log.set(), "it can never match")
		check(f.Drivers != nil || f.Given != nil || f.Likely.Log.set(), "it matches any device")
		for _, end := range []string{f.Kernels.From, f.Kernels.Before} {
			check(end == "" || version(end) != nil, "bad kernel version")
		}
	}
}

func TestKernelRange(t *testing.T) {
	r := Range{From: "6.6", Before: "6.18.30"}
	for kernel, want := range map[string]bool{
		"6.5.13": false, "6.6": true, "6.12.0-rc1": true, "6.18.29+rpt-rpi-v8": true, "6.18.30": false, "10.0.1": false, "": true,
	} {
		if got := r.admits(Subject{Kernel: kernel}); got != want {
			t.Errorf("%q: got %v", kernel, got)
		}
	}
	if (Range{Before: "3.7"}).admits(Subject{Oldest: "4.18"}) {
		t.Error("a kernel known to be newer than the fix was admitted")
	}
}

package diagnose

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/nicsleuth/nicsleuth/internal/diagnose/evidence"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// inSpells loses packets for one second in three, from a moment on. A long transfer meets part of a spell.
func inSpells(first record.Seconds, when func(*flow) bool) func(*flow) {
	return func(f *flow) {
		phase := math.Mod(float64(f.now+3-first), 3)
		switch {
		case phase < 1:
			losesWhen(when)(f)
		case when(f) && f.Bulk() && phase+float64(f.Time) > 3:
			f.loss = 0.05
		}
	}
}

func TestAFaultInSpellsIsTraced(t *testing.T) {
	t.Parallel()
	for _, first := range []record.Seconds{0, 2.2, 0.3} {
		expect(t, nil, steady(inSpells(first, tsoOn)), tsoOff)
	}
	expect(t, nil, steady(inSpells(2.2, func(f *flow) bool { return f.sending() && f.on(setting.ScatterGather) })),
		"scatter-gather confirmed workaround tx-scatter-gather=off")
	for seed := range uint32(5) {
		r := simulate(t, newRun(seed), inSpells(2.2, (*flow).sending))
		checkNothingFalse(t, seed, r, []string{"link-loss"})
	}
}

// Each kind of traffic has its turn in the first seconds, so the first spell may meet any of them.
func TestASpellIsTracedInBulkWhicheverTrafficMeetsItFirst(t *testing.T) {
	t.Parallel()
	for server, setUp := range map[string]func(*record.Run){"own": ownServer, "stock": stockServer} {
		for first := record.Seconds(0); first < 3; first += 0.5 {
			t.Run(fmt.Sprint(server, first), func(t *testing.T) {
				t.Parallel()
				run := newRun(1)
				setUp(run)
				r := simulate(t, run, inSpells(first, tsoOn))
				if !slices.Equal(claims(r), []string{tsoOff}) || strings.Contains(r.Findings[0].Details.Trigger, "both") {
					t.Errorf("got %q: %s", claims(r), r.Summary)
				}
				if took := evidence.All(run).Lasted(); took > 25 {
					t.Errorf("it takes %.0f s of traffic", took)
				}
			})
		}
	}
}

func TestASpellThatSparesBulkTCPIsTraced(t *testing.T) {
	t.Parallel()
	expect(t, ownServer, steady(inSpells(1, func(f *flow) bool {
		return f.udp && !f.unsegmented && f.sending() && f.on(setting.UDPGSO)
	})), "udp-gso confirmed workaround tx-udp-segmentation=off")
	expect(t, ownServer, steady(inSpells(1, func(f *flow) bool { return f.bothWays && tsoOn(f) })), tsoOff)
}

func TestOneBadMomentInBothDirectionsIsNoFault(t *testing.T) {
	t.Parallel()
	r := expect(t, ownServer, func() func(*flow) {
		trials := 0
		return losesWhen(func(f *flow) bool {
			if f.bothWays && f.sending() {
				trials++
			}
			return f.bothWays && trials <= 2
		})
	})
	if r.Verdict != verdict.NoFaultFound || !strings.Contains(strings.Join(r.Notes, " "), "happened at first") {
		t.Errorf("got %s, %q", r.Verdict, r.Notes)
	}
}

func TestASuspectWhoseShortTrialFallsBetweenSpellsIsTriedForLonger(t *testing.T) {
	t.Parallel()
	// Only mixed traffic meets it, at every moment alike, so nothing says that it comes in spells.
	expect(t, ownServer, steady(losesWhen(func(f *flow) bool {
		return f.udp && !f.unsegmented && f.sending() && f.on(setting.UDPGSO) && (!f.Mix.Contrast || f.Mix.Spells) &&
			f.Traffic == record.Mixed
	})), "udp-gso confirmed workaround tx-udp-segmentation=off")
}

func TestSpellsAreReportedThoughTimeRunsOutBeforeTheirCure(t *testing.T) {
	t.Parallel()
	run := newRun(1)
	simulate(t, run, inSpells(0.3, (*flow).sending))
	searching := slices.IndexFunc(run.Trials, func(t record.Trial) bool { return t.Step == evidence.StepScreen })
	run.Trials, run.Ending = run.Trials[:searching+1], record.OutOfTime
	r := Explain(run)
	if len(r.Findings) == 0 || r.Findings[0].Cause != verdict.Selective ||
		!strings.Contains(r.Findings[0].Details.Trigger, "spells") || !strings.Contains(r.Findings[0].Advice, "--budget") {
		t.Errorf("got %q: %s", claims(r), r.Summary)
	}
}

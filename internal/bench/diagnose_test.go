package bench

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nicsleuth/nicsleuth/internal/diagnose"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
	"github.com/nicsleuth/nicsleuth/internal/stats"
	"github.com/nicsleuth/nicsleuth/internal/store"
	"github.com/nicsleuth/nicsleuth/internal/testbed"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// BenchmarkVerdict times a diagnosis of a gigabit veth link against one default iperf3 test on it.
func BenchmarkVerdict(b *testing.B) {
	b.Setenv("NICSLEUTH_STATE_DIR", b.TempDir())
	link := testbed.NewLink(b)
	link.Limit("1gbit")
	link.Iperf3()
	program := testbed.Binary(b)
	peer := link.Host.Run("iperf3", "-c", testbed.PeerIPv4).Took
	fmt.Printf("one default iperf3 test: %.1f s\n", peer.Seconds())
	timeIt := func(name string, want verdict.Verdict, args ...string) {
		var times []float64
		for range 5 {
			out := link.Host.Run(append([]string{program, "diagnose", testbed.PeerIPv4, "--json"}, args...)...)
			var result verdict.Result
			if err := json.Unmarshal([]byte(out.Stdout), &result); err != nil || result.Verdict != want {
				b.Fatalf("%s: %s", name, out)
			}
			times = append(times, out.Took.Seconds())
		}
		fmt.Printf("%s: median %.1f s, most %.1f s, %.2f of iperf3's time\n", name, stats.Median(times), slices.Max(times), stats.Median(times)/peer.Seconds())
	}
	timeIt("no fault found", verdict.NoFaultFound, "--expect", "1G")
	timeIt("no fault found, speed unknown", verdict.NoFaultFound)
	link.Drop("meta length > 1500", 10)
	timeIt("TSO confirmed", verdict.Fault, "--expect", "1G")
}

// BenchmarkIperf3Agreement sets measure against iperf3's own client on rate-limited links.
func BenchmarkIperf3Agreement(b *testing.B) {
	link := testbed.NewLink(b)
	link.Iperf3()
	for _, rate := range []string{"100mbit", "1gbit"} {
		link.Limit(rate)
		for _, flags := range [][]string{{}, {"-R"}, {"-P", "4"}} {
			theirs := peersClient(b, link.Host, append([]string{"iperf3", "-J", "-c", testbed.PeerIPv4}, flags...)...)
			ours := peersClient(b, link.Host, append([]string{testbed.Binary(b), "measure", "--json", testbed.PeerIPv4}, flags...)...)
			fmt.Printf("%s %v: measure %.1f, iperf3 %.1f Mbit/s, ratio %.4f\n", rate, flags, ours.rate/1e6, theirs.rate/1e6, ours.rate/theirs.rate)
		}
	}
}

// BenchmarkInvestigation sets the diagnosis of each reported fault beside the
// same investigation scripted with default iperf3 runs, ethtool and ip.
func BenchmarkInvestigation(b *testing.B) {
	testbed.NeedRoot(b)
	testbed.NeedTools(b, "iperf3", "ethtool", "ip")
	b.Setenv("NICSLEUTH_STATE_DIR", b.TempDir())
	for _, c := range []struct {
		scenario string
		cause    verdict.Cause
	}{{"rtl8126a-tso", verdict.TSO}, {"rtl8168evl-dma-burst", verdict.DMABurst}, {"atl1-tx-busy", verdict.GSO}} {
		path := filepath.Join(b.TempDir(), "run.json")
		ours := testbed.Run(b, testbed.Binary(b), "demo", c.scenario, "--save", path)
		run, err := store.Load(path)
		if err != nil {
			b.Fatal(err, ours)
		}
		if result := diagnose.Explain(run); run.Emulated.Replay || result.Verdict != verdict.Fault || result.Findings[0].Cause != c.cause {
			b.Fatal(ours)
		}
		steps := scripted(run)
		var theirs time.Duration
		for _, step := range steps {
			// Each step has a lab of its own, which spares the script from undoing its changes.
			out := testbed.Run(b, testbed.Binary(b), "lab", "run", c.scenario, "--", "sh", "-ec", step)
			if out.Code != 0 {
				b.Fatal(step, out)
			}
			theirs += out.Took
		}
		fmt.Printf("%s: %d trials in %.1f s; %d iperf3 runs in %.0f s; %.0f times faster\n",
			c.scenario, len(run.Trials), ours.Took.Seconds(), len(steps), theirs.Seconds(), theirs.Seconds()/ours.Took.Seconds())
	}
}

// scripted gives one iperf3 run for each different thing that a diagnosis
// measured. It is generous to the script: where the diagnosis repeats a trial
// to be sure, the script runs it once, and its proof is a single further pair.
func scripted(run *record.Run) (steps []string) {
	for _, t := range run.Trials {
		command := `iperf3 -c "$NICSLEUTH_PEER"`
		for i, value := range []int{t.Load.MaxSeg, t.Load.Streams, int(t.Load.Pace)} {
			if value > 0 {
				command += fmt.Sprintf(" -%c %d", "MPb"[i], value)
			}
		}
		if t.Load.Direction == record.Receive {
			command += " -R"
		}
		kind, _, _ := strings.Cut(string(t.Step), " ")
		if kind == "confirm" || kind == "capture" {
			command += " # " + kind
		}
		step := strings.Join(append(setting.Commands(run.Port().Name, t.Changes), command), "\n")
		if !slices.Contains(steps, step) {
			steps = append(steps, step)
		}
	}
	return steps
}

// BenchmarkSawtooth counts how often each burst size is named, and how often a link that is merely slow is taken for one.
func BenchmarkSawtooth(b *testing.B) {
	testbed.NeedRoot(b)
	b.Setenv("NICSLEUTH_STATE_DIR", b.TempDir())
	burstOf := func(keys ...string) int {
		o := diagnoseCase(b, accuracyCase{Name: "run", Keys: keys}, b.TempDir())
		if i := slices.IndexFunc(o.Findings, func(f verdict.Finding) bool { return f.Cause == verdict.DMABurst }); i >= 0 {
			return o.Findings[i].Details.BurstBytes
		}
		return 0
	}
	for _, burst := range []int{128, 256, 512, 1024} {
		named := 0
		for range 3 {
			named += count(burstOf(fmt.Sprint("dma-burst=", burst)) == burst)
		}
		fmt.Printf("bursts of %d bytes: named in %d of 3 runs\n", burst, named)
	}
	const runs = 50
	blamed := 0
	for n := range runs {
		shortfall := 8 + n
		key := []string{fmt.Sprintf("tx-slow=%d%%", shortfall), fmt.Sprintf("path-rate=%dM", 1000-10*shortfall)}[n%5/4]
		blamed += count(burstOf(key) > 0)
	}
	fmt.Printf("merely slow links: dma-burst in %d of %d runs\n", blamed, runs)
}

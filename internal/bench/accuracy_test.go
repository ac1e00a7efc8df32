package bench

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"

	"github.com/nicsleuth/nicsleuth/internal/diagnose"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/stats"
	"github.com/nicsleuth/nicsleuth/internal/store"
	"github.com/nicsleuth/nicsleuth/internal/testbed"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

var (
	accuracyCases = flag.Int("cases", 100, "accuracy: how many faulty cases, and how many sound ones")
	accuracySeed  = flag.Uint64("seed", 3, "accuracy: which cases to draw")
	accuracyOnly  = flag.String("only", "", "accuracy: run only cases whose name or kind matches this `regexp`")
	accuracyKeep  = flag.String("keep", "", "accuracy: keep the runs in this `folder`, and resume from those that are there")
)

// outcome is what diagnosis made of a case.
type outcome struct {
	accuracyCase
	verdict.Result
	seconds record.Seconds
}

// answer is the first finding's cause if it is more than possible, and otherwise the verdict.
func (o outcome) answer() string {
	if o.Verdict == verdict.Fault {
		return string(o.Findings[0].Cause)
	}
	return string(o.Verdict)
}

func (o outcome) right() bool { return slices.Contains(o.Planted, verdict.Cause(o.answer())) }

// accuses reports whether anything in the NIC that was not planted is blamed as confirmed or likely.
func (o outcome) accuses() bool {
	return slices.ContainsFunc(o.Findings, func(f verdict.Finding) bool {
		return f.Cause.InNIC() && f.Strength != verdict.Possible && !slices.Contains(o.Planted, f.Cause)
	})
}

// BenchmarkAccuracy diagnoses random links in the lab and prints a confusion matrix.
func BenchmarkAccuracy(b *testing.B) {
	testbed.NeedRoot(b)
	only, err := regexp.Compile(*accuracyOnly)
	if err != nil {
		b.Fatal(err)
	}
	dir := *accuracyKeep
	if dir == "" {
		dir = b.TempDir()
	}
	b.Setenv("NICSLEUTH_STATE_DIR", b.TempDir())
	var outcomes []outcome
	for n := range *accuracyCases {
		for _, faulty := range []bool{true, false} {
			c := drawCase(*accuracySeed, faulty, n)
			if !only.MatchString(c.Name) && !only.MatchString(c.Kind) {
				continue
			}
			o := diagnoseCase(b, c, dir)
			if outcomes = append(outcomes, o); o.accuses() || o.Planted != nil && !o.right() {
				fmt.Printf("%s (%s) got %s in %.0f s: %s\n", c.Name, c.Kind, o.answer(), o.seconds, strings.Join(c.Keys, " "))
			}
		}
	}
	printMatrix(outcomes)
}

func diagnoseCase(b *testing.B, c accuracyCase, dir string) outcome {
	path := filepath.Join(dir, c.Name+".json")
	if _, err := os.Stat(path); err != nil {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			b.Fatal(err)
		}
		argv := []string{testbed.Binary(b), "lab", "run", "sound"}
		for _, key := range c.Keys {
			argv = append(argv, "--set", key)
		}
		var hogs []*exec.Cmd
		for range c.Hogs {
			hogs = append(hogs, testbed.Start(b, "sh", "-c", "while :; do :; done"))
		}
		out := testbed.Run(b, append(argv, "--", "sh", "-c", `"$0" diagnose "$NICSLEUTH_PEER" --save "$1"`, testbed.Binary(b), path)...)
		for _, hog := range hogs {
			_ = hog.Process.Kill()
			_ = hog.Wait() // reports the kill
		}
		if _, err := os.Stat(path); err != nil {
			fmt.Printf("%s saved no run: %s\n", c.Name, out.Stderr)
			return outcome{c, verdict.Result{Verdict: "error"}, record.SecondsOf(out.Took)}
		}
	}
	run, err := store.Load(path)
	if err != nil {
		b.Fatal(err)
	}
	return outcome{c, diagnose.Explain(run), run.Elapsed}
}

func printMatrix(outcomes []outcome) {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer w.Flush()
	for _, faulty := range []bool{true, false} {
		byKind := map[string][]outcome{}
		var cases, right, accusing int
		for _, o := range outcomes {
			if o.Faulty == faulty {
				byKind[o.Kind] = append(byKind[o.Kind], o)
				cases, right, accusing = cases+1, right+count(o.right()), accusing+count(o.accuses())
			}
		}
		fmt.Fprintln(w, "\nplanted\tcases\tmedian s\tmost s\tfirst finding, or verdict")
		for _, name := range slices.Sorted(maps.Keys(byKind)) {
			answers, times := map[string]int{}, []record.Seconds{}
			for _, o := range byKind[name] {
				answers[o.answer()]++
				times = append(times, o.seconds)
			}
			var cells []string
			for _, a := range slices.SortedFunc(slices.Values(slices.Sorted(maps.Keys(answers))), func(a, b string) int { return answers[b] - answers[a] }) {
				cells = append(cells, fmt.Sprint(a, " ", answers[a]))
			}
			fmt.Fprintf(w, "%s\t%d\t%.1f\t%.1f\t%s\n", name, len(times), stats.Median(times), slices.Max(times), strings.Join(cells, ", "))
		}
		if faulty {
			fmt.Fprintf(w, "Faulty NIC: a planted cause came first in %d of %d; another part of the NIC was blamed in %d.\n", right, cases, accusing)
		} else {
			fmt.Fprintf(w, "Sound NIC: the NIC was blamed in %d of %d.\n", accusing, cases)
		}
	}
}

func count(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

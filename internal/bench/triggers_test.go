package bench

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nicsleuth/nicsleuth/internal/diagnose"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/evidence"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/record/mix"
	"github.com/nicsleuth/nicsleuth/internal/stats"
	"github.com/nicsleuth/nicsleuth/internal/store"
	"github.com/nicsleuth/nicsleuth/internal/testbed"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

var (
	triggerFaults = flag.Int("trigger-faults", 100, "triggers: how many faults to draw")
	triggerSound  = flag.Int("trigger-sound", 200, "triggers: how many sound links to run each command on")
	triggerRuns   = flag.Int("trigger-runs", 5, "triggers: how often to run each listed fault, and the sound gigabit link")
	triggerSeed   = flag.Uint64("trigger-seed", 1, "triggers: which faults to draw")
	triggerLink   = flag.String("trigger-link", "1G", "triggers: the links' `speed`")
	triggerWidth  = flag.Int("trigger-width", 1,
		"triggers: how many links to emulate at once; over 1 needs slow links or many cores")
	triggerOnly = flag.String("trigger-only", "", "triggers: make only the runs whose name matches this `regexp`")
	triggerKeep = flag.String("trigger-keep", "",
		"triggers: keep the runs in this `folder`, and resume from those that are there")
)

// plantable gives the lab's condition for each value of mixed traffic that `lab run` can see. A TAP device hides the
// sending core and the buffers.
var plantable = map[string]string{
	"protocol=tcp,syn": "tcp", "protocol=udp": "udp", "protocol=syn": "syn", "flow": "flow=3/8",
	"ip=ipv6":               "ipv6",
	"options=no-timestamps": "no-timestamps", "options=small-mss": "mss=100", "age=2s": "age=2s",
	"to=multicast": "multicast", "to=broadcast": "broadcast",
	"packets=burst": "burst=12", "packets=segmented": "tso",
	"length=3": "payload=3", "length=12": "payload=12", "length=100": "payload=100", "length=500": "payload=500",
	"length=full": "length=1400-1514",
	"mark=dscp46": "dscp=46", "mark=dscp8": "dscp=8", "mark=ecn1": "ecn=1", "mark=ecn3": "ecn=3",
	"payload=00": "word=000000", "payload=55": "word=555555", "payload=ff": "word=ffffff",
	"silence=8ms": "silence=7ms", "silence=25ms": "silence=24ms", "silence=120ms": "silence=110ms",
}

// triggerRun is one command on one link, and what came of it.
type triggerRun struct {
	name, group, command string
	keys                 []string
	stock                bool
	// planted is the trigger, if it can be written as terms. A term on the flow has no values.
	planted mix.Terms
	// words must be in the trigger, and direction be the finding's, if they are set.
	words     string
	direction record.Direction

	run    *record.Run
	result verdict.Result
}

// everyKind is a schedule with each value, on which two sets of terms can be compared.
var everyKind = sync.OnceValue(func() record.Exchanges {
	var all mix.Terms
	for _, d := range mix.Dimensions {
		if !d.Many {
			all = append(all, mix.Term{Dimension: d.Name, Values: d.Names(false)})
		}
	}
	// the table's own names parse
	s, _ := mix.Plan(record.Load{Mix: record.Mix{Only: all.String()}, Time: 6, Pace: record.Gbit},
		mix.Reach{Usual: record.IPv4, Other: true, Datagram: true, OnLink: true, Raw: true}, 0)
	return s.Log
})

// meeting counts the exchanges of everyKind that meet some terms. Any flow meets a term on the flow.
func meeting(terms mix.Terms) (n int) {
	log := everyKind()
	for i := range log.Frames {
		n += count(!slices.ContainsFunc(terms, func(t mix.Term) bool {
			value := log.Columns[slices.IndexFunc(log.Columns,
				func(c record.Column) bool { return c.Name == t.Dimension })].At(i)
			return value == "" || t.Dimension != mix.ByFlow && !slices.Contains(t.Values, value)
		}))
	}
	return n
}

// drawFault plants loss on one value, or on a pair that some exchange has.
func drawFault(seed uint64, n int) (r triggerRun) {
	random, values := rand.New(rand.NewPCG(seed, uint64(n))), slices.Sorted(maps.Keys(plantable))
	var conditions []string
	for r.planted == nil || meeting(r.planted) == 0 {
		r.planted, conditions = nil, nil
		for _, i := range random.Perm(len(values))[:1+n%2] {
			r.planted, conditions = append(r.planted, mix.Read(values[i])...), append(conditions, plantable[values[i]])
		}
		if slices.Contains(conditions, "tso") { // the lab's chips cut up only TCP
			r.planted = append(r.planted, mix.Read("protocol=tcp")...)
		}
		// The lab sees a burst only from its twelfth frame on, and no silence comes before that one.
		if len(conditions) > 1 && r.planted[0].Dimension == r.planted[1].Dimension ||
			slices.Contains(conditions, "burst=12") && r.planted.Of(mix.BySilence) != nil {
			r.planted = nil
		}
	}
	if r.direction = record.Send; random.IntN(2) == 0 && !slices.Contains(conditions, "tso") {
		r.direction = record.Receive
	}
	r.keys = []string{fmt.Sprintf("fault=loss=%d%%,%s,%s", []int{10, 20, 50}[random.IntN(3)], r.direction,
		strings.Join(conditions, ","))}
	return r
}

// named gives the findings that are more than possible, and have a trigger.
func (r triggerRun) named() []verdict.Finding {
	return slices.DeleteFunc(slices.Clone(r.result.Findings), func(f verdict.Finding) bool {
		return f.Strength == verdict.Possible || f.Details.Trigger == ""
	})
}

// hasTrueTrigger holds if a finding has the right direction and words. Where terms were planted, most exchanges
// with the confirmed ones must have them, and the other way round.
func (r triggerRun) hasTrueTrigger() bool {
	return slices.ContainsFunc(r.named(), func(f verdict.Finding) bool {
		return strings.Contains(f.Details.Trigger, r.words) && cmp.Or(r.direction, f.Details.Direction) == f.Details.Direction
	}) && (r.planted == nil || slices.ContainsFunc(evidence.Of(r.run).Triggers(), func(t evidence.Trigger) bool {
		shared := 2 * meeting(slices.Concat(t.Terms, r.planted))
		return shared > meeting(t.Terms) && shared > meeting(r.planted) &&
			(t.Terms.Of(mix.ByFlow) == nil) == (r.planted.Of(mix.ByFlow) == nil)
	}))
}

func (r triggerRun) answer() string {
	switch faulty := slices.ContainsFunc(r.keys, func(key string) bool { return strings.HasPrefix(key, "fault=") }); {
	case r.run == nil:
		return "error"
	case faulty && r.hasTrueTrigger():
		return "true trigger"
	case len(r.named()) > 0:
		return "other trigger"
	case r.result.Verdict == verdict.Fault:
		return "fault without a trigger"
	}
	return string(r.result.Verdict)
}

func (r *triggerRun) make(b *testing.B, dir string) {
	path := filepath.Join(dir, r.name+".json")
	if _, err := os.Stat(path); err != nil {
		argv := []string{"lab", "run", "sound", "--set", "speed=" + *triggerLink}
		for _, key := range r.keys {
			argv = append(argv, "--set", key)
		}
		if r.stock {
			argv = append(argv, "--peer-command", "iperf3 -s")
		}
		lab := exec.Command(testbed.Binary(b), append(argv, "--", "sh", "-c",
			`"$0" "$1" "$NICSLEUTH_PEER" --save "$2"`, testbed.Binary(b), r.command, path)...)
		lab.Env = append(os.Environ(), "NICSLEUTH_STATE_DIR="+b.TempDir())
		_ = lab.Run() // the saved run says how it ended
	}
	var err error
	if r.run, err = store.Load(path); err != nil {
		b.Error(r.name, err)
		return
	}
	r.result = diagnose.Explain(r.run)
	trigger := ""
	if named := r.named(); len(named) > 0 {
		trigger = fmt.Sprintf(" (%s: %s)", named[0].Details.Direction, named[0].Details.Trigger)
	}
	fmt.Printf("%s %s: %s%s in %.0f s\n", r.name, strings.Join(r.keys, " "), r.answer(), trigger, r.run.Elapsed)
}

// makeRuns makes the runs, and prints for each group what came of them.
func makeRuns(b *testing.B, runs []triggerRun) {
	testbed.NeedRoot(b)
	testbed.Binary(b)
	only, err := regexp.Compile(*triggerOnly)
	dir := cmp.Or(*triggerKeep, b.TempDir())
	if err = cmp.Or(err, os.MkdirAll(dir, 0o755)); err != nil {
		b.Fatal(err)
	}
	runs = slices.DeleteFunc(runs, func(r triggerRun) bool { return !only.MatchString(r.name) })
	var running sync.WaitGroup
	slots := make(chan struct{}, max(*triggerWidth, 1))
	for i := range runs {
		slots <- struct{}{}
		running.Go(func() {
			runs[i].make(b, dir)
			<-slots
		})
	}
	running.Wait()
	for _, group := range inGroups(runs) {
		answers, times, bytes := map[string]int{}, []record.Seconds{0}, record.Bytes(0)
		for _, r := range group {
			if answers[r.answer()]++; r.run != nil {
				times, bytes = append(times, r.run.Elapsed), max(bytes, evidence.All(r.run).Moved())
			}
		}
		fmt.Printf("%s: %d runs, median %.1f s, at most %.1f s and %v: %v\n",
			group[0].group, len(group), stats.Median(times[min(1, len(times)-1):]), slices.Max(times), bytes, answers)
	}
}

func inGroups(runs []triggerRun) (groups [][]triggerRun) {
	byGroup := map[string][]triggerRun{}
	for _, r := range runs {
		byGroup[r.group] = append(byGroup[r.group], r)
	}
	for _, name := range slices.Sorted(maps.Keys(byGroup)) {
		groups = append(groups, byGroup[name])
	}
	return groups
}

// BenchmarkDrawnTriggers runs check and diagnose on faults of any value or pair of values of mixed traffic, and on
// sound links, of which every second loses packets at random.
func BenchmarkDrawnTriggers(b *testing.B) {
	var runs []triggerRun
	add := func(r triggerRun, kind string, n int) {
		for _, r.command = range []string{"check", "diagnose"} {
			r.group = r.command + "-" + kind
			r.name = fmt.Sprintf("%s-%d-%d", r.group, *triggerSeed, n)
			runs = append(runs, r)
		}
	}
	for n := range *triggerFaults {
		add(drawFault(*triggerSeed, n), "faulty", n)
	}
	for n := range *triggerSound {
		if n%2 == 0 {
			add(triggerRun{}, "sound", n)
			continue
		}
		loss := []string{"0.01%", "0.1%", "0.5%", "2%"}[n/2%4]
		add(triggerRun{keys: []string{"path-loss=" + loss, fmt.Sprint("seed=", *triggerSeed<<16+uint64(n))}}, "lossy", n)
	}
	makeRuns(b, runs)
}

// BenchmarkListedTriggers diagnoses faults that bulk TCP does not show, each at two severities and against both
// kinds of server.
func BenchmarkListedTriggers(b *testing.B) {
	var runs []triggerRun
	for _, c := range []struct {
		name, fault, mild, severe, words string
		direction                        record.Direction
	}{
		{"both-ways-loss", "loss=%s,both-ways", "10%", "30%", "both directions", ""},
		{"both-ways-limit", "limit=%s,both-ways", "480M", "200M", "both directions", ""},
		{"flow-in-8", "loss=%s,send,flow=3/8", "5%", "20%", "local port", record.Send},
		{"queue-in-16", "loss=%s,receive,flow=5/16", "5%", "20%", "local port", record.Receive},
		{"syn", "loss=%s,send,syn", "10%", "20%", "new connections", record.Send},
		{"held", "hold=%s,send", "5%", "20%", "no other traffic follows", ""},
		{"stalls", "stall,send,spells=%s/3s", "200ms", "500ms", "spells", ""},
		{"spells", "loss=%s,send,spells=300ms/900ms", "5%", "20%", "spells", record.Send},
	} {
		for _, severity := range []string{c.mild, c.severe} {
			for _, peer := range []string{"serve", "iperf3"} {
				r := triggerRun{
					group: c.name + "-" + severity + "-" + peer, command: "diagnose", stock: peer == "iperf3",
					keys: []string{"fault=" + fmt.Sprintf(c.fault, severity)}, words: c.words, direction: c.direction,
				}
				if r.stock && c.name == "syn" {
					r.direction = "" // only serve can tell a lost SYN from a lost answer
				}
				for n := range *triggerRuns {
					r.name = fmt.Sprint(r.group, "-", n)
					runs = append(runs, r)
				}
			}
		}
	}
	makeRuns(b, runs)
}

// BenchmarkClearing shows the time and the bytes that it takes to clear a sound link. At a gigabit, the limits are
// 10 s and 400 MB.
func BenchmarkClearing(b *testing.B) {
	var runs []triggerRun
	for n := range *triggerRuns {
		for _, peer := range []string{"serve", "iperf3"} {
			runs = append(runs, triggerRun{
				name: fmt.Sprint("clear-", peer, "-", n), group: "clear-" + peer, command: "diagnose", stock: peer == "iperf3",
			})
		}
	}
	makeRuns(b, runs)
}

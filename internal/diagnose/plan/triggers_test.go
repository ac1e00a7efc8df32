package plan

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/nicsleuth/nicsleuth/internal/diagnose/evidence"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/rules"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/trigger"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/record/mix"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

var draws = flag.Int("draws", 8, "how many simulated links each test of the search for triggers draws")

var reach = mix.Reach{
	Usual: record.IPv4, Other: true, Datagram: true, OnLink: true, Raw: true, Cores: []int{0, 1, 2, 3, 4, 5, 6, 7},
}

// simulated is one exchange, as a simulated fault sees it.
type simulated struct {
	values map[string]string
	// port is a TCP flow's, and otherwise one that the kernel chose.
	port, frames int
	at           record.Seconds
}

// link gives an exchange's chance of failing.
type link func(simulated) float64

func losing(share float64, frames int) float64 { return 1 - math.Pow(1-share, float64(frames)) }

// hitting loses frames of the exchanges that meet some terms, on a path that loses others at random.
func hitting(terms mix.Terms, share, path float64) link {
	return func(e simulated) float64 {
		if slices.ContainsFunc(terms, func(t mix.Term) bool { return !slices.Contains(t.Values, e.values[t.Dimension]) }) {
			return losing(path, e.frames)
		}
		return losing(share, e.frames)
	}
}

// searched runs the search on a simulated link, which fails only when sending.
func searched(t *testing.T, seed int, rare bool, fails link) *evidence.Set {
	t.Helper()
	random := rand.New(rand.NewPCG(uint64(seed), 1))
	run := &record.Run{
		Kind: record.KindDiagnose, Seed: uint32(seed), Options: record.Options{NoChanges: true},
		Peer:    &record.Peer{Family: record.IPv4, Traffic: []record.Traffic{record.Mixed}},
		Devices: []record.Device{{Name: "eth0", Kind: record.Ethernet}},
	}
	for clock := record.Seconds(3 * random.Float64()); ; {
		p := &planner{Set: evidence.Of(run)}
		if p.explore(p.mixed(record.Both, record.Gbit, rare)); p.next == nil {
			return p.Set
		}
		s, err := mix.Plan(p.next.Load, reach, len(run.Trials))
		if err != nil {
			t.Fatal(p.next.Load.Mix, err)
		}
		packets, udpPort := &record.Packets{}, random.IntN(1<<16)
		var fates []byte
		for i, step := range s.Steps {
			e := simulated{map[string]string{}, udpPort, s.Log.Frames[i], clock + record.SecondsOf(step.At())}
			for _, c := range s.Log.Columns {
				e.values[c.Name] = c.At(i)
			}
			switch step.Protocol {
			case mix.SYN:
				e.port = random.IntN(1 << 16)
			case mix.TCP:
				e.port, _ = strconv.Atoi(e.values[mix.ByFlow])
			}
			fate := record.Arrived
			if packets.Sent++; random.Float64() < fails(e) {
				fate, packets.Lost = record.Lost, packets.Lost+1
			}
			fates = append(fates, fate...)
		}
		s.Log.Sent, clock = string(fates), clock+p.next.Load.Time+0.05
		run.Trials = append(run.Trials,
			record.Trial{Probe: *p.next, Transfer: record.Transfer{Packets: packets, Exchanges: &s.Log}})
	}
}

func course(set *evidence.Set) string {
	return fmt.Sprint(evidence.Each(set.Trials, func(t evidence.Trial) string {
		return fmt.Sprintf("%.24s: %d;", t.Load.Mix.Trigger, t.Packets.Lost)
	}))
}

func TestNamedFaultsGetTheirTriggers(t *testing.T) {
	inSpells := func(spell, period, share float64) link {
		return func(e simulated) float64 {
			if math.Mod(float64(e.at), period) < spell {
				return losing(share, e.frames)
			}
			return 0
		}
	}
	onFlows := func(buckets int) link {
		return func(e simulated) float64 {
			if e.port%buckets == 0 {
				return losing(0.05, e.frames)
			}
			return 0
		}
	}
	for name, c := range map[string]struct {
		link
		cause     verdict.Cause
		dimension string
	}{
		"one flow in 8":   {onFlows(8), verdict.Selective, mix.ByFlow},
		"one queue in 16": {onFlows(16), verdict.Selective, mix.ByFlow},
		"one port of two": {onFlows(2), verdict.Selective, mix.ByFlow},
		"one core in 8":   {hitting(mix.Read("core=5"), 0.05, 0), verdict.Selective, mix.ByCore},
		"lost SYNs":       {hitting(mix.Read("protocol=syn"), 0.15, 0), verdict.Selective, mix.ByProtocol},
		"stalls":          {inSpells(0.2, 3, 1), verdict.Selective, ""},
		"spells":          {inSpells(0.3, 0.9, 0.05), verdict.Selective, ""},
		"old TSO": {hitting(mix.Read("protocol=tcp packets=segmented age=2s"), 0.1, 0), verdict.Selective,
			mix.ByPackets},
		// Other exchanges suffer too, where a queue runs them together.
		"bursts": {func(e simulated) float64 { return max(losing(0.2, max(e.frames-12, 0)), losing(0.025, e.frames)) },
			verdict.Selective, mix.ByPackets},
		"sleep":   {hitting(mix.Read("silence=8ms,25ms,120ms"), 0.05, 0), verdict.IdleLoss, mix.BySilence},
		"UDP GSO": {hitting(mix.Read("protocol=udp packets=segmented"), 0.01, 0), verdict.UDPGSO, mix.ByProtocol},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range max(*draws/6, 1) {
				set := searched(t, seed, false, c.link)
				found, findings := set.Triggers(), rules.Judge(set).Findings
				if len(found) != 1 || len(findings) == 0 || findings[0].Cause != c.cause || findings[0].Details.Trigger == "" ||
					c.dimension == "" && len(found[0].Spells) == 0 || c.dimension != "" && found[0].Terms.Of(c.dimension) == nil {
					t.Errorf("%s, seed %d: %s found %+v", name, seed, course(set), findings)
				}
			}
		})
	}
}

// drawTrigger picks one value, or two, of an exchange that a schedule really has.
func drawTrigger(t *testing.T, random *rand.Rand, log record.Exchanges) (terms mix.Terms) {
	t.Helper()
	for wanted := 1 + random.IntN(2); ; terms = nil {
		for _, at := range random.Perm(len(log.Columns))[:wanted] {
			if c := log.Columns[at]; c.Name != mix.ByFlow && c.Name != mix.ByCore {
				terms = append(terms, mix.Term{Dimension: c.Name, Values: []string{c.Values[random.IntN(len(c.Values))]}})
			}
		}
		for i := range log.Frames {
			e := simulated{values: map[string]string{}, frames: 1}
			for _, c := range log.Columns {
				e.values[c.Name] = c.At(i)
			}
			// A fault that hits nearly everything has no trigger to speak of.
			common := slices.Contains(terms.Of(mix.BySilence), "0s") || slices.Contains(terms.Of(mix.SilenceAfter), "0s")
			if len(terms) == wanted && !common && hitting(terms, 1, 0)(e) > 0 {
				return terms
			}
		}
	}
}

func TestFaultOnAnyValueOrPairIsFound(t *testing.T) {
	t.Parallel()
	schedule, err := mix.Plan(record.Load{Time: 3, Pace: record.Gbit}, reach, 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, rare := range []bool{false, true} {
		exact, noticed := 0, 0
		for seed := range *draws {
			random := rand.New(rand.NewPCG(uint64(seed), 2))
			planted, share := drawTrigger(t, random, schedule.Log), []float64{0.1, 0.5}[seed%2]
			set := searched(t, seed, rare, hitting(planted, share, 0))
			found := set.Triggers()
			if len(found)+len(set.Suspected(trigger.Doubted)) > 0 || set.FailsUnpredicted() {
				noticed++
			}
			if len(found) == 1 && len(found[0].Terms) == len(planted) &&
				!slices.ContainsFunc(planted,
					func(p mix.Term) bool { return !slices.Contains(found[0].Terms.Of(p.Dimension), p.Values[0]) }) {
				exact++
			} else {
				t.Logf("%v at %g: %s", planted, share, course(set))
			}
		}
		t.Logf("long schedule %v: of %d faults, %d were noticed and %d got their exact trigger", rare, *draws, noticed, exact)
		if 4*exact < 3**draws {
			t.Error("that is too few")
		}
	}
}

// A schedule of everything has only one or two exchanges with such a pair, and may see none of them fail.
func TestFaultAfterALongSilenceNeedsASecondValue(t *testing.T) {
	for _, text := range []string{"silence=25ms mark=dscp46", "silence=120ms payload=ff", "silence=120ms protocol=syn"} {
		t.Run(text, func(t *testing.T) {
			t.Parallel()
			planted := mix.Read(text)
			set := searched(t, 1, true, hitting(planted, 0.5, 0))
			found := set.Triggers()
			if len(found) != 1 || slices.ContainsFunc(planted, func(p mix.Term) bool {
				return !found[0].Terms.Name(p.Dimension, p.Values[0])
			}) {
				t.Errorf("%s found %+v", course(set), found)
			}
		})
	}
}

func TestAShorterSilenceIsTriedBeforeTheLongest(t *testing.T) {
	t.Parallel()
	for seed := range 3 {
		set := searched(t, seed, true, hitting(mix.Read("silence=120ms,1s"), 0.5, 0))
		if found := set.Triggers(); len(found) != 1 || !found[0].Terms.Name(mix.BySilence, "120ms") {
			t.Errorf("seed %d: %s found %+v", seed, course(set), found)
		}
	}
}

// Each trial has one UDP flow, which may fall on the bad queue.
func TestABadQueueIsNoFaultOfUDP(t *testing.T) {
	t.Parallel()
	log := func(udpFails bool) *record.Exchanges {
		s, err := mix.Plan(record.Load{Time: 0.7, Pace: record.Gbit}, reach, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, step := range s.Steps {
			fate := record.Arrived
			if udpFails && step.Protocol == mix.UDP {
				fate = record.Lost
			}
			s.Log.Sent += string(fate)
		}
		return &s.Log
	}
	suspect := trigger.Suspect{Question: trigger.Question{Direction: record.Send}, Terms: mix.Read("protocol=udp")}
	bad, good := log(true), log(false)
	if _, outcome := trigger.Confirm([]*record.Exchanges{bad, good, good, bad}, suspect); outcome == trigger.Confirmed {
		t.Error("UDP is blamed, though half of its flows lose nothing")
	}
	if _, outcome := trigger.Confirm([]*record.Exchanges{bad, bad}, suspect); outcome != trigger.Confirmed {
		t.Error("UDP is not blamed, though all of its flows fail")
	}
}

func TestRandomLossInventsNoTrigger(t *testing.T) {
	t.Parallel()
	seconds := record.Seconds(0)
	for seed := range *draws {
		share := []float64{0.0002, 0.001, 0.01, 0.05}[seed%4]
		fails := hitting(nil, share, share)
		if seed%3 == 0 { // loss that takes a whole exchange, whatever its size
			fails = func(simulated) float64 { return share }
		}
		set := searched(t, seed, false, fails)
		for _, found := range slices.Concat(set.Triggers(), set.Suspected(trigger.Doubted)) {
			t.Errorf("seed %d, loss %g: %v %+v", seed, share, found.Terms, found.Contrast)
		}
		for _, trial := range set.Trials {
			seconds += trial.Load.Time
		}
	}
	t.Logf("a search took %.1f s on average", float64(seconds)/float64(*draws))
}

func TestValuesThatHangAChipNeedDisruptive(t *testing.T) {
	for _, c := range []struct {
		driver, kernel string
		disruptive     bool
		without        []string
	}{
		{"r8169", "6.1.92", false, []string{"few", "3"}},
		{"r8169", "6.1.92", true, nil},
		{"r8169", "6.12.1", false, nil},
		{"e1000e", "6.12.1", false, []string{"long-first"}},
		{"igb", "6.1.92", false, nil},
	} {
		p := &planner{Set: evidence.Of(&record.Run{
			Host: record.Host{Kernel: c.kernel}, Options: record.Options{Disruptive: c.disruptive},
			Peer: &record.Peer{Family: record.IPv4}, Devices: []record.Device{{Driver: c.driver}},
		})}
		s, err := mix.Plan(p.mixed(record.Both, record.Gbit, false), reach, 0)
		lacks := []string{"few", "long-first", "3"}
		for _, column := range s.Log.Columns {
			for i := 0; i < len(column.Picks) && column.Name != mix.ByCore; i++ {
				lacks = slices.DeleteFunc(lacks, func(value string) bool { return value == column.At(i) })
			}
		}
		if err != nil || !slices.Equal(lacks, c.without) {
			t.Errorf("%+v lacks %v; %v", c, lacks, err)
		}
	}
}

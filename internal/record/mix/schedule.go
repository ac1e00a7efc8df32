package mix

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/nicsleuth/nicsleuth/internal/record"
)

// Schedule is the exchanges of one trial. Both ends follow it by the clock, so that a long path carries as many.
type Schedule struct {
	Steps []Step
	// Flows are the TCP connections that the steps use. There is at least one.
	Flows []Flow
	// Log has the steps' values, and lacks only their fates.
	Log record.Exchanges
}

// Flow is a TCP connection from a chosen local port.
type Flow struct {
	Port    uint16
	IPv6    bool
	Options Options
}

// Reach is what a peer can carry.
type Reach struct {
	// Usual is the IP version of its usual address, and the only one for UDP.
	Usual    record.Family
	Other    bool
	Datagram bool
	// OnLink is set if it has an IPv4 address on the same Ethernet, and Raw if the client may write its own headers.
	OnLink, Raw bool
	// Cores are those that the client may send from.
	Cores []int
}

// The limits of a schedule, which has to fit into one message to the peer.
const (
	MostSteps = 3000
	Longest   = 10 * time.Second
)

const (
	// With manyFlows, one queue in 16 is missed in 2 runs of 1000. A trial that follows up a suspicion needs fewer.
	manyFlows, someFlows, fewFlows = 96, 24, 4
	// The ports lie below the kernel's own range for connections.
	firstPort, portRange = 10000, 20000
	// leastGap is between two steps. Go and the kernel keep it on a small machine.
	leastGap = 600 * time.Microsecond
	// SYNGap keeps new connections under the 25 a second that OpenWrt's firewall allows.
	SYNGap = 48 * time.Millisecond
	// longestSYNGap still gives a schedule of long silences several.
	longestSYNGap = time.Second
	// GroupGap is the least time between two multicast or broadcast frames, which every host on the link has to look at.
	GroupGap = 20 * time.Millisecond
	// silenceMargin is for the acknowledgements that trail an exchange, and for the two ends being out of step.
	silenceMargin = 2 * time.Millisecond
	// leadIn lets both ends get going.
	leadIn = 3 * time.Millisecond
	// usualRate is assumed of a link whose rate is not given.
	usualRate = 100 * record.Mbit
	// Of so many possible steps, the one with the rarest pairs of values is taken.
	// Steps beside a silence are few, so each is chosen from afterSilence times as many.
	candidates, afterSilence, drawsEach = 3, 5, 40
	// mostValues bounds a dimension's listed values.
	mostValues = 8
)

// WireTime is how long a step's frames take at a rate, if all are full. Short ones cost a host as much.
func (s Step) WireTime(rate record.Rate) time.Duration {
	const fullFrame = 1500
	return record.Seconds(float64(s.Frames) * 8 * fullFrame / float64(max(cmp.Or(rate, usualRate),
		record.Mbit))).Duration()
}

// planner draws the steps of one schedule.
type planner struct {
	random  *rand.Rand
	reach   Reach
	trigger Terms
	// dimensions are the table's, with the run's flows, and with no weight for a value that is left out.
	dimensions []Dimension
	// arms has each dimension's weights, for an exchange that misses the trigger's term on it, and for one that meets it.
	arms [][2]weights
	// covered counts the steps that have had each pair of values.
	covered []uint16
	credit  []float64 // of each silence
	// optionsOf has the place of each flow's TCP options.
	optionsOf          []int
	syns               int
	nextSYN, nextGroup time.Duration
	core               int // the latest step's
}

// draft is a step, with its place in the values of each dimension, or -1 where one does not apply.
type draft struct {
	exchange
	picks []int
}

// Plan draws the schedule of a load's trial. Each number of a trial gives another order.
func Plan(load record.Load, reach Reach, number int) (Schedule, error) {
	only, errOnly := Parse(load.Mix.Only)
	trigger, errTrigger := Parse(load.Mix.Trigger)
	if err := cmp.Or(errOnly, errTrigger); err != nil {
		return Schedule{}, err
	}
	p := &planner{
		random: rand.New(rand.NewPCG(uint64(load.Mix.Seed), uint64(number)+1)), reach: reach, trigger: trigger, core: -1,
		covered: make([]uint16, len(Dimensions)*mostValues*len(Dimensions)*mostValues),
		credit:  make([]float64, len(Dimensions[place(BySilence)].Values)),
	}
	p.reach.Other = reach.Other && len(only.Of(ByIP)) != 1
	p.limit(only, load.Mix.Seed)
	p.dealOptions(load.Mix.Contrast)
	drafts := p.timeline(load)
	if len(drafts) == 0 {
		return Schedule{}, errors.New("no exchange with this peer can have all of those values")
	}
	return p.finish(drafts, load.Pace), nil
}

// limit takes the weight from the values that are not to be drawn, and draws the flows.
func (p *planner) limit(only Terms, seed uint32) {
	for _, d := range Dimensions {
		allowed, suspected := only.Of(d.Name), p.trigger.Of(d.Name)
		if d.Values = slices.Clone(d.Values); d.Name == ByFlow {
			d.Values = p.flows(seed, slices.Concat(suspected, allowed))
		} else if d.Name == ByCore {
			d.Values = p.cores()
		}
		for i, v := range d.Values {
			if !slices.Contains(suspected, v.Name) && !slices.Contains(allowed, v.Name) && (!v.unasked() || allowed != nil) {
				d.Values[i].weight = 0
			} else if silence := silenceOf(v); d.Name == BySilence && silence > 0 && slices.Contains(suspected, v.Name) {
				d.Values[i].weight = 1 / silence.Seconds() // each of several gets the same time
			}
		}
		p.dimensions = append(p.dimensions, d)
		p.arms = append(p.arms, [2]weights{weigh(d, suspected, false), weigh(d, suspected, true)})
	}
}

func (p *planner) flows(seed uint32, named []string) (values []Value) {
	count := someFlows
	if len(p.trigger) == 0 {
		count = manyFlows
	} else if slices.Contains(p.trigger.Of(ByProtocol), "syn") {
		count = fewFlows
	}
	// Neighbouring ports would not do: a NIC's hash is linear, so they can all miss half of its queues.
	ports, random := slices.Compact(slices.Sorted(slices.Values(named))), rand.New(rand.NewPCG(uint64(seed), 0))
	for count = min(count+len(ports), max(manyFlows, len(ports))); len(ports) < count; {
		if port := strconv.Itoa(firstPort + random.IntN(portRange)); !slices.Contains(ports, port) {
			ports = append(ports, port)
		}
	}
	for _, port := range ports {
		values = append(values, Value{Name: port, weight: 1})
	}
	return values
}

// dealOptions shares the TCP options out among the flows. Each trial deals afresh, so that a fault of some options
// cannot pass for one of some ports.
func (p *planner) dealOptions(contrast bool) {
	const suspectedShare = 0.4
	at, flows := place(ByOptions), len(p.dimensions[place(ByFlow)].Values)
	for flow, rank := range p.random.Perm(flows) {
		w, share := p.arms[at][0], (float64(rank)+0.5)/float64(flows)
		switch {
		case p.trigger.Of(ByOptions) == nil:
		case !contrast:
			w = p.arms[at][1]
		case share < suspectedShare:
			w, share = p.arms[at][1], share/suspectedShare
		default:
			share = (share - suspectedShare) / (1 - suspectedShare)
		}
		pick := max(w.at(share), 0)
		// Only IPv4 can go without timestamps, so its flows make up for the others.
		if Options(pick) == UsualOptions && p.reach.Other &&
			p.random.Float64()*w.each[UsualOptions] < w.each[NoTimestamps] {
			pick = int(NoTimestamps)
		}
		if Options(pick) == NoTimestamps && (!p.reach.Raw || p.flow(flow).IPv6) {
			pick = int(UsualOptions)
		}
		p.optionsOf = append(p.optionsOf, pick)
	}
}

func (p *planner) cores() (values []Value) {
	for i, core := range p.reach.Cores {
		values = append(values, Value{Name: strconv.Itoa(core), weight: 1, set: func(e *exchange) { e.Core = uint8(i) }})
	}
	if values == nil {
		return []Value{{Name: "any", weight: 1}}
	}
	return values
}

func silenceOf(v Value) time.Duration {
	d, _ := time.ParseDuration(v.Name) // anything else is no silence
	return d
}

func (p *planner) timeline(load record.Load) (drafts []draft) {
	length := min(cmp.Or(load.Time, 1).Duration(), Longest)
	if p.trigger.Of(ByAge) != nil && length <= oldAge {
		length += oldAge
	}
	before, after := place(BySilence), place(SilenceAfter)
	// The wire is free from idle on, and the next step may come at ready.
	idle, ready := leadIn, leadIn
	nextMeets := p.arm(load.Mix.Contrast)
	nextSilence := p.nextSilence(nextMeets)
	for ready < length && len(drafts) < MostSteps {
		meets, silence := nextMeets, nextSilence
		nextMeets = p.arm(load.Mix.Contrast)
		nextSilence = p.nextSilence(nextMeets)
		at := ready
		if wanted := silenceOf(p.dimensions[before].Values[silence]); wanted > 0 {
			at = max(ready, idle+wanted+silenceMargin)
		}
		if age := place(ByAge); load.Mix.Contrast {
			meets[age] = p.arms[age][1].each[ageAt(at)] > 0
		}
		d, ok := p.best(meets, silence, nextSilence > 0, at)
		if !ok {
			ready += leastGap
			continue
		}
		if d.Microseconds = uint32(at / time.Microsecond); d.Protocol == SYN {
			p.syns++
			// A fixed gap could keep step with the silences, and never meet one.
			p.nextSYN = at + SYNGap + time.Duration(p.random.Int64N(int64(SYNGap/4)))
		} else if d.To != Unicast {
			p.nextGroup = at + GroupGap
		}
		// The link stays half idle, so that no queue builds up.
		wire := d.WireTime(load.Pace)
		idle = at + wire
		ready = max(at+max(leastGap, length/(2*MostSteps), 2*wire),
			idle+silenceOf(p.dimensions[after].Values[d.picks[after]]))
		drafts = append(drafts, d)
	}
	return drafts
}

func ageAt(at time.Duration) int { return int(min(at/oldAge, 1)) }

// arm draws which of the trigger's terms the next exchange meets. Most exchanges of a contrast are controls,
// since a failure says the more the rarer its kind of exchange is.
func (p *planner) arm(contrast bool) []bool {
	meets := make([]bool, len(Dimensions))
	for _, t := range p.trigger {
		share := 0.25
		if t.Dimension == BySilence || t.Dimension == SilenceAfter && len(p.trigger) == 1 {
			share = 0.15 // the controls take little time beside these
		} else if len(p.trigger) > 1 {
			share = 0.45
		}
		meets[place(t.Dimension)] = !contrast || p.random.Float64() < share
	}
	return meets
}

func (p *planner) weights(dimension int, meets []bool) weights {
	if meets[dimension] {
		return p.arms[dimension][1]
	}
	return p.arms[dimension][0]
}

// nextSilence takes turns by weight. Left to chance, a short schedule would often lack the longest.
func (p *planner) nextSilence(meets []bool) (pick int) {
	w := p.weights(place(BySilence), meets)
	for i, each := range w.each {
		if each == 0 {
			continue
		}
		if p.credit[i] += each / w.sum; w.each[pick] == 0 || p.credit[i] > p.credit[pick] {
			pick = i
		}
	}
	p.credit[pick]--
	return pick
}

// best draws some possible steps, and takes the one whose pairs of values have been had least.
func (p *planner) best(meets []bool, silence int, silenceFollows bool, at time.Duration) (best draft, ok bool) {
	most, picks, before := -1.0, make([]int, len(p.dimensions)), place(BySilence)
	// Moving to another core can mean waiting for it, so the sender stays a while.
	const stay = 24
	core := place(ByCore)
	if w := p.weights(core, meets); p.core < 0 || w.each[p.core] == 0 || p.random.IntN(stay) == 0 {
		p.core = w.draw(p.random)
	}
	age, options, after, flow := place(ByAge), place(ByOptions), place(SilenceAfter), place(ByFlow)
	if p.weights(age, meets).each[ageAt(at)] == 0 {
		return best, false
	}
	// A new connection is taken as soon as it is allowed, which is seldom just before a silence. So the second waits for
	// one.
	maySYN := at >= p.nextSYN && (p.syns != 1 || silenceFollows || len(p.trigger) > 0)
	wanted := candidates
	if len(p.trigger) > 0 {
		wanted = 1 // only the first trial has to cover every pair
	} else if silence > 0 || silenceFollows {
		wanted *= afterSilence
	}
	for draws, found := 0, 0; draws < max(wanted, candidates)*drawsEach && found < wanted; draws++ {
		for i := range picks {
			picks[i] = p.weights(i, meets).draw(p.random)
		}
		picks[before], picks[core], picks[age] = silence, p.core, ageAt(at)
		if picks[options] = p.optionsOf[max(picks[flow], 0)]; p.weights(options, meets).each[picks[options]] == 0 {
			picks[options] = -1
		}
		if silenceFollows {
			picks[after] = 1
		}
		d := draft{picks: picks}
		if !p.build(&d, meets) || d.Protocol == SYN && !maySYN || d.To != Unicast && at < p.nextGroup {
			continue
		}
		found++
		worth := p.cover(d, 0)
		// A new connection has few pairs of values, so where any step may be one it would hardly ever win.
		if d.Protocol == SYN && at >= time.Duration(p.syns)*longestSYNGap {
			worth = math.Inf(1)
		}
		if worth > most {
			best, most = draft{d.exchange, slices.Clone(picks)}, worth
		}
	}
	p.cover(best, 1)
	return best, most >= 0
}

// build makes the step of some picks, and reports whether it can be sent and is of the arm that was asked for.
func (p *planner) build(d *draft, meets []bool) bool {
	for i := range p.dimensions {
		dimension := &p.dimensions[i]
		switch applies := dimension.applies == nil || dimension.applies(d.exchange); {
		case !applies && meets[i], applies && d.picks[i] < 0:
			return false
		case !applies:
			d.picks[i] = -1
		case dimension.Values[d.picks[i]].set != nil:
			dimension.Values[d.picks[i]].set(&d.exchange)
		}
	}
	usual := d.IPv6 == (p.reach.Usual == record.IPv6)
	switch d.Protocol {
	case UDP:
		return p.reach.Datagram && usual && d.possible() && (d.To == Unicast || p.reach.OnLink && !d.IPv6)
	case TCP:
		return p.flowOf(*d).IPv6 == d.IPv6 && d.possible() && (d.Buffers != LongFirst || p.reach.OnLink)
	}
	return usual || p.reach.Other
}

func (p *planner) flowOf(d draft) Flow {
	f := p.flow(max(d.picks[place(ByFlow)], 0))
	f.Options = d.options
	return f
}

// flow goes by the port for the IP version, so that a port means the same flow in every trial. A bond's or a NIC's
// hash may follow single bits of it, so this does not.
func (p *planner) flow(pick int) Flow {
	port, _ := strconv.Atoi(p.dimensions[place(ByFlow)].Values[pick].Name) // Parse has checked it
	return Flow{Port: uint16(port), IPv6: (p.reach.Usual == record.IPv6) != (p.reach.Other && port%7 < 3)}
}

// cover gives the worth of a step's pairs of values, and adds to their counts. A pair is worth far less each time
// that it has been had, so new pairs come first and then the rare ones. Flows are too many to be paired, and are
// left to chance.
func (p *planner) cover(d draft, add uint16) (worth float64) {
	for i, a := range d.picks {
		for j, b := range d.picks[:i] {
			if a < 0 || b < 0 || p.dimensions[i].Many || p.dimensions[j].Many {
				continue
			}
			pair := &p.covered[((i*mostValues+a)*len(d.picks)+j)*mostValues+b]
			n := float64(*pair) + 1
			*pair, worth = *pair+add, worth+1/(n*n*n)
		}
	}
	return worth
}

// finish numbers the flows, and logs each step with the silences that it really has.
func (p *planner) finish(drafts []draft, rate record.Rate) (s Schedule) {
	longestWithin := func(dimension int, gap time.Duration) (pick int) {
		const rounding = 2 * time.Microsecond
		for values := p.dimensions[dimension].Values; pick+1 < len(values) && silenceOf(values[pick+1]) <= gap+rounding; {
			pick++
		}
		return pick
	}
	before, after := place(BySilence), place(SilenceAfter)
	for _, d := range p.dimensions {
		s.Log.Columns = append(s.Log.Columns, record.Column{Name: d.Name, Values: d.Names(true)})
	}
	for i, d := range drafts {
		if d.picks[after] = longestWithin(after, Longest); i+1 < len(drafts) {
			gap := drafts[i+1].At() - d.At() - d.WireTime(rate)
			d.picks[after], drafts[i+1].picks[before] = longestWithin(after, gap), longestWithin(before, gap)
		}
		if flow := p.flowOf(d); d.Protocol == TCP {
			if !slices.Contains(s.Flows, flow) {
				s.Flows = append(s.Flows, flow)
			}
			d.Flow = uint8(slices.Index(s.Flows, flow))
		}
		s.Steps = append(s.Steps, d.Step)
		s.Log.Milliseconds = append(s.Log.Milliseconds, int(d.At().Milliseconds()))
		s.Log.Frames = append(s.Log.Frames, max(int(d.Frames), 1))
		for c, pick := range d.picks {
			s.Log.Columns[c].Picks = append(s.Log.Columns[c].Picks, pick)
		}
	}
	if len(s.Flows) == 0 {
		s.Flows = []Flow{{IPv6: p.reach.Usual == record.IPv6}}
	}
	return s
}

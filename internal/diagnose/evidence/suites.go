package evidence

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/diagnose/threshold"
	"github.com/nicsleuth/nicsleuth/internal/record"
)

// Suite is the cases of one kind, in one direction, over one IP version.
type Suite struct {
	set *Set
	record.Load
	// Trial is nil if they were not tried.
	Trial *record.Trial
}

// casesOf lists what a check tries of a kind. room is the MTU less the IP header.
func casesOf(kind record.CaseKind, room int) string {
	const tcpHeader, udpHeader, jumbo = 32, 8, 1500
	tcp, udp := room-tcpHeader, room-udpHeader
	// Short tails need padding, and the others sit on either side of a cache line or a power of two.
	const tails = "1-16,31-33,63-65,87"
	shapes := func(top int) string {
		terms := ""
		for _, segment := range slices.Compact([]int{min(100, top), min(536, top), min(1024, top), top}) {
			most := min(63, record.MostCaseBytes/segment-1)
			terms += fmt.Sprintf("%s:segment=%d:full=1-4,%d,%d,%d,%d:bytes=%s,%d ",
				kind, segment, max(most/8, 5), max(most/4, 6), max(most/2, 7), most, tails, segment)
		}
		return terms[:len(terms)-1]
	}
	small := min(1000, tcp-40)
	switch kind {
	case record.TCPLength:
		return fmt.Sprintf("tcp:bytes=1-%d", min(tcp, mostFrame))
	case record.UDPLength:
		return fmt.Sprintf("udp:bytes=0-%d", min(udp, mostFrame))
	case record.TSOShape:
		return shapes(min(tcp, 8000))
	case record.UDPGSOShape:
		return shapes(min(udp, 8000))
	case record.Scattered:
		return fmt.Sprintf("scatter:piece=1,2,7:bytes=8-16 scatter:piece=60,61,128:bytes=129-144 "+
			"scatter:segment=%d:piece=509,1000,2048,4096:full=2,4,7:bytes=%s", small, tails)
	case record.EdgeSum:
		return fmt.Sprintf("checksum:sum=0,1,65534:bytes=8-160,%d-%d", min(udp, jumbo)-15, min(udp, jumbo))
	case record.BadSum:
		return fmt.Sprintf("bad-checksum:sum=1,256,32768:bytes=8-24,%d-%d", min(udp, jumbo)-3, min(udp, jumbo))
	case record.TCPOptions:
		return fmt.Sprintf("tcp-ip-options:segment=%d:options=8,16,40:full=0,1,2,6:bytes=%s", small, tails)
	case record.UDPOptions:
		return fmt.Sprintf("udp-ip-options:options=8,16,40:bytes=0-96,%d-%d", small-15, small)
	}
	return fmt.Sprintf("fragments:bytes=%d-%d,%d-%d,16000", min(udp, mostFrame)+1, min(udp, mostFrame)+64,
		2*min(udp, mostFrame), 2*min(udp, mostFrame)+31)
}

// mostFrame bounds the lengths on a virtual link whose MTU is beyond any wire's.
const mostFrame = 9216

// Suites lists what a check sets out to try.
func (set *Set) Suites() (all []Suite) {
	run := set.Run
	if run.Kind != record.KindCheck || run.Peer == nil || run.Port() == nil {
		return nil
	}
	families := []record.Family{""}
	if run.Peer.OtherFamily {
		families = append(families, run.Peer.Family.Other())
	}
	for _, family := range families {
		const tcpHeader, leastMTU = 20, 576
		terms := run.Options.Cases
		for _, kind := range record.CaseKinds {
			if len(run.Options.Cases) == 0 {
				room := max(run.Devices[0].MTU, leastMTU) - cmp.Or(family, run.Peer.Family).Headers() + tcpHeader
				terms = append(terms, casesOf(kind, room))
			}
		}
		for _, cases := range terms {
			for _, direction := range set.checked() {
				all = append(all,
					set.suite(record.Load{Direction: direction, Family: family, Traffic: record.Conformance, Cases: cases}))
			}
		}
	}
	return append(all, set.overlaid()...)
}

// overlaid lists the cases that go over temporary VLANs and tunnels: those that a NIC's offloads bear on.
func (set *Set) overlaid() (all []Suite) {
	const ipHeader = 20
	for _, o := range set.Run.Overlays {
		if o.Why != "" {
			continue
		}
		terms := set.Run.Options.Cases
		if len(terms) == 0 {
			terms = []string{casesOf(record.TCPLength, o.MTU-ipHeader), casesOf(record.UDPLength, o.MTU-ipHeader),
				casesOf(record.TSOShape, o.MTU-ipHeader)}
		}
		for _, cases := range terms {
			for _, direction := range set.checked() {
				all = append(all,
					set.suite(record.Load{Direction: direction, Via: o.Address, Traffic: record.Conformance, Cases: cases}))
			}
		}
	}
	return all
}

func (set *Set) checked() []record.Direction {
	if only := set.Run.Options.Direction; only != "" {
		return []record.Direction{only}
	}
	return []record.Direction{record.Send, record.Receive}
}

func (set *Set) suite(load record.Load) Suite {
	s := Suite{set: set, Load: load}
	// A saved run may have tried other cases of the kind than today's.
	for _, t := range set.Trials {
		same := t.Load.Cases == load.Cases || len(set.Run.Options.Cases) == 0 && t.Load.CaseKind() == load.CaseKind()
		if t.Step == StepCases && t.Cases != nil && same && sameWay(t.Load, load) {
			s.Load, s.Trial = t.Load, t.Trial
		}
	}
	return s
}

func sameWay(a, b record.Load) bool {
	return a.Direction == b.Direction && a.Family == b.Family && a.Via == b.Via
}

// Probe is the trial of the whole suite.
func (s Suite) Probe() record.Probe { return record.Probe{Step: StepCases, Load: s.Load} }

// All lists the suite's cases.
func (s Suite) All() []record.Case {
	cases, _ := record.ParseCases(s.Cases) // none if a later release wrote them
	return cases
}

// outcomes gives the cases that a trial tried, and those of them that count as failed:
// the ones that always failed or, if there are none, the ones that failed once.
func outcomes(t *record.Trial) (tried, failed []record.Case, always bool) {
	if t == nil || t.Cases == nil {
		return nil, nil, false
	}
	tried, _ = record.ParseCases(t.Load.Cases) // as in All
	always = slices.ContainsFunc(t.Cases.Failed, func(f record.FailedCase) bool { return f.Always })
	for _, f := range t.Cases.Failed {
		if c, _ := record.ParseCases(f.Case); f.Always == always {
			failed = append(failed, c...)
		}
	}
	return tried[:max(0, min(len(tried), t.Cases.Tried))], failed, always
}

// Failed gives the cases that count as failed, should their failure be more than chance.
func (s Suite) Failed() (cases []record.Case, always bool) {
	_, cases, always = outcomes(s.Trial)
	return cases, always
}

// FailsByChance reports whether many of the suite's cases failed, of which most passed at a later try.
func (s Suite) FailsByChance() bool {
	if s.Trial == nil {
		return false
	}
	failed := s.Trial.Cases.Failed
	always := slices.DeleteFunc(slices.Clone(failed), func(f record.FailedCase) bool { return !f.Always })
	return 2*len(always) < len(failed) && (len(failed) >= threshold.FutileFailures || s.GaveUp())
}

// GaveUp reports whether the suite's trial ended before its last case.
func (s Suite) GaveUp() bool { return s.Trial != nil && s.Trial.Cases.Tried < len(s.All()) }

// Example is the smallest case that failed, as a load that repeats it often enough to tell a fault from chance.
func (s Suite) Example() (load record.Load, ok bool) {
	failed, always := s.Failed()
	if len(failed) == 0 {
		return load, false
	}
	// A fault that strikes by chance may need large packets, so its example is not the very smallest.
	slices.SortStableFunc(failed, func(a, b record.Case) int { return cmp.Or(a.Full-b.Full, a.Bytes()-b.Bytes()) })
	load, example := s.Load, failed[len(failed)/4]
	load.Times = min(max(threshold.AmpleLosses*s.Trial.Cases.Tried/len(failed), threshold.LeastTimes), threshold.MostTimes)
	if always {
		example, load.Times = failed[0], threshold.SolidTimes
	}
	load.Cases = example.String()
	return load, true
}

// Flow is that of the suite's Example, or nil.
func (s Suite) Flow() *Flow {
	if load, ok := s.Example(); ok {
		return s.set.FlowOf(load)
	}
	return nil
}

// Solid reports whether it is their shape that makes cases fail. Under a fault that strikes by chance, a case can also
// fail several times in a row, and a large one always. But then its Example passes at times, or many others fail once.
func (s Suite) Solid() bool {
	failed, always := s.Failed()
	if !always {
		return false
	}
	if f := s.Flow(); f != nil && f.Baseline.Now.Harm().Hit < threshold.SolidShare*f.Baseline.Now.Harm().Of {
		return false
	}
	tried, _, _ := outcomes(s.Trial)
	due, loss := 0.0, s.set.FrameLoss(s.Direction).Mean
	for _, c := range tried {
		due += 1 - math.Pow(1-min(loss, 1), float64(1+c.Full))
	}
	return float64(len(s.Trial.Cases.Failed)-len(failed)) <= threshold.OverBackground*due+threshold.FutileFailures
}

// Span is some neighbouring values of a dimension at which cases always failed.
type Span struct {
	From, To int
	// Below and Above are the nearest values that passed, or -1.
	Below, Above int
}

// Spans gives the values of a dimension at which cases that are otherwise like the Example always failed.
func (s Suite) Spans(d record.Dimension) (spans []Span) {
	load, ok := s.Example()
	if !ok || !s.Solid() {
		return nil
	}
	example, _ := record.ParseCases(load.Cases) // it was written from one
	fails := map[int]bool{}
	var values []int
	for _, t := range s.set.Trials {
		if t.Trial != s.Trial && (t.Step != StepShrink || !sameWay(t.Load, s.Load)) {
			continue
		}
		tried, failed, always := outcomes(t.Trial)
		for _, c := range tried {
			like, value := c, *d.In(&c)
			if *d.In(&like) = *d.In(&example[0]); like == example[0] {
				values, fails[value] = append(values, value), always && slices.Contains(failed, c)
			}
		}
	}
	slices.Sort(values)
	below := -1
	for _, value := range slices.Compact(values) {
		last := len(spans) - 1
		switch open := last >= 0 && spans[last].Above < 0; {
		case fails[value] && open:
			spans[last].To = value
		case fails[value]:
			spans = append(spans, Span{value, value, below, -1})
		case open:
			spans[last].Above, below = value, value
		default:
			below = value
		}
	}
	return spans
}

// Shrinking is the trial that halves a gap between a value that fails and one that passes, if one is left.
func (s Suite) Shrinking() (p record.Probe, ok bool) {
	load, _ := s.Example()
	for _, d := range record.Dimensions {
		for _, span := range s.Spans(d) {
			for _, gap := range [][2]int{{span.Below, span.From}, {span.To, span.Above}} {
				if min(gap[0], gap[1]) < 0 || gap[1]-gap[0] < 2 || d.Name != "bytes" && d.Name != "full" {
					continue
				}
				example, _ := record.ParseCases(load.Cases) // it was written from one
				*d.In(&example[0]) = (gap[0] + gap[1]) / 2
				load.Cases, load.Times = example[0].String(), 0
				return record.Probe{Step: StepShrink, Load: load}, true
			}
		}
	}
	return p, false
}

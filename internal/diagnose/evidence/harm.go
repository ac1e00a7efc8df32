package evidence

import (
	"math"
	"slices"
	"strings"

	"github.com/nicsleuth/nicsleuth/internal/diagnose/threshold"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/stats"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// Traffic other than bulk TCP has no rate to reach. It goes through the same stages,
// screenings and proofs, but by one figure: the share of its packets that come to harm.

// tsoPacket is the payload that verified TCP counts as one packet.
const tsoPacket = 64 << 10

// late reports whether most of a trial's exchanges were slowed by the silence before them.
func (t Trial) late() bool {
	l := t.Latency
	return l != nil && l.Median >= l.Warm+threshold.Late && stats.Exceeds(l.Median, l.Warm, 1)
}

func (t Trial) damaged() bool {
	return t.Exchanges != nil && strings.Contains(t.Exchanges.Sent+t.Exchanges.Received, string(record.Damaged)) ||
		t.Integrity != nil && t.Integrity.Damaged > 0 ||
		t.Cases != nil && slices.ContainsFunc(t.Cases.Failed, func(f record.FailedCase) bool { return f.Damaged })
}

// lossBothWays counts the segments that either end had to send again.
func (t Trial) lossBothWays() (sum stats.Count) {
	for _, way := range []*record.Transfer{&t.Transfer, t.Reverse} {
		if l, segment := way.WholeLoss, float64(max(t.MSS, 1)); l != nil {
			sum.Hit, sum.Of = sum.Hit+float64(l.Retransmitted-l.Spurious)/segment, sum.Of+float64(l.Sent)/segment
		}
	}
	return sum
}

// Shortfall is the share of its pace that the slower of two directions did not reach, if that is much.
func (t Trial) Shortfall() float64 {
	if t.Reverse == nil || min(t.Goodput, t.Reverse.Goodput) >= threshold.ShortOfPace*t.Load.Pace {
		return 0
	}
	return float64(1 - min(t.Goodput, t.Reverse.Goodput)/t.Load.Pace)
}

// collapsed reports whether loss all but stopped one of two directions. So little is then sent that few losses can be
// counted.
func (t Trial) collapsed() bool {
	return t.Reverse != nil &&
		slices.ContainsFunc([]*record.Transfer{&t.Transfer, t.Reverse}, func(way *record.Transfer) bool {
			l := way.WholeLoss
			return way.Goodput < threshold.GentleShare*t.Load.Pace && l != nil && needed(l) >= threshold.Harmed
		})
}

// heldBack is the Shortfall, unless a busy end may be why.
func (t Trial) heldBack() float64 {
	if !t.collapsed() && (t.Around == nil || (Sample{t}).LooksBusy()) {
		return 0
	}
	return t.Shortfall()
}

func (t Trial) harm() stats.Count {
	switch {
	case t.Reverse != nil:
		loss := t.lossBothWays()
		return stats.Count{Hit: max(loss.Hit, t.heldBack()*loss.Of), Of: loss.Of}
	case t.Cases != nil:
		return stats.Count{Hit: float64(len(t.Cases.Failed)), Of: float64(t.Cases.Tried)}
	case t.Load.Traffic == record.Flood && t.Packets != nil:
		// Any host loses much of a flood. Only a faulty one stops taking it.
		return stats.Count{
			Hit: math.Round(float64(t.Packets.Outage / record.OutageStep)),
			Of:  math.Ceil(float64(t.Measured / record.OutageStep)),
		}
	case t.late() && t.Packets != nil:
		return stats.Count{Hit: float64(max(t.Packets.Lost, (t.Packets.Sent+1)/2)), Of: float64(t.Packets.Sent)}
	case t.Packets != nil:
		return stats.Count{Hit: float64(t.Packets.Lost), Of: float64(t.Packets.Sent)}
	case t.Integrity != nil:
		return stats.Count{Hit: float64(t.Integrity.Damaged), Of: float64(t.Integrity.Verified) / tsoPacket}
	}
	return stats.Count{}
}

// Harm counts the packets that were lost, late or damaged.
func (s Sample) Harm() (sum stats.Count) {
	for _, t := range s {
		sum.Hit, sum.Of = sum.Hit+t.harm().Hit, sum.Of+t.harm().Of
	}
	return sum
}

// AllLate reports whether the exchanges of each trial were late, all by about as much.
func (s Sample) AllLate() bool {
	return s.Count(func(t Trial) bool {
		return t.late() && !stats.Exceeds(t.Latency.Worst, t.Latency.Median, threshold.Faster)
	}) == len(s)
}

// burst is how many of the sample's packets one mishap takes.
func (s Sample) burst() float64 {
	if kind := s.First().Load.Traffic; kind == record.UDPGSO || kind == record.BothWays {
		return threshold.GSOBurst
	}
	return 1
}

func (s Sample) harms() stats.Sample { return stats.Counted(Each(s, Trial.harm), s.burst()) }

// HarmIs says which harm it is.
func (s Sample) HarmIs() verdict.Symptom {
	switch {
	case s.Count(Trial.damaged) > 0:
		return verdict.Corruption
	case 2*s.Count(Trial.late) > len(s), s.mostlyLate():
		return verdict.Latency
	case 2*s.Count(func(t Trial) bool {
		return t.heldBack() > 0 && t.lossBothWays().Hit < threshold.Lossy*t.lossBothWays().Of
	}) > len(s):
		return verdict.Slow
	}
	return verdict.Loss
}

// mostlyLate reports whether most of the exchanges that failed did arrive in the end.
func (s Sample) mostlyLate() bool {
	fates := s.Fates()
	return fates[record.Stuck]+fates[s.First().Load.Mix.Counts] > fates[record.Lost]+fates[record.Unconnected]
}

// Integrity adds up what the receiver found.
func (s Sample) Integrity() (sum record.Integrity) {
	for _, t := range s {
		if t.Integrity != nil {
			sum = sum.Plus(*t.Integrity)
		}
	}
	return sum
}

// FrameLoss is what the link loses of ordinary frames in a direction, with the settings as they were found.
func (set *Set) FrameLoss(direction record.Direction) stats.Sample {
	plain := set.Trials.Where(func(t Trial) bool { return t.Load.Direction == direction && len(t.Changes) == 0 })
	if bulk := plain.Where(func(t Trial) bool { return t.Step == StepBaseline && t.Load.Bulk() }); len(bulk) > 0 {
		// Loss after silence thins one connection out, and then seems to be the link's. Several keep the link busy.
		full := plain.Where(func(t Trial) bool { return t.Step == StepLimit && t.Load.Bulk() }).losses(inWindow)
		if one := bulk.losses(inWindow); full.Values == nil || full.High >= one.Low {
			return one
		}
		return full
	}
	if pings := plain.Where(func(t Trial) bool {
		return t.Step == StepBaseline &&
			t.Load.Traffic == record.Echo
	}); len(pings) > 0 {
		return pings.harms()
	}
	// A length that always fails is a fault of its own.
	return stats.Counted(Each(plain.Where(func(t Trial) bool {
		kind := t.Load.CaseKind()
		return t.Step == StepCases && t.Cases != nil && t.Load.Via == "" &&
			(kind == record.TCPLength || kind == record.UDPLength)
	}), func(t Trial) stats.Count {
		byChance := slices.DeleteFunc(slices.Clone(t.Cases.Failed), func(f record.FailedCase) bool { return f.Always })
		return stats.Count{Hit: float64(len(byChance) + t.Cases.Strays), Of: float64(t.Cases.Tried)}
	}), 1)
}

// background is the most of a sample's packets that the link's ordinary loss accounts for.
func (set *Set) background(s Sample) float64 {
	load, frames := s.First().Load, 1
	if load.Traffic == record.Echo {
		return 0 // they are the background
	}
	if load.Traffic == record.Flood {
		return 0 // no chance takes so many in a row
	}
	if load.Direction == record.Both {
		return max(set.FrameLoss(record.Send).Mean, set.FrameLoss(record.Receive).Mean)
	}
	if load.Traffic == record.Mixed {
		// Bulk TCP may have met the trigger by chance, so only the loss that it surely has counts.
		return 1 - math.Pow(1-min(max(set.FrameLoss(load.Direction).Low, 0), 1), threshold.ExchangeFrames)
	}
	if load.Traffic == record.Sparse && !load.Datagrams() &&
		(set.Run.Peer == nil || set.Run.Peer.Carries(record.BulkTCP)) {
		frames = threshold.ExchangeFrames
	} else if cases, _ := record.ParseCases(load.Cases); len(cases) > 0 { // none if a later release wrote them
		const fragment = 1200
		frames = 1 + cases[0].Full + cases[0].Tail/fragment
	}
	if s.HarmIs() == verdict.Corruption {
		return 0
	}
	most := 0.0
	if loss := set.FrameLoss(load.Direction); loss.Mean != 0 {
		most = loss.High
	}
	// A case of many frames meets a loss that is too slight to show in the single ones.
	// Mixed traffic has ten times as many.
	if load.Traffic == record.Conformance && frames > 1 {
		most = max(most, set.mixedFrameLoss(load.Direction))
	}
	return 1 - math.Pow(1-min(most, 1), float64(frames))
}

// allowedHarm is the share of a sample's packets from which harm is a symptom.
func (set *Set) allowedHarm(s Sample) float64 {
	return min(threshold.OverBackground*set.background(s)+threshold.Harmed, (1+set.background(s))/2)
}

// harmed reports whether a sample fares worse than chance explains. No chance explains damage.
func (set *Set) harmed(s Sample) bool {
	if s.HarmIs() == verdict.Corruption {
		return true
	}
	hit := s.Count(func(t Trial) bool { return t.harm().Hit > 0 })
	return hit >= min(len(s), threshold.Recurring) && 2*hit > len(s) &&
		stats.Compare(stats.Exactly(set.allowedHarm(s)), s.harms(), stats.Bar{}).Outcome == stats.Better
}

// SilenceInDoubt reports whether sparse traffic lost too much to be cleared, and too little to be blamed.
// Its trials have few packets, and fewer on a long path, so most of them can miss a real loss.
func (st *Stage) SilenceInDoubt() bool {
	s, harm := st.Now, st.Now.Harm()
	return st.Load.Traffic == record.Sparse && !st.HasSymptom() &&
		s.Count(func(t Trial) bool { return t.Packets != nil && t.Packets.Lost > 0 }) >= threshold.Recurring &&
		harm.Hit >= threshold.DoubtfulLosses && harm.Hit > harm.Of*st.set.allowedHarm(s)
}

// HarmIsPlain reports whether enough has been seen of a flow that is not bulk TCP.
func (set *Set) HarmIsPlain(s Sample) bool {
	switch harm := s.Harm(); {
	case len(s) >= threshold.MostPasses:
		return true
	case set.harmed(s):
		return len(s) >= threshold.Recurring && harm.Hit >= threshold.LeastExpected*s.burst()
	case len(s) > threshold.Recurring && s.Count(func(t Trial) bool { return t.harm().Hit > 0 }) == 1:
		return true
	default:
		return harm.Hit <= harm.Of*max(set.background(s), threshold.Harmed/2) && len(s) > 1 || harm.Hit == 0
	}
}

// harmTime is how long a trial must be for the harm to show in nearly every one.
func (s Sample) harmTime() record.Seconds {
	usual, each := s.First().Load.Time, s.Harm().Hit/s.burst()/float64(max(len(s), 1))
	if each == 0 || usual == 0 {
		return usual
	}
	ample := min(float64(usual)*threshold.LeastExpected/each, threshold.LongestTrial)
	return max(usual, record.Seconds(math.Ceil(10*ample)/10))
}

// harmBar is what a cure has to remove: most of what the background does not account for.
func (st *Stage) harmBar(without Sample) stats.Bar {
	excess := 1 - st.set.background(without)/max(without.harms().Mean, 1e-9)
	return stats.Bar{LowerIsBetter: true, Least: threshold.HarmRemoved * max(excess, 1.0/threshold.OverBackground)}
}

func (st *Stage) screenHarm(without, with Sample) (help float64, none bool) {
	if with.First().Job != nil {
		return st.screenJob(without, with)
	}
	before, after := without.harms(), with.harms()
	e := stats.Compare(before, after, st.harmBar(without))
	if e.Large && before.Mean*with.Harm().Of >= threshold.LossesToShow*with.burst() {
		return 1 - after.Mean/before.Mean, false
	}
	return 0, e.Outcome == stats.NoEffect
}

func (st *Stage) proveByHarm(without, with Sample, ranks stats.Bar) (e stats.Effect, futile bool) {
	if with.First().Job != nil {
		return st.proveJob(without, with, ranks)
	}
	// A trial in which nothing could be counted must never pass for a cure.
	if with.Count(func(t Trial) bool { return t.harm().Of == 0 }) > 0 {
		return stats.Effect{P: 1}, true
	}
	ranks.LowerIsBetter, ranks.Least = true, st.harmBar(without).Least
	e = stats.Compare(without.harms(), with.harms(), ranks)
	ranks.Least *= threshold.FutileShare
	return e, !stats.Compare(without.harms(), with.harms(), ranks).Large
}

// PlainUDP is the stage's load without GSO or GRO, which tells their faults from those of all UDP.
func (st *Stage) PlainUDP() record.Probe {
	p := st.Probe(StepLimit)
	p.Load.Traffic, p.Load.Time = record.UDP, st.TrialTime()
	return p
}

// SparedBy reports whether another sample is free of most of the stage's harm.
func (st *Stage) SparedBy(other Sample) bool {
	return stats.Compare(st.All().harms(), other.harms(), st.harmBar(st.Now)).Large && !st.set.harmed(other)
}

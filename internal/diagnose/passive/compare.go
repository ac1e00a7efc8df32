package passive

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nicsleuth/nicsleuth/internal/diagnose/known"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// Pasted tests are single, uncontrolled samples, so only a clear gain counts.
const (
	clearGain = 1.10
	noGain    = 1.03
)

// lever is a setting that a paste may show to be a cause.
type lever struct {
	setting record.SettingName
	cause   verdict.Cause
	// direction is the traffic that it can affect; empty means both.
	direction record.Direction
	// cure is the value that would show a fault; empty means any. An offload
	// that is faster when on is only doing its job.
	cure record.Value
}

// levers are in the order of blame when several were changed at once. Turning
// off checksums or scatter-gather takes TSO with it, so they come after it.
var levers = []lever{
	{setting.TSO4, verdict.TSO, record.Send, record.Off},
	{setting.TSO6, verdict.TSO, record.Send, record.Off},
	{setting.TunnelTSO, verdict.TSO, record.Send, record.Off},
	{setting.TunnelCsumTSO, verdict.TSO, record.Send, record.Off},
	{setting.GRETSO, verdict.TSO, record.Send, record.Off},
	{setting.IPIP4TSO, verdict.TSO, record.Send, record.Off},
	{setting.IPIP6TSO, verdict.TSO, record.Send, record.Off},
	{setting.ChecksumAny, verdict.TxChecksum, record.Send, record.Off},
	{setting.Checksum4, verdict.TxChecksum, record.Send, record.Off},
	{setting.Checksum6, verdict.TxChecksum, record.Send, record.Off},
	{setting.GSO, verdict.GSO, record.Send, record.Off},
	{setting.ScatterGather, verdict.ScatterGather, record.Send, record.Off},
	{setting.GSOMaxSize, verdict.GSOSize, record.Send, ""},
	{setting.GSOMaxSegs, verdict.GSOSize, record.Send, ""},
	{setting.GRO, verdict.GRO, record.Receive, record.Off},
	{setting.HardwareGRO, verdict.GRO, record.Receive, record.Off},
	{setting.LRO, verdict.GRO, record.Receive, record.Off},
	{setting.RxChecksum, verdict.RxChecksum, record.Receive, record.Off},
	{setting.TxVLAN, verdict.VLANOffload, record.Send, record.Off},
	{setting.RxVLAN, verdict.VLANOffload, record.Receive, record.Off},
	{setting.TxRing, verdict.TxRing, record.Send, ""},
	{setting.RxRing, verdict.RxRing, record.Receive, ""},
	{setting.EEE, verdict.EEE, "", record.Off},
	{setting.ASPML1, verdict.ASPM, "", record.Off},
	{setting.ASPML12, verdict.ASPM, "", record.Off},
	{setting.ASPML11, verdict.ASPM, "", record.Off},
	{setting.PCIPML12, verdict.ASPM, "", record.Off},
	{setting.ASPML0s, verdict.ASPM, "", record.Off},
	{setting.PauseRx, verdict.Pause, "", ""},
	{setting.PauseTx, verdict.Pause, "", ""},
	{setting.RxUsecs, verdict.Coalescing, "", ""},
	{setting.TxUsecs, verdict.Coalescing, "", ""},
	{setting.RxFrames, verdict.Coalescing, "", ""},
	{setting.TxFrames, verdict.Coalescing, "", ""},
	{setting.AdaptiveRx, verdict.Coalescing, "", ""},
	{setting.AdaptiveTx, verdict.Coalescing, "", ""},
}

// arm is the samples of one kind of traffic under one state of the settings.
type arm struct {
	state   record.Settings
	samples []transfer
}

func (a arm) span(of func(transfer) float64) (low, high float64) {
	values := make([]float64, len(a.samples))
	for i, t := range a.samples {
		values[i] = of(t)
	}
	return slices.Min(values), slices.Max(values)
}

func rateOf(t transfer) float64 { return float64(t.rate()) }

// original is the settings before the transcript changed any. A switch that
// was never read is taken to have been the opposite of its first change.
func (q *inquiry) original(samples []transfer) record.Settings {
	start := record.Settings{}
	for _, t := range samples {
		for name, value := range t.Changes {
			if start[name] != "" {
				continue
			}
			start[name] = q.device.Settings[name]
			if start[name] == "" && (value == record.On || value == record.Off) {
				start[name] = record.Switch(value == record.Off)
			}
		}
	}
	return start
}

// series sorts the samples into those that can be compared with each other,
// and each of those by its settings.
func (q *inquiry) series() (all [][]arm) {
	samples := slices.Concat(q.tests, q.readings, q.pingsAsTransfers())
	start := q.original(samples)
	for _, t := range samples {
		i := slices.IndexFunc(all, func(s []arm) bool { return s[0].samples[0].like(t) })
		if i < 0 {
			i, all = len(all), append(all, nil)
		}
		state := start.With(t.Changes)
		j := slices.IndexFunc(all[i], func(a arm) bool { return maps.Equal(a.state, state) })
		if j < 0 {
			j, all[i] = len(all[i]), append(all[i], arm{state: state})
		}
		all[i][j].samples = append(all[i][j].samples, t)
	}
	return all
}

// step is a change of settings between two arms.
type step struct {
	from, to arm
	levers   []lever
	// gain is the worst sample after, over the best before.
	gain      float64
	curesLoss bool
}

func (s step) helps() bool { return s.gain >= clearGain || s.curesLoss }

func newStep(from, to arm) (s step, ok bool) {
	s = step{from: from, to: to}
	changed := to.state.ChangedFrom(from.state)
	if _, mtu := changed[setting.MTU]; mtu {
		return s, false
	}
	var otherWay []lever
	for _, l := range levers {
		if value := changed[l.setting]; value == "" || l.cure != "" && l.cure != value {
			continue
		}
		if direction := from.samples[0].Load.Direction; l.direction == "" || direction == "" || l.direction == direction {
			s.levers = append(s.levers, l)
		} else {
			otherWay = append(otherWay, l)
		}
	}
	_, before := from.span(rateOf)
	after, _ := to.span(rateOf)
	if before > 0 || from.samples[0].Outcome == record.Stalled {
		s.gain = after / max(before, 1)
	}
	lossBefore, _ := from.span(transfer.loss)
	_, lossAfter := to.span(transfer.loss)
	s.curesLoss = lossBefore >= heavyLoss && to.samples[0].Loss != nil && lossAfter <= lossBefore/5 && after >= before*0.9
	// People test from either end, and acknowledgements go the other way.
	if s.levers == nil && s.gain >= 2 {
		s.levers = otherWay
	}
	return s, s.levers != nil
}

// comparisons finds the smallest change that made a clear difference.
func (q *inquiry) comparisons() {
	if q.saw(known.StallAfterToggle) {
		return
	}
	var helped, idle []step
	for _, arms := range q.series() {
		for i, from := range arms {
			for j, to := range arms {
				switch s, ok := newStep(from, to); {
				case !ok:
				// A step back in time counts only for a value that is known to be a cure, or a gain beyond doubt.
				case s.helps() && (i < j || s.levers[0].cure != "" || s.gain >= 2) && !q.atLineRate(from.samples[0]):
					helped = append(helped, s)
				case i < j && s.gain > 0 && s.gain <= noGain && q.ailing(from.samples[0]):
					idle = append(idle, s)
				}
			}
		}
	}
	for _, s := range idle {
		for _, l := range s.levers {
			alone := func(h step) bool { return len(h.levers) == 1 && h.levers[0].cause == l.cause }
			if !slices.ContainsFunc(helped, alone) && !q.cleared(l.cause) {
				q.ruledOut = append(q.ruledOut, verdict.Reason{Cause: l.cause, Why: s.describe()})
			}
		}
	}
	if helped == nil {
		return
	}
	best := slices.MaxFunc(helped, func(a, b step) int { return cmp.Compare(a.gain, b.gain) })
	for _, s := range helped {
		if s.gain*clearGain >= best.gain && len(s.levers) < len(best.levers) {
			best = s
		}
	}
	q.blame(best)
}

func (q *inquiry) cleared(cause verdict.Cause) bool {
	return slices.ContainsFunc(q.ruledOut, func(r verdict.Reason) bool { return r.Cause == cause })
}

func (s step) changes() record.Settings {
	changes := record.Settings{}
	for _, l := range s.levers {
		changes[l.setting] = s.to.state[l.setting]
	}
	return changes
}

func (s step) describe() string {
	return fmt.Sprintf("With %s: %v. Otherwise: %v.", setting.Describe(s.changes()), s.to.samples[0], s.from.samples[0])
}

func (q *inquiry) blame(s step) {
	open := slices.DeleteFunc(slices.Clone(s.levers), func(l lever) bool { return q.cleared(l.cause) })
	if len(open) == 0 {
		open = s.levers // only the combination helps
	}
	cause, before, after := open[0].cause, s.from.samples[0], s.to.samples[0]
	q.ruledOut = slices.DeleteFunc(q.ruledOut, func(r verdict.Reason) bool { return r.Cause == cause })
	kind := verdict.Workaround
	if q.slow(after) && s.gain < 2 && !s.curesLoss {
		kind = verdict.Partial
	}
	f := verdict.Finding{
		Cause: cause, Strength: verdict.Likely,
		Headline: "Traffic does better with " + setting.Describe(s.changes()) + ".", Summary: s.describe(),
		Details: verdict.Details{Direction: before.Load.Direction, Loss: before.loss()},
		Remedy:  q.remedy(kind, s.changes()),
	}
	cite(&f, slices.Concat(s.from.samples, s.to.samples)...)
	var others []string
	for _, l := range open {
		if l.cause != cause && !slices.Contains(others, l.cause.Title()) {
			others = append(others, l.cause.Title())
		}
	}
	switch {
	case others != nil:
		f.Evidence = []string{"These were changed together, so the cause may instead be " + strings.Join(others, " or ") + "."}
	case (cause == verdict.TxChecksum || cause == verdict.ScatterGather) && !q.cleared(verdict.TSO) && q.device.Settings[setting.TSO4] != record.Off:
		f.Evidence = []string{"That also turns TSO off, which alone may be enough."}
	}
	q.find(byComparison, f)
}

// toggles finds a NIC that worked, and no longer does once a setting has been put back.
func (q *inquiry) toggles() {
	for i, last := range q.tests {
		if last.Outcome != record.Stalled || i < 2 {
			continue
		}
		start := q.original(q.tests)
		state := func(t transfer) record.Settings { return start.With(t.Changes) }
		first := slices.IndexFunc(q.tests[:i], func(t transfer) bool { return t.like(last) && maps.Equal(state(t), state(last)) })
		between := q.tests[i-1]
		if first < 0 || q.tests[first].Outcome == record.Stalled || q.tests[first].loss() >= heavyLoss || maps.Equal(state(between), state(last)) {
			continue
		}
		f := verdict.Finding{
			Cause: verdict.DriverBug, Strength: verdict.Likely,
			Headline: "Traffic stops after a setting is changed and changed back.",
			Summary: fmt.Sprintf("At first: %v. With %s: %v. With the first settings again: %v.",
				q.tests[first], setting.Describe(state(between).ChangedFrom(state(last))), between, last),
			Evidence: []string{"The setting itself is sound, since it worked at first. The driver mishandles the change."},
			Details:  verdict.Details{Direction: last.Load.Direction},
			Advice:   "Take the interface down and up, or reboot, and report it to the driver's maintainers.",
		}
		cite(&f, q.tests[first], between, last)
		q.see(known.StallAfterToggle, f.Summary, f.Lines...)
		q.find(byComparison, f)
		return
	}
}

// mtuSteps finds goodput that falls as the MTU rises.
func (q *inquiry) mtuSteps() {
	mtu := func(t transfer) int {
		if t.Load.MaxSeg > 0 {
			return t.Load.MaxSeg + t.Family.Headers()
		}
		n, _ := t.Changes[setting.MTU].Int()
		return cmp.Or(n, q.device.MTU, 1500)
	}
	others := func(t transfer) record.Settings { return t.Changes.With(record.Settings{setting.MTU: ""}) }
	var low, high transfer
	for _, a := range q.tests {
		for _, b := range q.tests {
			falls := a.Load.Direction == b.Load.Direction && a.Load.Streams == b.Load.Streams && b.Load.Pace == 0 &&
				mtu(a) < mtu(b) && a.rate() > b.rate()*clearGain && maps.Equal(others(a), others(b))
			if falls && (low.Trial == nil || mtu(b)-mtu(a) < mtu(high)-mtu(low)) {
				low, high = a, b
			}
		}
	}
	if low.Trial == nil {
		return
	}
	f := verdict.Finding{
		Cause: verdict.MTU, Strength: verdict.Likely, Headline: "Large packets do not get through.",
		Summary: fmt.Sprintf("At MTU %d: %v. At MTU %d: %v.", mtu(low), low, mtu(high), high),
		Details: verdict.Details{Direction: high.Load.Direction}, Advice: mtuAdvice,
	}
	cite(&f, low, high)
	if high.rate() > low.rate()/2 && high.loss() < heavyLoss {
		// A segment that outgrows a whole number of bursts needs one more.
		burst := burstBetween(mtu(low), mtu(high))
		if burst == 0 || high.Load.Direction != record.Send || mtu(high) > 1500 {
			return
		}
		f.Cause, f.Headline = verdict.DMABurst, "Sending slows as soon as a segment needs one more DMA burst."
		f.Strength = strength(mtu(high)-mtu(low) <= 128)
		f.Evidence = []string{fmt.Sprintf("The fall is where the payload passes a multiple of %d bytes.", burst)}
		f.Details.BurstBytes, f.Advice = burst, "The limit is in the driver, which has no setting for it."
		q.see(known.MTUCliff, f.Summary, f.Lines...)
	}
	q.find(byComparison, f)
}

// burstBetween is the largest burst size of which a multiple lies between the payloads of two MTUs.
func burstBetween(low, high int) int {
	const headers = 52
	for burst := 1024; burst >= 256; burst /= 2 {
		if (low-headers-1)/burst != (high-headers-1)/burst {
			return burst
		}
	}
	return 0
}

package rules

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/nicsleuth/nicsleuth/internal/diagnose/evidence"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/threshold"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/record/mix"
	"github.com/nicsleuth/nicsleuth/internal/setting"
	"github.com/nicsleuth/nicsleuth/internal/stats"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

const (
	bothAtOnce       = "Sending and receiving at once"
	corruptionAdvice = "Trust no data from this link. " +
		"Test against another peer to see which end it follows, and test that end's memory."
	udpGSOAdvice = "Turn it off in the programs that use it, such as QUIC servers and VPNs, and try another kernel."
)

// corruption comes before the other flows, so that a cause which also loses packets is told as one of wrong data.
func (j *judge) corruption() { j.judgeOthers(true) }

// otherTraffic judges the flows that are not bulk TCP, and says which the peer or the path would not carry.
func (j *judge) otherTraffic() {
	j.judgeOthers(false)
	j.selective()
	for _, r := range j.Run.Refusals {
		row := r.Load.Traffic.Row()
		if cause := verdict.Cause(row.Cause); cause != "" && row.Quick != nil && r.Step == evidence.StepBaseline &&
			len(r.Changes) == 0 {
			scope := j.scope(r.Load.Direction)
			scope.Traffic = r.Load.Traffic
			j.untested(cause, scope, "%s.", upperFirst(r.Why))
		}
	}
}

func (j *judge) judgeOthers(corrupt bool) {
	for _, f := range j.set.Others {
		if (f.Baseline.Now.HarmIs() == verdict.Corruption) == corrupt {
			j.flow(f)
		}
	}
}

func upperFirst(text string) string {
	if text == "" {
		return ""
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

// harmOf says how a sample fared, in the terms of a symptom.
func harmOf(s evidence.Sample, symptom verdict.Symptom) string {
	harm, load := s.Harm(), s.First().Load
	timed := s.Where(func(t evidence.Trial) bool { return t.Latency != nil })
	median := func(of func(*record.Latency) record.Seconds) string {
		seconds := stats.Median(evidence.Each(timed, func(t evidence.Trial) record.Seconds { return of(t.Latency) }))
		return fmt.Sprintf("%.2g ms", 1000*float64(seconds))
	}
	switch {
	case load.Traffic == record.Mixed:
		return fmt.Sprintf("%.0f of %.0f messages fail (%s)", harm.Hit, harm.Of, fatesInWords(s, load.Mix.Counts))
	case load.Traffic == record.BothWays:
		return bothWaysInWords(s)
	case load.Traffic == record.Flood:
		return "nothing arrives for " + record.Percent(harm.Hit/math.Max(harm.Of, 1)) + " of the time"
	case symptom == verdict.Latency:
		return fmt.Sprintf("the round trip is %s, against %s without a pause",
			median(func(l *record.Latency) record.Seconds { return l.Median }),
			median(func(l *record.Latency) record.Seconds { return l.Warm }))
	case load.Traffic == record.Verified || load.Traffic == record.EchoLengths:
		return fmt.Sprintf("%.0f places in %v are wrong", harm.Hit, s.Integrity().Verified)
	case symptom == verdict.Corruption:
		return fmt.Sprintf("%.0f of %.0f packets arrive wrong or not at all", harm.Hit, harm.Of)
	}
	return fmt.Sprintf("%.0f of %.0f packets are lost (%s)", harm.Hit, harm.Of,
		record.Percent(harm.Hit/math.Max(harm.Of, 1)))
}

func bothWaysInWords(sent evidence.Sample) string {
	received := evidence.Sample(evidence.Each(sent, func(t evidence.Trial) evidence.Trial {
		return evidence.Trial{Trial: &record.Trial{Transfer: *cmp.Or(t.Reverse, &record.Transfer{})}}
	}))
	text := fmt.Sprintf("%s is sent and %s received", sent.Rate(), received.Rate())
	if pace := sent.First().Load.Pace; pace > 0 {
		text += fmt.Sprintf(", of %s each way", pace)
	}
	return fmt.Sprintf("%s; %s and %s of the data is sent again", text,
		record.Percent(sent.WholeLoss()), record.Percent(received.WholeLoss()))
}

// doing names a stage's traffic at the start of a sentence.
func doing(st *evidence.Stage) string {
	switch text := st.Verb(); st.Load.Traffic {
	case record.Sparse:
		return fmt.Sprintf("%s after %s of silence", text, st.Load.Gap.Duration())
	case record.BothWays:
		return bothAtOnce
	case record.Mixed:
		return text + " " + mix.Read(st.Load.Mix.Trigger).Words()
	case record.Conformance:
		return text + " the smallest of them"
	case record.UDP, record.Flood, record.Echo, record.EchoLengths:
		return text + " " + st.Load.Title()
	case record.UDPGSO:
		return text + " with " + st.Load.Title()
	default:
		return text
	}
}

func describeHarm(st *evidence.Stage) string {
	text := doing(st)
	if len(st.Changes) > 0 {
		text += ", with " + setting.Describe(st.Changes)
	}
	return text + ", " + harmOf(st.All(), st.Now.HarmIs()) + "."
}

// wordHarm fills in what a finding says of a stage's harm. while ends the headline.
func (j *judge) wordHarm(st *evidence.Stage, f *verdict.Finding, while string) {
	f.Details.Symptom, f.Summary = st.Now.HarmIs(), describeHarm(st)
	what := map[verdict.Symptom]string{
		verdict.Loss: "loses packets", verdict.Latency: "is late", verdict.Corruption: "corrupts data",
		verdict.Slow: "is slow",
	}[f.Details.Symptom]
	who := st.Verb()
	switch st.Load.Traffic {
	case record.Sparse:
		who += " after a silence"
	case record.UDPGSO:
		who += " UDP"
	case record.Flood:
		what, f.Details.Trigger = "stops in a flood of small packets", "small packets at a high rate, while nothing is sent"
	case record.BothWays:
		who, f.Details.Trigger = bothAtOnce, "data in both directions at once"
	case record.Mixed:
		f.Details.Trigger = j.mixedTrigger(st)
		f.Headline = strings.TrimSpace(fmt.Sprintf("%s fails for %s %s", who, f.Details.Trigger, while)) + "."
		return
	case record.Conformance:
		if f.Details.Trigger = j.trigger(st); st.Load.CaseKind() == record.BadSum && f.Details.Symptom == verdict.Corruption {
			what = "lets them through"
		}
		who += " " + f.Details.Trigger
	}
	f.Headline = strings.TrimSpace(fmt.Sprintf("%s %s %s", who, what, while)) + "."
	if f.Details.Damage = st.All().Integrity().Damage; len(f.Details.Damage) > 0 {
		d := f.Details.Damage[0]
		f.Evidence = slices.Insert(f.Evidence, 0,
			fmt.Sprintf("The first damage is %d bytes at offset %d (%s): %s arrived as %s.",
				int64(d.Length), int64(d.Offset), d.Shape, d.Sent, d.Got))
	}
}

// explainHarm accounts for harm that no setting was proved to end.
func (j *judge) explainHarm(st *evidence.Stage) {
	if st.SilenceInDoubt() {
		j.leaveOpen("%s That is too few to tell from chance. Run again with the link otherwise quiet, "+
			"against a nearer peer if there is one.",
			describeHarm(st))
	}
	if short := st.Now.Count(func(t evidence.Trial) bool { return t.Shortfall() > 0 }); !st.HasSymptom() &&
		2*short > len(st.Now) {
		j.remark("%s, %s. A busy host may be why.", bothAtOnce, bothWaysInWords(st.Now))
	}
	// Mixed traffic is judged by its triggers.
	if !st.HasSymptom() || st.Load.Traffic == record.Mixed || j.leftToTrigger(st) || j.metASpell(st) {
		return
	}
	f := verdict.Finding{Strength: verdict.Likely}
	j.wordHarm(st, &f, "")
	var more evidence.Sample
	switch {
	case st.Load.CaseKind() == record.BadSum && f.Details.Symptom == verdict.Corruption:
		f.Cause, f.Advice = verdict.RxChecksum,
			"The receiving NIC or its driver vouches for checksums that it has not verified."
		if st.Sending() {
			f.Cause, f.Details.End = verdict.PeerNIC, verdict.PeerEnd
		}
	case f.Details.Symptom == verdict.Corruption:
		f.Cause, f.Summary = verdict.Corrupted, f.Summary+" Its checksum was right, so no program would notice."
		f.Advice = corruptionAdvice
	case j.searchUnfinished(st):
		j.leaveOpen("%s", f.Summary)
		return
	case st.Load.Traffic == record.Sparse && !j.allUDPLost(st):
		f.Cause, f.Summary = verdict.IdleLoss, f.Summary+" Traffic that never pauses is spared."
		f.Advice = j.idleAdvice(st.Load.Gap)
	case st.Load.Traffic == record.Echo:
		f.Cause, f.Headline, f.Strength = verdict.PathLoss, "Packets are lost, with no silence before them.",
			strength(!st.SettingsInDoubt())
		f.Advice = "Try another cable and another port on the switch, and ping another host."
		if f.Strength == verdict.Possible {
			j.leaveOpen("%s A setting of the NIC may still be the cause.", f.Summary)
		}
	case st.Load.Traffic == record.UDPGSO && j.harmedBySilence(st.Load.Direction):
		j.untested(verdict.UDPGSO, j.scopeOf(st, ""),
			"Its bursts have silences between them, after which this link loses packets anyway.")
		return
	case st.Load.Traffic == record.UDPGSO:
		if more = j.set.Made(st.PlainUDP()); len(more) == 0 || !st.SparedBy(more) {
			j.leaveOpen("%s TCP loses less. Look for a limit on UDP in a firewall, or a peer that reads too slowly.", f.Summary)
			return
		}
		f.Cause, f.Summary = verdict.UDPGSO, f.Summary+" Without it, "+harmOf(more, verdict.Loss)+"."
		f.Advice = udpGSOAdvice
	case st.Load.Traffic == record.Conformance:
		if !j.explainCase(st, &f) {
			return
		}
	case st.Load.Traffic.Row().Cause != "" && st.Load.Traffic != record.Sparse:
		f.Cause, f.Advice = verdict.Cause(st.Load.Traffic.Row().Cause), selectiveAdvice
		f.Summary += " Large TCP transfers in one direction are fine."
	default:
		j.leaveOpen("%s", f.Summary)
		return
	}
	j.claimOn(st, f, more)
}

// idleAdvice names the kinds of power saving that can set in within the shortest silence that does harm.
func (j *judge) idleAdvice(silence record.Seconds) string {
	const (
		wired = "Turn off EEE here and at the switch. If that fails, turn off ASPM and USB autosuspend."
		wifi  = "turn off its power saving: iw dev DEVICE set power_save off."
	)
	switch {
	case j.NIC.Kind == record.WiFi:
		return "Wi-Fi sleeps when it is idle. On this machine, and on the peer if it has Wi-Fi, " + wifi
	case silence >= threshold.WiFiDozes:
		return "Shorter silences do no harm, which is typical of Wi-Fi. If the peer is on Wi-Fi, " + wifi +
			" If not, power saving may be the cause. " + wired
	}
	return "Power saving may be the cause. " + wired
}

// harmedBySilence reports whether sparse TCP still loses packets in a direction, whatever was cured.
func (j *judge) harmedBySilence(direction record.Direction) bool {
	return slices.ContainsFunc(j.set.Others, func(f *evidence.Flow) bool {
		st := f.Last()
		return st.Load.Traffic == record.Sparse && !st.Load.Datagrams() && st.Load.Direction == direction &&
			st.HasSymptom() && st.Now.HarmIs() == verdict.Loss
	})
}

// allUDPLost reports whether sparse datagrams fare no worse than those that keep coming.
func (j *judge) allUDPLost(sparse *evidence.Stage) bool {
	return sparse.Load.Datagrams() && slices.ContainsFunc(j.set.Others, func(f *evidence.Flow) bool {
		st := f.Baseline
		return st.Load.Traffic == record.UDPGSO && !st.Sending() && !sparse.SparedBy(st.Now)
	})
}

// bufferbloat finds a queue that holds packets for long under load.
func (j *judge) bufferbloat() {
	for _, flow := range j.set.Flows {
		st := flow.Last()
		filled := j.set.Made(st.BloatProbe())
		if len(filled) == 0 || filled[0].Queued() < threshold.Bloated || filled.Stalled() {
			continue
		}
		f := verdict.Finding{
			Cause: verdict.Bufferbloat, Strength: verdict.Likely,
			Headline: st.Verb() + " fills a queue that delays all traffic.",
			Summary: fmt.Sprintf("The round trip grows from %.2g ms to %.0f ms under load.",
				1000*float64(filled[0].MinRTT), 1000*float64(filled[0].RTT)),
			Details: verdict.Details{Symptom: verdict.Latency},
			Advice: "The queue is outside this computer. On the router before the slowest link, turn on fq_codel or " +
				"cake (often called SQM), or limit the speed to just under that link's.",
		}
		if filled.QueuedAtNIC() {
			f.Summary += fmt.Sprintf(" The packets wait in Linux's queue (qdisc) for %s.", j.NIC.Name)
			f.Advice = "This keeps the queue short. It replaces the present qdisc, with any speed limit that it has."
			f.Remedy = &verdict.Remedy{Kind: verdict.Fix,
				Commands: []string{"tc qdisc replace dev " + shellName(j.NIC) + " root fq_codel"}}
		}
		j.claimOn(st, f, filled)
	}
}

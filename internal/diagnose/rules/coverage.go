package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nicsleuth/nicsleuth/internal/diagnose/evidence"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/threshold"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// coverage says what a run exercised, the smallest loss that it could have seen, and what it did not try.
func (p panel) coverage() verdict.Coverage {
	c := verdict.Coverage{
		Directions: []record.Direction{}, Families: []record.Family{}, Traffic: []record.Traffic{}, Ports: []string{},
		Exercised: p.exercised(),
	}
	known := len(c.Exercised) > 0
	for _, e := range c.Exercised {
		c.Directions, c.Families = including(c.Directions, e.Direction), including(c.Families, e.Family)
		c.Traffic, c.Ports = including(c.Traffic, e.Traffic), including(c.Ports, e.Device)
		// The other kinds get far fewer packets, and each has its own figure.
		if e.Traffic == c.Traffic[0] {
			c.SmallestLoss, known = max(c.SmallestLoss, e.SmallestLoss), known && e.SmallestLoss > 0
		}
	}
	if !known {
		c.SmallestLoss = 0
	}
	for _, port := range p.set.Run.BondPorts {
		if len(port.Transfers) > 0 {
			c.Ports = including(c.Ports, port.Name)
		}
	}
	if len(c.Exercised) == 0 {
		for _, d := range p.set.Run.Devices {
			c.Ports = including(c.Ports, d.Name)
		}
	}
	c.Summary, c.NotTried = summarise(p.set.Run, c)+variedInWords(p.set), p.notTried(c)
	return c
}

func including[T ~string](list []T, item T) []T {
	if item == "" || slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// exercised sums up the traffic that crossed the port with the settings as they were found.
func (p panel) exercised() []verdict.Exercise {
	all := []verdict.Exercise{}
	if len(p.judges) == 0 {
		return all
	}
	run, port := p.set.Run, p.judges[len(p.judges)-1]
	scopeOf := func(t evidence.Trial) verdict.Scope {
		s := port.scope(t.Load.Direction)
		s.Family, s.Traffic = cmp.Or(t.Load.Family, t.Family), t.Load.Kind()
		if s.Direction == record.Both {
			s.Direction = ""
		}
		if t.Exchanges != nil && t.Exchanges.Received == "" {
			s.Direction = record.Send // a stock server sends none
		}
		if s.Traffic == record.EchoLengths {
			s.Traffic = record.Echo
		}
		if port.Live && run.Peer != nil {
			s.Family = cmp.Or(s.Family, run.Peer.Family)
		}
		return s
	}
	trials := slices.Concat(port.FirstTests(), port.Readings)
	if port.Live {
		trials = evidence.All(run).Where(func(t evidence.Trial) bool {
			// A slight loss in the long, gentle trial is not followed up, so that must not lower the smallest loss.
			return len(t.Changes) == 0 && t.Step != evidence.StepSustain && t.Step != evidence.StepFullRing ||
				run.Kind == record.KindSweep
		})
	}
	for _, s := range evidence.Group(trials, scopeOf) {
		e := verdict.Exercise{Scope: scopeOf(s[0]), Bytes: s.Moved(), SmallestLoss: s.SmallestLoss()}
		for _, t := range s {
			e.Seconds += t.Warmup + t.Measured
		}
		all = append(all, e)
	}
	sent := 0
	for _, ping := range port.Pings {
		sent += ping.Sent
	}
	if sent > 0 {
		e := verdict.Exercise{Scope: port.scope(""), SmallestLoss: min(1, threshold.LossesToShow/float64(sent))}
		e.Traffic = record.Echo
		all = append(all, e)
	}
	return all
}

func summarise(run *record.Run, c verdict.Coverage) string {
	on := ""
	if len(c.Ports) > 0 {
		on = " on " + strings.Join(c.Ports, ", ")
	}
	switch {
	case len(c.Exercised) == 0 && ownTraffic(run) != "":
		return ownTraffic(run)
	case len(c.Exercised) == 0 && run.Kind == record.KindPaste:
		return "Only what this text shows" + on + ", which includes no traffic."
	case len(c.Exercised) == 0:
		return "The link, counters and log" + on + ", with no traffic of ours."
	}
	var kinds, versions []string
	for _, t := range c.Traffic {
		kinds = append(kinds, t.Title())
	}
	for _, f := range c.Families {
		versions = append(versions, f.Title())
	}
	text, besides := kinds[0], ""
	if len(kinds) > 1 {
		besides = " Short tests: " + strings.Join(kinds[1:], ", ") + "."
	}
	switch {
	case len(c.Directions) > 1:
		text += " both ways"
	case slices.Contains(c.Directions, record.Send):
		text += " sent"
	case slices.Contains(c.Directions, record.Receive):
		text += " received"
	}
	if versions != nil {
		text += " over " + strings.Join(versions, " and ")
	}
	text = upperFirst(text) + on
	if c.SmallestLoss > 0 {
		// Two digits are all that the figure is good for.
		packets, _ := strconv.ParseFloat(fmt.Sprintf("%.2g", 1/c.SmallestLoss), 64)
		return fmt.Sprintf("%s. The test can detect a loss of 1 packet in %.0f.", text, packets) + besides
	}
	return text + "; not every sender said what it lost." + besides
}

func (p panel) notTried(c verdict.Coverage) []verdict.Gap {
	run := p.set.Run
	diagnose := rerun(run, false)
	var gaps []verdict.Gap
	add := func(when bool, what, command string) {
		if when {
			gaps = append(gaps, verdict.Gap{What: what, Command: command})
		}
	}
	another := func(name string) string { return rerunWith(run, name) }
	switch {
	case !run.Kind.Proves() || run.Peer == nil:
		add(!evidence.Live(run), "traffic of our own", diagnose)
		add(evidence.Live(run), "experiments on the NIC's settings", diagnose)
	case !run.Peer.Carries(record.BulkTCP):
		add(true, "TSO and throughput", another("ssh://OTHER-MACHINE"))
		add(true, "faults that take hours", "nicsleuth watch")
		return gaps
	default:
		other := run.Peer.Family.Other()
		viaOther := another("PEER-" + strings.ToUpper(other.Title()) + "-ADDRESS")
		receiving := diagnose
		if run.Peer.SendOnly {
			receiving += " --download-url URL"
		}
		add(run.Peer.ReceiveOnly, "sending", another("PEER"))
		add(!slices.Contains(c.Directions, record.Receive), "receiving", receiving)
		add(!slices.Contains(c.Families, other), other.Title(), viaOther)
		add(slices.Contains(c.Families, other) && run.Kind != record.KindCheck, "receiving over "+other.Title(),
			diagnose+familyFlag(other))
		gaps = append(gaps, stackGaps(run)...)
	}
	if run.Kind == record.KindCheck {
		add(true, "the rate", strings.Replace(diagnose, " check ", " diagnose ", 1))
	} else {
		var kinds []string
		for _, kind := range []record.Traffic{record.UDPGSO, record.Sparse, record.Verified, record.BothWays, record.Mixed} {
			refused := slices.IndexFunc(run.Refusals, func(r record.Refusal) bool { return r.Load.Traffic == kind })
			switch {
			case slices.Contains(c.Traffic, kind), (kind == record.UDPGSO || kind == record.Sparse) && p.set.ExploredUDP():
			case kind == record.UDPGSO && refused >= 0: // a firewall's doing, which the user can mend
				add(true, fmt.Sprintf("%s (%s)", kind.Title(), run.Refusals[refused].Why), "")
			default:
				kinds = append(kinds, kind.Title())
			}
		}
		add(len(kinds) > 0, strings.Join(kinds, ", "), "")
		add(len(p.set.Flows) > 0 && run.Peer.Carries(record.Conformance), "every length",
			"sudo nicsleuth check "+target(run))
	}
	gaps = append(gaps, mixedGaps(p.set)...)
	add(run.Options.Soak == 0 && run.Watch == nil, "faults that take hours", "nicsleuth watch")
	return gaps
}

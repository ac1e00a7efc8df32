package passive

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/nicsleuth/nicsleuth/internal/diagnose/known"
	"github.com/nicsleuth/nicsleuth/internal/plaintext"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// circumstances notes how the device is used, which some known faults depend on.
func (q *inquiry) circumstances() {
	d := q.device
	if d.Kind == record.Tunnel {
		q.see(known.IsTunnel, "It is a tunnel.")
	}
	if d.Link.FlowControl == "off" {
		q.see(known.NoFlowControl, "Flow control is off.")
	}
	uppers := map[record.DeviceKind]known.Sign{record.Bridge: known.Bridged, record.VLAN: known.UnderVLAN, record.Tunnel: known.UnderTunnel}
	for i := range q.run.Devices {
		upper := &q.run.Devices[i]
		// A paste seldom says which port is under what, but a bridge takes its address from one.
		apart := upper.Kind == record.Bridge && d.Master != upper.Name && upper.MAC != "" && d.MAC != "" && upper.MAC != d.MAC && !live(q.run)
		if s, ok := uppers[upper.Kind]; ok && upper != d && !apart {
			q.see(s, upper.Name+" is a "+string(upper.Kind)+" above it.")
		}
	}
	if d.Master != "" && q.run.Device(d.Master) == nil {
		q.see(known.Bridged, "It is a port of "+d.Master+".")
	}
}

// r8169 has logged its XID in three digits since about Linux 5.0.
var shortXID = regexp.MustCompile(`XID [0-9a-f]{3}\b`)

func (q *inquiry) knownFaults() {
	subject := known.Subject{Device: q.device, Kernel: q.run.Host.Kernel}
	for _, l := range q.log {
		subject.Log = append(subject.Log, l.LogLine)
		if shortXID.MatchString(l.Text) {
			subject.Oldest = "4.18"
		}
	}
	for _, s := range q.signs {
		subject.Signs = append(subject.Signs, s.Sign)
	}
	matches := known.Matches(subject)
	doubt := func(m known.Match) int {
		if m.MayBeFixed {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(matches, func(a, b known.Match) int {
		return cmp.Or(a.Strength.Rank()-b.Strength.Rank(), int(basisOf(a)-basisOf(b)), doubt(a)-doubt(b))
	})
	var reported []verdict.Cause
	for _, m := range matches {
		if !slices.Contains(reported, m.Cause) && q.report(m) {
			reported = append(reported, m.Cause)
		}
	}
}

func basisOf(m known.Match) basis {
	if m.Latent() {
		return byHardware
	}
	return byKnownFault
}

// report adds a match to the findings, unless the evidence is against it.
func (q *inquiry) report(m known.Match) bool {
	f := q.knownFinding(m)
	if live(q.run) {
		q.absorb(m)
		q.claims = append(q.claims, claim{f, basisOf(m)})
		return true
	}
	if i := slices.IndexFunc(q.claims, func(c claim) bool { return c.Cause == m.Cause }); i >= 0 {
		c := &q.claims[i]
		if c.basis < bySymptom && c.Strength.Rank() <= f.Strength.Rank() || c.Strength.Rank() < f.Strength.Rank() {
			c.Known, c.Advice = f.Known, strings.TrimSpace(c.Advice+" "+m.Advice)
			c.Evidence = append(c.Evidence, "This fits a known fault. "+m.Explanation)
			return true
		}
		q.claims = slices.Delete(q.claims, i, i+1)
	}

	if m.Log == nil && (q.cleared(m.Cause) || q.settled()) || m.Latent() && (q.down() || len(q.tests) > 0 && !q.troubled()) {
		return false
	}
	q.absorb(m)
	q.find(basisOf(m), f)
	return true
}

// settled reports whether a pasted comparison has found the cause.
func (q *inquiry) settled() bool {
	return slices.ContainsFunc(q.claims, func(c claim) bool {
		return c.basis == byComparison && c.Strength == verdict.Likely && (c.Remedy == nil || c.Remedy.Kind != verdict.Partial)
	})
}

// absorb drops the findings that only restate a symptom which the match explains.
func (q *inquiry) absorb(m known.Match) {
	cured := m.Remedied && m.Log[len(m.Log)-1].PreviousBoot && !slices.ContainsFunc(q.log, func(l logged) bool { return l.Timeout() && !l.PreviousBoot })
	if m.Strength == verdict.Likely || cured {
		q.claims = slices.DeleteFunc(q.claims, func(c claim) bool {
			return c.basis == bySymptom && (c.Cause == verdict.DriverBug || c.Cause == verdict.PathLoss || c.Cause == verdict.TxLimit || c.Cause == verdict.MTU)
		})
	}
}

func (q *inquiry) knownFinding(m known.Match) verdict.Finding {
	f := verdict.Finding{
		Cause: m.Cause, Strength: m.Strength, Interface: q.device.Name,
		Headline: m.Title + ".", Summary: m.Explanation, Advice: m.Advice,
		Remedy: q.remedy(m.Remedy.Kind, m.Remedy.Settings),
		Known:  &verdict.Known{ID: m.ID, Title: m.Title, Source: m.Source},
		Lines:  q.cite(record.FactDriver, record.FactChip),
	}
	for name := range m.Settings.With(m.Shown).With(m.LatentIf) {
		f.Lines = append(f.Lines, q.cite(record.Fact(name))...)
	}
	if m.Log != nil {
		f.Evidence = []string{"Logged " + howOften(m.Log) + ": " + m.Log[0].Text}
		f.Lines = append(f.Lines, sources(m.Log)...)
	}
	for _, s := range q.signs {
		if slices.Contains(m.Signs, s.Sign) || slices.Contains(m.Given, s.Sign) {
			f.Evidence, f.Lines = append(f.Evidence, s.text), append(f.Lines, s.lines...)
		}
	}
	switch {
	case m.Remedied:
		f.Remedy = nil
		f.Evidence = append(f.Evidence, "The workaround is in force now. If this was logged since, it has not helped.")
	case m.MayBeFixed && !m.Latent():
		f.Evidence = append(f.Evidence, "It was reported on kernels before "+m.Kernels.Before+", and this one's version is unknown.")
	case m.Latent():
		f.Evidence = append(f.Evidence, "Only the hardware and its settings match: nothing here shows the fault at work.")
	}
	f.Lines = tidy(f.Lines)
	return f
}

// shellName is the device's name for a command, or a placeholder.
func (q *inquiry) shellName() string { return plaintext.Shell(cmp.Or(q.device.Name, "INTERFACE")) }

// remedy widens each change to its kin, as ethtool's short names do, and keeps
// what the device can change and has not changed yet. It is nil if nothing is left.
func (q *inquiry) remedy(kind verdict.RemedyKind, changes record.Settings) *verdict.Remedy {
	d, wanted := q.device, record.Settings{}
	for name, value := range changes {
		row, _ := setting.Find(name)
		kin, _ := setting.Resolve(cmp.Or(row.Group, string(name))) // an unknown name has none
		for _, s := range kin {
			now, has := d.Settings[s.Name]
			if (has || q.run.Kind == record.KindPaste) && now != value && !slices.Contains(d.Fixed, s.Name) {
				wanted[s.Name] = value
			}
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	return &verdict.Remedy{Kind: kind, Settings: wanted, Commands: setting.Commands(cmp.Or(d.Name, "INTERFACE"), wanted)}
}

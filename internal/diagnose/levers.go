package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/diagnose/passive"
	"github.com/nicsleuth/nicsleuth/internal/plaintext"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// lever is one experiment: a change that would cure one cause.
type lever struct {
	cause verdict.Cause
	// while ends the headline "Sending is slow ...".
	while string
	only  record.Direction // empty for both
	// pull gives the change, or nil if there is none to make.
	pull func(situation) record.Settings
	// needs is a setting without which the cause is reported as not tested, and why.
	needs   record.SettingName
	lacking string
	kind    verdict.RemedyKind // a workaround if empty
	// onTunnel also tries it on a tunnel above the port, whose own offloads can be at fault.
	onTunnel bool
	// eitherIP also tries it for the peer's second IP version.
	eitherIP bool
	// alone keeps it out of combinations, since it contradicts another.
	alone bool
}

// situation is what a lever may look at.
type situation struct {
	run    *record.Run
	device *record.Device
	now    record.Settings // with earlier cures in force
	family record.Family
}

// levers is the one list of experiments, smallest and most often guilty first.
var levers = []lever{
	{cause: verdict.TSO, while: "while tunnel segmentation offload is on", only: record.Send,
		pull: under(record.Tunnel, off(setting.TunnelTSO, setting.TunnelCsumTSO, setting.GRETSO, setting.GRECsumTSO, setting.IPIP4TSO, setting.IPIP6TSO))},
	{cause: verdict.TSO, while: "while TCP segmentation offload (TSO) is on", only: record.Send, onTunnel: true, eitherIP: true,
		pull: byFamily(off(setting.TSO4), off(setting.TSO6))},
	{cause: verdict.GSO, while: "while generic segmentation offload (GSO) is on", only: record.Send, pull: off(setting.GSO)},
	{cause: verdict.ScatterGather, while: "while scatter-gather is on", only: record.Send, pull: off(setting.ScatterGather)},
	{cause: verdict.TxChecksum, while: "while transmit checksum offload is on", only: record.Send, onTunnel: true, eitherIP: true,
		pull: byFamily(off(setting.ChecksumAny, setting.Checksum4), off(setting.ChecksumAny, setting.Checksum6))},
	{cause: verdict.GRO, while: "while generic receive offload (GRO) is on", only: record.Receive, onTunnel: true, pull: off(setting.GRO)},
	{cause: verdict.Coalescing, while: "with the present interrupt coalescing", only: record.Send, kind: verdict.Fix,
		pull: promptInterrupts(setting.AdaptiveTx, setting.TxUsecs, setting.TxFrames)},
	{cause: verdict.Coalescing, while: "with the present interrupt coalescing", kind: verdict.Fix,
		pull: promptInterrupts(setting.AdaptiveRx, setting.RxUsecs, setting.RxFrames)},
	{cause: verdict.Coalescing, while: "for lack of interrupt coalescing", only: record.Receive, kind: verdict.Fix, alone: true,
		pull: onBus(fewerInterrupts)},
	{cause: verdict.ASPM, while: "while the PCIe link may enter its L1.2 power state", pull: onBus(off(setting.ASPML12, setting.PCIPML12))},
	{cause: verdict.ASPM, while: "while PCIe power saving (ASPM) is on", pull: onBus(off(setting.ASPML0s, setting.ASPML1))},
	{cause: verdict.CPULatency, while: "while the CPUs may sleep deeply",
		pull: onBus(func(situation) record.Settings { return record.Settings{setting.CPULatency: "1"} })},

	// These can drop the link.
	{cause: verdict.GRO, while: "while the NIC merges received packets (LRO)", only: record.Receive, pull: off(setting.LRO, setting.HardwareGRO)},
	{cause: verdict.RxChecksum, while: "while receive checksum offload is on", only: record.Receive, pull: off(setting.RxChecksum)},
	{cause: verdict.VLANOffload, while: "while VLAN tag offload is on", pull: under(record.VLAN, off(setting.TxVLAN, setting.RxVLAN))},
	{cause: verdict.TxRing, while: "with the present TX ring size", only: record.Send, kind: verdict.Fix,
		pull: largest(setting.TxRing), needs: setting.TxRing, lacking: "The driver cannot resize its ring."},
	{cause: verdict.RxRing, while: "with the present RX ring size", only: record.Receive, kind: verdict.Fix,
		pull: largest(setting.RxRing), needs: setting.RxRing, lacking: "The driver cannot resize its ring."},
	{cause: verdict.EEE, while: "while Energy Efficient Ethernet (EEE) is on",
		pull: off(setting.EEE), needs: setting.EEE, lacking: "The driver offers no control of EEE."},
	{cause: verdict.Pause, while: "while pause frames are on",
		pull: forcePause(record.Off), needs: setting.PauseRx, lacking: "The driver offers no control of pause frames."},
	{cause: verdict.Pause, while: "while pause frames are off", kind: verdict.Fix, alone: true, pull: forcePause(record.On)},
}

type pull = func(situation) record.Settings

// off turns off whichever of these switches are on.
func off(names ...record.SettingName) pull {
	return func(s situation) record.Settings {
		changes := record.Settings{}
		for _, name := range names {
			if s.now[name] == record.On {
				changes[name] = record.Off
			}
		}
		return changes
	}
}

func byFamily(ipv4, ipv6 pull) pull {
	return func(s situation) record.Settings {
		if s.family == record.IPv6 {
			return ipv6(s)
		}
		return ipv4(s)
	}
}

// under pulls only if the traffic passes through a device of that kind.
func under(kind record.DeviceKind, p pull) pull {
	return func(s situation) record.Settings {
		if !slices.ContainsFunc(s.run.Devices, func(d record.Device) bool { return d.Kind == kind }) {
			return nil
		}
		return p(s)
	}
}

// onBus pulls only for real hardware: a virtual NIC has no interrupt or link to wake up.
func onBus(p pull) pull {
	return func(s situation) record.Settings {
		if s.device.Bus.Kind == "" {
			return nil
		}
		return p(s)
	}
}

// promptMicroseconds is a delay that no link notices. Below 10, Intel's drivers read the value as a mode.
const promptMicroseconds = 20

// promptInterrupts touches only what is set, since zero is also how a driver says "not supported".
func promptInterrupts(adaptive, usecs, frames record.SettingName) pull {
	return func(s situation) record.Settings {
		changes := off(adaptive)(s)
		if n, _ := s.now[usecs].Int(); n > promptMicroseconds {
			changes[usecs] = record.Number(promptMicroseconds)
		}
		if n, _ := s.now[frames].Int(); n > 1 {
			changes[frames] = "1"
		}
		return changes
	}
}

func fewerInterrupts(s situation) record.Settings {
	if s.now[setting.RxUsecs] != "0" || s.now[setting.AdaptiveRx] == record.On {
		return nil
	}
	return record.Settings{setting.RxUsecs: "100"}
}

// largest grows a ring to its maximum, within reason: each slot pins a buffer.
func largest(ring record.SettingName) pull {
	return func(s situation) record.Settings {
		size, _ := s.now[ring].Int()
		if most := min(s.device.Maximum[ring], 4096); most > size {
			return record.Settings{ring: record.Number(most)}
		}
		return nil
	}
}

// forcePause also stops negotiation, which would otherwise overrule the change.
func forcePause(to record.Value) pull {
	return func(s situation) record.Settings {
		inForce := s.now[setting.PauseRx] == to && s.now[setting.PauseTx] == to
		if negotiated := s.device.Link.FlowControl; negotiated != "" && s.now[setting.PauseAutoneg] == record.On {
			inForce = negotiated == map[record.Value]string{record.On: "rx/tx", record.Off: "off"}[to]
		}
		if s.now[setting.PauseRx] == "" || inForce {
			return nil
		}
		return record.Settings{setting.PauseAutoneg: record.Off, setting.PauseRx: to, setting.PauseTx: to}
	}
}

// implies reports whether making these changes also makes the lesser ones, as
// the kernel drops a feature when one that it depends on goes.
func implies(changes, lesser record.Settings) bool {
	drags := map[record.SettingName][]record.SettingName{
		setting.ScatterGather: {setting.TSO4, setting.TSO6, setting.GSO},
		setting.ChecksumAny:   {setting.TSO4, setting.TSO6},
		setting.Checksum4:     {setting.TSO4},
		setting.Checksum6:     {setting.TSO6},
		setting.RxChecksum:    {setting.LRO, setting.HardwareGRO},
		setting.ASPML1:        {setting.ASPML12, setting.PCIPML12},
	}
	dragged := record.Settings{}
	for name, v := range changes {
		for _, dependent := range drags[name] {
			dragged[dependent] = v
		}
	}
	return len(lesser) > 0 && len(lesser.ChangedFrom(dragged)) == 0
}

// option is a lever that can be pulled here and now.
type option struct {
	lever
	device  string // empty for the port
	changes record.Settings
}

func (o option) risky() bool { return setting.DropsLink(o.changes) }

// options lists what may be tried for a lane, in order, and notes what may not.
func (q *inquiry) options(l *lane) (options []option) {
	for i, d := range slices.Backward(q.run.Devices) {
		device, isPort := d.Name, i == len(q.run.Devices)-1
		if isPort {
			device = ""
		}
		// A trial changes one device, so further cures are sought where the first was found.
		if len(l.changes) > 0 && device != l.device {
			continue
		}
		s := situation{q.run, &q.run.Devices[i], d.Settings.With(l.now.first().Actual), cmp.Or(l.load.Family, q.run.Peer.Family)}
		for _, lever := range levers {
			if lever.only != "" && lever.only != l.load.Direction || l.load.Family != "" && !lever.eitherIP ||
				!isPort && (d.Kind != record.Tunnel || !lever.onTunnel) {
				continue
			}
			lever.kind = cmp.Or(lever.kind, verdict.Workaround)
			if o := (option{lever, device, lever.pull(s).ChangedFrom(s.now)}); q.allowed(l, o, s) {
				options = append(options, o)
			}
		}
	}
	suspects := q.suspects()
	rank := func(o option) (n int) {
		if o.risky() {
			n += 2
		}
		if !slices.Contains(suspects, o.cause) {
			n++
		}
		return n
	}
	slices.SortStableFunc(options, func(a, b option) int { return rank(a) - rank(b) })
	return options
}

// suspects are the known faults that match what was seen before the first
// trial. Later evidence is left out, or the order would shift under the run.
func (q *inquiry) suspects() []verdict.Cause {
	before := *q.run
	before.Trials, before.Devices = nil, slices.Clone(q.run.Devices)
	for i := range before.Devices {
		before.Devices[i].Change, before.Devices[i].ChangeOver = nil, 0
	}
	return passive.Suspects(&before)
}

func (q *inquiry) allowed(l *lane, o option, s situation) bool {
	for _, name := range s.device.Fixed {
		if o.changes[name] != "" {
			if delete(o.changes, name); len(o.changes) == 0 {
				q.skip(o.cause, fmt.Sprintf("The driver keeps %s on.", name), "")
			}
		}
	}
	switch {
	case o.needs != "" && s.now[o.needs] == "":
		q.skip(o.cause, o.lacking, "")
	case len(o.changes) == 0:
	case !q.mayChange():
		l.untested = l.untested || !o.risky()
		why := "Changing settings needs root."
		if q.run.Options.NoChanges {
			why = "--no-changes forbids the experiment."
		}
		q.skip(o.cause, why, q.rerun(o.risky()))
	case o.risky() && !q.run.Options.Disruptive:
		q.skip(o.cause, "Testing it can drop the link for a few seconds.", q.rerun(true))
	default:
		return true
	}
	return false
}

// rerun is the command that would repeat this diagnosis with the right to make changes.
func (q *inquiry) rerun(disruptive bool) string {
	command := "sudo nicsleuth diagnose " + plaintext.Shell(q.run.Peer.Name)
	if expect := q.run.Options.Expect; expect > 0 {
		command += fmt.Sprintf(" --expect %gM", float64(expect/record.Mbit))
	}
	if disruptive {
		command += " --disruptive"
	}
	return command
}

package passive

import (
	"fmt"
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/chip"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/known"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

const cableAdvice = "Swap the cable, then try another port of the switch. Gigabit needs all four pairs, where 100 Mbit/s needs two."

// wired reports whether the device has a cable and a PHY to be judged.
func (q *inquiry) wired() bool {
	return (q.device.Kind == "" || q.device.Kind == record.Ethernet) && !chip.Virtual(q.device.Driver)
}

func (q *inquiry) down() bool { return q.device.Link.Up != nil && !*q.device.Link.Up }

// fastest is the best goodput that any trial reached.
func (q *inquiry) fastest() (best record.Rate) {
	if live(q.run) {
		for i := range q.run.Trials {
			best = max(best, q.run.Trials[i].Goodput)
		}
	}
	for _, t := range q.tests {
		best = max(best, t.Goodput)
	}
	return best
}

// speed is the link's, or 0 if it is unknown or traffic has gone faster than it claims.
func (q *inquiry) speed() record.Rate {
	if speed := q.device.Link.Speed; !q.down() && q.fastest() <= 2*speed {
		return speed
	}
	return 0
}

func (q *inquiry) link() {
	if q.device.Kind == record.WiFi && !live(q.run) {
		q.note("This is Wi-Fi. Its radio is not judged; 'iw dev' shows signal and bit rate.")
	}
	if !q.wired() {
		return
	}
	q.downshift()
	switch l := q.device.Link; {
	case q.down():
	case l.Speed > 0 && q.speed() == 0:
		if !live(q.run) {
			q.note("The driver reports %s, yet traffic reached %v. Its report of the link was not trusted.", l.Speed.Nominal(), q.fastest())
		}
	default:
		q.duplex()
		q.slowLink()
	}
}

func (q *inquiry) downshift() {
	lines := q.logged(func(l logged) bool { return l.Downshift() })
	if len(lines) == 0 {
		return
	}
	// A link that has since come up at full speed was probably given a better cable.
	l := q.device.Link
	recovered := l.Speed >= record.Gbit && l.Speed >= q.port || lines[len(lines)-1].PreviousBoot
	if recovered && live(q.run) {
		return
	}
	q.find(byObservation, verdict.Finding{
		Cause: verdict.Cable, Strength: strength(!recovered),
		Headline: "The cable could not carry the speed that both ends agreed on.",
		Summary:  "The kernel logged a downshift " + howOften(lines) + ".",
		Evidence: quote(lines), Lines: sources(lines), Advice: cableAdvice,
	})
}

func (q *inquiry) duplex() {
	l := q.device.Link
	if l.Duplex != record.HalfDuplex {
		return
	}
	// No switch has ever run half duplex at a gigabit.
	if l.NoModes || chip.GuessesDuplex(q.device.Driver) || l.Speed >= record.Gbit || l.Speed == 0 && q.fastest() > 100*record.Mbit {
		q.note("The driver reports half duplex, but does not know the link's mode. That is not a fault.")
		return
	}
	f := verdict.Finding{
		Cause: verdict.Duplex, Strength: verdict.Likely,
		Headline: "The link runs at half duplex.",
		Summary:  "It cannot send and receive at once, and loses frames to collisions if the other end is set to full duplex.",
		Advice:   "Let both ends negotiate: a port forced to full duplex makes a negotiating partner fall back to half. Then try another cable.",
		Lines:    q.cite(record.FactDuplex, record.FactSpeed),
	}
	if l.Autoneg != nil && !*l.Autoneg {
		f.Evidence = append(f.Evidence, "Autonegotiation is off at this end.")
		f.Remedy = q.renegotiate()
	}
	if c := q.count(lateCollisions); c.total > 0 {
		f.Evidence = append(f.Evidence, c.String())
	}
	q.find(byObservation, f)
}

func (q *inquiry) renegotiate() *verdict.Remedy {
	return &verdict.Remedy{Kind: verdict.Fix, Commands: []string{"ethtool -s " + q.shellName() + " autoneg on"}}
}

func (q *inquiry) slowLink() {
	l, port := q.device.Link, q.port
	// Some USB drivers give the bus's rate as the link's.
	if !slices.Contains(record.EthernetSpeeds, l.Speed) {
		return
	}
	if l.Speed == 10*record.Mbit {
		q.see(known.TenMegabit, "The link came up at 10 Mbit/s.", q.cite(record.FactSpeed)...)
	}
	f := verdict.Finding{
		Cause: verdict.LinkSpeed, Strength: verdict.Likely,
		Headline: "The link came up at only " + l.Speed.Nominal() + ".",
		Summary:  "This NIC can do " + port.Nominal() + ".",
		Details:  verdict.Details{Limit: q.lineRate(l.Speed)},
		Lines:    q.cite(record.FactSpeed, record.FactModes),
		Advice:   cableAdvice + " Check too that no network profile fixes the speed or turns autonegotiation off.",
	}
	legacy, expect := l.Speed < record.Gbit, q.run.Options.Expect
	forced := l.Autoneg != nil && !*l.Autoneg
	held := forced || l.Advertised > 0 && l.Advertised <= l.Speed
	switch below := port > l.Speed; {
	case l.Partner > l.Speed && l.Advertised > l.Speed && !forced:
		f.Summary = "Both ends offer " + min(l.Partner, l.Advertised).Nominal() + ", so the wire between them has failed at that speed."
		f.Advice = cableAdvice
		q.find(byObservation, f)
		q.find(bySymptom, verdict.Finding{
			Cause: verdict.Cable, Strength: verdict.Possible, Headline: "The cable or a connector may be damaged.",
			Summary: "That is the usual reason for a link to settle below what both ends offer.", Lines: f.Lines,
		})
		return
	case below && held && (l.Partner > l.Speed || legacy && l.Partner == 0):
		f.Summary += " This end is set to go no faster."
		f.Advice = "Turn autonegotiation on and advertise every mode, here and in the network profile that sets them."
		f.Remedy = q.renegotiate()
	case expect > l.Speed:
		f.Summary = fmt.Sprintf("That cannot carry the %s that was expected.", expect.Nominal())
	case below && legacy && l.Partner > 0:
		f.Strength = verdict.Possible
		f.Summary += " The other end offers no more than " + l.Partner.Nominal() + "."
		f.Advice = "If the switch's port should be faster, check its settings and the cable: it may have given up on a higher speed."
	case below && legacy:
	case below:
		if !live(q.run) {
			q.note("The link runs at %s and the NIC can do %s. That is normal if the other end is no faster.", l.Speed.Nominal(), port.Nominal())
		}
		return
	case port == 0 && legacy && !live(q.run) && !l.NoModes:
		f.Strength = strength(l.Speed == 10*record.Mbit)
		f.Summary = "Nothing here says what the NIC can do, but most can do more."
	default:
		return
	}
	q.find(byObservation, f)
}

// lineRate is the goodput of a link of that speed at this device's MTU.
func (q *inquiry) lineRate(speed record.Rate) record.Rate {
	run := record.Run{Devices: []record.Device{*q.device}}
	mss, headers := run.Framing(record.Transfer{})
	return record.LineRate(speed, mss, headers)
}

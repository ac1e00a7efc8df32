package passive

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/nicsleuth/nicsleuth/internal/chip"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// The shares of a bus's signalling rate that are left for frames, after packet
// headers and handshakes. They are round figures on the generous side.
const (
	pcieUsable = 0.9
	usbUsable  = 0.75
)

func pcieAllows(transfers float64, width int) record.Rate {
	coding := 128.0 / 130
	if transfers <= 5 {
		coding = 8.0 / 10
	}
	return record.Rate(transfers*float64(width)*coding*pcieUsable) * record.Gbit
}

// busAllows is what a bus can carry each way, or 0 if that is unknown.
func busAllows(b record.Bus) record.Rate {
	return cmp.Or(b.USBSpeed*usbUsable, pcieAllows(b.Transfers, b.Width))
}

func (q *inquiry) bus() {
	b := q.device.Bus
	allows := busAllows(b)
	// Traffic faster than the bus shows that its figures are nominal.
	if allows <= 0 || !q.wired() || q.down() || q.fastest() > 1.2*allows {
		return
	}
	port := cmp.Or(q.speed(), q.port)
	f := verdict.Finding{
		Cause: verdict.Bus, Strength: verdict.Likely,
		Details: verdict.Details{Limit: allows}, Lines: q.cite(record.FactBus, record.FactSpeed),
	}
	if b.USBSpeed > 0 {
		if port > allows {
			f.Headline = "The USB link is slower than the network port."
			f.Summary = fmt.Sprintf("USB at %s carries about %v, and the port runs at up to %s.", b.USBSpeed.Nominal(), allows, port.Nominal())
			f.Advice = "If the NIC and the computer have a faster USB mode, try another port without a hub, and turn a USB-C plug over."
			q.find(byObservation, f)
		}
		return
	}

	best := pcieAllows(b.MaxTransfers, b.MaxWidth)
	// A NIC at its own best is as its maker meant it, and NICs inside a chipset
	// report the slowest link that exists whatever they can carry.
	if best > 0 && allows >= best || best == 0 && b.Transfers == 2.5 && b.Width == 1 && port >= 10*record.Gbit {
		return
	}
	f.Headline = "The PCIe link is narrower than the network port."
	f.Summary = fmt.Sprintf("At %g GT/s x%d it carries about %v", b.Transfers, b.Width, allows)
	f.Advice = "Move the card to a slot with more lanes or of a later generation, and check the firmware's setting for that slot."
	if best > 0 {
		f.Evidence = []string{fmt.Sprintf("The card can do %g GT/s x%d.", b.MaxTransfers, b.MaxWidth)}
	}
	switch together := q.sharingSlot(); {
	case port > allows:
		f.Summary += ", and the port runs at up to " + port.Nominal() + "."
	case together > allows:
		f.Summary += ", and the card's ports add up to " + together.Nominal() + "."
		f.Strength = strength(!live(q.run)) // one port alone is not held back
	case port == 0 && best > 0 && q.run.Kind == record.KindPaste:
		f.Strength, f.Headline = verdict.Possible, "The PCIe link runs below the card's best."
		f.Summary += ". That matters only if the port is faster."
	default:
		if best > 0 && !live(q.run) {
			q.note("The PCIe link runs at %g GT/s x%d, below the card's best, but that is enough for the port.", b.Transfers, b.Width)
		}
		return
	}
	q.find(byObservation, f)
}

// sharingSlot adds up the ports of a card, for the first of them that has a link.
func (q *inquiry) sharingSlot() (total record.Rate) {
	slot, _, ok := strings.Cut(q.device.Bus.Address, ".")
	for i := range q.run.Devices {
		d := &q.run.Devices[i]
		if !ok || !strings.HasPrefix(d.Bus.Address, slot+".") || chip.Virtual(d.Driver) || d.Link.Up != nil && !*d.Link.Up {
			continue
		}
		if d.Bus.Address < q.device.Bus.Address && busAllows(d.Bus) > 0 {
			return 0
		}
		total += cmp.Or(d.Link.Speed, chip.PortSpeed(d))
	}
	return total
}

package kernlog

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/nicsleuth/nicsleuth/internal/chip"
	"github.com/nicsleuth/nicsleuth/internal/record"
)

var (
	linkUp      = regexp.MustCompile(`(?i)\blink (?:is |status definitely )?up\b|link change old \d+ new [1-9]|\bcarrier on\b`)
	linkDown    = regexp.MustCompile(`(?i)\blink (?:is |status definitely )?down\b|link change old \d+ new 0|\bcarrier off\b`)
	linkSpeed   = regexp.MustCompile(`(?i)(\d+(?:\.\d+)?) ?([MG])b(?:ps|it|/s)|new (\d+)`)
	linkDuplex  = regexp.MustCompile(`(?i)/(full|half)\b|\b(full|half)[ -]duplex`)
	flowControl = regexp.MustCompile(`(?i)flow control:? (rx/tx|rx|tx|off|none)\b`)
	watchdog    = regexp.MustCompile(`(?i)NETDEV WATCHDOG|transmit timed out|\btx[ _]timeout|\b(?:Unit|Tx) Hang\b|Hung TX queue`)
	downshift   = regexp.MustCompile(`(?i)downshift|Link Speed was downgraded by SmartSpeed`)
	probe       = regexp.MustCompile(`\b(RTL[\w/]+)?(?: at 0x\w+)?(?:, [^,]+)?,? XID ([0-9a-f]{8}|[0-9a-f]{3})\b`)
	bandwidth   = regexp.MustCompile(`available PCIe bandwidth(?:, limited by| \() ?([\d.]+) ?GT/s (?:PCIe )?x(\d+) link` +
		`(?:.*capable of .* with ([\d.]+) ?GT/s (?:PCIe )?x(\d+))?|\(Speed: ?([\d.]+)GT/s, Width: ?x(\d+)`)
	usbSpeed = regexp.MustCompile(`(?i)(?:new|reset) (full-speed|high-speed|SuperSpeed Plus|SuperSpeed)(?: Gen \S+)? USB device`)
)

// Link reads a report of the link going up or down.
func (m Message) Link() (link record.Link, ok bool) {
	if !strings.Contains(m.Body, "ink ") && !strings.Contains(m.Body, "carrier o") || strings.Contains(m.Body, "pcie phy") {
		return link, false
	}
	if linkDown.MatchString(m.Body) {
		return record.Link{Up: new(false)}, true
	}
	at := linkUp.FindStringIndex(m.Body)
	if at == nil {
		return link, false
	}
	text := m.Body[at[0]:]
	link.Up = new(true)
	if s := linkSpeed.FindStringSubmatch(text); s != nil {
		link.Speed = record.Rate(number(s[1]+s[3])) * record.Mbit
		if strings.EqualFold(s[2], "G") {
			link.Speed *= 1000
		}
	}
	if d := linkDuplex.FindStringSubmatch(text); d != nil {
		link.Duplex = record.Duplex(strings.ToLower(d[1] + d[2]))
	}
	if f := flowControl.FindStringSubmatch(text); f != nil {
		link.FlowControl = strings.Replace(strings.ToLower(f[1]), "none", "off", 1)
	}
	return link, true
}

// Timeout reports whether the message says that a transmit queue stopped moving.
func (m Message) Timeout() bool { return watchdog.MatchString(m.Body) }

// Downshift reports whether the PHY gave up on the speed that it had negotiated.
func (m Message) Downshift() bool { return downshift.MatchString(m.Body) }

// Realtek reads the chip's name and XID from the line that r8169 logs on finding it.
func (m Message) Realtek() (name, xid string, ok bool) {
	if !strings.Contains(m.Body, "XID ") {
		return "", "", false
	}
	p := probe.FindStringSubmatch(m.Body)
	if p == nil {
		return "", "", false
	}
	xid, name = chip.Realtek(p[2], p[1])
	return name, xid, true
}

// Bus reads the speed of a PCIe or USB link, as logged when a device is found.
func (m Message) Bus() (bus record.Bus, ok bool) {
	if strings.Contains(m.Body, "GT/s") {
		if b := bandwidth.FindStringSubmatch(m.Body); b != nil {
			return record.Bus{
				Kind: record.PCI, Transfers: number(b[1] + b[5]), Width: int(number(b[2] + b[6])),
				MaxTransfers: number(b[3]), MaxWidth: int(number(b[4])),
			}, true
		}
	}
	if !strings.Contains(m.Body, "USB device") {
		return bus, false
	}
	if u := usbSpeed.FindStringSubmatch(m.Body); u != nil {
		mbit := map[string]record.Rate{"full-speed": 12, "high-speed": 480, "superspeed": 5000, "superspeed plus": 10000}
		return record.Bus{Kind: record.USB, USBSpeed: mbit[strings.ToLower(u[1])] * record.Mbit}, true
	}
	return bus, false
}

// number gives 0, which means unknown, for anything but a plausible figure.
func number(text string) float64 {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || n > 1e7 {
		return 0
	}
	return n
}

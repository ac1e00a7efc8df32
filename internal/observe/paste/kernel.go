package paste

import (
	"regexp"
	"strings"
	"time"

	"github.com/nicsleuth/nicsleuth/internal/chip"
	"github.com/nicsleuth/nicsleuth/internal/kernlog"
	"github.com/nicsleuth/nicsleuth/internal/record"
)

const kernelFormat = "kernel log"

// kernelLog reads dmesg and the journal. A log may be nearly all of a very
// long text, so lines of no interest are turned away without a pattern.
type kernelLog struct{}

var (
	dated = regexp.MustCompile(`^(?:[A-Z][a-z]{2} )?(?:\pL{3,4}\.? \d\d? |\d{4}-\d\d-\d\d[T ]|\d\d/\d\d/\d{4} )\d\d:\d\d:\d\d\S* (?:\d{4} )?`)
	// A program's tag comes after at most a time zone, a host and a priority.
	programTag = regexp.MustCompile(`^(?:\S+ ){0,2}[\w./()@-]+\[\d+\]: |^[\w.-]+ (?:sudo|systemd|NetworkManager|dockerd|netifd): `)
	clockTime  = regexp.MustCompile(`[A-Z][a-z]{2} \d\d? \d\d:\d\d:\d\d|\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d`)
	vlanDevice = regexp.MustCompile(`device \(([\w-]+\.\d+|vlan\d+)\)`)
	bridgePort = regexp.MustCompile(`^port \d+\(([\w.-]+)\) entered`)
	usbIDs     = regexp.MustCompile(`idVendor=(\w{4}), idProduct=(\w{4})`)
	pciIDs     = regexp.MustCompile(`^\[(\w{4}:\w{4})\] type 00 class 0x020000`)
	oopsKernel = regexp.MustCompile(`^Linux version (\S+)|(?:Not tainted|Tainted: [A-Z ]+) (\d\S+) #`)
)

// stamp is what came before a kernel message.
type stamp struct {
	text   string
	uptime *record.Seconds
}

// cutStamp removes the time, host and priority that loggers put first.
func cutStamp(text string) (s stamp, message string) {
	message = text
	if i := strings.Index(text[:min(len(text), 120)], "kernel:"); i >= 0 {
		// "kernel: 6.8.0" is someone stating a version.
		if rest := strings.TrimLeft(text[i+len("kernel:"):], " "); rest == "" && i > 0 || rest != "" && !isDigit(rest[0]) {
			message = rest
		}
	} else if strings.HasPrefix(text, "kern") {
		if i := strings.Index(text, "["); i > 0 && i < 20 && strings.Contains(text[:i], ":") {
			message = text[i:]
		}
	}
	if len(message) > 3 && message[0] == '<' && message[2] == '>' {
		message = strings.TrimLeft(message[3:], " ")
	}
	for strings.HasPrefix(message, "[") {
		inside, rest, closed := strings.Cut(message[1:], "]")
		inside = strings.TrimSpace(inside)
		thread := len(message) < len(text) && len(inside) > 1 && (inside[0] == 'T' || inside[0] == 'C') && isDigit(inside[1])
		if !closed || !isStamp(inside) && !thread || hasPrefix(rest, "#", "$") {
			break
		}
		if seconds := decimal(inside); isDigit(inside[0]) && (seconds > 0 || strings.HasPrefix(inside, "0.0")) {
			s.uptime = new(record.Seconds(seconds))
		}
		message = strings.TrimLeft(rest, ": ")
	}
	s.text = text[:len(text)-len(message)]
	return s, message
}

func isStamp(inside string) bool {
	return inside != "" && len(inside) < 40 && (isDigit(inside[len(inside)-1]) || inside[len(inside)-1] == 'Z') &&
		strings.ContainsAny(inside, ".:") && !strings.Contains(inside, "@")
}

// findMessage looks past a prefix of any other form for a driver and its device.
func findMessage(text string) (message string, ok bool) {
	for range 10 {
		word, rest, more := strings.Cut(text, " ")
		if !more {
			break
		}
		if chip.IsDriver(word) && kernlog.Parse(text).Address != "" || word == "NETDEV" {
			return text, true
		}
		text = rest
	}
	return "", false
}

func (kernelLog) offer(p *Parser, l line) *claim {
	s, message := cutStamp(l.text)
	if s.text == "" && strings.Count(l.text[:min(len(l.text), 32)], ":") >= 2 {
		s.text = dated.FindString(l.text)
		message = l.text[len(s.text):]
	}
	if s.text != "" && !strings.Contains(s.text, "kernel:") {
		if strings.Contains(message, ": ") && programTag.MatchString(message) {
			return &claim{read: func() { p.programLine(message, l) }}
		}
		if strings.HasPrefix(message, "(") {
			return nil // wget's last line
		}
	}
	if found, ok := findMessage(message); ok {
		message = found
	} else if s.text == "" && !unstamped(message) {
		return nil
	}
	l.text = message
	return p.wrappable(kernelFormat, l, func(text string) { p.kernelLine(s, text, l.Source) })
}

// signatures mark messages of interest that need not name a driver or a NIC.
var signatures = []string{
	"bad gso", "UDP: bad checksum", "hw csum failure", "suspect GRO", "Downshift occurred", "NETDEV WATCHDOG",
	"Detected Hardware Unit Hang", "not running at top speed", "igc: Failed to read reg", "tx_timeout: VSI_seid", "tx_timeout recovery level",
}

// unstamped reports whether a bare line is the kernel's. A mail's subject also begins with a driver's name.
func unstamped(text string) bool {
	if !strings.Contains(text, ":") {
		return false
	}
	m := kernlog.Parse(text)
	if _, isLink := m.Link(); isLink && kernlog.IsNICName(m.Interface) {
		return !strings.Contains(text, "link ok")
	}
	ofBus := (m.Driver == "usb" || m.Driver == "pci") && m.Address != ""
	return ofBus || m.Driver != "" && (m.Interface != "" || chip.IsDriver(m.Driver) && m.Address != "") ||
		m.Interface != "" && m.Timeout() || containsAny(text, signatures...) || bridgePort.MatchString(m.Body)
}

// programLine reads the one thing of use that other programs log.
func (p *Parser) programLine(message string, l line) {
	if strings.Contains(message, "device (") {
		if m := vlanDevice.FindStringSubmatch(message); m != nil {
			p.named(m[1])
			p.recognise(kernelFormat, l.Source)
		}
	}
}

func (p *Parser) kernelLine(s stamp, text string, at record.Source) {
	if head, _, dump := strings.Cut(text, "Unit Hang: "); dump {
		text = head + "Unit Hang:" // without the registers that follow
	}
	m := kernlog.Parse(text)
	ofNIC := chip.IsDriver(m.Driver) || m.Interface != "" && kernlog.IsNICName(m.Interface) || strings.HasPrefix(m.Body, "NETDEV WATCHDOG")
	bus, ofBus := m.Bus()
	if ofBus && m.Address != "" && (len(p.buses) < 4*maxKept || ofNIC) {
		p.buses[strings.Clone(m.Address)] = busLine{bus, at}
	}
	switch {
	case ofNIC:
		if m.Address != "" || m.Interface != "" {
			p.deviceLine(m, at)
		}
	case containsAny(text, signatures...):
		if m.Interface != "" {
			p.named(m.Interface)
		}
	default:
		p.otherLine(m, text, at)
		return
	}
	kept := record.LogLine{Text: text, Uptime: s.uptime, Source: at}
	if s.uptime == nil && strings.Contains(text, "ink ") {
		kept.Clock = parseClock(s.text)
	}
	p.log.Add(kept, m)
}

// parseClock gives the zero time if there is none. Syslog leaves out the year, which then is year 0.
func parseClock(prefix string) time.Time {
	text := clockTime.FindString(prefix)
	for _, layout := range []string{"Jan 2 15:04:05", "2006-01-02T15:04:05", time.DateTime} {
		if t, err := time.Parse(layout, text); err == nil {
			return t
		}
	}
	return time.Time{}
}

func (p *Parser) deviceLine(m kernlog.Message, at record.Source) {
	name := m.Interface
	// The name that a driver logs on finding a device may be another's by now.
	if _, _, found := m.Realtek(); found && m.Address != "" {
		name = ""
	}
	known := len(p.devices)
	d := p.find(name, m.Address, "")
	if len(p.devices) > known || d.Name == "" {
		d.nameFromLog = true
	}
	if d.nameFromLog && m.Interface != d.Name && validName.MatchString(m.Interface) {
		d.Name = strings.Clone(m.Interface)
	}
	if m.Driver != "pci" && m.Driver != "usb" {
		d.setDriver(m.Driver, at)
	}
	if name, xid, ok := m.Realtek(); ok && d.XID == "" {
		d.Chip, d.XID, d.Sources[record.FactChip] = name, xid, at
	}
	if link, ok := m.Link(); ok && link.Speed > 0 {
		d.logged, d.loggedAt, d.best = link, at, max(d.best, link.Speed)
	}
}

// otherLine reads what the rest of the kernel says that bears on a NIC.
func (p *Parser) otherLine(m kernlog.Message, text string, at record.Source) {
	switch {
	case strings.HasPrefix(text, "Linux version ") || strings.Contains(text, "ainted"):
		if v := oopsKernel.FindStringSubmatch(text); v != nil {
			p.kernel(v[1]+v[2], printed)
		}
	case strings.HasPrefix(m.Body, "port "):
		if port := bridgePort.FindStringSubmatch(m.Body); port != nil && kernlog.IsNICName(port[1]) {
			p.named(port[1]).Master = strings.Clone(m.Interface)
		}
	case m.Driver == "usb" && strings.Contains(m.Body, "idVendor"):
		if ids := usbIDs.FindStringSubmatch(m.Body); ids != nil {
			if _, ok := chip.ByID(ids[1] + ":" + ids[2]); ok {
				p.identify(m.Address, ids[1]+":"+ids[2], at)
			}
		}
	case m.Driver == "pci" && strings.Contains(m.Body, "class 0x020000"):
		if ids := pciIDs.FindStringSubmatch(m.Body); ids != nil {
			p.identify(m.Address, ids[1], at)
		}
	}
}

func (p *Parser) identify(address, id string, at record.Source) {
	d := p.find("", address, "")
	d.Bus.ID = id
	d.learn(record.FactChip, at)
}

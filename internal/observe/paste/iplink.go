package paste

import (
	"regexp"
	"strings"

	"github.com/nicsleuth/nicsleuth/internal/record"
)

var (
	ipTitle       = regexp.MustCompile(`^(?:\d+: )?([\w.-]+)(?:@[\w.-]+)?: (?:flags=\d+)?<([A-Z_,-]*)>|^([\w.-]+) Link encap:`)
	ipBrief       = regexp.MustCompile(`^([\w.-]+)(?:@[\w.-]+)? (UP|DOWN|UNKNOWN|LOWERLAYERDOWN)(?: ([0-9a-fx:]{17})(?: <.*)?| [\d.:a-f]+/\d+.*| <.*)?$`)
	ipAttribute   = regexp.MustCompile(`\b(mtu|master) (\S+)`)
	ipAddress     = regexp.MustCompile(`^(?:link/)?ether ([0-9a-f:]{17})`)
	ipColumns     = regexp.MustCompile(`^([RT]X)(?: errors)?: ((?:bytes|length|aborted) .*)`)
	ifconfigCount = regexp.MustCompile(`\b(packets|errors|overruns|frame)[: ](\d+)`)
	onlyFigures   = regexp.MustCompile(`^\d+(?: \d+)+$`)
)

// counterNames turns the columns of ip and ifconfig into the kernel's names.
var counterNames = map[string]string{
	"packets": "packets", "errors": "errors", "missed": "missed_errors", "overrun": "over_errors", "overruns": "fifo_errors",
	"crc": "crc_errors", "frame": "frame_errors", "fifo": "fifo_errors", "window": "window_errors",
}

// ipLink reads ip link and ip address, with -s and -brief, and ifconfig.
type ipLink struct {
	// listed is the device whose entry is being read. Those of containers and guests are skipped.
	listed    *device
	skip      bool
	direction string
	columns   []string
}

func (i *ipLink) finish(*Parser) { *i = ipLink{} }

func (i *ipLink) enter(p *Parser, name string, up bool) {
	*i = ipLink{skip: kindOf(name) == record.Veth}
	if !i.skip {
		i.listed = p.named(name)
		if up || i.listed.Link.Up == nil {
			i.listed.Link.Up = &up
		}
	}
}

func (i *ipLink) offer(p *Parser, l line) *claim {
	const format = "ip link"
	if m := ipTitle.FindStringSubmatch(l.text); m != nil {
		return p.wrappable(format, l, func(text string) {
			i.enter(p, m[1]+m[3], m[3] != "" || containsAny(m[2], "LOWER_UP", "RUNNING"))
			for _, a := range ipAttribute.FindAllStringSubmatch(text, -1) {
				switch {
				case i.skip:
				case a[1] == "mtu" && p.changes["mtu"] == "":
					fill(&i.listed.MTU, small(a[2]))
				case a[1] == "master" && validName.MatchString(a[2]):
					i.listed.Master = a[2]
					p.named(a[2])
				}
			}
		})
	}
	if m := ipBrief.FindStringSubmatch(l.text); m != nil {
		return p.wrappable(format, l, func(string) {
			if i.enter(p, m[1], !strings.HasSuffix(m[2], "DOWN")); !i.skip {
				i.listed.MAC = m[3]
			}
		})
	}
	if m := ipAddress.FindStringSubmatch(l.text); m != nil {
		return &claim{format, func() {
			if i.listed != nil {
				i.listed.MAC = m[1]
			}
		}}
	}
	if m := ipColumns.FindStringSubmatch(l.text); m != nil {
		return &claim{format, func() { i.direction, i.columns = m[1], strings.Fields(m[2]) }}
	}
	if i.columns != nil && onlyFigures.MatchString(l.text) {
		return &claim{format, func() {
			figures := strings.Fields(l.text)
			for n := range min(len(figures), len(i.columns)) {
				i.count(p, i.direction, i.columns[n], figures[n], l.Source)
			}
			i.columns = nil
		}}
	}
	if !hasPrefix(l.text, "RX packets", "RX errors ", "TX packets", "TX errors ") {
		return nil
	}
	return &claim{format, func() {
		for _, m := range ifconfigCount.FindAllStringSubmatch(l.text, -1) {
			i.count(p, l.text[:2], m[1], m[2], l.Source)
		}
	}}
}

func (i *ipLink) count(p *Parser, direction, column, figure string, at record.Source) {
	n, ok := whole(figure)
	if !ok || i.skip || counterNames[column] == "" {
		return
	}
	if i.listed == nil {
		i.listed = p.current()
	}
	p.count(i.listed, "if."+strings.ToLower(direction)+"_"+counterNames[column], n, at)
}

package passive

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/diagnose/known"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// logged picks lines from the device's log.
func (q *inquiry) logged(wanted func(logged) bool) (lines []record.LogLine) {
	for _, l := range q.log {
		if wanted(l) {
			lines = append(lines, l.LogLine)
		}
	}
	return lines
}

func occurrences(lines []record.LogLine) (n int) {
	for _, l := range lines {
		n += 1 + l.Repeats
	}
	return n
}

func times(n int) string {
	if n == 1 {
		return "once"
	}
	return fmt.Sprintf("%d times", n)
}

func howOften(lines []record.LogLine) string {
	if lines[len(lines)-1].PreviousBoot {
		return times(occurrences(lines)) + " in the previous boot"
	}
	return times(occurrences(lines))
}

func quote(lines []record.LogLine) []string { return []string{"Logged: " + lines[0].Text} }

func sources(lines []record.LogLine) (cited []record.Source) {
	for _, l := range lines {
		cited = append(cited, l.Source)
	}
	return cited
}

// drops lists the times that a link went down after it had been up. Many
// drivers log one "down" at boot before the first "up".
func (q *inquiry) drops() (lines []record.LogLine) {
	var up, previous bool
	for _, l := range q.log {
		link, ok := l.Link()
		if !ok {
			continue
		}
		// Where lines were left out, the order of those that stand for them is not to be trusted.
		if !*link.Up && (up && previous == l.PreviousBoot || l.Repeats > 0) {
			lines = append(lines, l.LogLine)
		}
		up, previous = *link.Up, l.PreviousBoot
	}
	return lines
}

// A link flaps if it drops this often within this time. A laptop that is
// suspended or unplugged a few times a day does not.
const (
	flapDrops  = 3
	flapWindow = record.Seconds(3600)
	// Addresses, bonds and MTUs are set up in this time, each with a drop.
	settling = record.Seconds(60)
)

func flapping(drops []record.LogLine) bool {
	drops = slices.DeleteFunc(slices.Clone(drops), func(l record.LogLine) bool { return l.Uptime != nil && *l.Uptime < settling })
	for first := range drops {
		n := 0
		for _, last := range drops[first:] {
			n += 1 + last.Repeats
			took := between(drops[first], last)
			if n >= flapDrops && took >= 0 && took <= flapWindow*record.Seconds(n)/flapDrops {
				return true
			}
		}
	}
	return false
}

// between is the time from one line to another: 0 if they do not say, and negative across a reboot.
func between(a, b record.LogLine) record.Seconds {
	if a.Uptime != nil && b.Uptime != nil {
		return *b.Uptime - *a.Uptime
	}
	return record.SecondsOf(b.Clock.Sub(a.Clock))
}

func (q *inquiry) flaps() {
	var text string
	drops, changes := q.drops(), q.count(carrierChanges)
	switch fell := changes.total / 2; {
	// Experiments drop the link themselves, in this run and in earlier ones.
	case !q.wired() || live(q.run):
		return
	case flapping(drops):
		text = "The link dropped " + howOften(drops) + "."
	case fell >= 10 && q.run.Host.Uptime > 0 && record.Seconds(fell) >= q.run.Host.Uptime/flapWindow:
		text = fmt.Sprintf("The link has dropped %d times since boot.", fell)
	default:
		return
	}
	q.see(known.Flaps, text, sources(drops)...)
	q.find(bySymptom, verdict.Finding{
		Cause: verdict.Cable, Strength: verdict.Possible, Headline: "The link keeps dropping.", Summary: text, Lines: sources(drops),
		Advice: "Unless it was unplugged or reconfigured, swap the cable. If that does not help, turn off EEE.",
	})
	q.suspectEEE(text, sources(drops))
}

// suspectEEE blames EEE, where it is in use, for a symptom of an idle link.
func (q *inquiry) suspectEEE(symptom string, lines []record.Source) {
	if active := q.device.Link.EEEActive; active != nil && *active {
		q.find(byObservation, verdict.Finding{
			Cause: verdict.EEE, Strength: verdict.Possible, Headline: "Energy-Efficient Ethernet may be upsetting the link.",
			Summary: symptom + " EEE is active, and some pairs of NIC and switch wake from it badly.",
			Lines:   append(q.cite(record.Fact(setting.EEE)), lines...),
			Remedy:  q.remedy(verdict.Workaround, record.Settings{setting.EEE: record.Off}),
		})
	}
}

func (q *inquiry) timeouts() {
	lines, counted := q.logged(func(l logged) bool { return l.Timeout() }), q.count(watchdogs)
	// e1000 also counts a timeout when it loses the link with frames still queued.
	if all := watchdogs.most(q.device.Change); all > counted.rise {
		q.note("The driver counted a transmit timeout %s between trials. The experiments dropped the link, which can cause that.",
			times(int(all-counted.rise)))
	}
	byLinkLoss := len(lines) == 0 && counted.total <= q.count(carrierChanges).total/2
	f := verdict.Finding{
		Cause: verdict.DriverBug, Strength: strength(counted.rise > 0 || !live(q.run) && !byLinkLoss),
		Headline: "The NIC stopped sending, and had to be reset.",
		Advice: "A timeout is a symptom with many causes. Try a newer kernel; then turn off TSO, EEE and ASPM one at a time. " +
			"If it goes on, report it to the driver's maintainers.",
	}
	switch {
	case len(lines) > 0:
		f.Summary = "The kernel logged a transmit timeout " + howOften(lines) + "."
		f.Evidence, f.Lines = quote(lines), sources(lines)
	case counted.total > 0:
		f.Summary, f.Lines = counted.String(), q.cite(record.Fact(counted.name))
	default:
		return
	}
	q.see(known.Timeout, f.Summary, f.Lines...)
	q.find(bySymptom, f)
}

// complaint is a message that means the same from any driver. One without a
// cause is harmless, and gets its advice as a note.
type complaint struct {
	pattern *regexp.Regexp
	cause   verdict.Cause
	// least is how often it must be logged to be more than a mishap; 0 means never.
	least            int
	headline, advice string
	remedy           record.Settings
}

var complaints = []complaint{
	{
		regexp.MustCompile(`hw csum failure`), verdict.RxChecksum, 2, "The NIC's checksum of a received packet was wrong.",
		"The kernel checked the packet again and found it good.", record.Settings{setting.RxChecksum: record.Off},
	},
	{
		regexp.MustCompile(`IO_PAGE_FAULT|DMAR:.*fault|tg3_stop_block timed out`), verdict.DriverBug, 1, "The NIC's DMA failed.",
		"Try a newer kernel. Turning the IOMMU off (intel_iommu=off or amd_iommu=off) has cured some, at a cost in protection.", nil,
	},
	{
		regexp.MustCompile(`PCI error \(cmd|PCIe link lost|Failed to read reg|pcie DMA r/w error`), verdict.DriverBug, 1,
		"The NIC stopped answering on its bus.", "Reseat the card, update the board's firmware, and try with ASPM off.", nil,
	},
	{
		// Anything after "Reset adapter" tells it from the next one.
		regexp.MustCompile(`Reset adapter.|PF reset issued|Malicious Driver Detection|Found a Tx that wasn't completed|TX stall detected`),
		verdict.DriverBug, 1, "The driver found the NIC stuck.", "Update the kernel and the NIC's firmware. If it goes on, report it.", nil,
	},
	{
		regexp.MustCompile(`Reset adapter$`), verdict.DriverBug, 0, "The driver reset the NIC.",
		"It also does that when the link drops with frames still queued. If the link was left alone, report it.", nil,
	},
	{
		regexp.MustCompile(`[TR]x status -71`), verdict.Bus, 3, "Transfers fail on the USB link.",
		"Try another USB port and cable, without a hub, and turn off USB power saving for this device.", nil,
	},
	{
		regexp.MustCompile(`rtl_\w+_cond == `), verdict.DriverBug, 0, "The chip was late in answering its driver.",
		"On its own this may be harmless. It often comes with transmit timeouts.", nil,
	},
	{pattern: regexp.MustCompile(`suspect GRO implementation`), advice: `The warning of a "suspect GRO implementation" is common on sound systems, and shows no fault by itself.`},
	{pattern: regexp.MustCompile(`kevent \d+ may have been dropped`), advice: `"kevent may have been dropped" means that the driver had already queued that work. It is not a lost packet.`},
	{pattern: regexp.MustCompile(`\btx busy\b`), advice: `"tx busy" only says that the transmit ring was full, as it is whenever the host outruns the NIC.`},
}

func (q *inquiry) complaints() {
	for _, c := range complaints {
		switch lines := q.logged(func(l logged) bool { return c.pattern.MatchString(l.Text) }); {
		case lines == nil:
		case c.cause == "":
			if !live(q.run) {
				q.notes = append(q.notes, c.advice)
			}
		default:
			q.find(bySymptom, verdict.Finding{
				Cause: c.cause, Strength: strength(c.least > 0 && occurrences(lines) >= c.least && !live(q.run)),
				Headline: c.headline, Summary: "The kernel logged this " + howOften(lines) + ".",
				Evidence: quote(lines), Lines: sources(lines), Advice: c.advice, Remedy: q.remedy(verdict.Workaround, c.remedy),
			})
		}
	}
}

package passive

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/diagnose/known"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// counterKind is one kind of event under the names that drivers give it.
type counterKind struct {
	title string
	names *regexp.Regexp
}

func kind(title, names string) counterKind {
	return counterKind{title, regexp.MustCompile(`(?i)^(?:if\.|port\.|mac_|mmc_|vport_)?(?:` + names + `)(?:_phy|\.nic)?$`)}
}

var (
	received = kind("received frames", `rx_?(?:packets|frames|pkts)|rx_ucast_packets|InPackets`)
	damaged  = kind("CRC errors", `(?:rx_)?(?:crc|fcs|align|alignment|symbol)(?:_err(?:ors?|s)?(?:_frames)?)?|rx_frame_(?:check_sequence_)?errors`)
	missed   = kind("missed frames", `rx_(?:missed|fifo|over)(?:_errors)?|rx_(?:overruns|no_buffer_count|no_dma_resources|out_of_buffer|`+
		`resource_errors|rrd_ov|fifo_overflow|total_ring_discards)|InDroppedDma`)
	pausesIn = kind("pause frames in", `rx_(?:flow_control_xoff|pause|pause_frames|pause_ctrl|pause_on|xoff_pause_rcvd|xoff_frames)|`+
		`link_xoff_rx|rx_link_xoff`)
	pausesOut = kind("pause frames out", `tx_(?:flow_control_xoff|pause|pause_frames|pause_ctrl|pause_on|xoff_sent|xoff_frames)|`+
		`link_xoff_tx|tx_link_xoff`)
	lateCollisions = kind("late collisions", `tx_(?:window_errors|abort_late_coll|late_col(?:lisions)?)`)
	sendErrors     = kind("send errors", `tx_errors`)
	receiveErrors  = kind("receive errors", `rx_errors`)
	watchdogs      = kind("transmit timeouts", `tx_timeout(?:_count)?`)
	carrierChanges = kind("link changes", `carrier_changes`)
)

// MissedFrames is the most received frames that any of these counters says found no room.
func MissedFrames(c record.Counters) uint64 { return missed.most(c) }

// PausesReceived is the most pause frames that any of these counters says came in.
func PausesReceived(c record.Counters) uint64 { return pausesIn.most(c) }

func (k counterKind) most(c record.Counters) (most uint64) {
	for name, n := range c {
		if k.names.MatchString(name) {
			most = max(most, n)
		}
	}
	return most
}

// count is the worst counter of a kind. Several names often count the same
// event, so they are not added up.
type count struct {
	name        string
	total, rise uint64
	// twice is set if there were two readings, so that rise is known.
	twice bool
	over  record.Seconds
}

// upsetLink reports whether the run's own changes may have dropped the link.
func (q *inquiry) upsetLink() bool {
	dropped := carrierChanges.most(q.device.Change) > 0
	upsets := func(p record.Probe) bool { return setting.DropsLink(p.Changes) || dropped && len(p.Changes) > 0 }
	return slices.ContainsFunc(q.run.Trials, func(t record.Trial) bool { return upsets(t.Probe) }) ||
		slices.ContainsFunc(q.run.Refusals, func(r record.Refusal) bool { return upsets(r.Probe) })
}

// rises gives what the counters gained through no doing of ours. A link that
// drops damages frames and strands queued ones, so then only the trials count.
func (q *inquiry) rises() record.Counters {
	d := q.device
	if !live(q.run) || len(d.Change) > 0 && !q.upsetLink() {
		return d.Change
	}
	rises := record.Counters{}
	for i := range q.run.Trials {
		t := &q.run.Trials[i]
		if d != q.run.Port() || len(t.Changes) > 0 && carrierChanges.most(t.Counters) > 0 {
			continue
		}
		for name, n := range t.Counters {
			rises[name] += n
		}
	}
	return rises
}

func (q *inquiry) count(k counterKind) (worst count) {
	d := q.device
	rises := q.rises()
	names := slices.AppendSeq(slices.Collect(maps.Keys(d.Counters)), maps.Keys(rises))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if !k.names.MatchString(name) {
			continue
		}
		rise, twice := rises[name]
		c := count{name, d.Counters[name] + rise, rise, twice, d.ChangeOver}
		if worst.name == "" || cmp.Or(cmp.Compare(c.rise, worst.rise), cmp.Compare(c.total, worst.total)) > 0 {
			worst = c
		}
	}
	return worst
}

func (c count) String() string {
	switch {
	case c.rise > 0 && c.over > 0:
		return fmt.Sprintf("%s rose by %d in %.3g s.", c.name, c.rise, float64(c.over))
	case c.rise > 0:
		return fmt.Sprintf("%s rose by %d between the readings.", c.name, c.rise)
	}
	return fmt.Sprintf("%s stands at %d since boot.", c.name, c.total)
}

// level is how much a counter's figures say.
type level int

const (
	negligible level = iota
	past             // it is high, but did not rise between two pasted readings or under our own load
	standing         // it is high, and nothing says when it rose
	rising
)

// weigh sets a counter against the frames received. share is the least part
// of those that matters; counted is false if they were not counted.
func (q *inquiry) weigh(c count, share float64) (l level, counted bool) {
	const leastRise, leastTotal = 10, 100
	frames := q.count(received)
	switch {
	case c.rise >= leastRise && float64(c.rise) >= share*float64(frames.rise):
		return rising, frames.rise > 0
	case c.total < leastTotal || float64(c.total) < share*float64(frames.total):
		return negligible, frames.total > 0
	case live(q.run) || c.twice && q.run.Kind == record.KindPaste:
		return past, frames.total > 0
	}
	return standing, frames.total > 0
}

func (q *inquiry) describe(c count) string {
	text, frames := c.String(), q.count(received)
	part, whole := c.total, frames.total
	if c.rise > 0 {
		part, whole = c.rise, frames.rise
	}
	if whole > 0 && part > 0 {
		text += fmt.Sprintf(" That is 1 in %.0f frames.", (float64(whole)+float64(part))/float64(part))
	}
	return text
}

func (q *inquiry) damagedFrames() {
	// Gigabit Ethernet's worst permitted bit error rate damages about one frame in a million.
	const tolerable = 1e-5
	c := q.count(damaged)
	level, counted := q.weigh(c, tolerable)
	if !q.wired() || level == negligible {
		return
	}
	if level == past {
		q.note("%v It is not rising now.", c)
		return
	}
	q.seeCount(known.CRC, c)
	f := verdict.Finding{
		Cause: verdict.Cable, Strength: strength(level == rising || counted || c.total >= 1000),
		Headline: "Frames arrive damaged.", Summary: q.describe(c),
		Details: verdict.Details{Direction: record.Receive}, Lines: q.cite(record.Fact(c.name)),
		Advice: "Swap the cable or the optics, then try another port of the switch.",
	}
	if l := q.device.Link; l.Autoneg != nil && !*l.Autoneg && l.Speed < record.Gbit && l.Duplex == record.FullDuplex {
		f.Cause, f.Remedy = verdict.Duplex, q.renegotiate()
		f.Advice = "This end is forced to full duplex, so a negotiating partner has fallen back to half. Let both ends negotiate."
	}
	q.find(byObservation, f)
}

func (q *inquiry) seeCount(s known.Sign, c count) {
	q.see(s, c.String(), q.cite(record.Fact(c.name))...)
}

func (q *inquiry) missedFrames() {
	const tolerable = 1e-3
	c := q.count(missed)
	level, counted := q.weigh(c, tolerable)
	if level == negligible {
		return
	}
	// Any receiver that is offered more than it can take misses frames, and
	// TCP finds its rate that way. Under our own load only an experiment can tell.
	if live(q.run) {
		q.suspects = append(q.suspects, verdict.RxRing)
		return
	}
	if level == past {
		q.note("%v It is not rising now.", c)
		return
	}
	q.seeCount(known.Missed, c)
	size, _ := q.device.Settings[setting.RxRing].Int()
	most := q.device.Maximum[setting.RxRing]
	canGrow := size > 0 && most > size
	untold := size == 0 && q.run.Kind == record.KindPaste
	if level == standing && !canGrow && !untold {
		q.note("%s The receive ring cannot be made larger, so the host took frames too slowly.", q.describe(c))
		return
	}
	f := verdict.Finding{
		Cause: verdict.RxRing, Strength: strength(canGrow && (level == rising || counted || c.total >= 10_000) || untold && level == rising),
		Headline: "The NIC drops frames for want of room.", Summary: q.describe(c),
		Details: verdict.Details{Direction: record.Receive}, Lines: q.cite(record.Fact(c.name), record.Fact(setting.RxRing)),
	}
	switch {
	case canGrow:
		f.Evidence = []string{fmt.Sprintf("Its receive ring holds %d frames, and could hold %d.", size, most)}
		f.Remedy = q.remedy(verdict.Fix, record.Settings{setting.RxRing: record.Number(min(most, max(4096, 2*size)))})
		f.Advice = "Resizing a ring drops the link for a few seconds."
	case untold:
		f.Advice = "'ethtool -g' shows whether the receive ring can be made larger."
	default:
		f.Advice = "The ring cannot be made larger. Look for a busy core, power saving or a slow bus, or turn on flow control."
	}
	if out := q.count(pausesOut); out.rise > 0 {
		f.Evidence = append(f.Evidence, "It also asks the other end to wait: "+out.String())
	}
	q.find(byObservation, f)
}

// pauseFrames goes by the rise alone. A large total may be years of a link doing its job.
func (q *inquiry) pauseFrames() {
	const leastRise = 100
	in, out := q.count(pausesIn), q.count(pausesOut)
	if live(q.run) {
		if in.rise >= leastRise {
			q.suspects = append(q.suspects, verdict.Pause)
		}
		return
	}
	if in.rise >= leastRise {
		_, slow := q.slowTest(record.Send)
		q.find(byObservation, verdict.Finding{
			Cause: verdict.Pause, Strength: strength(slow),
			Headline: "The other end keeps asking this NIC to stop sending.", Summary: in.String(),
			Details: verdict.Details{Direction: record.Send}, Lines: q.cite(record.Fact(in.name)),
			Remedy: q.remedy(verdict.Workaround, record.Settings{setting.PauseRx: record.Off}),
			Advice: "It may have good reason, such as a slower hop. Ignoring it then turns the waiting into loss.",
		})
	}
	if out.rise >= leastRise && !q.saw(known.Missed) {
		q.find(bySymptom, verdict.Finding{
			Cause: verdict.Pause, Strength: verdict.Possible,
			Headline: "This NIC keeps asking the other end to stop sending.", Summary: out.String(),
			Details: verdict.Details{Direction: record.Receive}, Lines: q.cite(record.Fact(out.name)),
			Advice: "It does that when the host takes frames too slowly. Try a larger receive ring, and look for a busy core.",
		})
	}
}

package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/counter"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/evidence"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/known"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/threshold"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
)

// count is a counter with its meaning. Those of a device's queues are added up under one name.
type count struct {
	counter.Meaning
	name string
	// fact is the name that a paste's line is filed under.
	fact        record.Fact
	total, rise uint64
	// twice is set if there were two readings, so that rise is known.
	twice bool
	over  record.Seconds
}

// counts gives the device's counters other than those of ordinary work, in the order of their names.
func (j *judge) counts() []count {
	if j.counted != nil {
		return j.counted
	}
	d, rises := j.NIC, j.rises()
	totals := record.Counters{}
	for _, part := range []record.Counters{d.Counters, rises} {
		for name, n := range part {
			totals[name] += n
		}
	}
	totals, origin := counter.Fold(totals)
	rises, _ = counter.Fold(rises)
	j.counted = []count{}
	for _, name := range slices.Sorted(maps.Keys(totals)) {
		if m := counter.Classify(d.Driver, origin[name]); m.Kind != counter.Activity {
			rise, twice := rises[name]
			c := count{m, name, record.Fact(origin[name]), totals[name], rise, twice, d.ChangeOver}
			if d.Counters[origin[name]]+d.Change[origin[name]] == c.total {
				c.name = origin[name] // one queue has it all
			}
			j.counted = append(j.counted, c)
		}
	}
	return j.counted
}

// worst gives the counter that rose most, or else the largest. Several names
// often count the same event, so they are not added up.
func (j *judge) worst(wanted func(count) bool) (worst count) {
	for _, c := range j.counts() {
		if wanted(c) &&
			(worst.name == "" || cmp.Or(cmp.Compare(c.rise, worst.rise), cmp.Compare(c.total, worst.total)) > 0) {
			worst = c
		}
	}
	return worst
}

// count is the worst counter of a kind. An empty direction stands for any.
func (j *judge) count(kind counter.Kind, direction record.Direction) count {
	return j.worst(func(c count) bool { return c.Is(kind, direction) })
}

const (
	carrierChanges = "if.carrier_changes"
	kernelDropped  = "if.rx_dropped"
	qdiscDropped   = "qdisc.drops"
)

func (j *judge) named(name string) count {
	return j.worst(func(c count) bool { return c.name == name })
}

// upsetLink reports whether the run's own changes may have dropped the link.
func (j *judge) upsetLink() bool {
	dropped := j.NIC.Change[carrierChanges] > 0
	mayDropLink := func(p record.Probe) bool { return setting.DropsLink(p.Changes) || dropped && len(p.Changes) > 0 }
	return slices.ContainsFunc(j.Run.Trials, func(t record.Trial) bool { return mayDropLink(t.Probe) }) ||
		slices.ContainsFunc(j.Run.Refusals, func(r record.Refusal) bool { return mayDropLink(r.Probe) })
}

// flooded reports whether we sent more than the host can take, of which any host counts drops.
func (j *judge) flooded() bool {
	return slices.ContainsFunc(j.Run.Trials, evidence.Overloads)
}

// rises gives what the counters gained through no doing of ours. A link that
// drops damages frames and strands queued ones, so then only the trials count.
func (j *judge) rises() record.Counters {
	d := j.NIC
	if !j.Live || len(d.Change) > 0 && !j.upsetLink() && !j.flooded() {
		return d.Change
	}
	rises := record.Counters{}
	for i := range j.Run.Trials {
		t := &j.Run.Trials[i]
		if d != j.Run.Port() || len(t.Changes) > 0 && t.Counters[carrierChanges] > 0 || evidence.Overloads(*t) {
			continue
		}
		for name, n := range t.Counters {
			rises[name] += n
		}
	}
	return rises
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

// traffic counts the packets that a counter is to be set against.
func (j *judge) traffic(c count) count {
	if j.NIC == j.host.NIC {
		return j.stackCount(stackTraffic[c.name])
	}
	if c.Direction != "" {
		return j.count(counter.Packets, c.Direction)
	}
	in, out := j.count(counter.Packets, record.Receive), j.count(counter.Packets, record.Send)
	return count{total: in.total + out.total, rise: in.rise + out.rise}
}

// weigh sets a counter against the traffic. share is the least part of that
// which matters; counted is false if the traffic was not counted.
func (j *judge) weigh(c count, share float64) (l level, counted bool) {
	frames := j.traffic(c)
	switch {
	case c.rise >= threshold.LeastRise && float64(c.rise) >= share*float64(frames.rise), j.cameInSpells(c):
		return rising, frames.rise > 0
	case c.total < threshold.LeastTotal || float64(c.total) < share*float64(frames.total):
		return negligible, frames.total > 0
	case j.Live || c.twice && j.Run.Kind == record.KindPaste && c.rise == 0:
		return past, frames.total > 0
	}
	return standing, frames.total > 0
}

// lossBar is the share of dropped packets that matters.
func (j *judge) lossBar() float64 {
	if j.says(record.SaysLoss) {
		return threshold.ComplainedOf
	}
	return threshold.Missed
}

// present reports whether a counter is high and not known to be old. One that is old gets a note.
func (j *judge) present(c count, l level) bool {
	if l != negligible {
		j.account(c)
	}
	if l == past {
		j.note("%v It is not rising now.", c)
	}
	return l > past
}

// account marks every counter of c's meaning as one that a rule has spoken for.
func (j *judge) account(c count) { j.accounted = append(j.accounted, c.Meaning) }

// shareOf is a counter's part of the packets, or 0 if those were not counted.
func shareOf(part, packets uint64) float64 {
	if packets == 0 {
		return 0
	}
	return float64(part) / (float64(part) + float64(packets))
}

func (j *judge) describeCount(c count) string {
	frames := j.traffic(c)
	part := shareOf(c.total, frames.total)
	if c.rise > 0 {
		part = shareOf(c.rise, frames.rise)
	}
	if part > 0 {
		return fmt.Sprintf("%v That is 1 in %.0f frames.", c, 1/part)
	}
	return c.String()
}

func (j *judge) seeCount(s known.Sign, c count) { j.observe(s, c.String(), j.cite(c.fact)...) }

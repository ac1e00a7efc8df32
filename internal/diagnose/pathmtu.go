package diagnose

import (
	"fmt"
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// smallMTU passes any path: IPv4 guarantees more than this.
const smallMTU = 400

// gotThrough reports whether packets of a size arrived at any time in a trial.
// A measured window alone can fall within one retransmission timeout, but no
// sender gets beyond its first window unless its packets are acknowledged.
func (t trial) gotThrough(mtu int) bool {
	const firstWindow = 48 // packets; Linux sends 10, and tuned routes some more
	fresh := t.Total
	if t.Load.Direction == record.Send && t.WholeLoss != nil {
		fresh -= t.WholeLoss.Retransmitted
	}
	return t.Delivered > record.Bytes(10*mtu) || fresh > record.Bytes(firstWindow*mtu)
}

// blackHole finds the largest packet that gets through, where full-sized ones vanish.
func (q *inquiry) blackHole(l *lane) bool {
	mss, headers := q.run.Framing(l.now.first().Transfer)
	good, bad := smallMTU, max(mss+headers, q.run.Devices[0].MTU)
	if !l.now.stalled() || l.now.count(func(t trial) bool { return t.gotThrough(bad) }) == len(l.now) {
		return false
	}
	if q.found(verdict.MTU) {
		return true
	}
	base := l.condition
	// A virtual path carries TSO packets whole, and may judge them by their whole length.
	if port := q.run.Port(); l.sending() && q.mayChange() && base.device == "" {
		tso := off(setting.TSO4, setting.TSO6)(situation{now: port.Settings})
		if !slices.Contains(port.Fixed, setting.TSO4) {
			base = base.with("", tso)
		}
	}
	var tried sample
	family := l.now.first().Family
	passes := func(mtu, n int) bool {
		c := base
		c.load.MaxSeg, c.load.Time = mtu-family.Headers(), max(0.03, 2*l.now.minRTT())
		s := q.ask(c.probe(stepPathMTU), n)
		tried = append(tried, s...)
		return len(s) == n && s[n-1].gotThrough(mtu)
	}
	if !passes(good, 1) {
		return false
	}
	for bad-good > 1 && !q.waiting() {
		mtu := (good + bad) / 2
		// On a path that also loses packets, a size can fail once by chance.
		if passes(mtu, 1) || !l.now.far() && passes(mtu, 2) {
			good = mtu
		} else {
			bad = mtu
		}
	}
	if !passes(good, 2) || passes(bad, 2) || passes(bad, 3) {
		return false
	}
	f := verdict.Finding{
		Cause: verdict.MTU, Strength: verdict.Confirmed, Interface: q.run.Devices[0].Name,
		Headline: fmt.Sprintf("Packets larger than %d bytes vanish on the path.", good),
		Summary: fmt.Sprintf("%s stalls at MTU %d. Packets of %d bytes get through and packets of %d do not, and nothing reports that back.",
			l.verb(), q.run.Devices[0].MTU, good, bad),
		Details: verdict.Details{Direction: l.load.Direction, PathMTU: good},
		Advice:  "Give every hop the same MTU, or let ICMP \"too big\" messages through. Until then, lower this interface's MTU.",
		Remedy:  q.remedy(verdict.Workaround, q.run.Devices[0].Name, record.Settings{setting.MTU: record.Number(good)}),
		Trials:  slices.Concat(l.now, tried).indexes(),
	}
	if l.untested {
		f.Strength = verdict.Likely
	}
	q.find(f)
	return true
}

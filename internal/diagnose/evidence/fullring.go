package evidence

import "github.com/nicsleuth/nicsleuth/internal/record"

// StepFullRing files a trial of so many connections that the transmit ring fills. Saved runs hold this name.
const StepFullRing record.Step = "full-ring"

// FullRing is that trial. TCP lets one connection queue only a few packets, so a driver's code that stops its queue
// and wakes it again may otherwise never run.
func FullRing() record.Probe {
	const streams, time = 64, 0.7
	return record.Probe{Step: StepFullRing, Load: record.Load{Direction: record.Send, Streams: streams, Time: time}}
}

// FullRingStops gives those of them in which sending stopped.
func (set *Set) FullRingStops() Sample {
	return set.Trials.Where(func(t Trial) bool { return t.Step == StepFullRing && (t.Stalled() || t.Hung > 0) })
}

// Overloads reports whether a trial sent more than the link or the host can take, so that its drops say nothing.
func Overloads(t record.Trial) bool { return t.Load.Traffic == record.Flood || t.Step == StepFullRing }

package evidence

import (
	"slices"
	"strconv"

	"github.com/nicsleuth/nicsleuth/internal/diagnose/threshold"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/record/mix"
	"github.com/nicsleuth/nicsleuth/internal/stats"
)

// StepBack sends bulk TCP the other way, on the ports of a trigger. Saved runs hold this name.
const StepBack record.Step = "other-way"

// Stops gives the trials of mixed traffic at whose end the link carried nothing.
func (set *Set) Stops() Sample {
	return set.Trials.Where(func(t Trial) bool { return t.Exchanges != nil && t.Outcome == record.Stalled })
}

// Had reports whether an exploring trial really made an exchange with a value.
func (set *Set) Had(dimension, value string) bool {
	return set.had(record.Send, dimension, value) || set.had(record.Receive, dimension, value)
}

// SawAnswers reports whether the peer told which of the handshakes that failed it had answered.
func (set *Set) SawAnswers() bool {
	return set.had(record.Receive, mix.ByProtocol, "syn") || set.Run.Options.Direction == record.Send && set.ExploredUDP()
}

func (set *Set) had(direction record.Direction, dimension, value string) bool {
	for _, log := range set.Explored().Logs() {
		fates := log.Fates(direction)
		for _, c := range log.Columns {
			for i := 0; c.Name == dimension && i < len(fates); i++ {
				if c.At(i) == value && record.Fate(fates[i:i+1]) != record.NotMade {
					return true
				}
			}
		}
	}
	return false
}

// MayBeAcknowledgements reports whether the trigger's data mostly arrived, and only the word of that was missing.
// When the word that a copy was needless is lost as well, that passes for lost data.
func (t Trigger) MayBeAcknowledgements() bool {
	fates := t.Fresh.Fates()
	return t.Counts == record.Resent || t.Counts == record.SlowAck ||
		t.Terms.Of(mix.ByFlow) != nil && fates[record.Resent] > fates[record.Lost]
}

// Back gives the trials that tell lost acknowledgements from late data, on the flows of a trigger. They take the
// acknowledgements' way, and have the same ports and so the same queue. One port may be named by chance, so there are
// several.
func (t Trigger) Back() (probes []record.Probe) {
	ports := t.Terms.Of(mix.ByFlow)
	for i := 0; ports != nil && t.MayBeAcknowledgements() && i <= threshold.Recurring; i++ {
		port, _ := strconv.ParseUint(ports[i%len(ports)], 10, 16) // only a damaged run has anything else
		probes = append(probes,
			record.Probe{Step: StepBack, Load: record.Load{Direction: t.Direction.Opposite(), LocalPort: uint16(port)}})
	}
	return probes
}

// MadeBack gives those of them that the run has.
func (set *Set) MadeBack(t Trigger) Sample {
	probes := t.Back()
	return set.Trials.Where(func(made Trial) bool {
		return made.Step == StepBack && slices.ContainsFunc(probes, func(p record.Probe) bool { return p.Load == made.Load })
	})
}

// mixedFrameLoss is the most that the exploring trials leave room for, or 0 if there were none in that direction.
func (set *Set) mixedFrameLoss(direction record.Direction) float64 {
	var all stats.Count
	for _, log := range set.Explored().Logs() {
		fates := log.Fates(direction)
		for i := range min(len(fates), len(log.Frames)) {
			if fate := record.Fate(fates[i : i+1]); fate != record.NotMade {
				if all.Of += float64(log.Frames[i]); fate == record.Lost {
					all.Hit++
				}
			}
		}
	}
	if all.Of == 0 {
		return 0
	}
	return stats.Counted([]stats.Count{all}, 1).High
}

package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nicsleuth/nicsleuth/internal/diagnose/evidence"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/known"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/threshold"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/trigger"
	"github.com/nicsleuth/nicsleuth/internal/kernlog"
	"github.com/nicsleuth/nicsleuth/internal/plaintext"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

const reportAdvice = "Try another kernel, and report it to the driver's maintainers."

// deadNIC reports a NIC that the test traffic stopped for good.
func (j *judge) deadNIC() {
	deaths := j.NIC.Deaths
	if len(deaths) > 0 && deaths[0].Trial == record.BeforeTheRun {
		if deaths = deaths[1:]; len(deaths) == 0 {
			j.foundStopped()
		} else {
			j.remark("The NIC had already stopped before the run, which restarted it.")
		}
	}
	if len(deaths) == 0 {
		j.stoppedByMixedTraffic()
		j.stoppedByFullRing()
		return
	}
	revive := fmt.Sprintf("sudo ip link set %s down && sudo ip link set %[1]s up", shellName(j.NIC))
	f := verdict.Finding{
		Cause: verdict.DriverBug, Strength: verdict.Likely,
		Headline: "The test traffic stops the NIC until it is restarted.",
		Summary: fmt.Sprintf("It stopped sending %s. The link stayed up, and the driver did not reset it.",
			times(len(deaths))),
		Details: verdict.Details{Direction: record.Send, Symptom: verdict.Hang, Episodes: len(deaths)},
		Advice:  reportAdvice,
	}
	for _, d := range deaths {
		if d.Trial >= 0 && d.Trial < len(j.Run.Trials) {
			f.Trials = append(f.Trials, d.Trial)
		}
	}
	if deaths[0].Early {
		f.Headline = "The test traffic stops the NIC."
		f.Summary = "It stopped sending as the run was ending, so the run restarted it without waiting for the driver to."
	}
	stillDead := !deaths[len(deaths)-1].Revived
	cured := slices.IndexFunc(j.own(), func(c *claim) bool { return c.Strength == verdict.Confirmed && c.Remedy != nil })
	if cured >= 0 && !stillDead {
		c := j.own()[cured]
		c.Evidence, c.Details.Symptom = slices.Insert(c.Evidence, 0, f.Summary+" The run restarted it each time."),
			verdict.Hang
		return
	}
	if stillDead {
		f.Headline = "The test traffic has stopped the NIC, and it is still stopped."
		f.Advice = "Bring it back with '" + revive + "'; routes that were added by hand are lost by that. " +
			"With --disruptive, a run restarts it by itself and looks for the setting that avoids this."
		j.follow = rerun(j.Run, true)
	}
	if deaths[len(deaths)-1].Unsure && len(deaths) == 1 {
		f.Strength, f.Headline = verdict.Possible, "The test traffic may have stopped the NIC."
		f.Summary = "The next hop answered before the test, and now answers nothing, though the link is up. " +
			"It may also be the other end that has stopped."
	}
	if j.nameLastValues(&f); len(j.set.FullRingStops()) > 0 {
		f.Details.Trigger = fullRingTrigger
	}
	c := j.find(byTrials, f)
	c.Headline, c.Advice, c.urgent, c.signs = f.Headline, f.Advice, stillDead, append(c.signs, known.Stall)
	c.Details.Trigger = cmp.Or(f.Details.Trigger, c.Details.Trigger)
}

// foundStopped reports a link that was silent until the run restarted the NIC, and that did not stop again.
// That resets the switch's port too, so once is no proof against the driver.
func (j *judge) foundStopped() {
	const headline = "Nothing got through until the run restarted the NIC."
	j.leaveOpen("%s The test traffic did not stop it again.", headline)
	j.find(byTrials, verdict.Finding{
		Cause: verdict.DriverBug, Strength: verdict.Possible, Headline: "The NIC seems to have stopped before the run.",
		Summary: headline + " The port of the switch may also have been stuck.",
		Details: verdict.Details{Symptom: verdict.Hang, Episodes: 1},
		Advice:  "Leave 'nicsleuth watch' running, to record what comes before the next stop.",
	})
}

// stoppedByMixedTraffic reports a link that carried nothing for seconds, and was not found dead afterwards.
func (j *judge) stoppedByMixedTraffic() {
	stops := j.set.Stops()
	if len(stops) == 0 {
		return
	}
	f := verdict.Finding{
		Cause: verdict.Selective, Strength: strength(len(stops) >= threshold.Recurring), Trials: stops.Indexes(),
		Headline: "Mixed traffic stops the link for seconds.",
		Summary:  fmt.Sprintf("Nothing got through for over 3 s. That happened %s.", times(len(stops))),
		Details:  verdict.Details{Symptom: verdict.Hang, Episodes: len(stops)}, Advice: selectiveAdvice,
	}
	if stops.Count(func(t evidence.Trial) bool { return t.Hung > 0 || t.Counters["if.tx_timeout"] > 0 }) > 0 {
		f.Cause, f.Strength, f.Details.Direction = verdict.DriverBug, verdict.Likely, record.Send
		f.Headline, f.Advice = "Mixed traffic stops the NIC until the driver resets it.", reportAdvice
	}
	if j.nameLastValues(&f); f.Strength == verdict.Possible {
		j.leaveOpen("The link stopped once during mixed traffic. Run again to see whether that was chance.")
	}
	c := j.find(byTrials, f)
	c.Headline, c.Details.Trigger, c.urgent = f.Headline, f.Details.Trigger, f.Strength == verdict.Likely
}

const fullRingTrigger = "many connections at once, which fill the transmit ring"

// stoppedByFullRing reports sending that stopped under many connections, and came back.
func (j *judge) stoppedByFullRing() {
	stops := j.set.FullRingStops()
	if len(stops) == 0 {
		return
	}
	if len(stops) < threshold.Recurring {
		j.leaveOpen("Sending stopped once under %s. Run again to see whether that was chance.", fullRingTrigger)
		return
	}
	f := verdict.Finding{
		Cause: verdict.Selective, Strength: verdict.Likely, Trials: stops.Indexes(), Advice: selectiveAdvice,
		Headline: "Sending stops under " + fullRingTrigger + ".", Summary: "That happened " + times(len(stops)) + ".",
		Details: verdict.Details{Direction: record.Send, Symptom: verdict.Hang, Episodes: len(stops)},
		Evidence: []string{
			fmt.Sprintf("To repeat it: nicsleuth measure %s --parallel %d", target(j.Run), stops[0].Load.Streams),
		},
	}
	if stops.Count(func(t evidence.Trial) bool { return t.Hung > 0 }) > 0 || len(j.peek(kernlog.Hang)) > 0 {
		f.Cause, f.Advice = verdict.DriverBug, reportAdvice
	}
	c := j.find(byTrials, f)
	c.Headline, c.Details.Trigger = f.Headline, fullRingTrigger
}

// nameLastValues gives a finding what mixed traffic was sending as the link stopped, if that is when it did.
func (j *judge) nameLastValues(f *verdict.Finding) {
	suspects, shared := trigger.BeforeStop(j.set.Stops().Logs())
	var words []string
	for _, terms := range suspects {
		words = append(words, terms.Words())
		f.Evidence = append(f.Evidence, fmt.Sprintf("To send only %s: nicsleuth measure %s --mix %s",
			terms.Words(), target(j.Run), plaintext.Shell(terms.String())))
	}
	if f.Details.Trigger = strings.Join(words, "; or "); shared {
		f.Summary += " Each stop came with the first " + f.Details.Trigger + "."
	} else if words != nil {
		f.Summary += " The last traffic before the stop was " + f.Details.Trigger + "."
	}
}

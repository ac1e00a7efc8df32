package rules

import (
	"fmt"
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/diagnose/evidence"
	"github.com/nicsleuth/nicsleuth/internal/diagnose/threshold"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/stats"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// shaper finds a limit that this host's own qdisc sets.
func (j *judge) shaper(st *evidence.Stage) bool {
	f := verdict.Finding{
		Cause: verdict.PathLimit, Headline: "A traffic shaper on this host limits sending.",
		Details: verdict.Details{Limit: st.Now.Mean(), End: verdict.LocalEnd},
		Advice:  "See 'tc qdisc show'. The NIC is not the limit.",
	}
	switch allows := j.Run.ShaperAllows(st.Now.First().Transfer); {
	case !st.Sending():
		return false
	case allows > 0 && st.Now.Best() >= threshold.ShaperReached*allows:
		f.Summary = fmt.Sprintf("The shaper allows %s.", allows)
	case allows == 0 && st.Now.Counters()["qdisc.overlimits"] > 0 && st.Now.QueuedAtNIC():
		f.Summary = "The interface's qdisc is holding packets back."
	default:
		return false
	}
	return j.infer(st, f)
}

// sameHop puts slow receiving down to the hop that was found to hold sending back.
func (j *judge) sameHop(st *evidence.Stage) bool {
	return st.HeldLikeSending() && j.shownByTrials(verdict.PathLimit) && j.infer(st, verdict.Finding{
		Cause: verdict.PathLimit, Headline: "Something beyond this NIC is slower than the link.",
		Summary: "That is the rate to which sending is held too.", Details: verdict.Details{Limit: st.Now.Mean()},
	})
}

// perConnection finds traffic that is limited for each connection and not in all.
func (j *judge) perConnection(st *evidence.Stage) bool {
	if !j.has(st, evidence.Parallel, verdict.PathLimit) || !st.ParallelIsFaster() {
		return false
	}
	if end := st.BusyEnd(); end != "" {
		// More connections also win a larger share of busy cores.
		return j.blameProcessor(st, end, "One connection does not get enough processor time.")
	}
	if j.shownByTrials(verdict.SocketBuffer) {
		return true // the peer's buffers, which we cannot see, are probably like ours
	}
	parallel := st.Studied(evidence.Parallel)
	advice := "Look for a per-flow limit in a firewall, a cloud network or the peer, or use several connections."
	if !st.Sending() {
		advice += " A small send buffer at the peer looks the same from here."
	}
	return j.infer(st, verdict.Finding{
		Cause: verdict.PathLimit, Headline: "Each connection is limited, but the NIC can do more.",
		Summary: fmt.Sprintf("Four connections together reach %s.", parallel.Mean()),
		Details: verdict.Details{Limit: st.Now.Mean()}, Advice: advice,
	}, parallel)
}

func (j *judge) pathLimit(st *evidence.Stage, pushed evidence.Sample) {
	f := verdict.Finding{
		Cause: verdict.PathLimit, Headline: "Something beyond this NIC is slower than the link.",
		Summary: "More connections get no more, and no queue stays at this NIC.",
		Details: verdict.Details{Limit: st.Now.Mean()},
		Advice:  "Look for a slower hop, a rate limit, traffic that shares the path, or a slow NIC at the peer; a nearer peer tells which.",
	}
	if pushed.QueuedAtNIC() {
		f.Summary = "More connections get no more, though this NIC then sends at its line rate."
	}
	mss, headers := j.Run.Framing(st.Now.First().Transfer)
	for _, speed := range record.EthernetSpeeds {
		if g := evidence.Gain(record.LineRate(speed, mss, headers), st.Now.Rate()); g > -threshold.HopBelow && g < threshold.HopAbove {
			f.Evidence = append(f.Evidence, fmt.Sprintf("That is just what a hop of %s carries.", speed.Nominal()))
		}
	}
	f.Evidence = append(j.peersShare(st), f.Evidence...)
	if gateway := j.Run.Peer.Gateway; gateway != "" {
		f.Evidence = append(f.Evidence, "The traffic passes through the router "+gateway+".")
	}
	j.infer(st, f, pushed)
}

// streams finds traffic that is limited for each connection and not in all.
func (j *judge) streams() {
	tests := j.FirstTests()
	for _, one := range tests {
		for _, other := range tests {
			if one.Load.Direction != other.Load.Direction || !stats.Exceeds(other.Rate(), one.Rate(), threshold.PastedParallelGain) ||
				one.Rate() == 0 || one.Resent() >= threshold.PastedLoss || one.Load.Pace > 0 {
				continue
			}
			f := verdict.Finding{Strength: verdict.Likely, Details: verdict.Details{Direction: one.Load.Direction, Limit: one.Goodput}}
			citeTrials(&f, one, other)
			switch {
			case one.Buffer > 0 && one.Buffer != other.Buffer && one.Load.Streams == other.Load.Streams:
				f.Cause, f.Headline = verdict.SocketBuffer, "A fixed socket buffer holds the test back."
				f.Summary = fmt.Sprintf("With a window of %v: %v. Otherwise: %v.", one.Buffer, one, other)
				f.Advice = windowAdvice
			case one.Load.Streams <= 1 && other.Load.Streams > 1 && !j.explained():
				f.Cause, f.Headline = verdict.PathLimit, "Each connection is limited, not the NIC."
				f.Summary = fmt.Sprintf("One stream reached %v, and %d reached %v.", one, other.Load.Streams, other)
				f.Advice = "Clouds cap each flow. A busy core or a small window looks the same."
				j.find(byObservation, f)
				f.Cause, f.Strength, f.Headline = verdict.CPU, verdict.Possible, "One core may be the limit."
				f.Summary, f.Advice = "One connection is handled by one core at each end.", ""
			default:
				continue
			}
			j.find(byObservation, f)
		}
	}
}

// slowerHop finds goodput that sits at the line rate of a slower link.
func (j *judge) slowerHop() {
	hop := evidence.Plateau(j.Fastest())
	if hop == 0 || len(j.Tests) == 0 || j.explained() {
		return
	}
	t := j.Tests[slices.IndexFunc(j.Tests, func(t evidence.Trial) bool { return t.Goodput == j.Fastest() })]
	f := verdict.Finding{
		Cause: verdict.PathLimit, Strength: verdict.Likely, Details: verdict.Details{Limit: t.Goodput},
		Headline: "Something on the path runs at " + hop.Nominal() + ".",
		Summary:  fmt.Sprintf("%v is the line rate of such a link, and this one runs at %s.", t.Goodput, j.Speed().Nominal()),
		Advice:   "Check the peer's own link and every switch between. Hosts in different subnets or VLANs go through the router.",
		Lines:    j.cite(record.FactSpeed),
	}
	switch {
	case t.Load.Pace > 0 || t.Resent() >= threshold.PastedLoss:
		return
	case j.Speed() > hop && j.Wired():
	case j.Speed() == 0 && hop < record.Gbit && (j.PortSpeed == 0 || j.PortSpeed > hop):
		f.Cause, f.Strength = verdict.LinkSpeed, verdict.Possible
		f.Summary = fmt.Sprintf("%v is the line rate of such a link. It may be this NIC's, the peer's or one between.", t.Goodput)
	default:
		return
	}
	citeTrials(&f, t)
	j.find(byObservation, f)
}

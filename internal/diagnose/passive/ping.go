package passive

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/nicsleuth/nicsleuth/internal/diagnose/known"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

const pingStep record.Step = "ping"

// lossyPing is true of a path that answers, but not always. The last ping
// before Ctrl-C is often counted as lost.
func lossyPing(p record.Ping) bool {
	return p.Lost >= 2 && p.Lost < p.Sent && float64(p.Lost) >= 0.01*float64(p.Sent)
}

// unanswered reports whether pings were sent, and none was refused or answered.
func (q *inquiry) unanswered() bool {
	return len(q.echoes) > 0 && !slices.ContainsFunc(q.echoes, func(p record.Ping) bool { return p.Lost < p.Sent || p.MTU > 0 })
}

// pingsAsTransfers lets pings before and after a change be compared like any other traffic.
func (q *inquiry) pingsAsTransfers() (transfers []transfer) {
	const enough = 10
	for _, p := range q.echoes {
		if p.Sent >= enough && p.Lost != 1 {
			t := record.Trial{Source: p.Source}
			t.Step, t.Changes, t.Point = pingStep, p.Changes, record.Value(p.Target+" "+strconv.Itoa(p.Size))
			t.Loss = &record.Loss{Sent: record.Bytes(p.Sent), Retransmitted: record.Bytes(p.Lost)}
			transfers = append(transfers, transfer{&t, -1})
		}
	}
	return transfers
}

func (q *inquiry) pings() {
	q.pingSizes()
	for _, p := range q.echoes {
		if !lossyPing(p) {
			continue
		}
		share := float64(p.Lost) / float64(p.Sent)
		text := fmt.Sprintf("%d of %d pings were lost (%s).", p.Lost, p.Sent, record.Percent(share))
		q.see(known.PingLoss, text, p.Source)
		if q.explained() {
			return
		}
		q.suspectEEE(text, []record.Source{p.Source})
		q.find(bySymptom, verdict.Finding{
			Cause: verdict.PathLoss, Strength: verdict.Possible, Headline: "Packets are being lost.", Summary: text,
			Lines:  []record.Source{p.Source},
			Advice: "Ping a host on the same switch. Routers answer pings grudgingly, and loss on an idle link points to power saving.",
		})
	}
}

// pingSizes finds large pings that fail where smaller ones pass.
func (q *inquiry) pingSizes() {
	var passed, failed record.Ping
	for _, p := range q.echoes {
		// A packet above this host's own MTU is rightly refused.
		if p.Sent == 0 || p.Lost < p.Sent || p.Size < 1000 || p.Size > max(q.device.MTU, 1500) && p.MTU >= 1500 || failed.Size > 0 && p.Size >= failed.Size {
			continue
		}
		failed = p
	}
	for _, p := range q.echoes {
		if p.Lost < p.Sent && p.Size < failed.Size && p.Size >= passed.Size && p.Target == failed.Target {
			passed = p
		}
	}
	f := verdict.Finding{
		Cause: verdict.MTU, Strength: verdict.Likely, Headline: "Large packets do not get through.", Advice: mtuAdvice,
		Lines: []record.Source{passed.Source, failed.Source},
	}
	switch {
	case failed.MTU > 0:
		f.Strength, f.Headline, f.Details.PathMTU = verdict.Possible, "The path's MTU is lower than usual.", failed.MTU
		f.Summary = fmt.Sprintf("Packets above %d bytes are refused. TCP copes with that, unless the refusal is filtered out.", failed.MTU)
	case passed.Sent > 0:
		f.Summary = fmt.Sprintf("Pings of %d bytes are answered, and those of %d vanish.", passed.Size, failed.Size)
		if failed.Size == passed.Size+1 {
			f.Details.PathMTU = passed.Size
		}
	case failed.Sent > 0:
		f.Strength, f.Summary = verdict.Possible, fmt.Sprintf("Pings of %d bytes vanish. No smaller ones were tried.", failed.Size)
	default:
		return
	}
	q.find(byObservation, f)
}

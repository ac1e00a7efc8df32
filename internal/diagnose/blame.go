package diagnose

import (
	"fmt"
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// blame turns a confirmed cure into a finding. It may come upon a smaller cure, and returns the one that stands.
func (q *inquiry) blame(l *lane, c *cure) (*verdict.Finding, *cure) {
	change := setting.Describe(c.changes())
	f := verdict.Finding{
		Cause: c.options[0].cause, Strength: verdict.Confirmed, Interface: q.deviceName(c.condition.device),
		Details: verdict.Details{Direction: l.load.Direction, PValue: c.p, Loss: c.without.loss()},
		Trials:  slices.Concat(c.without, c.with).indexes(),
		Remedy:  q.remedy(c.options[0].kind, c.condition.device, c.changes()),
	}
	trouble := "is slow"
	without, with := q.under(l.condition), q.under(c.condition) // as the table pools them
	f.Summary = fmt.Sprintf("%s reaches %s; with %s, %s.", l.verb(), without.mean(), change, with.mean())
	if c.without.loss() >= lossLimit/10 && c.with.loss() < c.without.loss()/2 {
		trouble = "loses packets"
		f.Summary = fmt.Sprintf("%s reaches %s and %s is retransmitted; with %s, %s and %s.",
			l.verb(), without.mean(), without.retransmitted(), change, with.mean(), with.retransmitted())
	}
	f.Headline = fmt.Sprintf("%s %s %s.", l.verb(), trouble, c.options[0].while)
	f.Evidence = []string{fmt.Sprintf("The difference held over %d fresh pairs of trials in random order (p = %.2g).", len(c.with), c.p)}
	if len(c.options) > 1 {
		f.Evidence = append(f.Evidence, "No single change cures it; each of these is needed.")
	}
	if after := q.symptom(c.with); after == lossy || after == slow && trouble == "is slow" {
		f.Remedy.Kind = verdict.Partial
	}

	// A cure that drags an earlier, partial one along makes it needless.
	q.findings = slices.DeleteFunc(q.findings, func(earlier *verdict.Finding) bool {
		return earlier.Remedy != nil && earlier.Interface == f.Interface && implies(c.changes(), earlier.Remedy.Settings)
	})
	finding := q.find(f)
	if f.Cause == verdict.TSO && len(c.options) == 1 {
		c = q.studyTSO(l, c, finding)
	}
	return finding, c
}

func (q *inquiry) remedy(kind verdict.RemedyKind, device string, changes record.Settings) *verdict.Remedy {
	r := &verdict.Remedy{Kind: kind, Settings: changes.With(nil), Commands: setting.Commands(q.deviceName(device), changes)}
	delete(r.Settings, setting.CPULatency) // the host's, not the NIC's
	return r
}

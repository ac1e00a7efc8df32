package compare

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/nicsleuth/nicsleuth/internal/record"
)

// Name is that of the run with a number.
func (r *Result) Name(run int) string { return r.Runs[run-1].Name }

// Speed says what became of goodput: "10% slower", "3.2 times as fast".
func (c Change) Speed() string {
	switch {
	case c.Goodput == Unclear:
		return "no clear difference"
	case c.Share == nil:
		return "faster"
	case c.Share.Mean >= 1:
		return fmt.Sprintf("%.1f times as fast", 1+c.Share.Mean)
	case c.Share.Mean < -0.99:
		return "over 99% slower"
	case c.Goodput == Better:
		return record.Percent(c.Share.Mean) + " faster"
	}
	return record.Percent(math.Abs(c.Share.Mean)) + " slower"
}

// Losing says what became of loss, or nothing if that is not clear.
func (c Change) Losing() string {
	return map[Trend]string{Better: "less loss", Worse: "more loss"}[c.Loss]
}

// claim is something said of a run, set against another.
type claim struct{ against, text string }

// onceAgainst writes claims as sentences, naming the other run only where it changes.
func onceAgainst(claims []claim) string {
	var text string
	for i, c := range claims {
		if i > 0 && c.against == claims[i-1].against {
			text = strings.TrimSuffix(text, ". ") + "; "
		} else {
			text += "Against " + c.against + ", "
		}
		text += c.text + ". "
	}
	return strings.TrimSpace(text)
}

// summary is the answer in a few sentences.
func (r *Result) summary() string {
	claims, compared := r.baselineClaims()
	if r.Groups != nil && compared {
		var names []string
		for _, odd := range r.Odd {
			names = append(names, r.Name(odd.Run))
		}
		if names == nil {
			return fmt.Sprintf("None of the %d runs stands out.", len(r.Runs))
		}
		return fmt.Sprintf("Standing out among %d runs: %s.", len(r.Runs), strings.Join(names, ", "))
	}
	for _, o := range r.Overlays {
		for _, c := range o.Curves[1:] {
			compared = compared || len(c.Trends) > 0
			var parts []string
			for _, way := range [][2]string{{string(Better), "faster"}, {string(Worse), "slower"}} {
				if n := c.Trends[Trend(way[0])]; n > 0 {
					parts = append(parts, fmt.Sprintf("%s at %d", way[1], n))
				}
			}
			if parts != nil {
				claims = append(claims, claim{r.Name(o.Curves[0].Run), fmt.Sprintf("%s is %s of %d values of %s", r.Name(c.Run),
					strings.Join(parts, " and "), c.Trends[Better]+c.Trends[Worse]+c.Trends[Unclear], o.Setting)})
			}
		}
	}
	switch {
	case claims != nil:
		return onceAgainst(claims)
	case compared:
		return "There is no clear difference between the runs."
	}
	return "The runs have no measurement in common."
}

func (r *Result) baselineClaims() (claims []claim, compared bool) {
	for _, c := range r.Conditions {
		if c.Changes != nil {
			continue
		}
		for _, row := range c.Rows[1:] {
			compared = true
			how := []string{row.Change.Speed(), "with " + row.Change.Losing()}
			if row.Change.Losing() == "" {
				how = how[:1]
			}
			if row.Change.Goodput == Unclear {
				how = slices.Delete(how, 0, 1)
			}
			if len(how) > 0 {
				claims = append(claims, claim{r.Name(c.Rows[0].Run), fmt.Sprintf("%s %ss %s", r.Name(row.Run), c.Direction, strings.Join(how, ", "))})
			}
		}
	}
	return claims, compared
}

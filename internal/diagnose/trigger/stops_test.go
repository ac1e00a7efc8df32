package trigger

import (
	"slices"
	"strings"
	"testing"

	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/record/mix"
)

// stoppedBy is the log of a trial on a link that dies at the first exchange with some values.
func stoppedBy(t *testing.T, killer mix.Terms, number int) *record.Exchanges {
	t.Helper()
	load := record.Load{Mix: record.Mix{Only: "buffers=one,few"}, Time: 1, Pace: record.Gbit}
	s, err := mix.Plan(load, mix.Reach{Usual: record.IPv4, Datagram: true}, number)
	if err != nil {
		t.Fatal(err)
	}
	var fates strings.Builder
	fate := record.Arrived
	for i, step := range s.Steps {
		if has(valuesAt(&s.Log, i), killer) {
			fate = record.Stuck
		}
		if step.Protocol == mix.UDP {
			fates.WriteString(string(record.NotMade)) // the peer's report never comes
		} else {
			fates.WriteString(string(fate))
		}
	}
	s.Log.Sent = fates.String()
	return &s.Log
}

func has(values, wanted mix.Terms) bool {
	return !slices.ContainsFunc(wanted, func(t mix.Term) bool { return !values.Name(t.Dimension, t.Values[0]) })
}

func TestTheValuesThatStopALinkAreAmongTheLast(t *testing.T) {
	for _, text := range []string{"buffers=few length=12", "mark=ecn3", "options=small-mss packets=segmented"} {
		// Whether three stops share only the cause is up to their schedules.
		const draws = 12
		killer, shrunk := mix.Read(text), 0
		for draw := range draws {
			var logs []*record.Exchanges
			for stop := range 3 {
				logs = append(logs, stoppedBy(t, killer, 3*draw+stop))
				got, shared := BeforeStop(logs)
				// Half of a pair is all that can be said, if the link has never carried it without the other.
				fits := func(s mix.Terms) bool { return has(s, killer) || shared && has(killer, s) }
				if !slices.ContainsFunc(got, fits) || shared && stop == 0 {
					t.Errorf("%s, after %d stops: got %v, shared %v", text, len(logs), got, shared)
				}
				if shared && stop == 2 {
					shrunk++
				}
			}
		}
		if t.Logf("%s: %d of %d shrank", text, shrunk, draws); 2*shrunk < draws {
			t.Error("that is too few")
		}
	}
	if got, _ := BeforeStop([]*record.Exchanges{{Sent: "..-."}, {}}); got != nil {
		t.Errorf("a link that answered to the end gave %v", got)
	}
}

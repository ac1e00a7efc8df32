package trigger

import (
	"testing"

	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/record/mix"
)

// A stock server takes no datagrams, and delays its acknowledgement of a lone short segment.
func TestAHeldFrameShowsInSlowAcknowledgements(t *testing.T) {
	s, err := mix.Plan(record.Load{Time: 3, Pace: record.Gbit}, mix.Reach{Usual: record.IPv4}, 0)
	if err != nil {
		t.Fatal(err)
	}
	for values, want := range map[string]string{"silence-after=8ms": "silence-after=8ms", "packets=single length=3": ""} {
		s.Log.Sent = ""
		for i := range s.Steps {
			fate := record.Arrived
			if i%3 == 0 && has(valuesAt(&s.Log, i), mix.Read(values)) {
				fate = record.SlowAck
			}
			s.Log.Sent += string(fate)
		}
		got := ""
		if all := Suspects([]*record.Exchanges{&s.Log}); len(all) > 0 && all[0].Strong() {
			got = all[0].Terms.String()
		}
		if got != want {
			t.Errorf("slow acknowledgements of %s gave %q", values, got)
		}
	}
}

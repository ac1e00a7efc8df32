package meter

import (
	"testing"
	"time"

	"github.com/nicsleuth/nicsleuth/internal/record"
)

func TestSparseTrialAllowsForRoundTrips(t *testing.T) {
	load := record.Load{Traffic: record.Sparse, Gap: 0.006, Time: 0.36}
	for _, rtt := range []time.Duration{50 * time.Microsecond, 10 * time.Millisecond, 25 * time.Millisecond} {
		exchanges, limit := sparsePlan(load, rtt)
		// 60 silences, and 80 round trips with the warm ones.
		if needed := 360*time.Millisecond + 80*rtt; exchanges != 60 || limit < needed {
			t.Errorf("at %v: %d exchanges in %v, want 60 in %v or more", rtt, exchanges, limit, needed)
		}
	}
	if _, limit := sparsePlan(load, 600*time.Millisecond); limit > 3*time.Second {
		t.Errorf("over a satellite a trial may take %v, want 3 s at most", limit)
	}
}

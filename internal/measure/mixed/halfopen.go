package mixed

import (
	"context"
	"slices"
	"time"

	"github.com/nicsleuth/nicsleuth/internal/observe/sockets"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/record/mix"
)

// halfOpen collects the SYNs whose answers the client did not take up. To the client, a lost SYN and a lost answer
// look alike. They are matched to steps by time, since NAT changes the ports.
type halfOpen struct {
	stop context.CancelFunc
	done chan struct{}
	// came holds their times in the schedule. blind is set if the kernel did not list them.
	came  []time.Duration
	blind bool
}

// watchHalfOpen watches a port, at which a SYN that leaves at the schedule's start would come at began.
func watchHalfOpen(ctx context.Context, port uint16, began time.Time) *halfOpen {
	// Each is listed for a second.
	const interval = 400 * time.Millisecond
	ctx, stop := context.WithCancel(ctx)
	h := &halfOpen{stop: stop, done: make(chan struct{})}
	go func() {
		defer close(h.done)
		for last := false; !last && !h.blind; {
			select {
			case <-ctx.Done():
				last = true
			case <-time.After(interval):
			}
			came, seen := sockets.HalfOpen(port)
			// A flood from elsewhere leaves ours unknown.
			h.blind = !seen || len(h.came)+len(came) > mix.MostSteps
			for _, at := range came {
				h.came = append(h.came, at.Sub(began))
			}
		}
	}()
	return h
}

// enter ends the watch, and gives each SYN the fate that it had if its connection was not made. h may be nil.
func (h *halfOpen) enter(steps []mix.Step, fates []record.Fate) {
	if h == nil {
		return
	}
	h.stop()
	<-h.done
	for i, s := range steps {
		switch {
		case s.Protocol != mix.SYN || h.blind:
		case slices.ContainsFunc(h.came, func(at time.Duration) bool { return (at - s.At()).Abs() < mix.SYNGap/2 }):
			fates[i] = record.Arrived
		default:
			fates[i] = record.Lost
		}
	}
}

// Package mixed follows a schedule of mixed traffic, for both ends of a trial. Every fate is read from the
// kernel's own counts and clocks, so a program that waits for a core does not pass for a slow link.
package mixed

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nicsleuth/nicsleuth/internal/measure/pattern"
	"github.com/nicsleuth/nicsleuth/internal/measure/sock"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/record/mix"
)

const (
	// A step that is overdue is left out.
	overdue = 3 * time.Millisecond
	// mostCatchUp is what one pause between steps may be cut short by.
	mostCatchUp = 500 * time.Microsecond
	// The payload of one frame and that of one packet are at most these.
	mostFrame, mostPacket = 9000, 64000
)

// End is one end's part in a schedule.
type End struct {
	Steps []mix.Step
	// Rate is the one that the schedule was drawn for.
	Rate record.Rate
	// Sends is set if this end sends the steps. It always receives, and the client always opens the new connections.
	Sends bool
	// Flows has nil for a connection that could not be made.
	Flows []*net.TCPConn
	// Injectors has, for each flow, what sends its packets with a long first buffer. The server has none.
	Injectors []*Injector
	// UDP may be nil. Datagram is the payload of a full one.
	UDP      *net.UDPConn
	Datagram int
	// Groups is nil unless the other end is on the link. Stop closes it.
	Groups *Groups
	// Cores are those that the steps name. The server has none.
	Cores []int
	// Connect makes a new connection, and says how that went. It is nil at the server.
	Connect func(ipv6 bool) record.Fate
	// Listening is the port to which those come. It is 0 at the client.
	Listening uint16
}

// Pack writes steps for the other end.
func Pack(steps []mix.Step) []byte {
	packed, _ := binary.Append(nil, binary.BigEndian, steps) // a Step has a fixed size
	return packed
}

// Unpack reads what Pack wrote, and refuses a schedule beyond the limits.
func Unpack(packed []byte) ([]mix.Step, error) {
	size := binary.Size(mix.Step{})
	if len(packed)%size != 0 || len(packed)/size > mix.MostSteps {
		return nil, fmt.Errorf("a schedule is up to %d steps of %d bytes", mix.MostSteps, size)
	}
	steps := make([]mix.Step, len(packed)/size)
	if _, err := binary.Decode(packed, binary.BigEndian, steps); err != nil {
		return nil, err
	}
	// The last step may come after the longest silence.
	if slices.ContainsFunc(steps, func(s mix.Step) bool { return s.At() > mix.Longest+2*time.Second }) {
		return nil, errors.New("the schedule is too long")
	}
	return steps, nil
}

// Run is an End at work.
type Run struct {
	End
	fates   []record.Fate
	flows   []flow
	awaited []awaited
	fills   map[byte][]byte
	inbox   inbox
	// halfOpen is nil at the client.
	halfOpen *halfOpen
	// nextGroup is the earliest step that may go to a group, whatever the schedule says.
	nextGroup time.Duration
	sending   sync.WaitGroup
	draining  sync.WaitGroup
	// Bytes is the payload that this end sent. It may be read after Wait.
	Bytes record.Bytes
}

// Prepare does all that takes time, so that both ends can then start at once. The caller has to call Stop, and then
// to close the connections.
func (e End) Prepare() *Run {
	e.Datagram = min(max(e.Datagram, mix.LeastDatagram), mostFrame)
	r := &Run{End: e, fates: slices.Repeat([]record.Fate{record.NotMade}, len(e.Steps)), fills: map[byte][]byte{}}
	for _, s := range e.Steps {
		if r.fills[s.Fill] == nil {
			r.fills[s.Fill] = bytes.Repeat([]byte{s.Fill}, mostPacket)
		}
	}
	pattern.At(0, 0) // it is made at its first use, which must not delay a step
	for _, conn := range e.Flows {
		r.flows = append(r.flows, newFlow(conn))
	}
	if e.UDP != nil {
		r.listen()
	}
	return r
}

// Start begins to follow the schedule.
func (r *Run) Start(ctx context.Context) {
	began := time.Now()
	if r.Listening != 0 && slices.ContainsFunc(r.Steps, func(s mix.Step) bool { return s.Protocol == mix.SYN }) {
		r.halfOpen = watchHalfOpen(ctx, r.Listening, began.Add(r.roundTrip()))
	}
	if r.Sends || r.Connect != nil {
		r.sending.Go(func() { r.follow(ctx, began) })
	}
}

func (r *Run) follow(ctx context.Context, began time.Time) {
	pin := newPin()
	defer pin.release()
	// free is when the latest step that was taken has left the wire, and late how long after its time it was taken.
	var free, late time.Duration
	for i, s := range r.Steps {
		if !r.Sends && s.Protocol != mix.SYN {
			continue
		}
		if s.Protocol != mix.SYN && int(s.Core) < len(r.Cores) {
			pin.moveTo(r.Cores[s.Core])
		}
		due := began.Add(s.At() - r.lead(s))
		// A sender that is behind catches up by little, or its steps would run together as a burst that is not in the log.
		if !r.sleepUntil(ctx, due.Add(max(late-min((s.At()-free)/2, mostCatchUp), 0))) {
			return
		}
		if time.Since(due) > overdue {
			late = 0
			continue
		}
		free, late = s.At()+s.WireTime(r.Rate), time.Since(due)
		switch {
		case s.Protocol == mix.TCP && int(s.Flow) < len(r.flows):
			r.sendTCP(i)
		case s.Protocol == mix.UDP && r.UDP != nil:
			r.sendUDP(i)
		case s.Protocol == mix.SYN && r.Connect != nil:
			r.sending.Go(func() { r.fates[i] = r.Connect(s.IPv6) })
		}
	}
	// What was sent last gets as long as the rest.
	r.sleepUntil(ctx, time.Now().Add(record.StuckAfter+r.roundTrip()))
	for i := range r.flows {
		r.settle(&r.flows[i], true)
	}
}

// lead is how much earlier the client takes a step. The server begins first, so on a short path the first frame that
// the client sent after a silence would always be an acknowledgement, whose loss does not show. So they take turns.
func (r *Run) lead(s mix.Step) time.Duration {
	const turn, lead = 400 * time.Millisecond, 2 * time.Millisecond
	if r.Connect == nil || s.At()/turn%2 == 1 {
		return 0
	}
	return lead
}

// sleepUntil looks after the exchanges in flight meanwhile. It reports false if ctx has ended.
func (r *Run) sleepUntil(ctx context.Context, due time.Time) bool {
	for next := r.findOverdue(); ctx.Err() == nil && time.Until(due) > 0; next = r.findOverdue() {
		sock.Nap(min(time.Until(due), next))
	}
	return ctx.Err() == nil
}

// Wait returns once this end has sent everything, and the last of it has had time to arrive.
func (r *Run) Wait() { r.sending.Wait() }

// Stop ends the receiving, which the other end's Wait has to precede.
func (r *Run) Stop() Report {
	r.Wait()
	for _, conn := range r.inbox.sockets {
		_ = conn.SetReadDeadline(time.Now()) // a closed socket ends its reader too
	}
	r.draining.Wait()
	r.Groups.Close()
	received := r.received()
	r.halfOpen.enter(r.Steps, received)
	return Report{Sent: spell(r.fates), Received: spell(received)}
}

// shape gives a step's frames and the payload of each, where a full one has so many bytes.
func shape(s mix.Step, full int) (frames, length int) {
	if frames, length = int(s.Frames), min(full, mostFrame); s.Length > 0 {
		length = min(int(s.Length), length)
	}
	if s.Protocol == mix.UDP {
		length = max(length, mix.LeastDatagram)
	}
	if s.To != mix.Unicast {
		frames = 1
	}
	if s.Segmented {
		frames = min(frames, mostPacket/max(length, 1))
	}
	return frames, length
}

// payload is n bytes of a step's, which never change.
func (r *Run) payload(index, n int) []byte {
	if s := r.Steps[index]; s.Fill != mix.RandomFill {
		return r.fills[s.Fill][:n]
	}
	const stride = 1009
	return pattern.At(record.Bytes(index*stride), n)
}

// mark sets the DSCP and ECN bits. An IPv6 socket can carry either IP version, so both are set.
func mark(fd int, class uint8) {
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_TOS, int(class))        // fails only on a closed socket
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_TCLASS, int(class)) // and this on one of IPv4
}

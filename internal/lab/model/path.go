package model

import (
	"math/rand/v2"
	"time"

	"github.com/nicsleuth/nicsleuth/internal/lab/chip"
	"github.com/nicsleuth/nicsleuth/internal/lab/packet"
	"github.com/nicsleuth/nicsleuth/internal/record"
)

// mostHeld bounds the memory that one direction's frames can take.
const mostHeld = 256 << 20

// Path is what lies between the two NICs. Each direction has its own copy.
type Path struct {
	// Rate, if not 0, is a hop with a drop-tail queue of Buffer bytes.
	Rate   record.Rate
	Buffer record.Bytes
	// Traffic is the mean rate that others take from that hop.
	Traffic   record.Rate
	RoundTrip time.Duration
	Loss      float64 // the chance for each frame
	MTU       int     // if not 0, larger packets vanish without an ICMP error
}

// GROFaults strike a receiver while its GRO is on.
type GROFaults struct {
	Loss      float64       // the chance for each frame
	FrameTime time.Duration // the least that each frame takes
}

// PathCounters count one direction's frames by their fate.
type PathCounters struct {
	Delivered  uint64 `json:"delivered"`
	Lost       uint64 `json:"lost"`
	Overflowed uint64 `json:"overflowed"`
	TooBig     uint64 `json:"too_big"`
	LostInGRO  uint64 `json:"lost_in_gro"`
}

// Swing draws the next spell of competing traffic: its rate, evenly from
// nothing to twice the mean, and how long it lasts, 30 to 300 ms.
func Swing(random *rand.Rand, mean record.Rate) (record.Rate, time.Duration) {
	return mean * record.Rate(2*random.Float64()), time.Duration(30+random.IntN(270)) * time.Millisecond
}

// route carries frames in one direction, from a chip to the other end's stack.
type route struct {
	Path
	faults    GROFaults
	receiver  *nic
	random    *rand.Rand
	watch     func(frame []byte, at time.Duration) // sees frames arrive; may be nil
	coalescer *packet.Coalescer
	counters  PathCounters
	queue     queue
	// alwaysJoin coalesces even with GRO off, which then only lifts the faults.
	alwaysJoin bool

	// earliest is the caller's real time. Frames are dated earlier while the
	// model catches up, which must not shorten the round trip.
	earliest              time.Duration
	hopFree, receiverFree time.Duration
	taken                 record.Rate
	takenUntil            time.Duration
}

// carry decides a frame's fate as it leaves the sender.
func (r *route) carry(frame []byte, at time.Duration) {
	if r.MTU > 0 && len(frame)-packet.EthernetHeader > r.MTU {
		r.counters.TooBig++
		return
	}
	at, fits := r.hop(len(frame), at)
	switch {
	case !fits || r.queue.bytes > mostHeld:
		r.counters.Overflowed++
		return
	case chip.Happens(r.random, r.Loss):
		r.counters.Lost++
		return
	}
	if r.RoundTrip > 0 {
		at = max(at, r.earliest) + r.RoundTrip/2
	}
	if r.faults.FrameTime > 0 && r.receiver.features.GRO {
		r.receiverFree = max(at, r.receiverFree) + r.faults.FrameTime
		at = r.receiverFree
	}
	r.queue.push(frame, at)
}

// hop gives the time at which a frame leaves the slow hop, unless its queue is full.
func (r *route) hop(size int, at time.Duration) (time.Duration, bool) {
	if r.Rate == 0 {
		return at, true
	}
	if queued := max(r.hopFree-at, 0).Seconds() * float64(r.Rate) / 8; queued > float64(r.Buffer) {
		return 0, false
	}
	start := max(at, r.hopFree)
	if r.Traffic > 0 && start >= r.takenUntil {
		rate, lasts := Swing(r.random, r.Traffic)
		r.taken, r.takenUntil = min(rate, 0.9*r.Rate), start+lasts
	}
	r.hopFree = start + chip.FrameTime(size, r.Rate-r.taken)
	return r.hopFree, true
}

// deliver hands the receiver every frame that is due.
func (r *route) deliver(now time.Duration) {
	for due, ok := r.queue.due(); ok && due <= now; due, ok = r.queue.due() {
		frame := r.queue.pop()
		if r.watch != nil {
			r.watch(frame, due)
		}
		switch gro := r.receiver.features.GRO; {
		case gro && chip.Happens(r.random, r.faults.Loss):
			r.counters.LostInGRO++
			continue
		case gro || r.alwaysJoin:
			r.coalescer.Add(frame)
		default:
			r.receiver.stack.Deliver(packet.Packet{Data: frame})
		}
		r.counters.Delivered++
	}
	r.coalescer.Flush()
}

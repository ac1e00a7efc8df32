package chip

import (
	"math/rand/v2"
	"time"

	"github.com/nicsleuth/nicsleuth/internal/record"
)

// Faults are the ways in which a chip can be broken. The zero value is sound.
// No fault shows in anything that a driver can read.
type Faults struct {
	TSOLoss TSOLoss
	// BadChecksum is the chance that a checksum which the chip computes is wrong.
	BadChecksum float64
	// GatherLoss is the chance of losing a frame whose packet came in several buffers.
	GatherLoss float64
	// FrameTime is the least time that any frame takes, and SegmentTime the
	// least that one cut from a TSO packet takes.
	FrameTime, SegmentTime time.Duration
}

// Position says which part of a TSO packet is lost.
type Position string

// The positions.
const (
	First       Position = "first"
	Last        Position = "last"
	Any         Position = "any" // one segment, drawn evenly
	WholePacket Position = "whole-packet"
)

// TSOLoss loses part of some of the packets that the chip segments.
type TSOLoss struct {
	Chance  float64 // for each packet
	At      Position
	Above   int           // spares packets of this many segments or fewer
	Family  record.Family // spares the other IP version, if set
	SpareV3 bool          // spares packets that came in Realtek's V3 descriptors
}

// strike picks the segments to lose, from the first index up to the second.
func (l TSOLoss) strike(random *rand.Rand, segments int, ipv6, v3 bool) (from, to int) {
	spared := segments <= max(l.Above, 1) || l.SpareV3 && v3 || l.Family != "" && ipv6 != (l.Family == record.IPv6)
	if spared || !Happens(random, l.Chance) {
		return 0, 0
	}
	switch l.At {
	case WholePacket:
		return 0, segments
	case Last:
		from = segments - 1
	case Any:
		from = random.IntN(segments)
	}
	return from, from + 1
}

// Happens draws an event that has the given chance.
func Happens(random *rand.Rand, chance float64) bool { return chance > 0 && random.Float64() < chance }

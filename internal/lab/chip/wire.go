package chip

import (
	"math"
	"time"

	"github.com/nicsleuth/nicsleuth/internal/record"
)

const (
	// framing is the preamble, frame check sequence and gap around each frame.
	framing = 24
	// slot is the bytes that a collision takes to be noticed.
	slot = 64
)

// Wire carries one frame at a time. The two ends of a half-duplex link share one.
type Wire struct {
	Speed record.Rate
	free  time.Duration
	last  *engine
}

// FrameTime is how long a frame of the given size occupies a wire.
func FrameTime(size int, speed record.Rate) time.Duration {
	return nanoseconds(float64(size+framing) * 8e9 / float64(speed))
}

func nanoseconds(n float64) time.Duration { return time.Duration(math.Round(n)) }

// reserve gives a frame the first free time at or after ready.
func (w *Wire) reserve(sender *engine, size int, ready time.Duration) (start, end time.Duration) {
	start = max(ready, w.free)
	if w.last != sender && ready < w.free {
		// Both ends had something to send: a collision, and a slot of back-off.
		start += 2 * FrameTime(slot, w.Speed)
	}
	w.free, w.last = start+FrameTime(size, w.Speed), sender
	return start, w.free
}

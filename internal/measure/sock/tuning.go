package sock

import (
	"errors"
	"fmt"
	"math"
	"net"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/nicsleuth/nicsleuth/internal/record"
)

// ErrTuning marks a socket option that the kernel refused.
var ErrTuning = errors.New("the kernel refused a socket option")

// Tuning is what a trial asks of one socket. The zero value asks nothing.
type Tuning struct {
	Interface  string
	MaxSeg     int
	Congestion []string // the first that the kernel allows is used
	Pace       record.Rate
	Window     int // in segments, for DiscardInWindow
	// Persistent repeats a lone lost segment several times at the first timeout, and only then backs off.
	Persistent bool
}

// Control suits net.Dialer. MaxSeg has to be set before the SYN, which carries
// it to the peer and so limits both directions.
func (t Tuning) Control(_, _ string, raw syscall.RawConn) error { return controlRaw(raw, t.set) }

// Apply tunes a socket that is already connected.
func (t Tuning) Apply(conn *net.TCPConn) error { return With(conn, t.set) }

func (t Tuning) set(fd int) error {
	if t.Interface != "" {
		if err := unix.BindToDevice(fd, t.Interface); err != nil {
			return fmt.Errorf("%w: bind to %s: %w", ErrTuning, t.Interface, err)
		}
	}
	if t.MaxSeg != 0 {
		if err := unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_MAXSEG, t.MaxSeg); err != nil {
			return fmt.Errorf("%w: segments of %d bytes; choose from 88 to 32767", ErrTuning, t.MaxSeg)
		}
	}
	if t.Window > 0 {
		if err := openingWindow(fd, t.Window); err != nil {
			return fmt.Errorf("%w: a window of %d segments: %w", ErrTuning, t.Window, err)
		}
	}
	if t.Persistent {
		_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_THIN_LINEAR_TIMEOUTS, 1) // it then backs off as usual
	}
	var err error
	for _, name := range t.Congestion {
		if err = unix.SetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, name); err == nil {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("%w: congestion control %q: %w", ErrTuning, t.Congestion, err)
	}
	// Last, because a change of congestion control turns pacing off.
	if t.Pace > 0 {
		if err := setPace(fd, t.Pace); err != nil {
			return fmt.Errorf("%w: pace at %v: %w", ErrTuning, t.Pace, err)
		}
	}
	return nil
}

func setPace(fd int, pace record.Rate) error {
	perSecond := max(1, float64(pace/8))
	if perSecond < math.MaxInt32 {
		return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_MAX_PACING_RATE, int(perSecond))
	}
	return unix.SetsockoptUint64(fd, unix.SOL_SOCKET, unix.SO_MAX_PACING_RATE, uint64(min(perSecond, 1e18)))
}

package mixed

import (
	"errors"
	"net"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nicsleuth/nicsleuth/internal/measure/sock"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/record/mix"
)

// longestAckDelay is what RFC 9293 allows a receiver.
const longestAckDelay = 500 * time.Millisecond

// flow is a TCP connection. It has one exchange in flight at most, so its counters tell that one's fate.
type flow struct {
	conn *net.TCPConn
	read func() (sock.Info, error)
	// before is the socket's state when the open exchange began.
	before sock.Info
	// open is the exchange whose fate is not yet settled, and lastLost the latest that seemed lost. Each may be -1.
	open, lastLost int
}

// awaited is an exchange that gets a fate if it has not been acknowledged by a time.
type awaited struct {
	index int
	by    time.Time
	fate  record.Fate
}

func newFlow(conn *net.TCPConn) flow {
	f := flow{open: -1, lastLost: -1}
	if conn == nil {
		return f
	}
	_ = conn.SetDeadline(time.Time{}) // a closed connection shows below
	go drain(conn)
	// Reno neither paces nor holds TSO packets small, and any user may choose it.
	read, err := sock.InfoReader(conn)
	if err != nil || conn.SetNoDelay(true) != nil || (sock.Tuning{Congestion: []string{"reno"}}).Apply(conn) != nil {
		return f
	}
	// Without a count of needless copies, a delayed acknowledgement would pass for a loss.
	if f.before, err = read(); err == nil && f.before.HasDuplicates() {
		f.conn, f.read = conn, read
	}
	return f
}

// drain reads and acknowledges at once, until the connection is closed.
func drain(conn *net.TCPConn) {
	buffer := make([]byte, 16<<10)
	// A read is refused during the moment in which an Injector has the socket in repair mode.
	for err := error(nil); err == nil || errors.Is(err, unix.EPERM); sock.AckNow(conn) {
		_, err = conn.Read(buffer)
	}
}

func (r *Run) roundTrip() (longest time.Duration) {
	for i := range r.flows {
		longest = max(longest, r.flows[i].roundTrip())
	}
	return longest
}

// roundTrip is the path's own. A handshake whose SYN was sent again may have measured none.
func (f *flow) roundTrip() time.Duration {
	if rtt := time.Duration(f.before.Min_rtt) * time.Microsecond; rtt < time.Second {
		return rtt
	}
	return 0
}

func (r *Run) sendTCP(index int) {
	s := r.Steps[index]
	f := &r.flows[s.Flow]
	if !r.settle(f, false) {
		return
	}
	frames, length := shape(s, int(f.before.Snd_mss))
	writes, size := frames, length
	if s.Segmented {
		writes, size = 1, frames*length
	}
	written := 0
	_ = sock.With(f.conn, func(fd int) error { mark(fd, s.Class); return nil }) // a closed socket shows below
	for range writes {
		if r.writeTCP(f.conn, index, size, length) != nil {
			break
		}
		written += size
	}
	if written == 0 {
		return
	}
	f.open, r.fates[index], r.Bytes = index, record.Arrived, r.Bytes+record.Bytes(written)
	// A small congestion window lets only two frames out in each round trip.
	due := time.Now().Add(2*s.WireTime(r.Rate) + f.roundTrip()*time.Duration(2+frames/2))
	if r.UDP == nil {
		r.awaited = append(r.awaited, awaited{index, due.Add(record.LateAfter), record.SlowAck})
	}
	r.awaited = append(r.awaited, awaited{index, due.Add(record.StuckAfter), record.Stuck})
}

// writeTCP sends one packet. It does not wait for room, which would hold up the schedule.
func (r *Run) writeTCP(conn *net.TCPConn, index, size, segment int) error {
	const few, many = 3, 17
	_ = conn.SetWriteDeadline(time.Now().Add(overdue)) // a closed socket shows below
	switch s := r.Steps[index]; s.Buffers {
	case mix.FewBuffers:
		return sock.WriteScattered(conn, r.pieces(index, size, few))
	case mix.ManyBuffers:
		return sock.WriteScattered(conn, r.pieces(index, size, many))
	case mix.LongFirst:
		if int(s.Flow) >= len(r.Injectors) || r.Injectors[s.Flow] == nil {
			return errors.ErrUnsupported
		}
		return r.Injectors[s.Flow].send(r.payload(index, size), segment, firstBuffer(index), s.Class)
	case mix.OneBuffer:
	}
	return sock.With(conn, func(fd int) error {
		return unix.Send(fd, r.payload(index, size), unix.MSG_EOR|unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
	})
}

// pieces spreads a step's payload over some buffers. The kernel would join neighbouring ones, and the odd gap
// between them also varies their alignment.
func (r *Run) pieces(index, size, count int) (pieces [][]byte) {
	const gap = 61
	spread := r.payload(index, min(size+(count-1)*gap, mostPacket))
	for left := count; left > 0 && len(spread) > 0; left-- {
		n := min(size/left, len(spread))
		pieces, spread, size = append(pieces, spread[:n]), spread[min(n+gap, len(spread)):], size-n
	}
	return pieces
}

func inFlight(info *sock.Info) bool { return info.Unacked > 0 || info.Notsent_bytes > 0 }

// settle gives the flow's open exchange its fate, if that is over or this is the last look. It reports whether the
// flow is free for another.
func (r *Run) settle(f *flow, last bool) (free bool) {
	if f.conn == nil {
		return false
	}
	info, err := f.read()
	if err != nil || info.State != unix.BPF_TCP_ESTABLISHED {
		if f.conn = nil; f.open >= 0 {
			r.fates[f.open] = record.NotMade // the peer has gone, which is not the link's doing
		}
		return false
	}
	if inFlight(&info) && !last {
		return false
	}
	resent, needless := info.Total_retrans-f.before.Total_retrans, info.Dsack_dups-f.before.Dsack_dups
	// The word that a copy was needless can come after the flow has gone on.
	if needless > resent && f.lastLost >= 0 {
		r.fates[f.lastLost], f.lastLost = record.Resent, -1
	}
	switch {
	case f.open < 0:
	case resent > needless:
		r.fates[f.open], f.lastLost = record.Lost, f.open
	case r.fates[f.open] == record.Stuck:
	case resent > 0:
		r.fates[f.open] = record.Resent
	case inFlight(&info) && r.Steps[len(r.Steps)-1].At()-r.Steps[f.open].At() > longestAckDelay:
		r.fates[f.open] = record.Stuck
	case inFlight(&info):
		r.fates[f.open] = record.NotMade
	}
	f.before, f.open = info, -1
	return true
}

// findOverdue looks at the exchanges whose time is up, and says how soon to look again. Any peer may
// delay its acknowledgement of one segment's worth for longer than we wait, so more than that has to be stuck.
func (r *Run) findOverdue() (next time.Duration) {
	const longestNap = 10 * time.Millisecond
	now, next := time.Now(), longestNap
	r.awaited = slices.DeleteFunc(r.awaited, func(a awaited) bool {
		f := &r.flows[r.Steps[a.index].Flow]
		if f.open != a.index || f.conn == nil {
			return true
		} else if now.Before(a.by) {
			if a.fate == record.SlowAck { // the next step may release it, so this one must be looked at on time
				next = min(next, a.by.Sub(now))
			}
			return false
		}
		info, err := f.read()
		if err == nil && inFlight(&info) && (a.fate == record.SlowAck || info.Unacknowledged() > record.Bytes(info.Snd_mss)) {
			r.fates[a.index] = a.fate
		}
		return true
	})
	return next
}

// Package sockets reads the kernel's statistics of every TCP socket in the caller's network
// namespace, through sock_diag(7). It needs no privileges and changes nothing.
package sockets

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"time"
	"unsafe"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/nicsleuth/nicsleuth/internal/record"
)

// Socket is one reading of a TCP socket.
type Socket struct {
	// Cookie is never the same for two sockets of one boot.
	Cookie uint64
	// IPv4 addresses of an IPv6 socket are given as IPv4.
	Local, Remote netip.AddrPort
	// BoundTo is the index of the interface that it is bound to, or 0.
	BoundTo int
	// Inode is as in /proc/PID/fd, and Cgroup is the inode of its version 2 cgroup, from Linux 5.8.
	// The kernel's report of a closed socket has neither, nor UID; a Tracker keeps those that it saw.
	Inode, UID uint32
	Cgroup     uint64
	Closed     bool

	// A listener has Waiting connections that its program has yet to accept, and room for Backlog.
	Listening        bool
	Waiting, Backlog int

	// Unread is the payload that a connection has received and its program has yet to read.
	Unread record.Bytes
	// Unsent is what its program has written and TCP has yet to send.
	Unsent record.Bytes

	MSS         int
	RTT, MinRTT record.Seconds
	// Backoffs counts the retransmission timeouts in a row that nothing has answered yet.
	Backoffs int
	record.TCPCounts
}

// From linux/inet_diag.h and linux/sock_diag.h.
const (
	requestSize, requestStatesAt = 56, 4
	messageSize                  = 72

	attrInfo, attrMemory, attrCgroup = 2, 7, 21
	memoryDropsAt                    = 4 * unix.SK_MEMINFO_DROPS
)

// Each lends use every TCP socket that listens or is connected.
func Each(use func(*Socket)) error {
	// Sockets in these states have no statistics, and a busy server has very many.
	const states = ^uint32(1<<unix.BPF_TCP_TIME_WAIT|1<<unix.BPF_TCP_SYN_RECV|1<<unix.BPF_TCP_NEW_SYN_RECV) & 0xfff
	var s Socket
	return dump(states, func(message []byte) {
		if s.parse(message) {
			use(&s)
		}
	})
}

// HalfOpen gives the moments at which SYNs came to a port, of those that were answered once and have had no reply.
// It reports false if it cannot see the port's listener, and so could not see those either.
func HalfOpen(port uint16) (came []time.Time, seen bool) {
	const states = 1<<unix.BPF_TCP_LISTEN | 1<<unix.BPF_TCP_SYN_RECV | 1<<unix.BPF_TCP_NEW_SYN_RECV
	// The kernel tells how long it will yet wait to repeat its answer, which it first does after a second.
	const repeatsAt, expiresAt, firstWait = 3, 52, time.Second
	var s Socket
	err := dump(states, func(m []byte) {
		switch {
		case !s.parse(m) || s.Local.Port() != port:
		case s.Listening:
			seen = true
		case m[repeatsAt] == 0:
			left := time.Duration(binary.NativeEndian.Uint32(m[expiresAt:])) * time.Millisecond
			came = append(came, time.Now().Add(left-firstWait))
		}
	})
	return came, seen && err == nil
}

// dump lends use the kernel's message on each TCP socket that is in one of some states.
func dump(states uint32, use func(message []byte)) error {
	for _, family := range []byte{unix.AF_INET, unix.AF_INET6} {
		body := make([]byte, requestSize)
		body[0], body[1], body[2] = family, unix.IPPROTO_TCP, 1<<(attrInfo-1)|1<<(attrMemory-1)
		binary.NativeEndian.PutUint32(body[requestStatesAt:], states)
		request := nl.NewNetlinkRequest(unix.SOCK_DIAG_BY_FAMILY, unix.NLM_F_DUMP)
		request.AddRawData(body)
		err := request.ExecuteIter(unix.NETLINK_SOCK_DIAG, unix.SOCK_DIAG_BY_FAMILY, func(message []byte) bool {
			use(message)
			return true
		})
		switch {
		case err == nil, errors.Is(err, nl.ErrDumpInterrupted):
		case family == unix.AF_INET6: // the kernel has no IPv6
		case errors.Is(err, unix.ENOENT), errors.Is(err, unix.EPROTONOSUPPORT):
			return errors.New("this kernel does not list its TCP sockets; load the module tcp_diag")
		default:
			return fmt.Errorf("list the TCP sockets: %w", err)
		}
	}
	return nil
}

// parse reads a struct inet_diag_msg and its attributes.
func (s *Socket) parse(m []byte) bool {
	if len(m) < messageSize {
		return false
	}
	word := func(at int) uint32 { return binary.NativeEndian.Uint32(m[at:]) }
	end := func(portAt, addressAt int) netip.AddrPort {
		address := netip.AddrFrom16([16]byte(m[addressAt:])).Unmap()
		if m[0] == unix.AF_INET {
			address = netip.AddrFrom4([4]byte(m[addressAt:]))
		}
		return netip.AddrPortFrom(address, binary.BigEndian.Uint16(m[portAt:]))
	}
	*s = Socket{
		Local: end(4, 8), Remote: end(6, 24), BoundTo: int(word(40)), Cookie: uint64(word(48))<<32 | uint64(word(44)),
		UID: word(64), Inode: word(68), Listening: m[1] == unix.BPF_TCP_LISTEN,
	}
	if s.Listening {
		s.Waiting, s.Backlog = int(word(56)), int(word(60))
	} else {
		s.Unread = record.Bytes(word(56))
	}
	for rest := m[messageSize:]; len(rest) >= unix.SizeofNlAttr; {
		length, kind := int(binary.NativeEndian.Uint16(rest)), binary.NativeEndian.Uint16(rest[2:])
		if length < unix.SizeofNlAttr || length > len(rest) {
			break
		}
		switch value := rest[unix.SizeofNlAttr:length]; {
		case kind == attrInfo:
			s.readInfo(value)
		case kind == attrMemory && len(value) >= memoryDropsAt+4:
			s.Drops = int64(binary.NativeEndian.Uint32(value[memoryDropsAt:]))
		case kind == attrCgroup && len(value) == 8:
			s.Cgroup = binary.NativeEndian.Uint64(value)
		}
		rest = rest[min((length+3)&^3, len(rest)):]
	}
	return true
}

// readInfo takes a struct tcp_info, which grows from one kernel to the next.
func (s *Socket) readInfo(raw []byte) {
	var i unix.TCPInfo
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&i)), unsafe.Sizeof(i)), raw)
	micro := func(n uint64) record.Seconds { return record.Seconds(n) / 1e6 }
	mss := record.Bytes(i.Snd_mss)
	s.MSS, s.RTT, s.Backoffs = int(mss), micro(uint64(i.Rtt)), int(i.Retransmits)
	if i.Min_rtt != ^uint32(0) {
		s.MinRTT = micro(uint64(i.Min_rtt))
	}
	s.Unsent = record.Bytes(i.Notsent_bytes)
	s.Acked, s.Received = record.Bytes(i.Bytes_acked), record.Bytes(i.Bytes_received)
	s.Segments, s.OutOfOrder = int64(i.Data_segs_out), int64(i.Rcv_ooopack)
	s.Busy, s.WindowLimited, s.BufferLimited = micro(i.Busy_time), micro(i.Rwnd_limited), micro(i.Sndbuf_limited)
	// A connection that was never made, or whose peer has left, repeats only its SYN or FIN.
	s.Resent = min(int64(i.Total_retrans), s.Segments)
	s.Sent, s.Retransmitted = record.Bytes(i.Bytes_sent), record.Bytes(i.Bytes_retrans)
	if uintptr(len(raw)) <= unsafe.Offsetof(i.Bytes_retrans) { // before Linux 4.19
		s.Sent, s.Retransmitted = record.Bytes(s.Segments)*mss, record.Bytes(s.Resent)*mss
	}
	s.Spurious = min(record.Bytes(i.Dsack_dups)*mss, s.Retransmitted)
	s.Timeouts, s.InTimeout = int64(i.Total_rto), record.Seconds(i.Total_rto_time)/1e3
}

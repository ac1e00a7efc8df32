// Package capture watches the headers of our own test connection, to learn
// which segments of the packets handed to the driver never arrive.
package capture

import (
	"encoding/binary"
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/nicsleuth/nicsleuth/internal/record"
)

// The kernel copies headers into a ring that is read only after the trial, so
// capturing costs the trial no system call. When the ring is full it stops,
// which leaves a gapless start of the connection.
const (
	frameSize = 256 // the kernel's own header, and 120 bytes of IP and TCP
	blockSize = 1 << 16
	ringSize  = 8 << 20
)

// Capture is one connection's capture.
type Capture struct {
	fd   int
	ring []byte
	port uint16
}

// Start captures the TCP connection between these ports on an interface.
func Start(ifindex int, localPort, remotePort uint16) (*Capture, error) {
	// Protocol 0 hears nothing until the filter is in place and it is bound.
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if errors.Is(err, unix.EPERM) {
		return nil, errors.New("capturing needs root or CAP_NET_RAW")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open a packet socket: %w", err)
	}
	c := &Capture{fd: fd, port: localPort}
	if err := c.setUp(ifindex, remotePort); err != nil {
		c.Close()
		return nil, fmt.Errorf("cannot set up the capture: %w", err)
	}
	return c, nil
}

func (c *Capture) setUp(ifindex int, remotePort uint16) error {
	raw, err := bpf.Assemble(filter(c.port, remotePort))
	if err != nil {
		return err
	}
	program := make([]unix.SockFilter, len(raw))
	for i, r := range raw {
		program[i] = unix.SockFilter{Code: r.Op, Jt: r.Jt, Jf: r.Jf, K: r.K}
	}
	err = errors.Join(
		unix.SetsockoptSockFprog(c.fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}),
		unix.SetsockoptInt(c.fd, unix.SOL_PACKET, unix.PACKET_VERSION, unix.TPACKET_V2),
		unix.SetsockoptTpacketReq(c.fd, unix.SOL_PACKET, unix.PACKET_RX_RING, &unix.TpacketReq{
			Block_size: blockSize, Block_nr: ringSize / blockSize, Frame_size: frameSize, Frame_nr: ringSize / frameSize,
		}),
	)
	if err != nil {
		return err
	}
	if c.ring, err = unix.Mmap(c.fd, 0, ringSize, unix.PROT_READ, unix.MAP_SHARED); err != nil {
		return err
	}
	all := binary.NativeEndian.Uint16([]byte{0, unix.ETH_P_ALL}) // in network byte order
	return unix.Bind(c.fd, &unix.SockaddrLinklayer{Protocol: all, Ifindex: ifindex})
}

// filter passes TCP between two ports, cut off at the end of the TCP header
// so that no payload is ever copied. Packets start at their IP header.
func filter(a, b uint16) []bpf.Instruction {
	return []bpf.Instruction{
		bpf.LoadExtension{Num: bpf.ExtProto},
		bpf.JumpIf{Val: unix.ETH_P_IPV6, SkipTrue: 4},
		bpf.JumpIf{Val: unix.ETH_P_IP, SkipFalse: 14},
		bpf.LoadMemShift{Off: 0},
		bpf.LoadAbsolute{Off: 9, Size: 1},
		bpf.Jump{Skip: 2},
		bpf.LoadConstant{Dst: bpf.RegX, Val: ipv6Header},
		bpf.LoadAbsolute{Off: 6, Size: 1},
		// A is the transport protocol, and X where its header starts.
		bpf.JumpIf{Val: unix.IPPROTO_TCP, SkipFalse: 8},
		bpf.LoadIndirect{Off: 0, Size: 4},
		bpf.JumpIf{Val: uint32(a)<<16 | uint32(b), SkipTrue: 1},
		bpf.JumpIf{Val: uint32(b)<<16 | uint32(a), SkipFalse: 5},
		bpf.LoadIndirect{Off: 12, Size: 1},
		bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: 0xf0},
		bpf.ALUOpConstant{Op: bpf.ALUOpShiftRight, Val: 2},
		bpf.ALUOpX{Op: bpf.ALUOpAdd},
		bpf.RetA{},
		bpf.RetConstant{Val: 0},
	}
}

// Segments accounts for what was captured, given the connection's segment size.
func (c *Capture) Segments(mss int) *record.Segments {
	l := ledger{mss: mss}
	for at := 0; at < ringSize; at += frameSize {
		frame := c.ring[at : at+frameSize]
		h := (*unix.Tpacket2Hdr)(unsafe.Pointer(&frame[0]))
		if h.Status&unix.TP_STATUS_USER == 0 {
			break
		}
		if end := int(h.Net) + int(h.Snaplen); end <= frameSize {
			l.add(frame[h.Net:end], int(h.Len), c.port)
		}
	}
	return l.segments()
}

// Close ends the capture. It does not wait: the kernel takes tens of
// milliseconds to release a packet socket.
func (c *Capture) Close() {
	go func() {
		_ = unix.Munmap(c.ring) // fails only if nothing was mapped
		unix.Close(c.fd)
	}()
}

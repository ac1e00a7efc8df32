package chip

import (
	"encoding/binary"
	"math/bits"
	"time"

	"github.com/nicsleuth/nicsleuth/internal/lab/packet"
)

// XID is the identity that a Realtek chip shows in TxConfig.
type XID uint32

// The Realtek chips.
const (
	RTL8168evl XID = 0x2c9
	RTL8126A   XID = 0x64a
)

// Realtek's registers. Those marked 8125 replace their namesakes from that chip on.
const (
	rtlRingLow     = 0x20
	rtlRingHigh    = 0x24
	rtlPoll        = 0x38
	rtlStatus8125  = 0x3c
	rtlStatus      = 0x3e
	rtlTxConfig    = 0x40
	rtlPoll8125    = 0x90
	rtlOCP         = 0xb0
	rtlTail        = 0x2800
	rtlOCPFormat   = 0xeb58 // behind rtlOCP; bits 1:0 choose the descriptor format
	rtlIdentity    = 0xfcf << 20
	rtlTailMode    = 1 << 6
	rtlStatusDone  = 0x04
	rtlStatusError = 0x08
)

// The first word of a descriptor, in every format.
const (
	rtlOwn     = 1 << 31
	rtlRingEnd = 1 << 30
	rtlFirst   = 1 << 29
	rtlLast    = 1 << 28
)

// The descriptor formats other than plain v2.
const (
	rtlFormatLong = 1 // v2 with 16 reserved bytes behind it
	rtlFormatV3   = 2
)

// rtlLongestChain ends a packet that never does.
const rtlLongestChain = 64

var le = binary.LittleEndian

type realtek struct {
	engine
	xid                      XID
	ring                     uint64
	txConfig, status, format uint32
	ocpAddress               uint32
	slot                     uint64
}

// NewRealtek powers up an RTL8168evl or an RTL8126A.
func NewRealtek(xid XID, board Board) Chip { return &realtek{engine: newEngine(board), xid: xid} }

func (c *realtek) is8125() bool { return c.xid == RTL8126A }

func (c *realtek) isStatus(offset uint32) bool {
	return c.is8125() && offset == rtlStatus8125 || !c.is8125() && offset == rtlStatus
}

func (c *realtek) Read(offset uint32) uint32 {
	switch {
	case offset == rtlTxConfig:
		return uint32(c.xid)<<20 | c.txConfig
	case c.isStatus(offset):
		return c.status
	case offset == rtlOCP && c.ocpAddress == rtlOCPFormat:
		return c.format
	}
	return 0
}

func (c *realtek) Write(offset, value uint32) {
	switch {
	case offset == rtlRingLow:
		c.ring, c.slot = c.ring>>32<<32|uint64(value), 0
	case offset == rtlRingHigh:
		c.ring = uint64(value)<<32 | c.ring&0xffffffff
	case offset == rtlTxConfig:
		c.txConfig, c.burst = value&^rtlIdentity, 0
		if code := value >> 8 & 7; code < 7 {
			c.burst = 16 << code
		}
	case c.isStatus(offset):
		c.status &^= value
	case offset == rtlOCP && c.is8125():
		if c.ocpAddress = value >> 15 & 0xfffe; value>>31 == 1 && c.ocpAddress == rtlOCPFormat {
			c.format = value & 0xffff
		}
	case c.isDoorbell(offset, value):
		c.doorbell()
	}
}

func (c *realtek) isDoorbell(offset, value uint32) bool {
	switch {
	case !c.is8125():
		return offset == rtlPoll && value&0x40 != 0
	case c.txConfig&rtlTailMode != 0:
		return offset == rtlTail
	}
	return offset == rtlPoll8125 && value&1 != 0
}

func (c *realtek) Run(now time.Duration) { c.run(now, c) }

func (c *realtek) Interrupt() bool { return c.status != 0 }

// descriptor reads a slot, or gives nil if it is outside memory, and names the slot after it.
func (c *realtek) descriptor(slot uint64) (d []byte, next uint64) {
	stride := uint64(16)
	if c.format&3 == rtlFormatLong {
		stride = 32
	}
	if d = c.Memory.At(c.ring+slot*stride, 16); d == nil || le.Uint32(d)&rtlRingEnd != 0 {
		return d, 0
	}
	return d, slot + 1
}

func (c *realtek) fetch() (q request, ok bool) {
	for slot := c.slot; ; {
		d, next := c.descriptor(slot)
		if d == nil {
			c.counters.Errors++
			c.status |= rtlStatusError
			return q, false
		}
		opts1, opts2 := le.Uint32(d), le.Uint32(d[4:])
		starts := opts1&rtlFirst != 0
		switch {
		case opts1&rtlOwn == 0:
			return q, false
		case c.buffers > 0 && starts, c.buffers == rtlLongestChain:
			c.broken = true // it never ended; this descriptor belongs to the next
			return q, true
		case c.buffers == 0 && c.format&3 == rtlFormatV3:
			q, c.broken = decodeV3(opts1, opts2), !starts
		case c.buffers == 0:
			q, c.broken = decodeV2(opts1, opts2), !starts
		}
		c.gather(le.Uint64(d[8:]), int(opts1&0xffff))
		if slot = next; opts1&rtlLast != 0 {
			return q, true
		}
	}
}

func (c *realtek) complete() {
	for range c.buffers {
		var d []byte
		if d, c.slot = c.descriptor(c.slot); d != nil {
			le.PutUint32(d, le.Uint32(d)&^rtlOwn)
		}
	}
	c.status |= rtlStatusDone
}

// decodeCommon reads the VLAN and transport bits, which the formats share.
func decodeCommon(opts2 uint32) request {
	q := request{insertTag: opts2&(1<<17) != 0, tag: bits.ReverseBytes16(uint16(opts2))}
	switch {
	case opts2&(1<<30) != 0:
		q.protocol = packet.TCP
	case opts2&(1<<31) != 0:
		q.protocol = packet.UDP
	}
	return q
}

func decodeV2(opts1, opts2 uint32) request {
	const giantSendV4, giantSendV6, checksumIPv6 = 1 << 26, 1 << 25, 1 << 28
	q := decodeCommon(opts2)
	switch {
	case opts1&(giantSendV4|giantSendV6) != 0:
		q.segment, q.protocol, q.ipv6 = true, packet.TCP, opts1&giantSendV6 != 0
		q.mss, q.transport = int(opts2>>18&0x7ff), int(opts1>>18&0x7f)
	case q.protocol != 0:
		q.ipv6, q.transport = opts2&checksumIPv6 != 0, int(opts2>>18&0x3ff)
	}
	return q
}

func decodeV3(opts1, opts2 uint32) request {
	const giantSendEn, ipv4 = 1 << 16, 1 << 29
	q := decodeCommon(opts2)
	q.v3, q.ipv6, q.transport = true, opts2&ipv4 == 0, int(opts1>>18&0x3ff)
	q.segment, q.mss = opts2&giantSendEn != 0, int(opts2>>18&0x7ff)
	return q
}

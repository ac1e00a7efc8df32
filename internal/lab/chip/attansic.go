package chip

import (
	"time"

	"github.com/nicsleuth/nicsleuth/internal/lab/packet"
)

// The Attansic L1's registers.
const (
	l1Moderation  = 0x1408 // in units of 2 µs
	l1AddressHigh = 0x1540 // for the ring and the message block
	l1RingLow     = 0x154c
	l1MessageLow  = 0x1550
	l1RingSize    = 0x155c
	l1DMAControl  = 0x15c0
	l1Mailbox     = 0x15f0
	l1Status      = 0x1600

	l1StatusDone = 1 << 21
	// l1Consumer is where the message block in host memory holds the consumer index.
	l1Consumer = 10
)

// The last word of a transmit packet descriptor.
const (
	tpdEnd       = 1 << 0
	tpdInsertTag = 1 << 2
	tpdCustomSum = 1 << 3
	tpdSegment   = 1 << 4
	tpdSumTCP    = 1 << 6
	tpdSumUDP    = 1 << 7
	tpdTagged    = 1 << 8
)

type attansic struct {
	engine
	high, ring, message      uint64
	size, producer, consumer uint32
	status                   uint32
	moderation, quietUntil   time.Duration
}

// NewAttansic powers up an Attansic L1.
func NewAttansic(board Board) Chip { return &attansic{engine: newEngine(board)} }

func (c *attansic) Read(offset uint32) uint32 {
	if offset == l1Status {
		return c.status
	}
	return 0
}

func (c *attansic) Write(offset, value uint32) {
	switch offset {
	case l1Moderation:
		c.moderation = time.Duration(value&0xffff) * 2 * time.Microsecond
	case l1AddressHigh:
		c.high = uint64(value) << 32
	case l1RingLow:
		c.ring = uint64(value)
	case l1MessageLow:
		c.message = uint64(value)
	case l1RingSize:
		c.size, c.producer, c.consumer = value&0x7ff, 0, 0
	case l1DMAControl:
		c.burst = 128 << (value >> 4 & 7)
	case l1Mailbox:
		if value>>22 >= c.size {
			c.counters.Errors++
			return
		}
		c.producer = value >> 22
		c.doorbell()
	case l1Status:
		c.status &^= value
		c.quietUntil = c.now + c.moderation
	}
}

func (c *attansic) Run(now time.Duration) { c.run(now, c) }

func (c *attansic) Interrupt() bool { return c.status != 0 && c.now >= c.quietUntil }

// fetch relies on the two indexes alone: these descriptors have no ownership bit.
func (c *attansic) fetch() (q request, ok bool) {
	for slot := c.consumer; slot != c.producer; slot = (slot + 1) % c.size {
		d := c.Memory.At(c.high|c.ring+uint64(slot)*16, 16)
		if d == nil {
			c.buffers, c.broken = c.buffers+1, true
			return q, true
		}
		word2, word3 := le.Uint32(d[8:]), le.Uint32(d[12:])
		if c.buffers == 0 {
			q, ok = decodeTPD(word2, word3)
			c.broken = !ok
		}
		c.gather(le.Uint64(d), int(word2&0x3fff))
		if word3&tpdEnd != 0 {
			return q, true
		}
	}
	return q, false
}

func (c *attansic) complete() {
	c.consumer = (c.consumer + uint32(c.buffers)) % max(c.size, 1)
	if index := c.Memory.At(c.high|c.message+l1Consumer, 2); index != nil {
		le.PutUint16(index, uint16(c.consumer))
	}
	c.status |= l1StatusDone
}

func decodeTPD(word2, word3 uint32) (q request, ok bool) {
	// The tag's field holds the id in bits 15:4, CFI in 3 and the priority in 2:0.
	field := uint16(word2 >> 16)
	q.insertTag, q.tag = word3&tpdInsertTag != 0, field>>4|field&8<<9|field&7<<13
	switch {
	case word3&tpdCustomSum != 0:
		q.sumFrom, q.sumAt = int(word3>>16&0xff), int(word3>>24)
		return q, word3&tpdSegment == 0 && q.sumFrom > 0 && q.sumFrom%2 == 0
	case word3&(tpdSegment|tpdSumTCP) != 0:
		q.protocol, q.segment, q.mss = packet.TCP, word3&tpdSegment != 0, int(word3>>19)
	case word3&tpdSumUDP != 0:
		q.protocol = packet.UDP
	default:
		return q, true
	}
	q.transport = packet.EthernetHeader + int(word3>>10&0xf)*4
	if word3&tpdTagged != 0 {
		q.transport += 4
	}
	return q, true
}

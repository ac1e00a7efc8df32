package capture

import (
	"encoding/binary"
	"maps"
	"slices"
	"sort"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"github.com/nicsleuth/nicsleuth/internal/record"
)

const (
	ipv6Header = 40
	// maxSegments bounds the ledger's memory at about 12 MB.
	maxSegments = 500_000
)

// fate is what became of a segment's first transmission.
type fate uint8

const (
	pending fate = iota
	arrived
	lost
)

// segment is a stretch of the stream, in bytes from the first one captured.
type segment struct {
	start, end int64
	fate       fate
}

// ledger follows one connection. A segment is lost if it is sent again before
// the receiver has reported it, unless a D-SACK then shows that both copies came.
type ledger struct {
	mss     int
	all     []segment
	packets []int  // how many segments each packet held
	next    int64  // the end of what has been sent
	nextSeq uint32 // the same as a sequence number
	acked   int    // segments before this one are covered by the cumulative ACK
	sacked  int64  // the end of the highest SACK block
}

// add takes the headers of an IP packet that was length bytes long.
func (l *ledger) add(headers []byte, length int, localPort uint16) {
	if len(headers) == 0 || l.mss <= 0 {
		return
	}
	ipHeader := ipv6Header
	if headers[0]>>4 == 4 {
		ipHeader = int(headers[0]&0xf) * 4
	}
	var tcp layers.TCP
	if len(headers) < ipHeader || tcp.DecodeFromBytes(headers[ipHeader:], gopacket.NilDecodeFeedback) != nil {
		return
	}
	if uint16(tcp.SrcPort) == localPort {
		l.sent(tcp.Seq, length-ipHeader-int(tcp.DataOffset)*4)
	} else if tcp.ACK && l.all != nil {
		l.acknowledged(&tcp)
	}
}

// offset places a sequence number, which wraps, near what was last sent.
func (l *ledger) offset(seq uint32) int64 { return l.next + int64(int32(seq-l.nextSeq)) }

func (l *ledger) sent(seq uint32, payload int) {
	if payload <= 0 {
		return
	}
	if l.all == nil {
		l.nextSeq = seq
	}
	start := l.offset(seq)
	end := start + int64(payload)
	if start < l.next {
		l.mark(start, end, pending, lost)
		return
	}
	count := (payload + l.mss - 1) / l.mss
	if len(l.all)+count > maxSegments {
		return
	}
	for at := start; at < end; at += int64(l.mss) {
		l.all = append(l.all, segment{start: at, end: min(at+int64(l.mss), end)})
	}
	l.packets = append(l.packets, count)
	l.next, l.nextSeq = end, seq+uint32(payload)
}

func (l *ledger) acknowledged(tcp *layers.TCP) {
	ack := l.offset(tcp.Ack)
	for ; l.acked < len(l.all) && l.all[l.acked].end <= ack; l.acked++ {
		if s := &l.all[l.acked]; s.fate == pending {
			s.fate = arrived
		}
	}
	for _, option := range tcp.Options {
		if option.OptionType != layers.TCPOptionKindSACK {
			continue
		}
		var blocks [][2]int64
		for data := option.OptionData; len(data) >= 8; data = data[8:] {
			blocks = append(blocks, [2]int64{l.offset(binary.BigEndian.Uint32(data)), l.offset(binary.BigEndian.Uint32(data[4:]))})
		}
		for i, b := range blocks {
			// RFC 2883: a first block below the ACK, or within the second, reports a duplicate.
			if i == 0 && (b[1] <= ack || len(blocks) > 1 && blocks[1][0] <= b[0] && b[1] <= blocks[1][1]) {
				l.mark(b[0], b[1], lost, arrived)
			}
			l.mark(b[0], b[1], pending, arrived)
			l.sacked = max(l.sacked, b[1])
		}
	}
}

// mark changes the fate of the segments that start within a range.
func (l *ledger) mark(start, end int64, from, to fate) {
	i := sort.Search(len(l.all), func(i int) bool { return l.all[i].start >= start })
	for ; i < len(l.all) && l.all[i].start < end; i++ {
		if l.all[i].fate == from {
			l.all[i].fate = to
		}
	}
}

// segments tallies the packets whose every segment's fate is known.
func (l *ledger) segments() *record.Segments {
	// A collapsed connection may end before it has refilled the holes that SACK showed.
	l.mark(0, l.sacked, pending, lost)
	out := &record.Segments{}
	sizes := map[int]record.Tally{}
	rest := l.all
	for _, size := range l.packets {
		packet := rest[:size]
		rest = rest[size:]
		tally := sizes[size]
		if !slices.ContainsFunc(packet, func(s segment) bool { return s.fate == pending }) {
			tally.Sent += size
			tally.Lost += account(out, packet)
		}
		sizes[size] = tally
	}
	for _, size := range slices.Sorted(maps.Keys(sizes)) {
		out.BySize = append(out.BySize, record.SizeTally{Size: size, Tally: sizes[size]})
	}
	return out
}

// account adds one packet's segments by position, and returns how many were lost.
func account(out *record.Segments, packet []segment) (missing int) {
	for i, s := range packet {
		position := &out.Middle
		switch {
		case len(packet) == 1:
			position = &out.Plain
		case i == 0:
			position = &out.First
		case i == len(packet)-1:
			position = &out.Last
		}
		position.Sent++
		if s.fate == lost {
			position.Lost++
			missing++
		}
	}
	if len(packet) > 1 && missing > 0 {
		out.Damaged++
		if missing == len(packet) {
			out.Whole++
		}
	}
	return missing
}

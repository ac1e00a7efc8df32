package capture

import (
	"encoding/binary"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"github.com/nicsleuth/nicsleuth/internal/record"
)

const (
	ourPort, peerPort = 40000, 5201
	testMSS           = 1000
	// firstSeq is close enough to the top for the sequence numbers to wrap.
	firstSeq = 1<<32 - 2500
)

// seq is the sequence number at which a segment starts.
func seq(segment int) uint32 { return uint32(firstSeq + int64(segment)*testMSS) }

func headers(t testing.TB, tcp *layers.TCP) []byte {
	t.Helper()
	buffer := gopacket.NewSerializeBuffer()
	ip := &layers.IPv4{Version: 4, Protocol: layers.IPProtocolTCP, SrcIP: []byte{1, 1, 1, 1}, DstIP: []byte{2, 2, 2, 2}}
	if err := gopacket.SerializeLayers(buffer, gopacket.SerializeOptions{FixLengths: true}, ip, tcp); err != nil {
		t.Fatal(err)
	}
	return buffer.Bytes()
}

func TestLedger(t *testing.T) {
	l := ledger{mss: testMSS}
	send := func(first, count int) {
		h := headers(t, &layers.TCP{SrcPort: ourPort, DstPort: peerPort, Seq: seq(first)})
		l.add(h, len(h)+count*testMSS, ourPort)
	}
	ack := func(upTo int, edges ...int) {
		tcp := &layers.TCP{SrcPort: peerPort, DstPort: ourPort, ACK: true, Ack: seq(upTo)}
		var blocks []byte
		for _, edge := range edges {
			blocks = binary.BigEndian.AppendUint32(blocks, seq(edge))
		}
		if blocks != nil {
			tcp.Options = []layers.TCPOption{{OptionType: layers.TCPOptionKindSACK, OptionData: blocks}}
		}
		h := headers(t, tcp)
		l.add(h, len(h), ourPort)
	}
	send(0, 4) // loses its last
	send(4, 1)
	ack(3, 4, 5)
	send(3, 1)
	ack(5)
	send(5, 3) // arrives, but is sent again too early
	send(5, 1)
	ack(8)
	ack(8, 5, 6)
	send(8, 2) // is lost whole, and the capture ends before it is sent again
	send(10, 2)
	ack(8, 10, 12)
	send(12, 5) // still in flight

	want := &record.Segments{
		First: record.Tally{Sent: 4, Lost: 1}, Middle: record.Tally{Sent: 3}, Last: record.Tally{Sent: 4, Lost: 2}, Plain: record.Tally{Sent: 1},
		Damaged: 2, Whole: 1,
		BySize: []record.SizeTally{
			{Size: 1, Tally: record.Tally{Sent: 1}}, {Size: 2, Tally: record.Tally{Sent: 4, Lost: 2}},
			{Size: 3, Tally: record.Tally{Sent: 3}}, {Size: 4, Tally: record.Tally{Sent: 4, Lost: 1}}, {Size: 5},
		},
	}
	if diff := cmp.Diff(want, l.segments()); diff != "" {
		t.Error(diff)
	}
}

func FuzzLedger(f *testing.F) {
	f.Add(headers(f, &layers.TCP{SrcPort: ourPort}), headers(f, &layers.TCP{ACK: true, Ack: 1500}), uint16(9000))
	f.Fuzz(func(t *testing.T, first, second []byte, length uint16) {
		l := ledger{mss: testMSS}
		for _, h := range [][]byte{first, second, first} {
			l.add(h, int(length), ourPort)
		}
		if s := l.segments(); s.Whole > s.Damaged || s.First.Sent != s.Last.Sent || s.Last.Lost > s.Last.Sent {
			t.Errorf("the tallies do not add up: %+v", s)
		}
	})
}

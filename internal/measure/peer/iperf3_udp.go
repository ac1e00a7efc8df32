package peer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/nicsleuth/nicsleuth/internal/measure/datagram"
	"github.com/nicsleuth/nicsleuth/internal/measure/iperf"
	"github.com/nicsleuth/nicsleuth/internal/measure/mixed"
	"github.com/nicsleuth/nicsleuth/internal/measure/sock"
	"github.com/nicsleuth/nicsleuth/internal/record"
)

// usualLength fits the least MTU of IPv6, and is what QUIC begins with.
const usualLength = 1200

func (t *trial) datagramFlow() datagram.Flow {
	f := datagram.Flow{Length: cmp.Or(t.load.Length, usualLength), Pace: t.load.Pace, GSO: t.load.Traffic == record.UDPGSO}
	if t.load.Gap > 0 {
		f.Pace = record.Bytes(f.Length).Over(t.load.Gap)
	}
	return f
}

// linkTo gives nil if a router lies between.
func (t *trial) linkTo(to netip.AddrPort) (link *mixed.Link) {
	_ = t.options.within(func() error { // a namespace that has gone has no neighbours
		link = mixed.LinkTo(to.Addr(), t.options.Interface)
		return nil
	})
	return link
}

// dialUDP opens a UDP flow, and repeats the hello until answered returns. Only the control
// connection is waited for, since a server sends its welcome just once.
func (p *iperf3) dialUDP(
	ctx context.Context, t *trial, to netip.AddrPort, answered func(within time.Duration) error,
) error {
	dialer := net.Dialer{Control: sock.Tuning{Interface: t.options.Interface}.Control}
	var conn *net.UDPConn
	err := t.options.within(func() (err error) {
		conn, err = dialer.DialUDP(ctx, "udp", netip.AddrPort{}, to)
		return err
	})
	if err != nil {
		return unreachable(err, to, startIperf3)
	}
	t.flow = conn
	t.detach = append(t.detach, context.AfterFunc(ctx, func() { conn.Close() }))
	hello := t.cookie.Hello()
	if !p.ours {
		// iperf3 reads a late copy as data, and after a short one it would misread the next.
		hello = append(hello[:4], make([]byte, t.datagramFlow().Length-4)...)
	}
	greeting, stop := context.WithCancel(ctx)
	defer stop()
	every := 30*time.Millisecond + min(p.greeting, 250*time.Millisecond)
	go func() {
		for err := error(nil); err == nil; err = sleep(greeting, every) {
			_, _ = conn.Write(hello) // a firewall's refusal shows as silence
		}
	}()
	err = answered(350*time.Millisecond + 2*min(p.greeting, 250*time.Millisecond))
	if _, refused := errors.AsType[orderError](err); refused || timedOut(err) {
		err = unsupportedf("UDP is blocked between here and %v; let it through to that port", to)
		if !p.carriedUDP && t.load.Via == "" {
			p.blocked = err
		}
	}
	p.carriedUDP = p.carriedUDP || err == nil
	return err
}

func (p *iperf3) openFlow(ctx context.Context, t *trial, control *controlConn, to netip.AddrPort) error {
	err := p.dialUDP(ctx, t, to, func(within time.Duration) error {
		allow(control, within)
		return expect(control, iperf.TestStart)
	})
	if allow(control, patience); err != nil {
		_ = iperf.ClientTerminate.Write(control) // the close says as much
		return err
	}
	return expect(control, iperf.TestRunning)
}

// datagrams carries out a UDP test that has been set up.
func (p *iperf3) datagrams(ctx context.Context, t *trial, control *controlConn) (record.Transfer, error) {
	flow, length := t.datagramFlow(), cmp.Or(t.load.Time, 1).Duration()
	info, _ := sock.ReadInfo(control.TCPConn) // the round trip is then unknown
	rtt := time.Duration(info.Min_rtt) * time.Microsecond
	most := min(cmp.Or(t.load.Bytes, sock.Endless), t.allowance())
	ours := iperf.StreamResult{ID: iperf.StreamID(0), Retransmits: -1}
	var seen datagram.Count
	var outage record.Seconds
	began := time.Now()
	if t.sending() {
		if t.load.Bytes > 0 {
			length = time.Hour // its size ends it
		}
		sending, stop := context.WithTimeout(ctx, length)
		defer stop()
		sent, err := flow.Send(sending, t.flow, most)
		if t.spent += flow.Bytes(sent); err != nil {
			return record.Transfer{}, fmt.Errorf("cannot send UDP: %w", err)
		}
		length, ours.Packets, ours.Bytes = time.Since(began), float64(sent), float64(flow.Bytes(sent))
		// iperf3 leaves unread what it has not got to when the test ends.
		_ = sleep(ctx, 5*time.Millisecond) // Measure looks at ctx
	} else {
		if flow.Pace > 0 && most < sock.Endless {
			length = min(length, record.Seconds(8*float64(most)/float64(flow.Pace)).Duration())
		}
		if t.load.Traffic == record.Flood {
			seen, outage = flow.ReceiveFlood(t.flow, length)
		} else {
			allow(t.flow, length)
			seen = flow.Receive(t.flow)
		}
		ours.Packets, ours.Bytes, ours.Errors = float64(seen.Highest), float64(seen.Bytes), float64(seen.Lost)
		ours.Jitter = float64(seen.Jitter)
		t.spent += flow.Bytes(seen.Highest)
	}
	ours.EndTime = length.Seconds()
	allow(control, 2*patience)
	var theirs iperf.Results
	err := errors.Join(iperf.TestEnd.Write(control), expect(control, iperf.ExchangeResults))
	if err == nil {
		results := iperf.Results{HasRetransmits: -1, Streams: []iperf.StreamResult{ours}}
		theirs, err = swapResults(control, results, 2*patience, record.SecondsOf(rtt))
	}
	// A NIC that takes nothing after a flood lets no answer in either. Our own count has to do then.
	if t.load.Traffic == record.Flood && timedOut(err) && ctx.Err() == nil {
		theirs.Streams, err = []iperf.StreamResult{ours}, nil
		// A host that the flood left no time to run finds it still coming, or finds the answer waiting.
		if _, quiet := flow.ReceiveFlood(t.flow, 3*record.OutageStep.Duration()); quiet > 0 && !sock.Unread(control.TCPConn) {
			length, outage = length+2*patience, outage+record.SecondsOf(2*patience)
		}
	}
	if err == nil && len(theirs.Streams) != 1 {
		err = iperf.ErrGarbled
	}
	if err != nil {
		return record.Transfer{}, fmt.Errorf("the server did not say what it counted (%w); check that it is still running",
			err)
	}
	packets := countPackets(whileListening(theirs.Streams[0], ours, flow), ours)
	if packets.Reordered, packets.Outage = &seen.Reordered, outage; t.sending() {
		packets = countPackets(ours, theirs.Streams[0])
		packets.Reordered = theirs.Reordered
	}
	transfer := record.Transfer{
		Outcome: record.Flowed, Delivered: flow.Bytes(packets.Sent - packets.Lost),
		Measured: record.SecondsOf(length), Packets: &packets, MinRTT: record.SecondsOf(rtt), MSS: flow.Length,
		Family: record.FamilyOf(t.flow.RemoteAddr().(*net.UDPAddr).AddrPort().Addr().Unmap()),
	}
	transfer.Goodput = transfer.Delivered.Over(transfer.Measured)
	return transfer, nil
}

// whileListening leaves out what a server sent after we had stopped counting. It goes on until it
// hears that the test is over, which takes a retransmission if that message is lost.
func whileListening(server, ours iperf.StreamResult, flow datagram.Flow) iperf.StreamResult {
	if flow.Pace > 0 {
		due := float64(flow.Pace) * ours.EndTime / float64(8*flow.Length)
		server.Packets = min(server.Packets, max(due, ours.Packets))
	}
	return server
}

// countPackets goes by the gaps that the receiver saw. What lies beyond its last datagram
// may still have been on the way, unless it is most of what was sent.
func countPackets(sender, receiver iperf.StreamResult) record.Packets {
	whole := func(n, most float64) int { return int(max(0, min(n, most))) }
	sent := whole(sender.Packets, 1<<31-1)
	highest := whole(receiver.Packets, float64(sent))
	p := record.Packets{Tally: record.Tally{Sent: highest, Lost: whole(receiver.Errors, float64(highest))}}
	if 2*highest < sent {
		p.Sent, p.Lost = sent, p.Lost+sent-highest
	}
	if receiver.Jitter >= 0 && receiver.Jitter < 60 {
		p.Jitter = new(record.Seconds(receiver.Jitter))
	}
	return p
}

package serve

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/nicsleuth/nicsleuth/internal/measure/iperf"
	"github.com/nicsleuth/nicsleuth/internal/measure/mixed"
)

// linkLocal tells only a neighbour, who could learn the address anyway.
func (s *session) linkLocal(none) (a iperf.Address, _ error) {
	if link := mixed.LinkTo(s.control.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap(), ""); link != nil {
		a.IP = link.OwnIPv6()
	}
	return a, nil
}

// startMixed takes over the connections that the client has opened, and begins to follow its schedule.
func (s *session) startMixed(m iperf.Schedule) (none, error) {
	steps, err := mixed.Unpack(m.Steps)
	if err != nil {
		return none{}, err
	}
	if s.mixed != nil || m.Flows < 0 || m.Flows >= iperf.MaxStreams {
		return none{}, errors.New("a session follows one schedule, with a limited number of connections")
	}
	end := mixed.End{
		Steps: steps, Rate: m.Rate, Sends: m.ServerSends, Flows: make([]*net.TCPConn, iperf.MaxStreams), Datagram: m.Datagram,
		Listening: uint16(s.control.LocalAddr().(*net.TCPAddr).Port),
	}
	if end.UDP, _ = s.channels[m.ID].(*net.UDPConn); end.UDP != nil {
		end.Groups = mixed.JoinGroups(end.UDP, steps)
	}
	// A connection that was opened and then carries nothing is left out, so that the others can show why.
	deadline := time.Now().Add(s.within(m.Within))
	for i := 0; i < m.Flows && time.Until(deadline) > 0; i++ {
		channel, err := s.join(time.Until(deadline))
		if err != nil {
			break
		}
		var place [1]byte
		conn, _ := s.channels[channel.ID].(*net.TCPConn)
		if _, err := io.ReadFull(conn, place[:]); err == nil && int(place[0]) < len(end.Flows) {
			end.Flows[place[0]] = conn
		}
	}
	s.mixed = end.Prepare()
	s.mixed.Start(s.ctx)
	context.AfterFunc(s.ctx, end.Groups.Close) // for a client that leaves without finishing
	return none{}, nil
}

// finishMixed waits for the end of the schedule, and says what this end saw.
func (s *session) finishMixed(none) (mixed.Report, error) {
	if s.mixed == nil {
		return mixed.Report{}, errors.New("no schedule was started")
	}
	report := s.mixed.Stop()
	s.delivered, s.mixed.Bytes = s.delivered+s.mixed.Bytes, 0
	return report, nil
}

package serve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/nicsleuth/nicsleuth/internal/measure/conform"
	"github.com/nicsleuth/nicsleuth/internal/measure/iperf"
	"github.com/nicsleuth/nicsleuth/internal/measure/mixed"
	"github.com/nicsleuth/nicsleuth/internal/measure/sock"
	"github.com/nicsleuth/nicsleuth/internal/plaintext"
	"github.com/nicsleuth/nicsleuth/internal/record"
)

// session is a test that follows its client's orders, one at a time.
type session struct {
	*test
	channels map[int]net.Conn
	opened   int
	echoing  bool
	mixed    *mixed.Run
	// ctx ends with the session, or with the server.
	ctx context.Context
}

// operation carries an order out. It must end within the limit for a message.
type operation func(s *session, args json.RawMessage) (json.RawMessage, error)

// operations is the one list of what a client can order.
var operations = map[iperf.Op]operation{
	iperf.OpenTCP: op((*session).openTCP),
	iperf.OpenUDP: op((*session).openUDP),
	iperf.Close:   op((*session).close),
	iperf.Give:    op((*session).give),
	iperf.Take:    op((*session).take),
	iperf.Echo:    op((*session).echo),

	iperf.LinkLocal:   op((*session).linkLocal),
	iperf.StartMixed:  op((*session).startMixed),
	iperf.FinishMixed: op((*session).finishMixed),
}

// none is the result of an order that has nothing to tell.
type none struct{}

func op[Args, Result any](do func(*session, Args) (Result, error)) operation {
	return func(s *session, text json.RawMessage) (json.RawMessage, error) {
		var args Args
		if err := json.Unmarshal(text, &args); err != nil {
			return nil, err
		}
		result, err := do(s, args)
		if err != nil {
			return nil, err
		}
		return json.Marshal(result)
	}
}

// serveOrders follows orders until the client leaves or a limit is reached.
func (t *test) serveOrders() error {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go func() {
		select {
		case <-t.stopped:
			stop()
		case <-ctx.Done():
		}
	}()
	s := &session{test: t, channels: map[int]net.Conn{}, ctx: ctx}
	t.began = time.Now()
	defer func() {
		for id := range s.channels {
			_, _ = s.close(iperf.Channel{ID: id}) // it exists
		}
		t.took = time.Since(t.began)
	}()
	t.connLimiter.working(t.control, true)
	for time.Since(t.began) < t.limits.Duration {
		until(t.control, time.Now().Add(t.limits.Idle))
		order, err := iperf.ReadJSON[iperf.Order](t.control)
		if err != nil {
			return err
		}
		var reply iperf.Reply
		if do, known := operations[order.Op]; !known {
			reply.Unknown = true
		} else if reply.Result, err = do(s, order.Args); err != nil {
			reply.Error = plaintext.Line(err.Error())
		}
		until(t.control, time.Now().Add(t.limits.Step))
		if err := iperf.WritePadded(t.control, reply); err != nil {
			return err
		}
	}
	return errors.New("the session took too long")
}

// within is the time that an order asked for, or the limit if that is less or it named none.
func (s *session) within(asked record.Seconds) time.Duration {
	if asked <= 0 || asked > record.SecondsOf(s.limits.Step) {
		return s.limits.Step
	}
	return asked.Duration()
}

func (s *session) channel(c iperf.Channel) (net.Conn, error) {
	conn, ok := s.channels[c.ID]
	if !ok {
		return nil, fmt.Errorf("there is no channel %d", c.ID)
	}
	return conn, nil
}

func (s *session) add(conn net.Conn) (iperf.Channel, error) {
	s.opened++
	s.channels[s.opened] = conn
	if s.connLimiter.admitWorking(conn) && len(s.channels) <= iperf.MaxStreams {
		return iperf.Channel{ID: s.opened}, nil
	}
	_, _ = s.close(iperf.Channel{ID: s.opened}) // it exists
	return iperf.Channel{}, errors.New("too many channels are open")
}

func (s *session) openTCP(o iperf.Opening) (iperf.Channel, error) { return s.join(s.within(o.Within)) }

// join waits for a connection that begins with the session's cookie.
func (s *session) join(within time.Duration) (iperf.Channel, error) {
	select {
	case c := <-s.joining:
		close(c.taken)
		return s.add(c.conn)
	case <-s.stopped:
	case <-time.After(within):
	}
	return iperf.Channel{}, errors.New("no connection arrived")
}

func (s *session) openUDP(o iperf.Opening) (iperf.Channel, error) {
	if s.udpPort == nil {
		return iperf.Channel{}, errors.New("the server could not open its UDP port")
	}
	f, err := s.udpPort.await(s.udpPort.expect(s.control, s.cookie, true), s.within(o.Within), s.stopped)
	if err != nil {
		return iperf.Channel{}, err
	}
	return s.add(f.conn)
}

func (s *session) close(c iperf.Channel) (none, error) {
	conn, err := s.channel(c)
	if err != nil {
		return none{}, err
	}
	delete(s.channels, c.ID)
	s.connLimiter.leave(conn)
	if tcp, is := conn.(*net.TCPConn); is {
		sock.Reset(tcp)
	}
	conn.Close()
	return none{}, nil
}

func (s *session) give(b iperf.Batch) (iperf.Outcome, error) {
	conn, err := s.channel(b.Channel)
	if err != nil {
		return iperf.Outcome{}, err
	}
	cases, _ := record.ParseCases(b.Cases) // Give reports the error
	for _, c := range cases {
		s.delivered += record.Bytes(c.Bytes())
	}
	return conform.Give(conn, b)
}

func (s *session) take(b iperf.Batch) (iperf.Outcome, error) {
	conn, err := s.channel(b.Channel)
	if err != nil {
		return iperf.Outcome{}, err
	}
	o, err := conform.Take(conn, b)
	s.received += o.Integrity.Verified
	return o, err
}

// echo goes on after its answer, until the channel or the session is closed.
func (s *session) echo(c iperf.Channel) (none, error) {
	conn, is := s.channels[c.ID].(*net.TCPConn)
	if !is || s.echoing {
		return none{}, errors.New("a session echoes on one channel of TCP")
	}
	s.echoing = true
	until(conn, time.Time{})
	go func() {
		// Plain reads and writes answer sooner than the splice that io.Copy would choose.
		for buffer := make([]byte, 64<<10); ; {
			n, err := conn.Read(buffer)
			if _, errWrite := conn.Write(buffer[:n]); err != nil || errWrite != nil {
				return
			}
		}
	}()
	return none{}, nil
}

package serve

import (
	"cmp"
	"context"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/nicsleuth/nicsleuth/internal/measure/datagram"
	"github.com/nicsleuth/nicsleuth/internal/measure/iperf"
	"github.com/nicsleuth/nicsleuth/internal/measure/sock"
	"github.com/nicsleuth/nicsleuth/internal/record"
)

// Iperf3 speaks iperf3's protocol on a TCP listener, and on the UDP port of the
// same number, until ctx ends. It then closes everything, and returns nil.
func (s *Server) Iperf3(ctx context.Context, l net.Listener) error {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	defer context.AfterFunc(ctx, func() { l.Close() })()
	connLimiter := newConnLimiter(s.Limits.Connections)
	udpPort, err := openUDPPort(ctx, l.Addr())
	if err == nil {
		defer udpPort.conn.Close()
		handlers.Go(udpPort.listen)
	} else if s.NoUDP != nil {
		s.NoUDP(err)
	}
	stopped := make(chan iperf.State)
	defer close(stopped)
	at := listener{connLimiter, udpPort, stopped}
	for {
		conn, err := accept(l)
		if err != nil {
			if ctx.Err() != nil {
				return nil
			}
			return err
		}
		if order := connLimiter.admit(conn); order != 0 {
			handlers.Go(func() {
				defer context.AfterFunc(ctx, func() { conn.Close() })()
				if !s.greet(&stream{conn: conn.(*net.TCPConn), order: order, taken: make(chan struct{})}, at) {
					conn.Close()
					connLimiter.leave(conn)
				}
			})
		}
	}
}

// listener is what the tests of one listener share.
type listener struct {
	connLimiter *connLimiter
	udpPort     *udpPort           // nil if there is no UDP
	stopped     <-chan iperf.State // closed when the server stops
}

// greet finds out whether a connection starts a test or joins one. It returns
// when that test ends, or with true when a session has taken the connection over.
func (s *Server) greet(c *stream, at listener) (taken bool) {
	until(c.conn, time.Now().Add(s.Limits.Step))
	cookie, err := iperf.ReadCookie(c.conn)
	if err != nil || s.Admits != nil && !s.Admits(cookie) {
		return false
	}
	t, isNew := s.testFor(cookie)
	switch {
	case t == nil:
		_ = iperf.AccessDenied.Write(c.conn) // the close says as much
	case isNew:
		defer s.forget(cookie)
		defer close(t.over)
		t.control, t.listener, t.cookie = c.conn, at, cookie
		_ = t.conduct() // a client that errs or leaves is its own concern
		if !t.began.IsZero() {
			s.report(t.transfer())
		}
	default:
		select {
		case t.joining <- c:
			select {
			case <-c.taken:
				return true
			case <-t.over:
			}
		case <-t.over:
		case <-time.After(s.Limits.Step):
		}
	}
	return false
}

// testFor finds or makes the test with a cookie. It returns nil if there is no room.
func (s *Server) testFor(cookie iperf.Cookie) (t *test, isNew bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t, ok := s.tests[cookie]; ok || len(s.tests) >= s.Limits.Tests {
		return t, false
	}
	if s.tests == nil {
		s.tests = map[iperf.Cookie]*test{}
	}
	t = &test{limits: s.Limits, joining: make(chan *stream), over: make(chan struct{})}
	s.tests[cookie] = t
	return t, true
}

func (s *Server) forget(cookie iperf.Cookie) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.tests, cookie)
}

// test is one client's control connection and streams. Only joining and over
// are used by other goroutines than the one in conduct.
type test struct {
	limits  Limits
	joining chan *stream
	over    chan struct{}

	listener
	cookie  iperf.Cookie
	control *net.TCPConn
	params  iperf.Params
	streams []*stream
	flows   []*udpStream
	next    chan iperf.State
	tally
}

// conduct takes a test from its parameters to its results.
func (t *test) conduct() (err error) {
	defer func() {
		for _, s := range t.streams {
			sock.Reset(s.conn)
		}
		for _, f := range t.flows {
			t.connLimiter.leave(f.conn)
			f.conn.Close()
		}
	}()
	if err := t.say(iperf.ParamExchange); err != nil {
		return err
	}
	if t.params, err = iperf.ReadJSON[iperf.Params](t.control); err != nil {
		return iperf.BadParams.Write(t.control)
	}
	if t.params.Extensions {
		_ = sock.Tuning{Persistent: true}.Apply(t.control) // a closed connection shows below
		if err := t.say(iperf.Extended); err != nil {
			return err
		}
		if t.params.Session {
			return t.serveOrders()
		}
	}
	if refusal := t.check(); refusal != 0 {
		return refusal.Write(t.control)
	}
	gather, run := t.gather, t.run
	if t.params.UDP {
		gather, run = t.gatherFlows, t.runFlows
	}
	if err := gather(); err != nil {
		return err
	}
	if err := t.tune(); err != nil {
		return iperf.NoCongestion.Write(t.control)
	}
	if err := cmp.Or(t.say(iperf.TestStart), t.say(iperf.TestRunning)); err != nil {
		return err
	}
	if err := run(); err != nil {
		return err
	}
	if err := t.say(iperf.ExchangeResults); err != nil {
		return err
	}
	theirs, err := iperf.ReadJSON[iperf.Results](t.control)
	if err != nil {
		return err
	}
	if err := cmp.Or(iperf.WriteJSON(t.control, t.results(theirs.WarmupBytes)), t.say(iperf.DisplayResults)); err != nil {
		return err
	}
	// A stock client fails if its streams are reset before it has said Done.
	_, err = iperf.ReadState(t.control)
	return err
}

// say sends a state, and gives the client one step's time to act on it.
func (t *test) say(state iperf.State) error {
	until(t.control, time.Now().Add(t.limits.Step))
	return state.Write(t.control)
}

func (t *test) check() iperf.Refusal {
	switch p := t.params; {
	case bool(p.SCTP || p.UDP && t.udpPort == nil):
		return iperf.Unimplemented
	case bool(p.UDP) && (p.Len < datagram.LeastLength || p.Len > datagram.MostLength):
		return iperf.BadParams
	case p.Parallel > iperf.MaxStreams:
		return iperf.TooManyStreams
	case p.Parallel < 0 || p.Time < 0 || p.Omit < 0:
		return iperf.BadParams
	case p.Time+p.Omit > t.limits.Duration.Seconds():
		return iperf.DurationLimit
	}
	return 0
}

// streamCount gives the streams in each direction, and in all.
func (t *test) streamCount() (each, all int) {
	if each = max(t.params.Parallel, 1); t.params.Bidirectional {
		return each, 2 * each
	}
	return each, each
}

// gather waits for the data connections.
func (t *test) gather() error {
	each, all := t.streamCount()
	if err := t.say(iperf.CreateStreams); err != nil {
		return err
	}
	for len(t.streams) < all {
		select {
		case s := <-t.joining:
			t.streams = append(t.streams, s)
			t.connLimiter.working(s.conn, true)
			t.connLimiter.working(t.control, true)
		case <-t.nextState():
			return io.ErrUnexpectedEOF // it left, or ran out of time
		}
		until(t.control, time.Now().Add(t.limits.Step))
	}
	// The client numbers its streams as it opens them, those that it sends on first.
	slices.SortFunc(t.streams, func(a, b *stream) int { return cmp.Compare(a.order, b.order) })
	for i, s := range t.streams {
		s.sending = bool(t.params.Reverse) || i >= each
	}
	return nil
}

// nextState brings the client's next state, which should be the one that ends the
// test. It brings 0 if the client left or the control connection timed out.
func (t *test) nextState() <-chan iperf.State {
	if t.next == nil {
		t.next = make(chan iperf.State, 1)
		go func() {
			state, _ := iperf.ReadState(t.control) // 0 on any error
			t.next <- state
		}()
	}
	return t.next
}

// tune applies the client's parameters to the streams that we send on. Its MSS
// came with the SYN, and its buffer sizes are left to autotuning.
func (t *test) tune() error {
	for _, s := range t.streams {
		until(s.conn, time.Time{})
		if !s.sending {
			continue
		}
		tuning := sock.Tuning{Pace: record.Rate(cmp.Or(t.params.Bandwidth, t.params.FQRate))}
		if t.params.Congestion != "" {
			tuning.Congestion = []string{t.params.Congestion}
		}
		if err := cmp.Or(s.conn.SetNoDelay(false), tuning.Apply(s.conn)); err != nil {
			return err
		}
	}
	return nil
}

package peer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/nicsleuth/nicsleuth/internal/measure/conform"
	"github.com/nicsleuth/nicsleuth/internal/measure/iperf"
	"github.com/nicsleuth/nicsleuth/internal/measure/mixed"
	"github.com/nicsleuth/nicsleuth/internal/measure/sock"
	"github.com/nicsleuth/nicsleuth/internal/plaintext"
	"github.com/nicsleuth/nicsleuth/internal/record"
)

// session carries batches of cases. `nicsleuth serve` follows orders on it. Any other iperf3
// server takes it for a test, and so can only acknowledge the TCP that we send.
type session struct {
	*iperf3
	trial   *trial
	to      netip.AddrPort
	control *controlConn
	// conn is the open channel, or nil.
	conn    net.Conn
	channel iperf.Channel
	// replaced counts the control connections that were given up.
	replaced int
}

// replaceLossyControl ends a session whose orders keep having to be sent again, so that the next channel begins a new
// one. Its ports may have put it on a bad queue or path, where each order waits for timeouts.
func (s *session) replaceLossyControl() {
	const mostResent, mostReplaced = 2, 2
	if s.control == nil || !s.ours || s.replaced == mostReplaced {
		return
	}
	if info, err := sock.ReadInfo(s.control.TCPConn); err == nil && info.Total_retrans > mostResent {
		s.trial.close()
		s.control, s.conn, s.replaced = nil, nil, s.replaced+1
	}
}

// orderError is the server's reason for failing an order. The session goes on; after any other error it is over.
type orderError string

func (e orderError) Error() string { return "the server says: " + string(e) }

// longestOrder bounds what the server does for one order, and the sending of a long one on a lossy link.
const longestOrder = 10 * time.Second

// order sends an order without waiting. Each needs a call of result, in the same sequence.
func order[Args iperf.Batch | iperf.Opening | iperf.Channel | iperf.Schedule | struct{}](
	s *session, op iperf.Op, args Args,
) error {
	text, err := json.Marshal(args)
	if err != nil {
		return err
	}
	allow(s.control, longestOrder)
	return iperf.WritePadded(s.control.TCPConn, iperf.Order{Op: op, Args: text})
}

// result waits for the oldest unanswered order, unless sending it failed.
func result[Result iperf.Outcome | iperf.Channel | iperf.Address | mixed.Report | struct{}](
	s *session, sendErr error,
) (r Result, err error) {
	var reply iperf.Reply
	if err = sendErr; err == nil {
		allow(s.control, longestOrder+patience)
		reply, err = iperf.ReadJSON[iperf.Reply](s.control)
	}
	switch {
	case err != nil:
		err = fmt.Errorf("the server at %v stopped answering (%w); check that it is still running", s.to, err)
		if timedOut(err) {
			err = kindError{ErrControlLost, err}
		}
		return r, err
	case reply.Unknown:
		return r, notOurs(s.to)
	case reply.Error != "":
		return r, unsupportedf("%w", orderError(plaintext.Line(reply.Error)))
	}
	return r, json.Unmarshal(reply.Result, &r)
}

// open makes a channel. segment is the payload of a full TCP segment, or 0 for the path's own.
func (s *session) open(ctx context.Context, segment int) (err error) {
	t := s.trial
	// The room that options take is known only from a connection, and a stock server's test comes with its data
	// connection.
	for assumed := -1; assumed != s.optionBytes && err == nil; {
		if assumed >= 0 && !s.ours {
			s.conn = t.data[0]
			_ = s.close() // which cannot fail with such a server
		}
		if assumed, t.load.MaxSeg = s.optionBytes, 0; segment > 0 {
			t.load.MaxSeg = segment + assumed
		}
		if s.control == nil {
			s.control, err = s.start(ctx, t, s.to)
		}
	}
	if err != nil {
		return err
	}
	switch {
	case !s.ours && !t.sending():
		return notOurs(s.to)
	case !s.ours:
		s.conn = t.data[0]
		return nil
	case t.load.Datagrams():
		return s.openUDP(ctx)
	}
	conn, err := s.dial(ctx)
	if err != nil {
		return unreachable(err, s.to, startIperf3)
	}
	if _, err = conn.Write(t.cookie[:]); err == nil {
		err = order(s, iperf.OpenTCP, iperf.Opening{Within: record.SecondsOf(patience)})
	}
	s.conn = conn
	s.channel, err = result[iperf.Channel](s, err)
	return err
}

// dial opens a data connection. Each case that fails needs a new one, just when the link is at its worst, so this
// outlasts the 5 s after which Linux resets a NIC that hangs.
func (s *session) dial(ctx context.Context) (*net.TCPConn, error) {
	for began, pause := time.Now(), time.Millisecond; ; pause = min(2*pause, time.Second) {
		conn, err := s.trial.dialDataWithin(ctx, s.to, s.handshakeTime(pause))
		if !timedOut(err) || ctx.Err() != nil || time.Since(began) > 5*patience {
			return conn, err
		}
	}
}

func (s *session) openUDP(ctx context.Context) error {
	err := s.dialUDP(ctx, s.trial, s.to, func(within time.Duration) (err error) {
		s.channel, err = result[iperf.Channel](s, order(s, iperf.OpenUDP, iperf.Opening{Within: record.SecondsOf(within)}))
		return err
	})
	s.conn = s.trial.flow
	return err
}

// close ends the channel, and with it a stock server's test.
func (s *session) close() (err error) {
	switch {
	case s.conn == nil:
	case s.ours:
		s.trial.closeData()
		_, err = result[iperf.Channel](s, order(s, iperf.Close, s.channel))
	default:
		_ = iperf.ClientTerminate.Write(s.control) // the close says as much
		s.trial.close()
		s.control = nil
	}
	s.conn = nil
	return err
}

// carry gets a batch across, and gives what both ends saw.
func (s *session) carry(b iperf.Batch, size int) (o iperf.Outcome, err error) {
	b.Channel = s.channel
	tcp, isTCP := s.conn.(*net.TCPConn)
	var sent iperf.Outcome
	var ourErr error
	switch {
	case !s.ours:
		return conform.Give(s.conn, b)
	case s.trial.sending() && isTCP:
		err = order(s, iperf.Take, b)
		if sent, ourErr = conform.Give(tcp, b); sent.Done < size {
			sock.Reset(tcp)
		}
		o, err = result[iperf.Outcome](s, err)
	case s.trial.sending():
		if _, err = conform.Give(s.conn, b); err == nil {
			o, err = result[iperf.Outcome](s, order(s, iperf.Take, b))
		}
	case isTCP:
		taken := make(chan struct{})
		go func() {
			defer close(taken)
			o, ourErr = conform.Take(tcp, b)
		}()
		if sent, err = result[iperf.Outcome](s, order(s, iperf.Give, b)); sent.Done < size {
			sock.Reset(tcp)
		}
		<-taken
	default:
		if _, err = result[iperf.Outcome](s, order(s, iperf.Give, b)); err == nil {
			o, err = conform.Take(s.conn, b)
		}
	}
	o.Done = min(max(sent.Done, 0), size)
	return o, errors.Join(ourErr, err)
}

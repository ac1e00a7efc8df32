package peer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nicsleuth/nicsleuth/internal/measure/iperf"
	"github.com/nicsleuth/nicsleuth/internal/measure/meter"
	"github.com/nicsleuth/nicsleuth/internal/measure/pattern"
	"github.com/nicsleuth/nicsleuth/internal/measure/sock"
	"github.com/nicsleuth/nicsleuth/internal/record"
)

const (
	// patience is how long a peer may take over one step of setting up. It
	// allows for a SYN that is lost once, and on recent kernels twice.
	patience = 2500 * time.Millisecond
	// smallSegment passes any MTU black hole.
	smallSegment = 536
	// blockedPatience takes its place where a fault is known to let no connection through.
	blockedPatience = 250 * time.Millisecond
)

// trial holds the connections of one Measure, so that none outlives it.
type trial struct {
	*client
	load  record.Load
	hooks Hooks
	// session asks `nicsleuth serve` for a session instead of a test.
	session bool
	cookie  iperf.Cookie
	// openStreams, if set, opens a test's data connections in its own way.
	openStreams func(context.Context) error

	control, data []*net.TCPConn
	flow          *net.UDPConn
	verifier      pattern.Verifier
	metered       bool // the data connections have carried payload
	detach        []func() bool
	// slowestConnect and retries are what setting up took, over all attempts.
	slowestConnect time.Duration
	retries        int
}

func (t *trial) sending() bool { return t.load.Moves(record.Send) }

// dial connects. Cancelling ctx later resets the connection, which ends any wait on it.
func (t *trial) dial(
	ctx context.Context, to netip.AddrPort, tuning sock.Tuning, within time.Duration,
) (*net.TCPConn, error) {
	return t.dialFrom(ctx, 0, to, tuning, within)
}

func (t *trial) dialFrom(
	ctx context.Context, port uint16, to netip.AddrPort, tuning sock.Tuning, within time.Duration,
) (*net.TCPConn, error) {
	if t.pingRTT > 0 {
		within = min(within, blockedPatience+8*t.pingRTT)
	}
	began := time.Now()
	conn, err := t.connect(ctx, port, to, tuning, within)
	if err != nil {
		return nil, err
	}
	t.slowestConnect = max(t.slowestConnect, handshake(conn, time.Since(began)))
	t.detach = append(t.detach, context.AfterFunc(ctx, func() { sock.Reset(conn) }))
	return conn, nil
}

// connect makes a connection that the caller has to close, from a local port unless that is 0. Several may run at once.
func (t *trial) connect(
	ctx context.Context, port uint16, to netip.AddrPort, tuning sock.Tuning, within time.Duration,
) (conn *net.TCPConn, err error) {
	tuning.Interface = t.options.Interface
	dialer := net.Dialer{Timeout: within, KeepAlive: -1, Control: tuning.Control}
	dialer.SetMultipathTCP(false)
	if port != 0 {
		dialer.LocalAddr = &net.TCPAddr{Port: int(port)}
	}
	err = t.options.within(func() error {
		if t.options.Connect != nil && port == 0 {
			conn, err = t.options.Connect(ctx, dialer, to)
			return err
		}
		plain, err := dialer.DialContext(ctx, "tcp", to.String())
		conn, _ = plain.(*net.TCPConn)
		return err
	})
	if op, is := errors.AsType[*net.OpError](err); is {
		err = op.Err // our own messages name the address
	}
	return conn, err
}

// handshake is how long a new connection took to open. Unless a SYN had to be sent again that is the kernel's own
// round trip, which leaves out the time for which this program waited for a core.
func handshake(conn *net.TCPConn, waited time.Duration) time.Duration {
	if info, err := sock.ReadInfo(conn); err == nil && info.Total_retrans == 0 && info.Rtt > 0 {
		return time.Duration(info.Rtt) * time.Microsecond
	}
	return waited
}

// controlConn carries a protocol's own messages.
type controlConn struct{ *net.TCPConn }

// Read acknowledges at once. Older servers leave Nagle's algorithm on, so each
// second write of theirs would wait 40 ms for a delayed ACK.
func (c *controlConn) Read(p []byte) (int, error) {
	defer sock.AckNow(c.TCPConn)
	return c.TCPConn.Read(p)
}

func (t *trial) dialControl(ctx context.Context, to netip.AddrPort, within time.Duration) (*controlConn, error) {
	conn, err := t.dial(ctx, to, sock.Tuning{MaxSeg: smallSegment, Persistent: true}, within)
	if err != nil {
		return nil, err
	}
	t.control = append(t.control, conn)
	return &controlConn{conn}, nil
}

// dialData opens a connection for payload, tuned as the load asks.
func (t *trial) dialData(ctx context.Context, to netip.AddrPort) (*net.TCPConn, error) {
	return t.dialDataWithin(ctx, to, patience)
}

func (t *trial) dialDataWithin(ctx context.Context, to netip.AddrPort, within time.Duration) (*net.TCPConn, error) {
	tuning := sock.Tuning{MaxSeg: t.load.MaxSeg, Window: t.load.Window}
	if t.sending() {
		tuning.Pace = t.streamPace()
		if t.load.FillQueue {
			tuning.Congestion = lossBased
		}
	}
	conn, err := t.dialFrom(ctx, t.load.LocalPort, to, tuning, within)
	if err != nil {
		return nil, err
	}
	t.data = append(t.data, conn)
	if local, ok := conn.LocalAddr().(*net.TCPAddr); ok && t.hooks.Connected != nil {
		t.hooks.Connected(netip.AddrPortFrom(local.AddrPort().Addr().Unmap(), local.AddrPort().Port()), to)
	}
	return conn, nil
}

// lossBased are the congestion controls that fill a queue, best first. Reno is
// the one that any user may choose.
var lossBased = []string{"cubic", "reno"}

func (t *trial) streamPace() record.Rate { return t.load.Pace / record.Rate(t.load.Streams) }

// bareStreams moves unframed payload on every data connection.
func (t *trial) bareStreams() (streams []meter.Stream) {
	verified := t.load.Traffic == record.Verified
	for place, conn := range t.data {
		// Go turns Nagle's algorithm off; bulk senders leave it on, and so send full segments.
		_ = conn.SetNoDelay(false) // a dead socket shows when it is used
		streams = append(streams, meter.Stream{Conn: conn, Divisible: !verified, Move: func(limit record.Bytes) (err error) {
			switch {
			case verified && t.sending():
				_, err = pattern.Send(conn, 0, limit)
			case verified:
				err = pattern.Receive(&t.verifier, conn, limit)
			case !t.receivesOn(place):
				_, err = sock.Send(conn, limit, t.load.ZeroCopy)
			case t.load.Window > 0:
				_, err = sock.DiscardInWindow(conn, limit, t.load.Window)
			default:
				_, err = sock.Discard(conn, limit)
			}
			return err
		}})
	}
	return streams
}

// trialsInRun is how many adaptive trials a data limit should last for.
const trialsInRun = 30

// measured is the meter's result, for a protocol to finish.
type measured struct {
	meter.Result
	// reverse is the receiving, in a trial of both directions.
	reverse *measured
}

// run measures streams that the protocol has made ready.
func (t *trial) run(ctx context.Context, streams []meter.Stream, ended <-chan error) (measured, error) {
	allowance := t.allowance()
	if t.load.Bytes == 0 || t.load.Bytes > allowance {
		allowance -= allowance / 100 // room for TLS, and for the last retransmissions
	}
	t.metered = true
	if t.load.Traffic == record.Sparse {
		result, err := meter.Sparse(ctx, streams[0].Conn, t.load)
		return measured{Result: result}, err
	}
	trial := meter.Trial{
		Load: t.load, Streams: streams, Allowance: allowance, SaveDataAfter: t.options.MaxData / trialsInRun, Ended: ended,
		Begin: t.hooks.Begin, End: t.hooks.End, Sample: t.hooks.Sample,
	}
	if t.load.Direction == record.Both {
		return t.runBothWays(ctx, trial)
	}
	result, err := meter.Run(ctx, trial)
	if result.Tallied {
		t.spent += result.Total // closeData will find no counts
	}
	return measured{Result: result}, err
}

// briefly is long enough for a message and its answer, unless one is lost.
func (m measured) briefly() time.Duration {
	return min(50*time.Millisecond+3*m.RTT.Duration(), patience)
}

// unlessBrokenEarly keeps a measurement that the server cut short, if it got beyond its warm-up.
func (m measured) unlessBrokenEarly(to netip.AddrPort) (record.Transfer, error) {
	if m.Broken != nil && m.Early {
		return record.Transfer{}, fmt.Errorf("the server at %v broke the test off (%w); check that it is still running", to,
			m.Broken)
	}
	if m.Broken != nil {
		remark(&m.Transfer, "The server broke the test off.")
	}
	return m.Transfer, nil
}

// timeLimit is the whole seconds that a load cannot outlast, or 0 if only its
// size ends it. It only sets a server's deadline, since we end every test.
func timeLimit(load record.Load) float64 {
	if load.Time == 0 && load.Bytes > 0 {
		return 0
	}
	if load.WaitOutGap {
		load.Time += record.SecondsOf(meter.LongestGapWait)
	}
	return math.Ceil(float64(load.Time)) + 2*meter.LongestWarmup.Seconds()
}

// closeData resets the data connections, and charges what they moved to the run.
func (t *trial) closeData() {
	for place, conn := range t.data {
		if info, err := sock.ReadInfo(conn); err == nil && t.metered {
			if !t.receivesOn(place) {
				t.spent += info.Loss().Sent
			} else {
				t.spent += record.Bytes(info.Bytes_received)
			}
		}
		sock.Reset(conn)
	}
	if t.flow != nil {
		t.flow.Close()
	}
	t.data, t.flow, t.metered = nil, nil, false
}

// close ends every connection. The trial can then be set up again.
func (t *trial) close() {
	t.closeData()
	for _, conn := range t.control {
		conn.Close()
	}
	for _, detach := range t.detach {
		detach()
	}
	t.control, t.detach = nil, nil
}

// allow gives a connection a time for what follows, or no limit if d is 0.
func allow(conn net.Conn, d time.Duration) {
	var deadline time.Time
	if d > 0 {
		deadline = time.Now().Add(d)
	}
	_ = conn.SetDeadline(deadline) // a closed connection shows when it is used
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}

func timedOut(err error) bool {
	return errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded) ||
		errors.Is(err, unix.ETIMEDOUT)
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, unix.ECONNRESET) ||
		errors.Is(err, unix.EPIPE)
}

// unreachable explains a failure to connect. start says how to get the peer running.
func unreachable(err error, to netip.AddrPort, start string) error {
	switch {
	case errors.Is(err, sock.ErrTuning):
		return err
	case errors.Is(err, unix.ECONNREFUSED):
		return fmt.Errorf("nothing is listening at %v (%w); %s, or check the port", to, unix.ECONNREFUSED, start)
	case errors.Is(err, unix.EHOSTUNREACH), errors.Is(err, unix.EACCES): // as firewalld's rejections read
		return fmt.Errorf("cannot reach %v: %w; check the address and the link, and that no firewall rejects TCP port %d",
			to, err, to.Port())
	case timedOut(err):
		return fmt.Errorf("%w from %v; check the address, the link and any firewall, and %s", errSilent, to, start)
	}
	return fmt.Errorf("cannot reach %v: %w; check the address, the link and the route", to, err)
}

// remark adds a sentence to what a transfer says of its peer.
func remark(t *record.Transfer, sentence string) {
	if t.Remark != "" {
		t.Remark += " "
	}
	t.Remark += sentence
}

var errSilent = errors.New("no answer")

// stalledAtOnce is a transfer that never began.
func (t *trial) stalledAtOnce(family record.Family) record.Transfer {
	for _, hook := range []func(){t.hooks.Begin, t.hooks.End} {
		if hook != nil {
			hook()
		}
	}
	return record.Transfer{Outcome: record.Stalled, Family: family}
}

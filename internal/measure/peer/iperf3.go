package peer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/netip"
	"net/url"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nicsleuth/nicsleuth/internal/measure/iperf"
	"github.com/nicsleuth/nicsleuth/internal/measure/sock"
	"github.com/nicsleuth/nicsleuth/internal/record"
)

const startIperf3 = "run 'iperf3 -s' or 'nicsleuth serve' on that host"

var (
	errBusy         = errors.New("busy")
	errSetUpStalled = errors.New("stopped answering while a test was set up")
	errServerQuit   = errors.New("the server was stopped")
)

// iperf3 is a client of iperf3's server, or of ours.
type iperf3 struct {
	// greeting is how long the server last took to greet us, or 0 if it never has.
	greeting time.Duration
	// refused counts the entries of lossBased that the server would not use.
	refused int
	// usual is the server's own congestion control, once known. 3.12 keeps the one
	// that a client asked for in later tests, so after a change we ask for it back.
	usual   string
	changed bool
	// exact is set once the server has refused a test for its length, which then goes without a margin.
	exact bool
	// ours is set if the server last answered as `nicsleuth serve` does.
	ours bool
	// blocked is why UDP did not get through, so that finding out is paid for once.
	blocked    error
	carriedUDP bool
	// recovers is set once trying again has set a test up. More tries are then worth their time.
	recovers bool
	// optionBytes is the room that TCP options take in a segment to this server.
	optionBytes int
	// mixedTrials counts those so far, so that each gets a schedule of its own.
	mixedTrials int
	// linkLocal is the IPv6 address of a server that was given by its IPv4 address alone, once that has been reached.
	linkLocal netip.Addr
}

var iperf3Traffic = []record.Traffic{
	record.BulkTCP, record.UDP, record.UDPGSO, record.Sparse, record.Verified, record.Conformance,
	record.BothWays, record.Mixed, record.Replies, record.Flood,
}

func notOurs(to netip.AddrPort) error {
	return unsupportedf("the server at %v cannot verify what arrives; run this version's 'nicsleuth serve' there", to)
}

func openIperf3(context.Context, *client, *url.URL) (protocol, error) { return &iperf3{}, nil }

func (p *iperf3) measure(ctx context.Context, t *trial) (record.Transfer, error) {
	to, err := t.destination(t.host)
	if err != nil {
		return record.Transfer{}, err
	}
	switch {
	case t.load.Datagrams() && p.blocked != nil && t.load.Via == "":
		return record.Transfer{}, p.blocked
	case t.load.Traffic == record.Verified && p.greeting > 0 && !p.ours:
		return record.Transfer{}, notOurs(to)
	// A router's firewall could take a flood for an attack.
	case t.load.Traffic == record.Flood && t.linkTo(to) == nil:
		return record.Transfer{}, unsupportedf("a flood is only asked of an IPv4 peer on the same link")
	case t.load.Traffic == record.Conformance:
		return p.tryCases(ctx, t, to)
	case t.load.Traffic == record.Mixed:
		return p.tryMixed(ctx, t, to)
	case t.load.Traffic == record.Replies:
		return p.timeReplies(ctx, t, to)
	}
	control, err := p.start(ctx, t, to)
	if err != nil {
		return record.Transfer{}, err
	}
	if t.flow != nil {
		return p.datagrams(ctx, t, control)
	}
	// The server's next word either answers our TestEnd or breaks the test off.
	allow(control, 0)
	early, answer := p.sendsEarly(t), make(chan error, 1)
	ended := make(chan error, 1)
	go func() {
		var err error
		if early {
			err = expectStart(control)
		}
		if err == nil {
			err = expect(control, iperf.ExchangeResults)
		}
		answer <- err
		if err == nil {
			err = errServerQuit
		}
		ended <- err
	}()
	result, err := t.run(ctx, t.bareStreams(), ended)
	if err != nil {
		return record.Transfer{}, err
	}
	if t.load.Traffic == record.Verified && !t.sending() {
		_ = t.data[0].SetReadDeadline(time.Now()) // two readers would tear the stream
		result.Integrity = new(t.verifier.Result())
	}
	if result.Broken == nil {
		p.finish(t, control, answer, &result)
	}
	var refusal iperf.Refusal
	if errors.As(result.Broken, &refusal) {
		return record.Transfer{}, fmt.Errorf("%v: %w", to, refusal)
	}
	if t.load.Traffic == record.Verified && result.Integrity == nil && result.Outcome != record.Stalled {
		return record.Transfer{}, unsupportedf("the server at %v did not say what it had verified", to)
	}
	return result.unlessBrokenEarly(to)
}

// start brings a test to the point where payload flows. iperf3 closes and
// reopens its listener after each test, and serves one client at a time, so
// being turned away means nothing until it has gone on for a while.
func (p *iperf3) start(ctx context.Context, t *trial, to netip.AddrPort) (*controlConn, error) {
	// Each kind of failure has its own time, so that one long stall does not use up the tries for a lost SYN.
	spent := map[time.Duration]time.Duration{}
	for pause := time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		began := time.Now()
		control, retryFor, err := p.attempt(ctx, t, to, pause)
		if err == nil {
			p.recovers = p.recovers || t.retries > 0
			return control, nil
		}
		t.close()
		// A refusal is the server's doing, and so is one lost SYN while a stock server reopens its listener.
		if errors.Is(err, errSetUpStalled) || errors.Is(err, errSilent) && (p.ours || pause > time.Millisecond) {
			if t.retries++; p.recovers {
				retryFor *= 3
			}
		}
		if spent[retryFor] += time.Since(began) + pause; spent[retryFor] > retryFor {
			return nil, err
		}
		if err := sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
}

// handshakeTime is how long to wait for a server that has answered before. Several short waits outlast more lost SYNs
// than one long one.
func (p *iperf3) handshakeTime(pause time.Duration) time.Duration {
	return min(patience, 4*p.greeting+min(20*pause, 320*time.Millisecond))
}

// attempt sets a test up once. With an error, it says for how long that kind is worth retrying.
func (p *iperf3) attempt(
	ctx context.Context, t *trial, to netip.AddrPort, pause time.Duration,
) (control *controlConn, retryFor time.Duration, err error) {
	known := p.greeting > 0
	within, raceTime, busyTime := patience, 400*time.Millisecond, patience
	if known {
		// A SYN that meets a closing listener is dropped, and the kernel would wait
		// a second to repeat it. In mid-run, outwait someone's default 10 s test.
		within, raceTime, busyTime = p.handshakeTime(pause), time.Second, 12*time.Second
	}
	began := time.Now()
	if control, err = t.dialControl(ctx, to, within); err != nil {
		if errors.Is(err, unix.ECONNREFUSED) || hungUp(err) {
			retryFor = raceTime
		} else if timedOut(err) && known && t.pingRTT == 0 {
			retryFor = patience/2 + 8*min(p.greeting, patience/4)
		}
		return nil, retryFor, unreachable(err, to, startIperf3)
	}
	cookie := iperf.NewCookie()
	copy(cookie[:], t.options.Secret)
	allow(control, patience)
	// A server that has greeted us before will ask for the parameters, so on a long path they go ahead.
	ahead := p.far()
	if _, err = control.Write(cookie[:]); err == nil && ahead {
		err = iperf.WriteJSON(control, p.params(t))
	}
	// The first stream's handshake then shares a round trip with them. The server accepts it only after it has
	// read them, and its cookie waits until the server has asked for streams.
	var streamErr error
	if err == nil && ahead && t.plainTCP() {
		_, streamErr = t.dialData(ctx, to)
		allow(control, patience)
	}
	if err == nil {
		err = expect(control, iperf.ParamExchange)
	}
	greeted := err == nil
	if greeted {
		// One lost packet must not pass for a long path, whose handshakes get few and long tries.
		const mostGrowth = 20 * time.Millisecond
		if took := time.Since(began); known {
			p.greeting = min(took, 2*p.greeting+mostGrowth)
		} else {
			p.greeting = took
		}
		info, _ := sock.ReadInfo(control.TCPConn) // then none are counted
		p.optionBytes = info.OptionBytes()
		if allow(control, patience); !ahead {
			err = iperf.WriteJSON(control, p.params(t))
		}
		if err = cmp.Or(err, streamErr); err == nil {
			err = p.negotiate(ctx, t, control, cookie, to)
		}
		if err == nil {
			return control, 0, nil
		}
	}
	var refusal iperf.Refusal
	turnedDown := errors.As(err, &refusal)
	switch {
	case errors.Is(err, ErrUnsupported):
		return nil, 0, err
	case greeted && t.load.FillQueue && !t.sending() && (refusal == iperf.NoCongestion || hungUp(err)):
		// An unprivileged server may not be allowed cubic. Old ones just hang up.
		if p.refused++; p.refused < len(lossBased) {
			return nil, time.Minute, err
		}
		p.refused = 0
		return nil, 0, unsupportedf("the server at %v cannot change its congestion control", to)
	case refusal == iperf.DurationLimit && timeLimit(t.load) == 0:
		return nil, 0, fmt.Errorf("the server at %v limits a test's length, and one of a given size has none; use --time", to)
	case refusal == iperf.DurationLimit && !p.exact:
		p.exact = true
		return nil, time.Minute, err
	case refusal == iperf.Unimplemented && t.load.Datagrams():
		p.blocked = unsupportedf("the server at %v has no UDP; run this version's 'nicsleuth serve' there", to)
		return nil, 0, p.blocked
	case turnedDown:
		return nil, 0, fmt.Errorf("%v: %w", to, err)
	case errors.Is(err, errBusy):
		return nil, busyTime, fmt.Errorf("the iperf3 server at %v is busy with another test; wait for that to end, "+
			"or restart the server", to)
	case greeted && hungUp(err):
		// Since 3.21, that is all that a server says when it misses a login.
		return nil, patience, fmt.Errorf("the server at %v hangs up when it is asked for a test: it is busy, "+
			"or wants a login, which nicsleuth cannot give; %s", to, startIperf3)
	case hungUp(err) || errors.Is(err, errServerQuit):
		// A busy server's one byte can be overtaken by its reset.
		return nil, patience, fmt.Errorf("%v keeps closing the connection: it is busy, or is not an iperf3 server; %s", to,
			startIperf3)
	case timedOut(err) && !greeted && !known:
		return nil, 0, fmt.Errorf("%v accepts connections but says nothing: it is stuck, or is not an iperf3 server; "+
			"check the port, or %s", to, startIperf3)
	case timedOut(err):
		// On a link that loses packets, the same step can lose several in a row.
		return nil, 2 * patience,
			fmt.Errorf("the server at %v %w; check the link, or restart the server", to, errSetUpStalled)
	case errors.Is(err, iperf.ErrGarbled):
		return nil, 0, fmt.Errorf("%v is not an iperf3 server (%w); check the port, or %s", to, err, startIperf3)
	}
	return nil, 0, unreachable(err, to, startIperf3)
}

func (p *iperf3) negotiate(
	ctx context.Context, t *trial, control *controlConn, cookie iperf.Cookie, to netip.AddrPort,
) error {
	state, err := iperf.ReadState(control)
	p.ours, t.cookie = state == iperf.Extended, cookie
	if t.session && p.ours {
		return nil
	}
	if p.ours {
		state, err = iperf.ReadState(control)
	}
	if err := due(state, err, iperf.CreateStreams); err != nil {
		return err
	}
	if t.load.Traffic == record.Verified && !p.ours || t.session && t.load.Datagrams() {
		_ = iperf.ClientTerminate.Write(control) // the close says as much
		return notOurs(to)
	}
	if t.load.Datagrams() {
		return p.openFlow(ctx, t, control, to)
	}
	if err := t.dialStreams(ctx, to); err != nil {
		return err
	}
	if allow(control, patience); p.sendsEarly(t) {
		return nil
	}
	return expectStart(control)
}

// sendsEarly reports whether payload follows the streams' cookies at once, which spares a long path a round trip.
// The server can by then refuse only a change of congestion control.
func (p *iperf3) sendsEarly(t *trial) bool {
	return p.far() && t.reached && t.plainTCP() && t.load.Direction == record.Send && !p.changed
}

// plainTCP reports whether the trial is an ordinary test of bulk TCP.
func (t *trial) plainTCP() bool {
	return t.load.Kind() == record.BulkTCP && !t.session && t.openStreams == nil
}

// far reports whether the server has greeted us before, and over a long path.
func (p *iperf3) far() bool { return p.greeting >= 2*farTrip }

func expectStart(control io.Reader) error {
	if err := expect(control, iperf.TestStart); err != nil {
		return err
	}
	return expect(control, iperf.TestRunning)
}

func (t *trial) dialStreams(ctx context.Context, to netip.AddrPort) error {
	if t.openStreams != nil {
		return t.openStreams(ctx)
	}
	streams := t.load.Streams
	if t.load.Direction == record.Both {
		streams *= 2
	}
	for i := range streams {
		if i == len(t.data) {
			if _, err := t.dialData(ctx, to); err != nil {
				return err
			}
		}
		if _, err := t.data[i].Write(t.cookie[:]); err != nil {
			return err
		}
	}
	return nil
}

// params leaves MaxSeg out: our SYN carries it, and the key would make the
// server reopen its listener in the middle of setting up.
func (p *iperf3) params(t *trial) iperf.Params {
	params := iperf.Params{TCP: true, Time: timeLimit(t.load), Parallel: t.load.Streams, Len: 128 << 10}
	params.Extensions, params.Session = true, iperf.Flag(t.session)
	if p.exact && params.Time > 0 {
		params.Time = max(1, math.Ceil(float64(t.load.Time)))
	}
	if t.load.Datagrams() && !t.session {
		flow := t.datagramFlow()
		params.TCP, params.UDP, params.Len, params.Bandwidth = false, true, flow.Length, uint64(flow.Pace)
		params.Batched, params.Reverse = iperf.Flag(flow.GSO), iperf.Flag(!t.sending())
		return params
	}
	if params.Verify = t.load.Traffic == record.Verified; p.changed {
		params.Congestion = p.usual
	}
	if t.load.Direction == record.Send {
		return params
	}
	params.Reverse, params.Bidirectional = iperf.Flag(!t.sending()), iperf.Flag(t.sending())
	if t.load.ZeroCopy {
		params.ZeroCopy = 1
	}
	if t.load.FillQueue {
		params.Congestion, p.changed = lossBased[p.refused], true
	}
	if pace := uint64(t.streamPace()); pace > 0 {
		// Not every version honours fqrate when it sends, so use the program's
		// own pacing, in blocks of about a millisecond.
		params.Bandwidth = pace
		params.Len = int(min(max(pace/8/1000, 4<<10), 128<<10))
	}
	return params
}

// expect reads one state, and fails unless it is the one that is due.
func expect(control io.Reader, want iperf.State) error {
	got, err := iperf.ReadState(control)
	return due(got, err, want)
}

func due(got iperf.State, err error, want iperf.State) error {
	switch {
	case err != nil || got == want:
		return err
	case got == iperf.AccessDenied:
		return errBusy
	case got == iperf.ServerTerminate:
		return errServerQuit
	default:
		return fmt.Errorf("it sent byte %#02x, which is %w", byte(got), iperf.ErrGarbled)
	}
}

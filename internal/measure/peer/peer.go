// Package peer carries trials to whatever the user has at the other end: an
// iperf3 server, a netserver or a web server. Each protocol sets its
// connections up and hands them to the one meter.
package peer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"time"

	"github.com/nicsleuth/nicsleuth/internal/measure/iperf"
	"github.com/nicsleuth/nicsleuth/internal/measure/sock"
	"github.com/nicsleuth/nicsleuth/internal/record"
)

// The kinds of error, for errors.Is.
var (
	// ErrBadPeer marks bad input: syntax, an unknown host, a bad CA file.
	ErrBadPeer = errors.New("bad peer")
	// ErrDataSpent is Measure's error once Options.MaxData is used up.
	ErrDataSpent = errors.New("the data limit is used up; raise --max-data to go on")
	// ErrControlLost marks a trial whose orders timed out after the server had answered. It is worth making again.
	ErrControlLost = errors.New("the control connection timed out")
	// ErrUnsupported marks a load that this peer cannot carry.
	ErrUnsupported = errors.New("this peer cannot carry that load")
	// ErrReceiveOnly answers an upload to a URL that can only be downloaded. Describe then says so too.
	ErrReceiveOnly = unsupportedf("this URL can only be downloaded, so it tests receiving alone; " +
		"measure it with --reverse")
)

// Peer is the other end of a run. It makes one trial at a time.
type Peer interface {
	Describe() record.Peer
	// Measure makes one transfer on new connections. A stall is a result; an
	// error means that nothing was measured.
	Measure(ctx context.Context, load record.Load, h Hooks) (record.Transfer, error)
}

// Hooks let the caller watch a trial. Each may be nil, and all are called from
// Measure's goroutine. If a peer turns a transfer away and it is tried again,
// they are called again, and the last round counts.
type Hooks struct {
	Connected  func(local, remote netip.AddrPort) // each data connection, before any payload
	Begin, End func()                             // the measured window opens and closes
	Sample     func()                             // every few milliseconds within it
}

// Options are the user's choices about how to reach a peer.
type Options struct {
	Interface string        // binds every socket to it, if set
	Family    record.Family // allows only this IP version, if set
	MaxData   record.Bytes  // caps the payload of all trials together; 0 for no cap
	// Within runs a function in the network namespace that the traffic starts from. nil means our own.
	Within func(func() error) error

	// For HTTP and HTTPS.
	CAFile      string
	Headers     map[string][]string
	Method      string // POST if empty
	DownloadURL string

	// Persist takes a peer that answers pings, but no connection, for a fault to be found, and not for an error.
	Persist bool

	// Secret begins every iperf3 cookie, for a server that admits only this run.
	Secret string
	// Connect, if set, makes each TCP connection in place of the dialer, whose Control and Timeout it must honour.
	Connect func(ctx context.Context, dialer net.Dialer, to netip.AddrPort) (*net.TCPConn, error)

	// DataPort fixes the port of netperf's data connection.
	DataPort uint16
}

// protocol is one way of talking to a peer.
type protocol interface {
	// measure sets a trial up, runs it through the meter and ends it politely.
	measure(ctx context.Context, t *trial) (record.Transfer, error)
}

// scheme is a row of the table of protocols.
type scheme struct {
	protocol record.Protocol
	port     uint16
	// web peers have a path, are distant, and may be reached over a metered line.
	web bool
	// traffic is what it can carry besides bulk TCP, given a server that is willing.
	traffic []record.Traffic
	open    func(ctx context.Context, c *client, u *url.URL) (protocol, error)
}

// schemes is the one list of protocols, by what PEER starts with.
func schemes() map[string]scheme {
	return map[string]scheme{
		"iperf3":  {record.Iperf3, iperf.Port, false, iperf3Traffic, openIperf3},
		"netperf": {record.Netperf, netperfPort, false, nil, openNetperf},
		"ping":    {record.ICMP, 0, false, pingTraffic, openPing},
		"http":    {record.HTTP, 80, true, nil, openWeb},
		"https":   {record.HTTPS, 443, true, nil, openWeb},
	}
}

// MeteredData is the cap that suits a web server when the user gives none.
const MeteredData record.Bytes = 400e6

// DefaultMaxData is the cap for a user who gives none, or 0 if PEER needs none.
func DefaultMaxData(spec string) record.Bytes {
	if u, err := parseSpec(spec); err == nil && schemes()[u.Scheme].web {
		return MeteredData
	}
	return 0
}

// client is what all protocols share.
type client struct {
	options     Options
	description record.Peer
	host        *host
	protocol    protocol
	spent       record.Bytes
	// pingRTT is set once a peer that took no connection has answered a ping.
	pingRTT time.Duration
	// reached is set once a trial has been made.
	reached bool
}

// Open parses and resolves PEER. It sends nothing to the peer.
func Open(ctx context.Context, spec string, o Options) (Peer, error) {
	u, err := parseSpec(spec)
	if err != nil {
		return nil, err
	}
	s := schemes()[u.Scheme]
	if err := o.check(s); err != nil {
		return nil, err
	}
	c := &client{options: o}
	if c.host, err = resolve(ctx, u, o.Family); err != nil {
		return nil, err
	}
	usual := c.host.addresses[0]
	c.description = record.Peer{
		Protocol: s.protocol, Name: displayName(u), Address: usual.String(), Port: int(c.host.port),
		Family: record.FamilyOf(usual), OtherFamily: len(c.host.addresses) > 1, Distant: s.web, Traffic: s.traffic,
	}
	if c.protocol, err = s.open(ctx, c, u); err != nil {
		return nil, err
	}
	return c, nil
}

// Named describes a peer that has not been opened, and perhaps cannot be.
func Named(spec string, o Options) (p record.Peer) {
	if u, err := parseSpec(spec); err == nil {
		p.Protocol, p.Name = schemes()[u.Scheme].protocol, displayName(u)
	}
	if u, err := parseSpec(o.DownloadURL); err == nil {
		p.DownloadName = displayName(u)
	}
	return p
}

// within runs f where the traffic starts. Every socket to the peer must be made in it.
func (o Options) within(f func() error) error {
	if o.Within == nil {
		return f()
	}
	return o.Within(f)
}

// SourceFor is the address that our traffic to a peer comes from. Nothing is sent.
func (o Options) SourceFor(peer netip.Addr) (source netip.Addr, err error) {
	err = o.within(func() error {
		dialer := net.Dialer{Control: sock.Tuning{Interface: o.Interface}.Control}
		conn, err := dialer.DialUDP(context.Background(), "udp", netip.AddrPort{}, netip.AddrPortFrom(peer, iperf.Port))
		if err != nil {
			return fmt.Errorf("cannot reach %v: %w; check the address and the route", peer, err)
		}
		source = conn.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap().WithZone("")
		return conn.Close()
	})
	return source, err
}

func (o Options) check(s scheme) error {
	if o.Interface != "" {
		if o.within(func() error { _, err := net.InterfaceByName(o.Interface); return err }) != nil {
			return badf("there is no interface called %q; 'ip link' lists them", o.Interface)
		}
	}
	if !s.web && (o.CAFile != "" || len(o.Headers) > 0 || o.Method != "" || o.DownloadURL != "") {
		return badf("--ca-file, --header, --method and --download-url need a peer that is an http:// or https:// URL")
	}
	if o.DataPort != 0 && s.protocol != record.Netperf {
		return badf("--data-port needs a peer that starts with netperf://")
	}
	return nil
}

func (c *client) Describe() record.Peer { return c.description }

// Served reports whether PEER is a host that has to run an iperf3 server, and gives the port that it names, or 0.
func Served(spec string) (host string, port uint16, served bool) {
	u, err := parseSpec(spec)
	if err != nil {
		return "", 0, false
	}
	if u.Port() != "" {
		port, _ = portOf(u) // parseSpec has checked it
	}
	return u.Hostname(), port, u.Scheme == "iperf3"
}

func (c *client) Measure(ctx context.Context, load record.Load, h Hooks) (record.Transfer, error) {
	load.Streams, load.Direction = cmp.Or(load.Streams, 1), cmp.Or(load.Direction, record.Send)
	if load.Streams < 1 || load.Streams > iperf.MaxStreams {
		return record.Transfer{},
			unsupportedf("%d streams were asked for; choose from 1 to %d", load.Streams, iperf.MaxStreams)
	}
	if load.Bytes < 0 || load.Time < 0 || load.Pace < 0 {
		return record.Transfer{}, unsupportedf("a size, time or rate cannot be negative")
	}
	if !c.description.Carries(load.Kind()) {
		return record.Transfer{},
			unsupportedf("%s needs a peer that runs 'nicsleuth serve' or 'iperf3 -s'", load.Traffic.Title())
	}
	if err := c.spentAll(); err != nil {
		return record.Transfer{}, err
	}
	before := c.spent
	t := &trial{client: c, load: load, hooks: h}
	transfer, err := c.protocol.measure(ctx, t)
	t.close()
	if errors.Is(err, errSilent) && load.Bulk() && load.Via == "" && load.Family == "" && t.onlyPings(ctx) {
		transfer, err = t.stalledAtOnce(c.description.Family), nil
		transfer.Blocked, transfer.MinRTT = true, record.SecondsOf(c.pingRTT)
	}
	switch {
	case ctx.Err() != nil:
		return record.Transfer{}, ctx.Err()
	case errors.Is(err, sock.ErrTuning):
		return record.Transfer{}, unsupportedf("%w", err)
	case err != nil:
		return record.Transfer{}, err
	}
	transfer.Connect, transfer.Retries = record.SecondsOf(t.slowestConnect), t.retries
	transfer.Total, c.reached = c.spent-before, true
	return transfer, nil
}

func (c *client) allowance() record.Bytes {
	if c.options.MaxData <= 0 {
		return sock.Endless
	}
	return c.options.MaxData - c.spent
}

// spentAll is ErrDataSpent once what is left would measure nothing.
func (c *client) spentAll() error {
	if c.spent > 0 && c.allowance() < max(64<<10, c.options.MaxData/50) {
		return ErrDataSpent
	}
	return nil
}

// kindError is of one of the kinds above, without repeating the kind's words.
type kindError struct{ kind, err error }

func (e kindError) Error() string   { return e.err.Error() }
func (e kindError) Unwrap() []error { return []error{e.kind, e.err} }

func badf(format string, args ...any) error {
	return kindError{ErrBadPeer, fmt.Errorf(format, args...)}
}

func unsupportedf(format string, args ...any) error {
	return kindError{ErrUnsupported, fmt.Errorf(format, args...)}
}

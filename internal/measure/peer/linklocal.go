package peer

import (
	"context"
	"errors"
	"net/netip"

	"github.com/nicsleuth/nicsleuth/internal/measure/iperf"
	"github.com/nicsleuth/nicsleuth/internal/measure/sock"
	"github.com/nicsleuth/nicsleuth/internal/record"
)

// findLinkLocal looks for a way to our server over IPv6. Drivers have code of their own for its offloads, and
// most people give a neighbour's IPv4 address.
func (r *mixedRun) findLinkLocal(ctx context.Context) error {
	t := r.trial
	// Ports stand for flows of both versions once there are two, so that must not change after the first trial.
	if r.mixedTrials > 1 || t.description.OtherFamily || t.options.Family != "" || t.options.Connect != nil {
		return nil
	}
	link := t.linkTo(r.to)
	if link == nil {
		return nil
	}
	told, err := result[iperf.Address](&r.session, order(&r.session, iperf.LinkLocal, struct{}{}))
	// No other kind of address is taken, so that a server cannot send us beyond its link.
	if err != nil || !told.IP.Is6() || told.IP.Is4In6() || !told.IP.IsLinkLocalUnicast() {
		return fatal(err)
	}
	to, within := netip.AddrPortFrom(link.Scoped(told.IP), r.to.Port()), flowPatience+2*r.greeting
	const tries = 4 // IPv6 may be just what the NIC loses
	conn, err := t.connect(ctx, 0, to, sock.Tuning{Persistent: true}, within)
	for try := 1; try < tries && timedOut(err); try++ {
		conn, err = t.connect(ctx, 0, to, sock.Tuning{Persistent: true}, within)
	}
	if err != nil {
		return ctx.Err() // a firewall may let only IPv4 in
	}
	defer sock.Reset(conn)
	_, _ = conn.Write(t.cookie[:]) // the server then reports that nothing arrived
	channel, err := result[iperf.Channel](&r.session,
		order(&r.session, iperf.OpenTCP, iperf.Opening{Within: record.SecondsOf(patience)}))
	if err == nil {
		r.linkLocal = to.Addr()
		_, err = result[struct{}](&r.session, order(&r.session, iperf.Close, channel))
	}
	return fatal(err)
}

// fatal leaves out the error of an order after which the session goes on.
func fatal(err error) error {
	if errors.Is(err, ErrUnsupported) {
		return nil
	}
	return err
}

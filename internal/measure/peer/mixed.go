package peer

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nicsleuth/nicsleuth/internal/measure/iperf"
	"github.com/nicsleuth/nicsleuth/internal/measure/mixed"
	"github.com/nicsleuth/nicsleuth/internal/measure/sock"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/record/mix"
)

const (
	// A flow gets flowTries handshakes, and so many flows are opened at once.
	flowTries, flowsAtOnce = 3, 16
	// flowPatience and synPatience are added to the round trips. Both end before the kernel repeats a SYN, after 1 s.
	flowPatience, synPatience = 120 * time.Millisecond, 400 * time.Millisecond
	// stopPatience lets the kernel send a message five times.
	stopPatience = 3500 * time.Millisecond
	// leastMSS is the smallest that Linux lets a socket ask for.
	leastMSS = 88
	// synHeld keeps a new connection open until a stock server has turned it away. A reset ends an old one's test.
	synHeld = 50 * time.Millisecond
)

// mixedRun takes a schedule through a session. A stock server only receives its TCP and its new connections.
type mixedRun struct {
	// losesSYNs is set once a flow has opened at a later try. A few tries then say nothing of a flow's port.
	losesSYNs atomic.Bool
	session
	load      record.Load
	schedule  mix.Schedule
	flows     []*net.TCPConn
	injectors []*mixed.Injector
	cores     []int
	// link is nil unless the peer's usual address is on the same Ethernet.
	link *mixed.Link
	// silent marks the flows whose every handshake went unanswered.
	silent []bool
}

func (p *iperf3) tryMixed(ctx context.Context, t *trial, to netip.AddrPort) (record.Transfer, error) {
	r := &mixedRun{session: session{iperf3: p, trial: t, to: to}, load: t.load, cores: mixed.Cores()}
	defer r.closeInjectors()
	if err := r.setUp(ctx); err != nil {
		return record.Transfer{}, err
	}
	steps := r.schedule.Steps
	info, _ := sock.ReadInfo(r.control.TCPConn) // the round trip is then unknown
	end := mixed.End{
		Steps: steps, Rate: r.load.Pace, Sends: r.load.Moves(record.Send), Flows: r.flows, UDP: t.flow, Cores: r.cores,
		Injectors: r.injectors, Datagram: r.fullDatagram(),
		Connect: func(ipv6 bool) record.Fate { return r.connect(ctx, ipv6) },
	}
	if t.flow != nil {
		_ = t.options.within(func() error { end.Groups = mixed.JoinGroups(t.flow, steps); return nil }) // then there are none
		defer end.Groups.Close()
	}
	run := end.Prepare()
	if p.ours {
		opened := len(slices.DeleteFunc(slices.Clone(r.flows), func(c *net.TCPConn) bool { return c == nil }))
		if _, err := result[struct{}](&r.session, order(&r.session, iperf.StartMixed, iperf.Schedule{
			Channel: r.channel, Opening: iperf.Opening{Within: record.SecondsOf(synPatience + 2*p.greeting)},
			Steps: mixed.Pack(steps), Rate: end.Rate, ServerSends: r.load.Moves(record.Receive), Flows: opened,
			Datagram: end.Datagram,
		})); err != nil {
			run.Stop()
			return record.Transfer{}, err
		}
	}
	// The server began as its answer left, so from now on the two schedules coincide at our NIC.
	began := time.Now()
	run.Start(ctx)
	run.Wait()
	_ = sleep(ctx, time.Until(began.Add(steps[len(steps)-1].At()))) // Measure looks at ctx
	theirs, stopped, err := r.finish()
	transfer := r.transfer(run.Stop(), theirs)
	if stopped {
		transfer.Outcome = record.Stalled
	}
	if transfer.Delivered = run.Bytes; !end.Sends || r.load.Direction == record.Both && p.ours {
		transfer.Delivered += r.received()
	}
	t.spent += transfer.Delivered
	transfer.Measured, transfer.MinRTT = record.SecondsOf(time.Since(began)), record.Seconds(info.Min_rtt)/1e6
	transfer.Goodput = transfer.Delivered.Over(transfer.Measured)
	return transfer, err
}

// finish ends the test, and gets the server's report. It reports stopped if the link no longer carries even that.
func (r *mixedRun) finish() (theirs mixed.Report, stopped bool, err error) {
	if r.ours {
		err = order(&r.session, iperf.FinishMixed, struct{}{})
	} else {
		_ = iperf.ClientTerminate.Write(r.control) // the close says as much
	}
	info, acknowledged := sock.AwaitAcknowledged(r.control.TCPConn, stopPatience, func(*sock.Info) bool { return false })
	if stopped = !acknowledged && info.State == unix.BPF_TCP_ESTABLISHED; stopped {
		sock.Reset(r.control.TCPConn) // so that a link which comes back does not find the server busy
	} else if r.ours {
		theirs, err = result[mixed.Report](&r.session, err)
	}
	return theirs, stopped, err
}

// setUp draws the schedule and opens its flows. What it can hold depends on the server, which shows only once
// asked, and a stock one has to be told the number of flows as it is asked.
func (r *mixedRun) setUp(ctx context.Context) (err error) {
	t := r.trial
	r.mixedTrials++
	t.session, t.load.Direction, t.load.Pace = true, record.Send, 0
	var unfit error
	if !r.ours {
		if unfit = r.plan(false); unfit == nil {
			t.load.Streams, t.openStreams = len(r.schedule.Flows), r.openFlows
		}
	}
	wasOurs := r.ours
	if r.control, err = r.start(ctx, t, r.to); err != nil {
		return err
	}
	if !r.ours {
		if wasOurs || unfit != nil || !r.load.Moves(record.Send) {
			_ = iperf.ClientTerminate.Write(r.control) // the close says as much
			return cmp.Or(unfit, notOurs(r.to))
		}
		return nil
	}
	if r.control.RemoteAddr().(*net.TCPAddr).Port != int(r.to.Port()) {
		return unsupportedf("mixed traffic needs connections from here to %v; let them through the firewall", r.to)
	}
	if err := r.findLinkLocal(ctx); err != nil {
		return err
	}
	if r.blocked == nil {
		if err := r.openUDP(ctx); errors.Is(err, ErrUnsupported) {
			t.closeData()
		} else if err != nil {
			return err
		}
	}
	if err := r.plan(t.flow != nil); err != nil {
		return err
	}
	return r.openFlows(ctx)
}

func (r *mixedRun) plan(datagrams bool) (err error) {
	reach := mix.Reach{
		Usual: record.FamilyOf(r.to.Addr()), Other: r.trial.description.OtherFamily || r.ours && r.linkLocal.IsValid(),
		Datagram: datagrams, Cores: r.cores,
	}
	_ = r.trial.options.within(func() error { // then neither can be had
		r.link, reach.Raw = mixed.LinkTo(r.to.Addr(), r.trial.options.Interface), mixed.MayWriteHeaders()
		return nil
	})
	reach.OnLink = r.link != nil
	if r.schedule, err = mix.Plan(r.load, reach, r.mixedTrials); err != nil {
		return unsupportedf("%w", err)
	}
	// Two thirds of the frames are full.
	const meanFrame = 1000
	need := record.Bytes(0)
	for _, s := range r.schedule.Steps {
		need += 2 * meanFrame * record.Bytes(s.Frames)
	}
	if need > r.trial.allowance() {
		return ErrDataSpent
	}
	return nil
}

func (r *mixedRun) address(ipv6 bool) netip.AddrPort {
	for _, address := range append(slices.Clone(r.trial.host.addresses), r.linkLocal) {
		if address.IsValid() && address.Is6() == ipv6 && r.to.Addr().Is6() != ipv6 {
			return netip.AddrPortFrom(address, r.to.Port())
		}
	}
	return r.to
}

// openFlows opens each flow from its own port. One that cannot be opened is left out.
func (r *mixedRun) openFlows(ctx context.Context) error {
	t, wanted := r.trial, r.schedule.Flows
	r.flows, r.silent = make([]*net.TCPConn, len(wanted)), make([]bool, len(wanted))
	r.closeInjectors() // those of an attempt that failed
	r.injectors = make([]*mixed.Injector, len(wanted))
	spares, room := make([]*net.TCPConn, len(wanted)), make(chan struct{}, flowsAtOnce)
	var opening sync.WaitGroup
	for i, f := range wanted {
		room <- struct{}{}
		opening.Go(func() {
			defer func() { <-room }()
			var err error
			// A stock server waits for as many connections as it was promised.
			if r.flows[i], err = r.openFlow(ctx, f, i); err != nil && !r.ours {
				spares[i], _ = r.openFlow(ctx, mix.Flow{IPv6: r.to.Addr().Is6()}, i) // without it the test does not start
			}
			// Since SACK Panic, many firewalls drop a SYN with a small MSS.
			r.silent[i] = timedOut(err) && f.Options != mix.SmallMSS
			if r.flows[i] != nil && r.injects(i) {
				_ = t.options.within(func() (err error) { // without one, those steps are left out
					r.injectors[i], err = r.link.NewInjector(r.flows[i])
					return err
				})
			}
		})
	}
	opening.Wait()
	for _, conn := range slices.Concat(r.flows, spares) {
		if conn != nil {
			t.data = append(t.data, conn)
		}
	}
	return ctx.Err()
}

func (r *mixedRun) openFlow(ctx context.Context, f mix.Flow, place int) (conn *net.TCPConn, err error) {
	seq := rand.Uint32()
	for try := 0; try == 0 || timedOut(err) && (try < flowTries || r.losesSYNs.Load() && try < 3*flowTries); try++ {
		if conn, err = r.handshake(ctx, f, seq); err == nil && try > 0 {
			r.losesSYNs.Store(true)
		}
	}
	if err != nil {
		return nil, err
	}
	hello := r.trial.cookie[:]
	if r.ours {
		hello = append(slices.Clone(hello), byte(place))
	}
	_, _ = conn.Write(hello) // a dead connection shows when it is used
	return conn, nil
}

func (r *mixedRun) handshake(ctx context.Context, f mix.Flow, seq uint32) (conn *net.TCPConn, err error) {
	to, within, tuning := r.address(f.IPv6), flowPatience+2*r.greeting, sock.Tuning{}
	switch f.Options {
	case mix.NoTimestamps:
		err = r.trial.options.within(func() error {
			conn, err = mixed.DialWithoutTimestamps(f.Port, seq, to, r.trial.options.Interface, within)
			return err
		})
		return conn, err
	case mix.SmallMSS:
		tuning.MaxSeg = leastMSS
	case mix.UsualOptions:
	}
	return r.trial.connect(ctx, f.Port, to, tuning, within)
}

func (r *mixedRun) closeInjectors() {
	for _, injector := range r.injectors {
		injector.Close()
	}
}

// injects reports whether we have to send a packet with a long first buffer on a flow.
func (r *mixedRun) injects(flow int) bool {
	return r.load.Moves(record.Send) && slices.ContainsFunc(r.schedule.Steps, func(s mix.Step) bool {
		return s.Buffers == mix.LongFirst && int(s.Flow) == flow
	})
}

// connect is an exchange that only opens a connection.
func (r *mixedRun) connect(ctx context.Context, ipv6 bool) record.Fate {
	conn, err := r.trial.connect(ctx, 0, r.address(ipv6), sock.Tuning{}, synPatience+2*r.greeting)
	switch {
	case timedOut(err):
		return record.Unconnected
	case err != nil:
		return record.NotMade
	case !r.ours:
		_ = sleep(ctx, synHeld+r.greeting) // Measure looks at ctx
	}
	sock.Reset(conn)
	return record.Arrived
}

// fullDatagram is the payload that makes a datagram as long as the shortest of the flows' full segments.
func (r *mixedRun) fullDatagram() (least int) {
	const tcpHeader, udpHeader = 20, 8
	for i, conn := range r.flows {
		if conn == nil || r.schedule.Flows[i].Options != mix.UsualOptions {
			continue
		}
		if info, err := sock.ReadInfo(conn); err == nil {
			headers := record.FamilyOf(conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()).Headers()
			overTCP := int(info.Snd_mss) + info.OptionBytes() + headers - record.FamilyOf(r.to.Addr()).Headers()
			full := overTCP + tcpHeader - udpHeader
			least = min(cmp.Or(least, full), full)
		}
	}
	return cmp.Or(least, usualLength)
}

// received is the payload of the server's part, which is counted as planned.
func (r *mixedRun) received() (sum record.Bytes) {
	full := r.fullDatagram()
	for _, s := range r.schedule.Steps {
		sum += record.Bytes(int(s.Frames) * cmp.Or(int(s.Length), full))
	}
	return sum
}

func (r *mixedRun) transfer(ours, theirs mixed.Report) record.Transfer {
	log, steps := r.schedule.Log, r.schedule.Steps
	if r.load.Moves(record.Send) {
		log.Sent = r.fates(ours, theirs)
	}
	if r.load.Moves(record.Receive) && r.ours {
		log.Received = r.fates(theirs, ours)
	}
	// A host that could not keep to a quarter of its own schedule stands still at times, and not its NIC.
	if r.load.Direction == record.Both && 4*strings.Count(log.Sent, string(record.NotMade)) > len(steps) {
		lesser := strings.NewReplacer(string(record.Stuck), string(record.Late))
		log.Sent, log.Received = lesser.Replace(log.Sent), lesser.Replace(log.Received)
	}
	var packets record.Packets
	for letter := range strings.SplitSeq(log.Sent+log.Received, "") {
		if fate := record.Fate(letter); fate != record.NotMade {
			if packets.Sent++; fate.Failed(r.load.Mix.Counts) {
				packets.Lost++
			}
		}
	}
	return record.Transfer{
		Outcome: record.Flowed, Family: record.FamilyOf(r.to.Addr()), Packets: &packets, Exchanges: &log,
	}
}

// fates are those of one direction. Each unanswered handshake of a flow is entered as one of that flow's exchanges.
func (r *mixedRun) fates(sender, receiver mixed.Report) string {
	fates := mixed.WithoutFilteredGroups(r.schedule.Steps, mixed.Fates(r.schedule.Steps, sender, receiver))
	letters, entered := strings.Split(fates, ""), map[uint8]int{}
	for i, s := range r.schedule.Steps {
		if s.Protocol == mix.TCP && r.silent[s.Flow] && entered[s.Flow] < flowTries {
			letters[i] = string(record.Unconnected)
			entered[s.Flow]++
		}
	}
	return strings.Join(letters, "")
}

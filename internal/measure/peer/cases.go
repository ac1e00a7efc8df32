package peer

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/nicsleuth/nicsleuth/internal/measure/conform"
	"github.com/nicsleuth/nicsleuth/internal/measure/iperf"
	"github.com/nicsleuth/nicsleuth/internal/record"
)

const (
	// tries is how often a case must fail in a row to have failed always. Each try waits longer than the last.
	tries = 4
	// After enoughAlways such cases, one failure in a row of them is taken at its word, and mostFailures end the trial.
	enoughAlways, mostFailures = 24, 100
	// enoughRepeated failures show how often one case fails.
	enoughRepeated = 36
	// A failure costs waits and a new connection. So that one kind of case cannot use up the whole check, a trial ends
	// once those have taken longestTrouble, or it has lasted that long and has manyFailures.
	longestTrouble, manyFailures = 8 * time.Second, 24
	// grace lets a slow receiver show that a repeated case had arrived after all.
	grace record.Seconds = 0.05
	// A batch of datagrams waits whole in the receiver's buffer.
	mostDatagrams = 48
	// casePatience allows for a busy host, and delayedAck for a server that does not acknowledge at once.
	casePatience, delayedAck record.Seconds = 0.012, 0.05
	initialWindow                           = 10
)

// caseRun takes a load's cases through a session.
type caseRun struct {
	session
	// segment and window are the open connection's: its MSS as asked for, and its congestion window as reckoned.
	segment, window int
	position        record.Bytes
	integrity       record.Integrity
	// broke is set from a failure until the next connection is open. recovering is the time that those have taken.
	broke      bool
	recovering time.Duration
}

// fate is what became of one try of a case.
type fate int

const (
	passed fate = iota
	lost
	damaged
	// suspect cases were in flight together when one of them was lost.
	suspect
)

func (p *iperf3) tryCases(ctx context.Context, t *trial, to netip.AddrPort) (record.Transfer, error) {
	cases, err := record.ParseCases(t.load.Cases)
	if err != nil {
		return record.Transfer{}, unsupportedf("%w", err)
	}
	if p.greeting > 0 && !p.ours && (t.load.Datagrams() || !t.sending()) {
		return record.Transfer{}, notOurs(to)
	}
	t.session = true
	r, began := &caseRun{session: session{iperf3: p, trial: t, to: to}}, time.Now()
	results, err := r.all(ctx, slices.Repeat(cases, max(t.load.Times, 1)))
	if err == nil {
		err = r.close()
	}
	t.spent += r.position
	transfer := record.Transfer{
		Outcome: record.Flowed, Delivered: r.position, Measured: record.SecondsOf(time.Since(began)),
		Family: record.FamilyOf(to.Addr()), Headers: record.FamilyOf(to.Addr()).Headers() + p.optionBytes, Cases: &results,
	}
	if transfer.Goodput = transfer.Delivered.Over(transfer.Measured); p.ours {
		transfer.Integrity = &r.integrity
	}
	return transfer, err
}

func (r *caseRun) all(ctx context.Context, cases []record.Case) (results record.CaseResults, err error) {
	sweep, always, alone := r.trial.load.Times == 0, 0, 0
	began := time.Now()
	enough := func() bool {
		failed := len(results.Failed)
		return always >= mostFailures || !sweep && failed >= enoughRepeated ||
			failed > 0 && r.recovering > longestTrouble || failed >= manyFailures && time.Since(began) > longestTrouble
	}
	for results.Tried < len(cases) && !enough() {
		if record.Bytes(record.MostCaseBytes)+r.position > r.trial.allowance() {
			return results, ErrDataSpent
		}
		next := cases[results.Tried:]
		together := sweep && results.Tried >= alone && next[0].Kind == record.TCPLength
		fates, err := r.try(ctx, next, together, 1)
		if err != nil {
			return results, err
		}
		for i, f := range fates {
			if f == suspect {
				results.Strays, alone = results.Strays+1, results.Tried+conform.Window
				break
			}
			if results.Tried++; f == passed {
				continue
			}
			if results.Tried <= alone {
				results.Strays = max(results.Strays-1, 0)
			}
			failure := record.FailedCase{Case: next[i].String(), Always: sweep, Damaged: f == damaged}
			for try := 2; failure.Always && try <= tries && (always < enoughAlways || try == 2); try++ {
				again, err := r.try(ctx, next[i:i+1], false, try)
				if err != nil {
					return results, err
				}
				failure.Always = again[0] != passed
			}
			if results.Failed = append(results.Failed, failure); failure.Always {
				always++
			}
		}
	}
	return results, nil
}

// try sends one batch from the start of cases, and gives the fates of at least the first.
func (r *caseRun) try(ctx context.Context, cases []record.Case, together bool, try int) (fates []fate, err error) {
	datagrams, began := cases[0].Kind.Datagrams(), time.Now()
	if r.replaceLossyControl(); !datagrams && mssOf(cases[0]) != r.segment {
		err = r.close()
	}
	if err == nil && r.conn == nil {
		r.segment, r.window = mssOf(cases[0]), initialWindow
		err = r.open(ctx, r.segment)
	}
	if err != nil {
		return nil, err
	}
	if r.broke {
		r.recovering, r.broke = r.recovering+time.Since(began), false
	}
	batch := r.batch(cases)
	b := iperf.Batch{
		Cases: record.JoinCases(batch), From: r.position, Together: together, Patience: casePatience * record.Seconds(try),
	}
	if !r.ours {
		b.Patience += delayedAck
	}
	if r.trial.load.Times > 0 {
		b.Grace = grace
	}
	o, err := r.carry(b, len(batch))
	if err != nil {
		return nil, err
	}
	r.integrity = r.integrity.Plus(o.Integrity)
	for i, c := range batch {
		r.position += record.Bytes(c.Bytes())
		broke, f := !datagrams && i == o.Done, passed
		switch {
		case broke && together:
			f = suspect
		case slices.Contains(o.Damaged, i):
			f = damaged
		case broke || slices.Contains(o.Lost, i):
			f = lost
		}
		// A ramp that fails counts against the case behind it.
		if c.Kind != record.Ramp || broke {
			fates = append(fates, f)
		}
		if broke {
			r.broke, r.recovering = true, r.recovering+(b.Patience+b.Grace).Duration()
			return fates, r.close()
		}
	}
	return fates, nil
}

// batch takes as many cases as can go in one. A TSO packet is cut short unless the
// congestion window has room for it, so a ramp of plain segments doubles that first.
func (r *caseRun) batch(cases []record.Case) (batch []record.Case) {
	const roomForRamps, fragment = 4, 1200
	weight := 0
	for _, c := range cases {
		frames := c.Full + 1
		if c.Kind.Datagrams() {
			if weight += frames + c.Tail/fragment; weight > mostDatagrams && len(batch) > 0 {
				break
			}
			batch = append(batch, c)
			continue
		}
		if mssOf(c) != r.segment || len(batch) >= conform.MostBatch-roomForRamps {
			break
		}
		for ; r.window < frames; r.window *= 2 {
			batch = append(batch, record.Case{Kind: record.Ramp, Segment: c.Segment, Full: r.window - 1, Tail: c.Segment})
		}
		batch = append(batch, c)
	}
	return batch
}

// mssOf is what a connection must allow for a case's segments, since IP options come out of it. 0 leaves it to the
// path.
func mssOf(c record.Case) int {
	if c.Segment == 0 {
		return 0
	}
	return c.Segment + c.Options
}

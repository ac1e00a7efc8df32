package experiment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nicsleuth/nicsleuth/internal/change/journal"
	"github.com/nicsleuth/nicsleuth/internal/measure/peer"
	"github.com/nicsleuth/nicsleuth/internal/nic"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
)

const (
	// A driver's call returns before its reset takes the carrier down.
	resetLag = 300 * time.Millisecond
	// outageLimit is how long the link and the peer get to come back. e1000e
	// takes 3 s, and multi-gigabit autonegotiation up to 10.
	outageLimit = 15 * time.Second
	// redos bounds how often a trial is repeated for a flap or the wrong bond port.
	redos = 5
)

// errJournal marks a failure after which no change is safe.
var errJournal = errors.New("stopped changing settings")

// liveBench is the real interface and the real peer.
type liveBench struct {
	run     *record.Run
	peer    peer.Peer
	journal *journal.Journal // nil if the run changes nothing

	device  string
	changes record.Settings // those last asked of device
	// disturbed is set from a change until a trial has gone through without a flap.
	disturbed bool
	// backBy is when to stop waiting for the peer after the link dropped.
	backBy time.Time
}

func (b *liveBench) touched() bool { return b.journal != nil && b.journal.Touched() }

func (b *liveBench) close(keep bool) error {
	if b.journal == nil {
		return nil
	}
	if keep {
		b.journal.Keep()
	}
	return b.journal.Close()
}

func (b *liveBench) set(ctx context.Context, p record.Probe) (record.Settings, error) {
	if b.journal == nil {
		return nil, nil
	}
	device := cmp.Or(p.Device, b.run.Port().Name)
	if device != b.device && len(p.Changes) > 0 || !maps.Equal(p.Changes, b.changes) {
		if err := b.write(ctx, device, p.Changes); err != nil {
			return nil, err
		}
	}
	if len(p.Changes) == 0 {
		return nil, nil
	}
	actual, err := b.readBack()
	if errors.Is(err, journal.ErrRefused) && !b.backBy.IsZero() {
		// The link's return renegotiates, which undoes what was set while it was down.
		if err = b.write(ctx, device, p.Changes); err == nil {
			actual, err = b.readBack()
		}
	}
	return actual, err
}

func (b *liveBench) write(ctx context.Context, device string, changes record.Settings) error {
	risky := setting.DropsLink(changes.ChangedFrom(b.changes)) || setting.DropsLink(b.changes.ChangedFrom(changes))
	err := b.journal.Set(device, changes)
	b.device, b.changes, b.disturbed = device, changes, true
	if err != nil && !errors.Is(err, journal.ErrRefused) {
		return fmt.Errorf("%w: %w", errJournal, err)
	}
	if err = cmp.Or(err, b.awaitLink(ctx, risky)); err != nil {
		b.device = "" // whatever comes next must be written, even if it is the same
	}
	return err
}

// readBack gives the settings that differ from the start, and refuses a change that the driver ignored.
func (b *liveBench) readBack() (record.Settings, error) {
	actual, err := b.journal.Differences(b.device)
	if err != nil {
		return nil, err
	}
	start := b.run.Device(b.device).Settings
	for _, name := range b.changes.ChangedFrom(start).Names() {
		if actual[name] == "" {
			return nil, fmt.Errorf("the driver kept %s at %s, so %w", name, start[name], journal.ErrRefused)
		}
	}
	return actual, nil
}

// awaitLink waits until every interface on the way has its carrier.
func (b *liveBench) awaitLink(ctx context.Context, risky bool) error {
	deadline := time.Now().Add(outageLimit)
	if risky {
		b.backBy = deadline
		pause(ctx, resetLag)
	}
	for b.linkDown() {
		b.backBy = deadline
		if time.Now().After(deadline) || !pause(ctx, 50*time.Millisecond) {
			return fmt.Errorf("the link did not come back within %s", outageLimit)
		}
	}
	return nil
}

func (b *liveBench) linkDown() bool {
	return slices.ContainsFunc(b.run.Devices, func(d record.Device) bool { return !nic.Up(d.Name) })
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func (b *liveBench) measure(ctx context.Context, p record.Probe) (record.Trial, error) {
	for attempt := 0; ; attempt++ {
		trial, carried, err := watchedTrial(ctx, b.run, b.peer, p)
		if b.journal != nil {
			if err := b.journal.Check(); err != nil {
				return trial, fmt.Errorf("%w: %w", errJournal, err)
			}
		}
		// The carrier can be back before the switch forwards, and some drivers
		// reset on changes that are harmless elsewhere. Neither is a result.
		flapped := b.disturbed && (trial.Counters["if.carrier_changes"] > 0 || b.linkDown())
		returning := err != nil && time.Now().Before(b.backBy) &&
			!errors.Is(err, peer.ErrDataSpent) && !errors.Is(err, peer.ErrUnsupported)
		switch {
		case ctx.Err() != nil:
			return trial, ctx.Err()
		case flapped && attempt < redos:
			if err := b.awaitLink(ctx, true); err != nil {
				return trial, err
			}
		case returning:
			pause(ctx, 100*time.Millisecond)
		case err == nil && !carried && b.bonded() && attempt < redos:
			// The bond hashed this connection onto another port; a new one may land on ours.
		default:
			if err == nil {
				b.disturbed, b.backBy = false, time.Time{}
			}
			return trial, err
		}
	}
}

func (b *liveBench) bonded() bool {
	return slices.ContainsFunc(b.run.Devices, func(d record.Device) bool { return d.Kind == record.Bond })
}

package experiment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nicsleuth/nicsleuth/internal/measure/meter"
	"github.com/nicsleuth/nicsleuth/internal/measure/peer"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
)

const (
	// A driver's call returns before its reset takes the carrier down.
	resetLag = 300 * time.Millisecond
	// outageLimit is how long the link and the peer get to come back. e1000e
	// takes 3 s, and multi-gigabit autonegotiation up to 10.
	outageLimit = 15 * time.Second
	// dropLimit is how long a link gets that no write of ours took down at once.
	// It lets a driver's own reset pass, which takes e1000e 3 s.
	dropLimit = 5 * time.Second
	// linkPoll is how often a trial's link is looked at. Most trials end before the first look.
	linkPoll = 500 * time.Millisecond
	// redos bounds how often a trial is repeated for a flap or the wrong bond port.
	redos = 5
	// controlRedos bounds how often it is repeated because its control connection timed out.
	controlRedos = 2
)

// ErrLinkDown is matched, beside ErrStop, when the link has gone and not come back.
var ErrLinkDown = errors.New("the link is down; check the cable and the other end")

// stop marks an error as the end of all trials and changes.
func stop(err error) error { return fmt.Errorf("%w: %w", ErrStop, err) }

// failure is what an error of the device comes to. Only someone else's change leaves a way to go on.
func (e *Experiment) failure(err error) error {
	if lost := e.device.Lost(); lost != nil {
		return stop(lost)
	}
	if err == nil || errors.Is(err, ErrDisturbed) {
		return err
	}
	return stop(err)
}

// apply puts a probe's changes in force, waits for the link, and gives the settings that now differ from the start.
func (e *Experiment) apply(ctx context.Context, p record.Probe) (record.Settings, error) {
	if e.Run.Port() == nil {
		return nil, nil
	}
	device := cmp.Or(p.Device, e.Run.Port().Name)
	if e.unsure || device != e.target && len(p.Changes) > 0 || !maps.Equal(p.Changes, e.changes) {
		if err := e.write(ctx, device, p.Changes); err != nil {
			return nil, err
		}
	}
	if len(p.Changes) == 0 {
		return nil, nil
	}
	actual, err := e.readBack()
	if errors.Is(err, ErrRefused) && !e.backBy.IsZero() {
		// The link's return renegotiates, which undoes what was set while it was down.
		if err = e.write(ctx, device, p.Changes); err == nil {
			actual, err = e.readBack()
		}
	}
	return actual, err
}

func (e *Experiment) write(ctx context.Context, device string, changes record.Settings) error {
	if len(changes) > 0 {
		if err := e.permit(ctx, device); err != nil {
			return err
		}
	}
	risky := e.dropsLink(device, changes.ChangedFrom(e.changes)) || e.dropsLink(e.target, e.changes.ChangedFrom(changes))
	if e.dropsLink(device, changes) && slices.ContainsFunc(e.Run.Refusals, e.droppedLinkTooLong) {
		return fmt.Errorf("traffic did not come back in time after an earlier change dropped the link, so %w", ErrRefused)
	}
	if err := e.failure(nil); err != nil {
		return err
	}
	wasUp := e.device.Up()
	err := e.device.Set(device, changes)
	risky = risky || wasUp && !e.device.Up()
	e.target, e.changes, e.fresh, e.unsure, e.written = device, changes, true, true, time.Now()
	if err != nil && !errors.Is(err, ErrRefused) {
		return e.failure(err)
	}
	outage := e.awaitLink(ctx, risky)
	if outage != nil && ctx.Err() == nil && !errors.Is(outage, ErrStop) && len(changes) == 0 {
		outage = stop(ErrLinkDown) // and there is nothing left to roll back
	}
	err = cmp.Or(outage, err)
	e.unsure = err != nil
	return err
}

func (e *Experiment) dropsLink(device string, changes record.Settings) bool {
	d := e.Run.Device(device)
	return d != nil && setting.RiskOf(*d, changes).DropsLink()
}

// droppedLinkTooLong reports whether a change dropped the link for longer than we wait. The next would do the same.
func (e *Experiment) droppedLinkTooLong(r record.Refusal) bool {
	return r.Outage && e.dropsLink(cmp.Or(r.Device, e.Run.Port().Name), r.Changes)
}

// patience is how long the peer may be away after a drop of our making.
func (e *Experiment) patience() time.Duration { return outageLimit + e.device.ForwardingDelay() }

// readBack gives the settings that differ from the start, and refuses a change that the driver ignored.
func (e *Experiment) readBack() (record.Settings, error) {
	actual, err := e.device.Differences(e.target)
	if err != nil {
		return nil, e.failure(err)
	}
	start := e.Run.Device(e.target).Settings
	for _, name := range e.changes.ChangedFrom(start).Names() {
		if actual[name] == "" {
			return nil, fmt.Errorf("the driver kept %s at %s, so %w", name, start[name], ErrRefused)
		}
	}
	return actual, nil
}

// awaitLink waits until every interface on the way has its carrier. risky says that we may have taken it.
func (e *Experiment) awaitLink(ctx context.Context, risky bool) error {
	if risky {
		e.backBy = time.Now().Add(e.patience())
		pause(ctx, resetLag)
	}
	ours, deadline := time.Now().Before(e.backBy), time.Now().Add(dropLimit)
	if ours {
		deadline = later(deadline, e.backBy)
	}
	for !e.device.Up() {
		if err := e.device.Lost(); err != nil {
			return stop(err)
		}
		switch {
		case !pause(ctx, 50*time.Millisecond):
			return ctx.Err()
		case time.Now().Before(deadline):
			e.backBy = later(e.backBy, deadline)
		case ours:
			return fmt.Errorf("the link did not come back within %s", e.patience())
		default:
			return stop(ErrLinkDown)
		}
	}
	return nil
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// monitor makes one trial, and cuts it short if the link goes for good: a
// transfer would only wait for its own timeouts.
func (e *Experiment) monitor(ctx context.Context, p record.Probe) (record.Trial, bool, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel(nil)
	patience := max(dropLimit, time.Until(e.backBy))
	watcher.Go(func() {
		for lastUp := time.Now(); pause(ctx, linkPoll); {
			switch err := e.device.Lost(); {
			case err != nil:
				cancel(stop(err))
			case e.device.Up():
				lastUp = time.Now()
			case time.Since(lastUp) > patience:
				cancel(stop(ErrLinkDown))
			}
		}
	})
	trial, carried, err := e.device.Monitor(ctx, p, func(hooks peer.Hooks) (record.Transfer, error) {
		return e.transfer(ctx, p.Load, hooks)
	})
	if cause := context.Cause(ctx); errors.Is(cause, ErrStop) {
		return trial, carried, cause
	}
	return trial, carried, cmp.Or(e.failure(e.device.Check()), err)
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func (e *Experiment) measure(ctx context.Context, p record.Probe) (record.Trial, error) {
	for attempt, lost := 0, 0; ; attempt++ {
		trial, carried, err := e.monitor(ctx, p)
		if errors.Is(err, ErrStop) || errors.Is(err, ErrDisturbed) {
			return trial, err
		}
		// The carrier can be back before the switch forwards, and some drivers
		// reset on changes that are harmless elsewhere. Neither is a result.
		flapped := e.fresh && trial.Hung == 0 && (trial.Counters["if.carrier_changes"] > 0 || !e.device.Up())
		returning := err != nil && time.Now().Before(e.backBy) &&
			!errors.Is(err, peer.ErrDataSpent) && !errors.Is(err, peer.ErrUnsupported)
		hung := !returning && (err == nil || e.device.Up()) && e.recovery.pending(e.Run, trial, err)
		switch {
		case ctx.Err() != nil:
			return trial, ctx.Err()
		case flapped && attempt < redos:
			pause(ctx, resetLag)
			if err := e.awaitLink(ctx, false); err != nil {
				return trial, err
			}
			e.backBy = later(e.backBy, time.Now().Add(e.patience())) // for the switch to forward again
		case returning, hung, err != nil && trial.Hung > 0 && trial.Hung.Duration() < meter.LongestGapWait && attempt < redos:
			pause(ctx, 100*time.Millisecond)
		case errors.Is(err, peer.ErrControlLost) && lost < controlRedos && e.device.Up() && !e.hopIsSilent():
			// Its ports may have put the connection on a bad queue or path, and a new one gets others.
			lost++
		case err != nil && attempt == 0 && !e.device.Up():
			return trial, cmp.Or(e.awaitLink(ctx, false), err)
		case err == nil && !carried && bonded(e.Run) && attempt < portTries:
			// The bond hashed this connection onto another port; a new one may land on ours.
		default:
			if err == nil {
				e.fresh, e.backBy, trial.Retries = false, time.Time{}, trial.Retries+lost
			}
			if err == nil && trial.Hung > 0 && !e.hopIsSilent() {
				e.recovery.worked = true
				err = e.awaitLink(ctx, true) // the reset may have taken the link
			}
			return trial, err
		}
	}
}

func bonded(run *record.Run) bool {
	return slices.ContainsFunc(run.Devices, func(d record.Device) bool { return d.Kind == record.Bond })
}

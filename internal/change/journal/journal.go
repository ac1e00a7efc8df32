// Package journal is the only way in which an experiment changes a setting.
// Its invariants:
//
//  1. Nothing changes until the exact earlier state is on disk and a guardian
//     process is watching.
//  2. A journal is removed only after its state has been read back.
//  3. Whoever writes to an interface holds its lock. The guardian shares the
//     run's locks, so they outlive a run that is killed.
package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/nic"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
)

// ErrRefused is matched when the kernel or the driver would not make a change.
var ErrRefused = errors.New("the change could not be made")

// Journal holds a run's interfaces.
type Journal struct {
	dir      string
	held     []*held
	guardian *guardian
	// latency is open for as long as latencyHeld is asked of the kernel.
	latency     *os.File
	latencyHeld record.Value
}

// held is one locked interface.
type held struct {
	entry
	lock    *os.File
	start   nic.State
	touched []setting.Family // those that entry.Before covers
	changed bool             // it may differ from start right now
}

// Open locks interfaces for a run, and notes their state. It writes nothing.
func Open(stateDir string, names ...string) (*Journal, error) {
	j := &Journal{dir: stateDir}
	for _, name := range names {
		if err := j.hold(name); err != nil {
			return nil, errors.Join(err, j.Close())
		}
	}
	return j, nil
}

func (j *Journal) hold(name string) (err error) {
	h := &held{entry: entry{Schema: schema, Name: name}}
	if h.place, err = here(); err != nil {
		return err
	}
	if h.Index, err = nic.Index(name); err != nil {
		return err
	}
	if h.lock, err = lock(name, h.Index); err != nil {
		return err
	}
	j.held = append(j.held, h)
	// A run that died since Recover looked must not have its changes taken for the start.
	if _, err := os.Stat(h.path(j.dir)); err == nil {
		if err := finish(h.path(j.dir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	h.start, err = nic.Snapshot(name)
	return err
}

// Set leaves one interface as it began but for these changes, and the others
// as they began. Differences then says what the driver made of them.
func (j *Journal) Set(name string, changes record.Settings) error {
	if err := j.Check(); err != nil {
		return err
	}
	changes = changes.With(nil)
	if err := j.holdLatency(changes[setting.CPULatency]); err != nil {
		return fmt.Errorf("%w (%w)", ErrRefused, err)
	}
	delete(changes, setting.CPULatency)

	var target *held
	for _, h := range j.held {
		if h.Name == name && len(changes) > 0 {
			target = h
		} else if err := h.putBack(); err != nil {
			return err
		}
	}
	if len(changes) == 0 {
		return nil
	}
	if target == nil {
		return fmt.Errorf("%s is not held by this run", name)
	}
	want, err := target.start.With(changes)
	if err != nil {
		return fmt.Errorf("%w (%w)", ErrRefused, err)
	}
	if err := j.commit(target, changes); err != nil {
		return err
	}
	target.changed = true
	if err := nic.Write(name, want.Only(target.touched...)); err != nil {
		return fmt.Errorf("%w (%w)", ErrRefused, err)
	}
	return nil
}

// Differences reads back the settings of an interface that differ from the start.
func (j *Journal) Differences(name string) (record.Settings, error) {
	now, err := nic.Snapshot(name)
	if err != nil {
		return nil, err
	}
	actual := now.Settings().ChangedFrom(j.Start(name))
	if j.latencyHeld != "" {
		actual[setting.CPULatency] = j.latencyHeld
	}
	return actual, nil
}

// commit puts the undo of these changes on disk. It covers only the families
// that the run touches, so that a restore does not undo what the driver or an
// administrator did meanwhile; but a reset of the device can disturb them all.
func (j *Journal) commit(h *held, changes record.Settings) error {
	touched := slices.Clone(h.touched)
	for _, row := range setting.All() {
		if (changes[row.Name] != "" || setting.DropsLink(changes)) && !slices.Contains(touched, row.Family) {
			touched = append(touched, row.Family)
		}
	}
	if len(touched) == len(h.touched) {
		return nil
	}
	if j.guardian == nil {
		g, err := startGuardian(j.dir, j.held)
		if err != nil {
			return fmt.Errorf("start the guardian that restores settings after a crash: %w; use --no-changes to measure only", err)
		}
		j.guardian = g
	}
	h.Before = h.start.Only(touched...)
	if err := h.save(j.dir); err != nil {
		return err
	}
	h.touched = touched
	return nil
}

// holdLatency limits the CPUs' wake-up latency. That needs no journal: the
// kernel drops the request when the file is closed, however we end.
func (j *Journal) holdLatency(microseconds record.Value) (err error) {
	if j.latency != nil {
		j.latency.Close()
		j.latency, j.latencyHeld = nil, ""
	}
	n, ok := microseconds.Int()
	if !ok {
		return nil
	}
	if j.latency, err = os.OpenFile("/dev/cpu_dma_latency", os.O_WRONLY, 0); err != nil {
		return err
	}
	j.latencyHeld = microseconds
	return binary.Write(j.latency, binary.NativeEndian, int32(n))
}

func (h *held) putBack() error {
	if !h.changed {
		return nil
	}
	err := h.restore()
	h.changed = err != nil
	return err
}

// Start gives an interface's settings as they were when it was locked.
func (j *Journal) Start(name string) record.Settings {
	for _, h := range j.held {
		if h.Name == name {
			return h.start.Settings()
		}
	}
	return nil
}

// Touched reports whether the run has changed anything at any time.
func (j *Journal) Touched() bool { return j.guardian != nil }

// Keep gives up on restoring: the settings stay as they are now, because
// traffic does not flow with the earlier ones.
func (j *Journal) Keep() {
	for _, h := range j.held {
		h.changed = false
	}
}

// Close restores everything and releases the locks. A journal that could not
// be restored stays on disk for `nicsleuth restore`.
func (j *Journal) Close() error {
	failed := j.holdLatency("")
	for _, h := range j.held {
		err := h.putBack()
		if err == nil && h.touched != nil {
			err = remove(h.path(j.dir))
		}
		failed = errors.Join(failed, err)
	}
	j.guardian.dismiss()
	for _, h := range j.held {
		h.lock.Close()
	}
	j.held, j.guardian = nil, nil
	return failed
}

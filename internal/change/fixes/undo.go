package fixes

import (
	"fmt"
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/change/persist"
	"github.com/nicsleuth/nicsleuth/internal/nic"
	"github.com/nicsleuth/nicsleuth/internal/record"
)

// placed is an entry with its NIC as it is today; nil if absent, or in an image.
type placed struct {
	entry
	now *Target
}

func (p placed) name() string {
	if p.now != nil {
		return p.now.NIC.Name
	}
	return p.NIC.Name
}

// entries gives the NICs that have fixes: all, or those that have or had a name.
func (s *System) entries(iface string) (found []placed, err error) {
	for _, e := range s.ledger.NICs {
		p := placed{entry: e}
		if s.running {
			if p.now, err = locate(e.NIC, sameName); err != nil {
				return nil, err
			}
		}
		if iface == "" || iface == p.name() || iface == e.NIC.Name {
			found = append(found, p)
		}
	}
	return found, nil
}

// PlanUndo works out how to take back the fixes of one interface, or of all if
// iface is empty; with last, only the newest of them. It changes nothing.
func (s *System) PlanUndo(iface string, last bool) ([]*Plan, error) {
	entries, err := s.entries(iface)
	if err != nil {
		return nil, err
	}
	if last && entries != nil {
		entries = []placed{slices.MaxFunc(entries, func(a, b placed) int {
			return a.Fixes[len(a.Fixes)-1].Made.Compare(b.Fixes[len(b.Fixes)-1].Made)
		})}
	}
	plans := []*Plan{}
	var taken []string
	for _, e := range entries {
		keep := 0
		if last {
			keep = len(e.Fixes) - 1
		}
		if slices.Contains(taken, e.name()) {
			e.now = nil // two records fit one NIC, which can be locked only once
		} else if e.now != nil {
			taken = append(taken, e.name())
		}
		p, err := s.planUndo(e, keep)
		if err != nil {
			return nil, err
		}
		plans = append(plans, p)
	}
	return plans, nil
}

// planUndo takes back all but the oldest keep of a NIC's fixes.
func (s *System) planUndo(old placed, keep int) (*Plan, error) {
	p := s.newPlan(old.name())
	e, going := old.entry, old.Fixes[keep:]
	e.Fixes = e.Fixes[:keep]
	for _, f := range going {
		p.Settings = p.Settings.With(f.Settings)
	}
	persistent := slices.ContainsFunc(going, func(f fix) bool { return f.Persistent })
	if persistent || keep == 0 {
		p.Backend = e.Backend
		if err := p.planFiles(&e, e.Backend); err != nil {
			return nil, err
		}
		if keep > 0 && p.Kept != nil {
			return nil, fmt.Errorf("%s has been edited, and also holds an earlier fix; move it away, or undo without --last", p.Kept[0])
		}
	}
	var target nic.State
	if old.now != nil {
		now, err := s.snapshot(p.Interface)
		if err != nil {
			return nil, err
		}
		target = p.planRevert(now, going)
	} else if s.running {
		p.note("The NIC that was %s is not on this machine now, so only files and the record go.", old.NIC.Name)
	}
	p.commit = func() error { return p.commitUndo(old.entry, e, target, old.now != nil) }
	return p, nil
}

// planRevert gives the part of the NIC's state that has to be written.
func (p *Plan) planRevert(now nic.State, going []fix) nic.State {
	want := now
	var unknown record.Settings
	for _, f := range slices.Backward(going) {
		for _, s := range slices.Backward(f.Steps) {
			want = s.revert(want)
		}
		if f.Steps == nil {
			unknown = unknown.With(f.Settings)
		}
	}
	p.Live = changes(now.Settings(), want.Settings())
	for _, c := range p.Live {
		delete(unknown, c.Setting)
	}
	if len(unknown) > 0 {
		p.note("The fix found %s already in force, or was written to an image, so that stays until the next boot.", unknown)
	}
	step, _ := stepBetween(now, want)
	return step.After
}

// commitUndo turns the entry old into e. It writes the ledger beforehand only
// if there is new text to record, so that a full disk does not stop an undo.
func (p *Plan) commitUndo(old, e entry, target nic.State, live bool) error {
	s := p.system
	if slices.ContainsFunc(e.Files, func(f persist.File) bool { return !slices.Contains(old.written(), f) }) {
		old.Stale = slices.Concat(old.Stale, e.Files)
		if err := s.save(s.ahead(old)); err != nil {
			return fmt.Errorf("%w; nothing was changed", err)
		}
	}
	if err := p.writeEdits(); err != nil {
		return err
	}
	if live {
		before, err := nic.Snapshot(p.Interface)
		if err == nil {
			err = nic.Restore(p.Interface, target)
		}
		if err != nil {
			return fmt.Errorf("%w; run 'nicsleuth undo' again, or reboot", err)
		}
		if after, err := nic.Snapshot(p.Interface); err == nil {
			p.Live = changes(before.Settings(), after.Settings())
		}
	}
	if err := s.settle(e); err != nil {
		return fmt.Errorf("the fix is gone but still on record: %w; run 'nicsleuth undo' again", err)
	}
	return nil
}

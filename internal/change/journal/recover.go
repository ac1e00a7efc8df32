package journal

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Recovery is what became of the journals that earlier runs left.
type Recovery struct {
	Restored []string `json:"restored"`
	// InUse belong to runs that are still going.
	InUse []string `json:"in_use,omitempty"`
	// Elsewhere are in other network namespaces, and can be restored only from there.
	Elsewhere []string `json:"in_other_namespaces,omitempty"`
}

// Recover finishes every restore that an interrupted run left undone.
func Recover(stateDir string) (Recovery, error) {
	r := Recovery{Restored: []string{}}
	files, _ := os.ReadDir(folder(stateDir)) // no folder, no journals
	if len(files) == 0 {
		return r, nil
	}
	now, failed := here()
	if failed != nil {
		return r, failed
	}
	for _, f := range files {
		if filepath.Ext(f.Name()) != ".json" {
			continue
		}
		// A journal may vanish at any moment: its guardian is at work too.
		if err := r.recover(filepath.Join(folder(stateDir), f.Name()), now); !errors.Is(err, fs.ErrNotExist) {
			failed = errors.Join(failed, err)
		}
	}
	return r, failed
}

func (r *Recovery) recover(path string, now place) error {
	e, err := load(path)
	switch {
	case err != nil:
		return err
	case e.Boot != now.Boot:
		return remove(path) // the reboot has undone everything
	case e.Namespace != now.Namespace:
		r.Elsewhere = append(r.Elsewhere, e.Name)
		return nil
	}
	held, err := lock(e.Name, e.Index)
	if errors.Is(err, ErrBusy) {
		r.InUse = append(r.InUse, e.Name)
		return nil
	}
	if err != nil {
		return err
	}
	defer held.Close()
	if err := finish(path); err != nil {
		return err
	}
	r.Restored = append(r.Restored, e.Name)
	return nil
}

// finish restores from a journal and removes it. The caller holds the lock.
func finish(path string) error {
	e, err := load(path)
	if err == nil {
		err = e.restore()
	}
	if err != nil {
		return err
	}
	return remove(path)
}

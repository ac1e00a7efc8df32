// Package store keeps saved runs in the state folder, and writes files so that
// a crash leaves the old contents or the new, never half.
package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/nicsleuth/nicsleuth/internal/record"
)

// MaxRunSize bounds a saved run. An hour of trials takes about a third of it.
const MaxRunSize = 64 << 20

// ErrNotRun is returned for input that is not a saved run at all.
var ErrNotRun = errors.New("not a run saved by nicsleuth")

// SystemDir is root's state folder.
const SystemDir = "/var/lib/nicsleuth"

// Dir is the state folder of the current user.
func Dir() string {
	if dir := os.Getenv("NICSLEUTH_STATE_DIR"); dir != "" {
		return dir
	}
	if os.Geteuid() == 0 {
		return SystemDir
	}
	return UserDir()
}

// UserDir is the XDG state folder for nicsleuth.
func UserDir() string {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "nicsleuth")
	}
	return filepath.Join(os.Getenv("HOME"), ".local", "state", "nicsleuth")
}

// WriteFile replaces a file atomically, and returns once that is on disk.
func WriteFile(path string, data []byte, perm os.FileMode) error {
	dir := filepath.Dir(path)
	if err := renameio.WriteFile(path, data, perm, renameio.WithTempDir(dir)); err != nil {
		return err
	}
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer d.Close()
	return d.Sync()
}

// Prepare makes the state folder and checks that runs can be saved in it.
func Prepare(dir string) error {
	runs := filepath.Join(dir, "runs")
	err := os.MkdirAll(runs, 0o755)
	if err == nil {
		var probe *os.File
		if probe, err = os.CreateTemp(runs, ".probe"); err == nil {
			err = errors.Join(probe.Close(), os.Remove(probe.Name()))
		}
	}
	if err != nil {
		return fmt.Errorf("cannot write to the state folder %s: %w; set NICSLEUTH_STATE_DIR to a writable folder", dir, err)
	}
	return nil
}

// Keep saves a run in the state folder, under a name that sorts by the time given.
func Keep(dir string, run *record.Run, at time.Time) (path string, err error) {
	if err := Prepare(dir); err != nil {
		return "", err
	}
	path = filepath.Join(dir, "runs", at.UTC().Format("20060102-150405.000")+"-"+string(run.Kind)+".json")
	return path, Save(path, run)
}

// Save writes a run to a file.
func Save(path string, run *record.Run) error {
	run.Format, run.Schema = record.Format, record.Schema
	data, err := json.MarshalIndent(run, "", " ")
	if err == nil {
		err = Output(path, append(data, '\n'))
	}
	if err != nil {
		return fmt.Errorf("save the run to %s: %w", path, err)
	}
	return nil
}

// Output writes a file that the user named. A rename would replace a link or
// a device such as /dev/stdout, so those are written through.
func Output(path string, data []byte) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, data, 0o644)
	}
	return WriteFile(path, data, 0o644)
}

// Latest is the path of the newest run in any of the state folders.
func Latest(dirs ...string) (string, error) {
	var paths []string
	for _, dir := range dirs {
		entries, _ := os.ReadDir(filepath.Join(dir, "runs")) // a missing folder holds no runs
		for _, e := range entries {
			if filepath.Ext(e.Name()) == ".json" {
				paths = append(paths, filepath.Join(dir, "runs", e.Name()))
			}
		}
	}
	if paths == nil {
		return "", fmt.Errorf("no saved run in %s; run 'nicsleuth diagnose PEER' first, or name a run's file", dirs[0])
	}
	return slices.MaxFunc(paths, func(a, b string) int {
		return strings.Compare(filepath.Base(a), filepath.Base(b))
	}), nil
}

// Load reads a saved run.
func Load(path string) (*record.Run, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the run: %w", err)
	}
	defer f.Close()
	run, err := Decode(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return run, nil
}

// Decode reads a saved run from a stream.
func Decode(r io.Reader) (*record.Run, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxRunSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxRunSize {
		return nil, fmt.Errorf("%w: it is larger than %d MiB", ErrNotRun, MaxRunSize>>20)
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	var head struct {
		Format string `json:"format"`
		Schema int    `json:"schema"`
	}
	err = json.Unmarshal(data, &head)
	switch {
	case err != nil && bytes.Contains(data, []byte(record.Format)):
		return nil, fmt.Errorf("the run is truncated or damaged (%w); copy it again", err)
	case err != nil || head.Format != record.Format || head.Schema < 1:
		return nil, fmt.Errorf("%w; use the file that diagnose names, or one written with --save", ErrNotRun)
	case head.Schema > record.Schema:
		return nil, fmt.Errorf("the run has format version %d, and this nicsleuth reads up to %d; use a newer nicsleuth", head.Schema, record.Schema)
	}
	var run record.Run
	if err := json.Unmarshal(data, &run); err != nil {
		return nil, fmt.Errorf("the run is damaged (%w); copy it again", err)
	}
	return &run, nil
}

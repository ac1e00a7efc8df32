//go:build ignore

// Record runs the demo live on each scenario and on its repaired variant, and
// keeps the runs. It needs a machine on which the lab starts, and an idle one.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/nicsleuth/nicsleuth/internal/lab/scenario"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/store"
)

func main() {
	work, err := os.MkdirTemp("", "nicsleuth-record")
	if err == nil {
		err = errors.Join(recordAll(work), os.RemoveAll(work))
	}
	if err != nil {
		log.Fatal(err)
	}
}

func recordAll(work string) error {
	if err := execute(work, "go", "build", "-o", work, "../../../cmd/nicsleuth"); err != nil {
		return err
	}
	for _, s := range scenario.All() {
		if err := recordOne(work, s.Name, s.Name, nil); err != nil {
			return err
		}
		if len(s.Repaired) > 0 {
			if err := recordOne(work, s.Name+"-repaired", s.Name, s.Repaired); err != nil {
				return err
			}
		}
	}
	return nil
}

func recordOne(work, file, name string, settings []string) error {
	saved := filepath.Join(work, "run.json")
	argv := []string{filepath.Join(work, "nicsleuth"), "demo", name, "--save", saved}
	for _, setting := range settings {
		argv = append(argv, "--set", setting)
	}
	if err := execute(work, argv...); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	run, err := store.Load(saved)
	if err != nil {
		return err
	}
	if run.Emulated.Replay {
		return errors.New("the lab does not start here, so nothing can be recorded")
	}
	// Keep what diagnosis may read, and nothing that identifies the machine.
	h := run.Host
	run.Host = record.Host{
		Architecture: h.Architecture, CPUs: h.CPUs, Congestion: h.Congestion,
		MaxSendBuffer: h.MaxSendBuffer, MaxReceiveBuffer: h.MaxReceiveBuffer,
	}
	data, err := json.Marshal(run)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join("runs", file+".json"), append(data, '\n'), 0o644)
}

func execute(work string, argv ...string) error {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "NICSLEUTH_STATE_DIR="+work), os.Stdout, os.Stderr
	return cmd.Run()
}

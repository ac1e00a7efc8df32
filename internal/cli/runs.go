package cli

import (
	"os"

	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/store"
)

// loadRun opens the run that args names, or the latest if it names none.
func loadRun(args []string) (run *record.Run, path string, err error) {
	if len(args) > 0 && args[0] != "latest" {
		path = args[0]
	} else {
		dirs := []string{store.Dir()}
		if os.Getenv("NICSLEUTH_STATE_DIR") == "" {
			// People diagnose with sudo and then ask for the report without it.
			dirs = append(dirs, store.SystemDir)
		}
		if path, err = store.Latest(dirs...); err != nil {
			return nil, "", fail(exitUsage, err)
		}
	}
	run, err = store.Load(path)
	return run, path, fail(exitUsage, err)
}

// Package replay holds runs that the demo really made, for machines on which
// the lab cannot start. They hold observations alone, so each build draws its
// own conclusions from them.
package replay

//go:generate go run record.go

import (
	"bytes"
	"embed"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/store"
)

//go:embed runs/*.json
var runs embed.FS

// Find gives the run that was recorded on the same emulated NIC, marked as a replay.
func Find(wanted record.Emulation) (*record.Run, error) {
	files, err := runs.ReadDir("runs")
	if err != nil {
		return nil, err
	}
	var others []string
	for _, file := range files {
		data, err := runs.ReadFile("runs/" + file.Name())
		if err != nil {
			return nil, err
		}
		run, err := store.Decode(bytes.NewReader(data))
		if err != nil {
			return nil, fmt.Errorf("the recording %s: %w", file.Name(), err)
		}
		switch e := run.Emulated; {
		case e == nil || e.Scenario != wanted.Scenario:
		case maps.Equal(e.Params, wanted.Params):
			e.Replay = true
			return run, nil
		default:
			others = append(others, describe(e.Params))
		}
	}
	return nil, fmt.Errorf("no run of %s was recorded with %s; try it with %s",
		wanted.Scenario, describe(wanted.Params), strings.Join(others, ", or with "))
}

func describe(params map[string]string) string {
	if len(params) == 0 {
		return "no --set"
	}
	var words []string
	for _, key := range slices.Sorted(maps.Keys(params)) {
		words = append(words, "--set "+key+"="+params[key])
	}
	return strings.Join(words, " ")
}

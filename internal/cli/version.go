package cli

import (
	"cmp"
	"runtime/debug"
)

// The linker sets these in a release build.
var release, commit string

// version falls back on what the Go tool recorded, as after `go install`.
func version() string {
	v, c := release, commit
	if info, ok := debug.ReadBuildInfo(); ok {
		if info.Main.Version != "(devel)" {
			v = cmp.Or(v, info.Main.Version)
		}
		for _, s := range info.Settings {
			if s.Key == "vcs.revision" {
				c = cmp.Or(c, s.Value)
			}
		}
	}
	return cmp.Or(v, "devel") + " (commit " + cmp.Or(c[:min(len(c), 12)], "unknown") + ")"
}

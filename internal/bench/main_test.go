// Package bench holds the benchmarks behind the figures in docs/. Each runs
// the built program beside a peer, and needs root and an otherwise idle machine.
package bench

import (
	"testing"

	"github.com/nicsleuth/nicsleuth/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// Package e2e runs the built program as a user would, on real kernel TCP.
package e2e

import (
	"testing"

	"github.com/nicsleuth/nicsleuth/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

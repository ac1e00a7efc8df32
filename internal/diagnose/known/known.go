// Package known holds the publicly reported faults of NICs and drivers, as
// data in faults.yaml, and matches a device against them. It is pure.
package known

import (
	"bytes"
	_ "embed"
	"fmt"
	"regexp"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// Fault is one entry of faults.yaml, whose head explains the fields.
type Fault struct {
	ID          string
	Title       string
	Cause       verdict.Cause
	Explanation string

	Drivers  []string
	Chip     Pattern
	Firmware Pattern
	PHY      Pattern
	Kernels  Range
	Settings record.Settings
	Shown    record.Settings
	Given    []Sign

	Likely, Possible Trigger
	Latent           bool
	LatentIf         record.Settings `yaml:"latent_if"`

	Remedy struct {
		Kind     verdict.RemedyKind
		Settings record.Settings
	}
	Advice string
	Source string
}

// Trigger is what shows a fault at work: a log line, or any one of the signs.
type Trigger struct {
	Log   Pattern
	Signs []Sign
}

// Sign is a symptom, or a circumstance of a device.
type Sign string

// The symptoms.
const (
	SendLoss         Sign = "send-loss"
	SendSlow         Sign = "send-slow"
	ReceiveSlow      Sign = "receive-slow"
	Stall            Sign = "stall"
	StallAfterToggle Sign = "stall-after-toggle"
	MTUCliff         Sign = "mtu-cliff"
	PingLoss         Sign = "ping-loss"
	Flaps            Sign = "flaps"
	Timeout          Sign = "timeout"
	TenMegabit       Sign = "ten-megabit"
	Missed           Sign = "missed"
	CRC              Sign = "crc"
)

// The circumstances.
const (
	Bridged       Sign = "bridged"
	UnderVLAN     Sign = "under-vlan"
	UnderTunnel   Sign = "under-tunnel"
	IsTunnel      Sign = "is-tunnel"
	NoFlowControl Sign = "no-flow-control"
)

// Signs lists every sign.
var Signs = []Sign{
	SendLoss, SendSlow, ReceiveSlow, Stall, StallAfterToggle, MTUCliff, PingLoss, Flaps, Timeout, TenMegabit, Missed, CRC,
	Bridged, UnderVLAN, UnderTunnel, IsTunnel, NoFlowControl,
}

// Pattern is a regular expression that ignores case. The zero value is unset.
type Pattern struct{ re *regexp.Regexp }

// UnmarshalText compiles the pattern.
func (p *Pattern) UnmarshalText(text []byte) (err error) {
	p.re, err = regexp.Compile("(?i)" + string(text))
	return err
}

func (p Pattern) set() bool             { return p.re != nil }
func (p Pattern) finds(in string) bool  { return p.set() && p.re.MatchString(in) }
func (p Pattern) allows(in string) bool { return !p.set() || p.finds(in) }

//go:embed faults.yaml
var faultsFile []byte

var all = sync.OnceValue(func() (faults []Fault) {
	decoder := yaml.NewDecoder(bytes.NewReader(faultsFile))
	decoder.KnownFields(true)
	if err := decoder.Decode(&faults); err != nil {
		panic(fmt.Sprintf("the embedded faults.yaml is invalid: %v", err))
	}
	return faults
})

// All lists the faults in the order of the file. Callers must not change them.
func All() []Fault { return all() }

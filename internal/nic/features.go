package nic

import (
	"encoding/binary"
	"fmt"
	"maps"
	"sync"

	"github.com/safchain/ethtool"
	"golang.org/x/sys/unix"

	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
)

// Feature is one offload switch. Wanted and Active differ while a dependency
// is unmet or the driver vetoes it, and a restore from Active would lose the wish.
type Feature struct {
	Wanted bool `json:"wanted,omitempty"`
	Active bool `json:"active,omitempty"`
	Fixed  bool `json:"fixed,omitempty"`
}

type featurePart struct{}

func (featurePart) family() setting.Family { return setting.Feature }
func (featurePart) clear(s *State)         { s.Features = nil }

// featureNames are the kernel's, by bit. Bit numbers move between kernels.
var featureNames = sync.OnceValues(func() ([]string, error) {
	// The set is the same for every interface, and every namespace has a loopback.
	info := []uint32{unix.ETHTOOL_GSSET_INFO, 0, 0, 0, 0}
	binary.NativeEndian.PutUint64(bytesOf(info[2:]), 1<<ethtool.ETH_SS_FEATURES)
	if err := ioctl("lo", info); err != nil {
		return nil, err
	}
	const length = ethtool.ETH_GSTRING_LEN
	count := int(info[4])
	words, err := query("lo", 3+count*length/4, unix.ETHTOOL_GSTRINGS, ethtool.ETH_SS_FEATURES, info[4])
	names := make([]string, count)
	for i := range names {
		names[i] = unix.ByteSliceToString(bytesOf(words[3:])[i*length : (i+1)*length])
	}
	return names, err
})

func (featurePart) read(d device, into *State) error {
	names, err := featureNames()
	if err != nil {
		return fmt.Errorf("list the kernel's features: %w", err)
	}
	blocks := (len(names) + 31) / 32
	words, err := query(d.name, 2+4*blocks, unix.ETHTOOL_GFEATURES, uint32(blocks))
	if err != nil {
		return err
	}
	into.Features = map[string]Feature{}
	for i, name := range names {
		// Each block is: changeable, wanted, active, never changed.
		mask := func(n int) bool { return bit(words[2+4*(i/32)+n:], i%32) }
		f := Feature{Fixed: !mask(0) || mask(3), Wanted: mask(1), Active: mask(2)}
		if name != "" {
			into.Features[name] = f
		}
	}
	return nil
}

// write sets all wishes in one request, as features depend on each other.
func (featurePart) write(d device, from State) error {
	names, err := featureNames()
	if err != nil {
		return err
	}
	blocks := (len(names) + 31) / 32
	words := make([]uint32, 2+2*blocks)
	words[0], words[1] = unix.ETHTOOL_SFEATURES, uint32(blocks)
	for i, name := range names {
		if f, ok := from.Features[name]; ok && !f.Fixed {
			words[2+2*(i/32)] |= 1 << (i % 32)
			if f.Wanted {
				words[3+2*(i/32)] |= 1 << (i % 32)
			}
		}
	}
	return ioctl(d.name, words)
}

// differs compares wishes only: what is active follows from them, and from
// other devices in the case of a bridge or a bond.
func (featurePart) differs(have, want State) bool {
	for name, f := range want.Features {
		if now, ok := have.Features[name]; ok && !f.Fixed && !now.Fixed && now.Wanted != f.Wanted {
			return true
		}
	}
	return false
}

func (featurePart) get(s State, row setting.Setting) (record.Value, bool) {
	f, ok := s.Features[string(row.Name)]
	return record.Switch(f.Active), ok
}

func (featurePart) set(s *State, row setting.Setting, v record.Value) error {
	f := s.Features[string(row.Name)]
	if f.Fixed {
		if record.Switch(f.Active) == v {
			return nil
		}
		return fmt.Errorf("the driver keeps %s %s", row.Name, record.Switch(f.Active))
	}
	f.Wanted = v == record.On
	s.Features = maps.Clone(s.Features)
	s.Features[string(row.Name)] = f
	return nil
}

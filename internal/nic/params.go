package nic

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
)

// paramPart is a family that the ethtool ioctl reads and writes as one structure.
type paramPart struct {
	of             setting.Family
	getter, setter uint32
	size           int            // in words, without the command
	fields         map[string]int // by the setting's word in ethtool(8)
	piece          func(*State) *[]uint32
}

var (
	ringPart = paramPart{
		setting.Ring, unix.ETHTOOL_GRINGPARAM, unix.ETHTOOL_SRINGPARAM, 8,
		map[string]int{"rx": 4, "tx": 7},
		func(s *State) *[]uint32 { return &s.Ring },
	}
	coalescePart = paramPart{
		setting.Coalesce, unix.ETHTOOL_GCOALESCE, unix.ETHTOOL_SCOALESCE, 22,
		map[string]int{"rx-usecs": 0, "rx-frames": 1, "tx-usecs": 4, "tx-frames": 5, "adaptive-rx": 9, "adaptive-tx": 10},
		func(s *State) *[]uint32 { return &s.Coalesce },
	}
	pausePart = paramPart{
		setting.Pause, unix.ETHTOOL_GPAUSEPARAM, unix.ETHTOOL_SPAUSEPARAM, 3,
		map[string]int{"autoneg": 0, "rx": 1, "tx": 2},
		func(s *State) *[]uint32 { return &s.Pause },
	}
)

// ringMaximum is how far before a ring's size its maximum stands.
const ringMaximum = 4

func (p paramPart) family() setting.Family { return p.of }
func (p paramPart) clear(s *State)         { *p.piece(s) = nil }

func (p paramPart) read(d device, into *State) error {
	words, err := query(d.name, 1+p.size, p.getter)
	if gone(err) {
		return err
	}
	// Drivers say "not supported" with EOPNOTSUPP, EINVAL and others.
	if err == nil {
		*p.piece(into) = words[1:]
	}
	return nil
}

func (p paramPart) write(d device, from State) error {
	words := make([]uint32, 1+p.size)
	words[0] = p.setter
	copy(words[1:], *p.piece(&from))
	return ioctl(d.name, words)
}

func (p paramPart) differs(have, want State) bool {
	return *p.piece(&want) != nil && !slices.Equal(*p.piece(&have), *p.piece(&want))
}

func (p paramPart) get(s State, row setting.Setting) (record.Value, bool) {
	words := *p.piece(&s)
	if len(words) != p.size {
		return "", false
	}
	word := words[p.fields[row.Word()]]
	if row.Numeric() {
		return record.Number(word), int64(word) >= int64(row.Min)
	}
	return record.Switch(word != 0), true
}

func (p paramPart) set(s *State, row setting.Setting, v record.Value) error {
	n, _ := v.Int() // 0 for a switch
	if v == record.On {
		n = 1
	}
	words := slices.Clone(*p.piece(s))
	words[p.fields[row.Word()]] = uint32(n)
	*p.piece(s) = words
	return nil
}

package lab

import (
	"fmt"
	"unsafe"

	"github.com/safchain/ethtool"
	"golang.org/x/sys/unix"

	"github.com/nicsleuth/nicsleuth/internal/lab/scenario"
	"github.com/nicsleuth/nicsleuth/internal/record"
)

// linkModes are the twisted-pair modes of each speed.
var linkModes = map[record.Rate][]int{
	10 * record.Mbit:  {unix.ETHTOOL_LINK_MODE_10baseT_Half_BIT, unix.ETHTOOL_LINK_MODE_10baseT_Full_BIT},
	100 * record.Mbit: {unix.ETHTOOL_LINK_MODE_100baseT_Half_BIT, unix.ETHTOOL_LINK_MODE_100baseT_Full_BIT},
	record.Gbit:       {unix.ETHTOOL_LINK_MODE_1000baseT_Full_BIT},
	2.5 * record.Gbit: {unix.ETHTOOL_LINK_MODE_2500baseT_Full_BIT},
	5 * record.Gbit:   {unix.ETHTOOL_LINK_MODE_5000baseT_Full_BIT},
	10 * record.Gbit:  {unix.ETHTOOL_LINK_MODE_10000baseT_Full_BIT},
}

// linkSettings is struct ethtool_link_settings, followed by the supported,
// advertised and partner's modes.
type linkSettings struct {
	ethtool.EthtoolLinkSettingsFixed
	masks [3 * 127]uint32
}

// setLinkModes stores what autonegotiation would have found. A TAP device keeps
// all that it is given, but libraries send only the advertised modes.
func setLinkModes(name string, plan *scenario.Lab) error {
	settings := new(linkSettings)
	settings.Cmd = unix.ETHTOOL_GLINKSETTINGS
	// Asked for masks of no length, the kernel answers with their length, negated.
	if err := settings.send(name); err != nil {
		return fmt.Errorf("read the link settings: %w", err)
	}
	words := -settings.LinkModeMasksNwords
	settings.EthtoolLinkSettingsFixed = ethtool.EthtoolLinkSettingsFixed{
		Cmd: unix.ETHTOOL_SLINKSETTINGS, LinkModeMasksNwords: words,
		Speed: uint32(plan.Network.Speed / record.Mbit), Autoneg: 1,
	}
	if plan.Network.Duplex == record.FullDuplex {
		settings.Duplex = 1
	}
	for i, fastest := range []record.Rate{plan.Supported, plan.Supported, plan.Partner} {
		bits := []int{unix.ETHTOOL_LINK_MODE_Autoneg_BIT, unix.ETHTOOL_LINK_MODE_TP_BIT}
		for speed, modes := range linkModes {
			if speed <= fastest {
				bits = append(bits, modes...)
			}
		}
		for _, bit := range bits {
			settings.masks[i*int(words)+bit/32] |= 1 << (bit % 32)
		}
	}
	if err := settings.send(name); err != nil {
		return fmt.Errorf("set the link's speed: %w", err)
	}
	return nil
}

func (s *linkSettings) send(name string) error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request := struct {
		name     [unix.IFNAMSIZ]byte
		settings *linkSettings
		_        [16]byte // the rest of struct ifreq
	}{settings: s}
	copy(request.name[:], name)
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.SIOCETHTOOL, uintptr(unsafe.Pointer(&request))); errno != 0 {
		return errno
	}
	return nil
}

package nic

import (
	"encoding/binary"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/safchain/ethtool"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
)

// List names the interfaces that transmit by themselves: Ethernet and Wi-Fi.
func List() ([]string, error) {
	links, err := netlink.LinkList()
	if err != nil {
		return nil, err
	}
	var names, taps []string
	for _, link := range links {
		d := device{link, link.Attrs().Name}
		switch kind := d.kind(); {
		case link.Attrs().EncapType != "ether" || kind != record.Ethernet && kind != record.WiFi:
		case link.Type() == "device" || link.Type() == "dsa":
			names = append(names, d.name)
		case link.Type() == "tuntap":
			taps = append(taps, d.name)
		}
	}
	// Beside real NICs, TAP devices are the ports of virtual machines.
	if names == nil {
		return taps, nil
	}
	return names, nil
}

func (d device) kind() record.DeviceKind {
	switch d.Type() {
	case "veth", "netkit":
		return record.Veth
	case "bridge", "openvswitch":
		return record.Bridge
	case "bond", "team":
		return record.Bond
	case "vlan":
		return record.VLAN
	case "macvlan", "macvtap", "ipvlan", "ipvtap":
		return record.Macvlan
	case "vxlan", "geneve", "gretap", "ip6gretap":
		return record.Tunnel
	}
	if encap := d.Attrs().EncapType; encap != "ether" && encap != "infiniband" && encap != "loopback" {
		return record.Tunnel // WireGuard, TUN, IP-in-IP, GRE, PPP
	}
	if dir := d.sysfs(); dir != "" {
		if _, err := os.Stat(filepath.Join(dir, "phy80211")); err == nil {
			return record.WiFi
		}
	}
	return record.Ethernet
}

// Describe reads what the network stack knows of an interface. Its bus and
// chip are for package host to add.
func Describe(name string) (record.Device, error) {
	d, err := open(name)
	if err != nil {
		return record.Device{}, err
	}
	// Measuring needs no settings. Whoever would change one takes a snapshot of their own.
	state, err := Snapshot(d.name)
	if err != nil && !errors.Is(err, errNoEthtool) {
		return record.Device{}, err
	}
	attrs := d.Attrs()
	out := record.Device{
		Name: d.name, Kind: d.kind(), MTU: attrs.MTU,
		MAC: attrs.HardwareAddr.String(), PermanentMAC: attrs.PermHWAddr.String(),
		Settings: state.Settings(), Maximum: map[record.SettingName]int{},
		Counters: d.counters(),
	}
	if attrs.MasterIndex != 0 {
		out.Master, _ = Name(attrs.MasterIndex) // empty if it has just gone
	}
	for _, row := range setting.All() {
		if state.Features[string(row.Name)].Fixed {
			out.Fixed = append(out.Fixed, row.Name)
		}
		if row.Family == setting.Ring && out.Settings[row.Name] != "" {
			out.Maximum[row.Name] = int(state.Ring[ringPart.fields[row.Key]-ringMaximum])
		}
	}
	if e, err := ethtool.NewEthtool(); err == nil {
		defer e.Close()
		if info, err := e.DriverInfo(d.name); err == nil {
			out.Driver, out.DriverVersion, out.Firmware = info.Driver, info.Version, info.FwVersion
			out.TxBurst = d.txBurst(info)
		}
		if out.PermanentMAC == "" {
			out.PermanentMAC, _ = e.PermAddr(d.name) // virtual devices have none
		}
	}
	out.Link.Up = new(running(d))
	// The speeds of veths, bridges and the like are made up.
	if out.Kind == record.Ethernet {
		d.readLinkModes(&out.Link, state)
		if eee, active := d.eee(); eee != nil {
			out.Link.EEEActive = &active
		}
	}
	if tbf, ok := d.rootQdisc().(*netlink.Tbf); ok {
		out.Shaper = record.Rate(tbf.Rate) * 8
	}
	return out, nil
}

// readLinkModes uses the ioctl directly, since safchain/ethtool prints a
// warning to standard output on kernels with more than 96 link modes.
func (d device) readLinkModes(link *record.Link, state State) {
	const header, maskWords = 12, 15 // in words; a byte offset
	// The first request only learns the masks' length, which comes back negated.
	words, err := query(d.name, header+3*math.MaxInt8, unix.ETHTOOL_GLINKSETTINGS)
	raw := bytesOf(words)
	n := -int(int8(raw[maskWords]))
	if err != nil || n < 2 {
		return
	}
	raw[maskWords] = byte(n)
	if ioctl(d.name, words) != nil {
		return
	}
	ours, offered, partner := words[header:][:n], words[header+n:][:n], words[header+2*n:][:n]
	link.Supported, link.Advertised, link.Partner = fastest(ours), fastest(offered), fastest(partner)
	link.Autoneg = new(raw[11] == ethtool.AUTONEG_ENABLE)
	if speed := words[1]; speed != ethtool.SPEED_UNKNOWN && speed != math.MaxUint16 {
		link.Speed = record.Rate(speed) * record.Mbit
	}
	link.Duplex = map[byte]record.Duplex{ethtool.DUPLEX_HALF: record.HalfDuplex, ethtool.DUPLEX_FULL: record.FullDuplex}[raw[8]]
	link.FlowControl = flowControl(state.Settings(), offered, partner)
}

func fastest(mask []uint32) record.Rate {
	// The modes past the first 64 are mostly of 100 Gbit/s and more.
	return record.Rate(ethtool.SupportedSpeed(uint64(mask[0]) | uint64(mask[1])<<32))
}

// flowControl resolves pause as IEEE 802.3 annex 28B does, where the partner's offer is known.
func flowControl(s record.Settings, offered, partner []uint32) string {
	if s[setting.PauseRx] == "" {
		return ""
	}
	rx, tx := s[setting.PauseRx] == record.On, s[setting.PauseTx] == record.On
	if s[setting.PauseAutoneg] == record.On && fastest(partner) > 0 {
		const pause, asymmetric = unix.ETHTOOL_LINK_MODE_Pause_BIT, unix.ETHTOOL_LINK_MODE_Asym_Pause_BIT
		oneWay := bit(offered, asymmetric) && bit(partner, asymmetric)
		rx = bit(offered, pause) && (bit(partner, pause) || oneWay)
		tx = bit(partner, pause) && (bit(offered, pause) || oneWay)
	}
	switch {
	case rx && tx:
		return "rx/tx"
	case rx:
		return "rx"
	case tx:
		return "tx"
	}
	return "off"
}

// txBurst reads the DMA burst limit from a Realtek NIC's registers, which needs root.
func (d device) txBurst(info ethtool.DrvInfo) *int {
	if !slices.Contains([]string{"r8169", "r8168", "r8125", "r8126"}, info.Driver) || !running(d) {
		return nil
	}
	words, err := query(d.name, 3+int(info.RegdumpLen+3)/4, unix.ETHTOOL_GREGS, 0, info.RegdumpLen)
	if err != nil {
		return nil
	}
	return burstField(bytesOf(words[3:]))
}

// burstField decodes bits 10:8 of TxConfig.
func burstField(registers []byte) *int {
	const txConfig, unlimited = 0x40, 7
	if len(registers) < txConfig+4 {
		return nil
	}
	config := binary.NativeEndian.Uint32(registers[txConfig:])
	switch code := config >> 8 & 7; {
	case config == math.MaxUint32: // the chip did not answer
		return nil
	case code == unlimited:
		return new(0)
	default:
		return new(16 << code)
	}
}

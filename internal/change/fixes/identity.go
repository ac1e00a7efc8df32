package fixes

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/safchain/ethtool"

	"github.com/nicsleuth/nicsleuth/internal/change/persist"
	"github.com/nicsleuth/nicsleuth/internal/nic"
	"github.com/nicsleuth/nicsleuth/internal/observe/host"
	"github.com/nicsleuth/nicsleuth/internal/record"
)

// Target is the interface that a fix is for.
type Target struct {
	NIC      persist.NIC
	Software Software
	Kind     record.DeviceKind
}

// TargetOf describes an interface from a record of it alone.
func TargetOf(d record.Device, kernel string) Target {
	t := Target{
		NIC: persist.NIC{
			Name: d.Name, MAC: d.MAC, PermanentMAC: d.PermanentMAC,
			Bus: d.Bus.Kind, BusAddress: d.Bus.Address, Driver: d.Driver,
		},
		Software: Software{kernel, d.Driver, d.DriverVersion, d.Firmware},
		Kind:     d.Kind,
	}
	if strings.Trim(t.NIC.PermanentMAC, "0:") == "" {
		t.NIC.PermanentMAC = ""
	}
	for _, name := range d.Settings.Names() {
		if !slices.Contains(d.Fixed, name) {
			t.NIC.Changeable = append(t.NIC.Changeable, name)
		}
	}
	return t
}

// survey describes this machine's physical NICs, and other interfaces by name.
func survey(others ...string) ([]Target, error) {
	physical, err := nic.List()
	if err != nil {
		return nil, fmt.Errorf("list the interfaces: %w", err)
	}
	var run record.Run
	for _, name := range slices.Concat(others, physical) {
		d, err := nic.Describe(name)
		if err != nil && !errors.Is(err, nic.ErrNoDevice) {
			return nil, err
		}
		if err == nil && run.Device(d.Name) == nil {
			run.Devices = append(run.Devices, d)
		}
	}
	// Only the buses are wanted, so do not wait for the system's log.
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	host.Observe(ctx, &run)

	var targets []Target
	for _, d := range run.Devices {
		t := TargetOf(d, run.Host.Kernel)
		// The ports of a switch chip, or of some cards, share these.
		for _, other := range run.Devices {
			if other.Name != d.Name && other.PermanentMAC == d.PermanentMAC && other.Kind == d.Kind {
				t.NIC.PermanentMAC = ""
			}
			if other.Name != d.Name && other.Bus.Address == d.Bus.Address {
				t.NIC.BusAddress = ""
			}
		}
		if d.Kind != record.Ethernet && d.Kind != record.WiFi {
			t.NIC.PermanentMAC = "" // at most borrowed from the NIC below
		}
		t.readBootFacts()
		targets = append(targets, t)
	}
	return targets, nil
}

// readBootFacts adds what only the boot-time files care about. Whatever cannot
// be read stays unknown.
func (t *Target) readBootFacts() {
	if e, err := ethtool.NewEthtool(); err == nil {
		defer e.Close()
		if wol, err := e.GetWakeOnLan(t.NIC.Name); err == nil {
			t.NIC.WakesOnLAN = new(wol.Opts != 0)
		} else if errors.Is(err, errors.ErrUnsupported) {
			t.NIC.WakesOnLAN = new(false)
		}
	}
	if index, err := nic.Index(t.NIC.Name); err == nil {
		data, _ := os.ReadFile(fmt.Sprintf("/run/udev/data/n%d", index))
		for line := range strings.Lines(string(data)) {
			if file, ok := strings.CutPrefix(line, "E:ID_NET_LINK_FILE="); ok && !persist.Ours(file) {
				t.NIC.LinkFile = strings.TrimSpace(file)
			}
		}
	}
}

// interfacesWhere names the interfaces of this namespace that pass a test.
func interfacesWhere(test func(net.Interface) bool) (names []string) {
	all, _ := net.Interfaces() // nic.List reports the same failure
	for _, iface := range all {
		if test(iface) {
			names = append(names, iface.Name)
		}
	}
	return names
}

func withAddress(mac string) []string {
	return interfacesWhere(func(i net.Interface) bool { return mac != "" && i.HardwareAddr.String() == mac })
}

// Ports names the ports of a bridge or a bond.
func Ports(master string) []string {
	return interfacesWhere(func(i net.Interface) bool {
		d, err := nic.Describe(i.Name)
		return err == nil && d.Master == master
	})
}

// Named finds an interface of this machine by any of its names.
func Named(name string) (Target, error) {
	if _, err := nic.Index(name); err != nil {
		return Target{}, err
	}
	targets, err := survey(name)
	if err != nil {
		return Target{}, err
	}
	if len(targets) == 0 {
		return Target{}, fmt.Errorf("%w: %q", nic.ErrNoDevice, name)
	}
	return targets[0], nil
}

// likeness says how surely two descriptions are of one NIC.
type likeness int

const (
	unlike likeness = iota
	// sameName is all that is left of a virtual device after a reboot.
	sameName
	sameDevice
	sameDeviceAndName
)

func compare(then, now persist.NIC) likeness {
	named := then.Name == now.Name
	same := false
	switch {
	case then.PermanentMAC != "":
		// A survey leaves out a permanent address that several ports share.
		same = then.PermanentMAC == now.PermanentMAC || named && now.PermanentMAC == "" && then.PermanentMAC == now.MAC
	case then.BusAddress != "":
		same = then.BusAddress == now.BusAddress
	case then.Driver != "" && then.Driver != now.Driver:
	case then.MAC != "" && then.MAC == now.MAC:
		same = true
	case named:
		return sameName
	}
	switch {
	case same && named:
		return sameDeviceAndName
	case same:
		return sameDevice
	}
	return unlike
}

// best gives the index of the item that is most alike, or -1 if none reaches least.
func best[T any](items []T, least likeness, score func(T) likeness) int {
	found := -1
	for i, item := range items {
		if s := score(item); s >= least {
			found, least = i, s+1
		}
	}
	return found
}

// locate finds a NIC on this machine, whatever it is called today. It gives nil if it is not here.
func locate(then persist.NIC, least likeness) (*Target, error) {
	targets, err := survey(append(withAddress(then.MAC), then.Name)...)
	if i := best(targets, least, func(t Target) likeness { return compare(then, t.NIC) }); i >= 0 {
		return &targets[i], nil
	}
	return nil, err
}

// Locate finds the very NIC that a run was made on, or gives nil. A mere
// namesake will not do.
func Locate(d record.Device) (*Target, error) {
	return locate(TargetOf(d, "").NIC, sameDevice)
}

// Package nic reads and changes a network interface through the kernel's own
// interfaces: the ethtool ioctl, ethtool netlink, rtnetlink and sysfs.
package nic

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// ErrNoDevice is matched by errors for an interface that does not exist.
var ErrNoDevice = errors.New("no such interface")

// device is an interface as it was when it was looked up.
type device struct {
	netlink.Link
	name string
}

func open(name string) (device, error) {
	link, err := netlink.LinkByName(name)
	if errors.As(err, &netlink.LinkNotFoundError{}) || errors.Is(err, unix.ERANGE) || errors.Is(err, unix.EINVAL) {
		return device{}, fmt.Errorf("%w: %q; 'ip link' lists them", ErrNoDevice, name)
	}
	if err != nil {
		return device{}, fmt.Errorf("look up %s: %w", name, err)
	}
	return device{link, link.Attrs().Name}, nil
}

// Index is the kernel's number for an interface, which outlives a rename.
func Index(name string) (int, error) {
	d, err := open(name)
	if err != nil {
		return 0, err
	}
	return d.Attrs().Index, nil
}

// Name is the present name of the interface with that index.
func Name(index int) (string, error) {
	link, err := netlink.LinkByIndex(index)
	if errors.As(err, &netlink.LinkNotFoundError{}) {
		return "", fmt.Errorf("%w: index %d", ErrNoDevice, index)
	}
	if err != nil {
		return "", err
	}
	return link.Attrs().Name, nil
}

// Up reports whether an interface is up and has a carrier.
func Up(name string) bool {
	d, err := open(name)
	return err == nil && running(d)
}

func running(link netlink.Link) bool {
	const both = unix.IFF_UP | unix.IFF_LOWER_UP
	return link.Attrs().RawFlags&both == both
}

// CanChange reports whether this process may change the interface's settings.
// It asks by making a change of nothing, since root in a container often may
// not and a user with CAP_NET_ADMIN may.
func CanChange(name string) bool {
	// The kernel checks the capability first, and then rejects the empty request.
	return !errors.Is(ioctl(name, []uint32{unix.ETHTOOL_SFEATURES, 0}), unix.EPERM)
}

// sysfs is the interface's folder in sysfs. It is empty if /sys shows another
// network namespace, where the same name means another device.
func (d device) sysfs() string {
	dir := filepath.Join("/sys/class/net", d.name)
	mac := d.Attrs().HardwareAddr.String()
	if readLine(dir, "ifindex") != strconv.Itoa(d.Attrs().Index) || mac != "" && readLine(dir, "address") != mac {
		return ""
	}
	return dir
}

// readLine reads a sysfs attribute, or gives "" if there is none.
func readLine(path ...string) string {
	data, _ := os.ReadFile(filepath.Join(path...)) // absence is the usual way to say "not supported"
	return strings.TrimSpace(string(data))
}

package lab

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/nicsleuth/nicsleuth/internal/lab/scenario"
	"github.com/nicsleuth/nicsleuth/internal/nic"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
)

const (
	nicName    = "lab0"
	bridgeName = "br0"
	peerIPv6   = "2001:2::1"
)

// station is one end's identity.
type station struct {
	mac        net.HardwareAddr
	ipv4, ipv6 net.IP
}

var (
	hostStation = station{net.HardwareAddr{2, 0, 0, 0, 0, 2}, net.ParseIP("198.18.0.2").To4(), net.ParseIP("2001:2::2")}
	peerStation = station{net.HardwareAddr{2, 0, 0, 0, 0, 1}, net.ParseIP(PeerIPv4).To4(), net.ParseIP(peerIPv6)}
)

// site is the kernel's side of a lab: the host's namespace, in which this
// process lives, and the peer's.
type site struct {
	plan       *scenario.Lab
	host, peer *tap
	peerSide   *namespace
	ipv6       bool
	warnings   []string
}

func newSite(plan *scenario.Lab) *site {
	_, err := os.Stat("/proc/sys/net/ipv6")
	return &site{plan: plan, ipv6: err == nil && plan.MTU >= 1280}
}

func buildSite(plan *scenario.Lab) (*site, error) {
	s := newSite(plan)
	var err error
	if s.host, err = openTAP(nicName, plan.Offers, tapFlags(plan)); err != nil {
		return nil, unavailableError{err}
	}
	if s.peerSide, err = newNamespace(); err != nil {
		return nil, unavailableError{err}
	}
	if err := mountSys(); err != nil {
		s.warn("cannot mount a new /sys (%v), so /sys/class/net shows this machine's interfaces and not the lab's", err)
	}
	if err := s.buildHost(); err != nil {
		return nil, unavailableError{fmt.Errorf("set up %s: %w", nicName, err)}
	}
	if err := s.peerSide.do(s.buildPeer); err != nil {
		return nil, unavailableError{fmt.Errorf("set up the peer: %w", err)}
	}
	return s, nil
}

func (s *site) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(s.warnings, text) {
		s.warnings = append(s.warnings, text)
	}
}

func (s *site) buildHost() error {
	link, err := s.prepare(s.host, nicName, hostStation)
	if err != nil {
		return err
	}
	if _, err := nic.Apply(nicName, s.plan.Settings); err != nil {
		return err
	}
	if s.plan.Bridge {
		if link, err = s.addBridge(hostStation, s.plan.Settings, link); err != nil {
			return fmt.Errorf("make a bridge: %w", err)
		}
	}
	return s.connect(link, hostStation, peerStation, s.plan.HostBuffers)
}

func (s *site) buildPeer() (err error) {
	if s.peer, err = openTAP(nicName, scenario.AllOffloads, tapFlags(s.plan)); err != nil {
		return err
	}
	link, err := s.prepare(s.peer, nicName, peerStation)
	if err != nil {
		return err
	}
	if _, err := nic.Apply(nicName, scenario.RealtekLimits()); err != nil {
		return err
	}
	return s.connect(link, peerStation, hostStation, s.plan.PeerBuffers)
}

// prepare makes a TAP device look like a NIC with its link up.
func (s *site) prepare(t *tap, name string, self station) (netlink.Link, error) {
	link, err := netlink.LinkByName(name)
	if err != nil {
		return nil, err
	}
	return link, errors.Join(
		netlink.LinkSetHardwareAddr(link, self.mac),
		netlink.LinkSetMTU(link, s.plan.MTU),
		setLinkModes(name, s.plan),
		t.setQueues(link, s.plan.Network.Speed),
		netlink.LinkSetUp(link),
	)
}

func (s *site) addBridge(self station, portSettings record.Settings, ports ...netlink.Link) (netlink.Link, error) {
	attributes := netlink.NewLinkAttrs()
	attributes.Name, attributes.HardwareAddr, attributes.MTU = bridgeName, self.mac, s.plan.MTU
	bridge := &netlink.Bridge{LinkAttrs: attributes}
	if err := netlink.LinkAdd(bridge); err != nil {
		return nil, err
	}
	// A bridge takes over a real port's TSO limits, but a TAP device has none.
	limits := record.Settings{}
	for _, name := range []record.SettingName{setting.GSOMaxSize, setting.GSOMaxSegs} {
		if value, ok := portSettings[name]; ok {
			limits[name] = value
		}
	}
	_, err := nic.Apply(bridgeName, limits)
	for _, port := range ports {
		err = errors.Join(err, netlink.LinkSetMaster(port, bridge))
	}
	if err := errors.Join(err, netlink.LinkSetUp(bridge)); err != nil {
		return nil, err
	}
	// The kernel can take a second to call it running, unless it is asked.
	return netlink.LinkByName(bridgeName)
}

// connect gives an end its addresses, routes and TCP settings. If it is given
// the other's MAC address, no first packet waits for ARP.
func (s *site) connect(link netlink.Link, self, other station, buffers scenario.Buffers) error {
	loopback, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}
	congestion := s.tuneTCP(buffers)
	errs := []error{netlink.LinkSetUp(loopback), s.address(link, self.ipv4, other.ipv4, other.mac, congestion)}
	if s.ipv6 {
		// New namespaces can inherit disable_ipv6.
		_ = setSysctl("ipv6/conf/"+link.Attrs().Name+"/disable_ipv6", "0") // the next call reports what matters
		if err := s.address(link, self.ipv6, other.ipv6, other.mac, congestion); err != nil {
			s.ipv6 = false
			s.warn("the lab has no IPv6: %v", err)
		} else {
			// The kernel's own link-local address cannot be used for the first second or two.
			linkLocal := slices.Concat(net.ParseIP("fe80::")[:8], self.ipv6[8:])
			errs = append(errs, s.address(link, linkLocal, nil, nil, ""))
		}
	}
	return errors.Join(errs...)
}

func (s *site) address(link netlink.Link, self, other net.IP, otherMAC net.HardwareAddr, congestion string) error {
	mask, flags := net.CIDRMask(24, 32), 0
	if self.To4() == nil {
		mask, flags = net.CIDRMask(64, 128), unix.IFA_F_NODAD
	}
	index := link.Attrs().Index
	err := netlink.AddrAdd(link, &netlink.Addr{IPNet: &net.IPNet{IP: self, Mask: mask}, Flags: flags})
	if err == nil && otherMAC != nil && !s.plan.ARP {
		err = netlink.NeighSet(&netlink.Neigh{LinkIndex: index, State: netlink.NUD_PERMANENT, IP: other,
			HardwareAddr: otherMAC})
	}
	if err != nil || congestion == "" {
		return err
	}
	route := &netlink.Route{LinkIndex: index, Dst: netlink.NewIPNet(other), Scope: netlink.SCOPE_LINK, Congctl: congestion}
	if err := netlink.RouteAdd(route); err != nil {
		s.warn("this kernel has no %s congestion control (%v), so the lab uses its default", congestion, err)
	}
	return nil
}

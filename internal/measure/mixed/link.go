package mixed

import (
	"net"
	"net/netip"
	"strconv"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// Link is the Ethernet interface on which a peer is our neighbour.
type Link struct {
	index     int
	own, peer net.HardwareAddr
}

// LinkTo finds the link of an IPv4 peer that has lately been talked to, through a device if one is named.
// It gives nil for a peer behind a router or a tunnel.
func LinkTo(peer netip.Addr, device string) *Link {
	if !peer.Is4() {
		return nil
	}
	routes, err := netlink.RouteGetWithOptions(peer.AsSlice(), &netlink.RouteGetOptions{Oif: device})
	if err != nil || len(routes) == 0 || routes[0].Gw != nil || routes[0].Via != nil {
		return nil
	}
	link, err := netlink.LinkByIndex(routes[0].LinkIndex)
	if err != nil || link.Attrs().EncapType != "ether" || link.Attrs().RawFlags&unix.IFF_NOARP != 0 {
		return nil
	}
	// a dump that was cut short may still have it
	neighbours, _ := netlink.NeighList(routes[0].LinkIndex, netlink.FAMILY_V4)
	for _, n := range neighbours {
		if n.IP.Equal(peer.AsSlice()) && len(n.HardwareAddr) == len(link.Attrs().HardwareAddr) {
			return &Link{routes[0].LinkIndex, link.Attrs().HardwareAddr, n.HardwareAddr}
		}
	}
	return nil
}

// OwnIPv6 is this host's link-local address there. It is not valid if there is none that is ready for use.
func (l *Link) OwnIPv6() (own netip.Addr) {
	// a dump that was cut short may still have it
	addresses, _ := netlink.AddrList(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: l.index}}, netlink.FAMILY_V6)
	for _, a := range addresses {
		if a.IP.IsLinkLocalUnicast() && a.Flags&unix.IFA_F_TENTATIVE == 0 {
			own, _ = netip.AddrFromSlice(a.IP) // it is an address
		}
	}
	return own
}

// Scoped ties a link-local address to the link. It goes by number, since a name may be of another namespace.
func (l *Link) Scoped(address netip.Addr) netip.Addr { return address.WithZone(strconv.Itoa(l.index)) }

// ends gives a connection's two addresses.
func ends(conn net.Conn) (local, remote netip.AddrPort) {
	plain := func(a net.Addr) netip.AddrPort {
		both, _ := netip.ParseAddrPort(a.String()) // it is an IP socket's
		return netip.AddrPortFrom(both.Addr().Unmap(), both.Port())
	}
	return plain(conn.LocalAddr()), plain(conn.RemoteAddr())
}

func sockaddr(a netip.AddrPort) *unix.SockaddrInet4 {
	return &unix.SockaddrInet4{Addr: a.Addr().As4(), Port: int(a.Port())}
}

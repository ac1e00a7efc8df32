package mixed

import (
	"cmp"
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nicsleuth/nicsleuth/internal/measure/sock"
)

// Linux can turn TCP timestamps off only for a whole network namespace. So we make the handshake ourselves, and
// hand the connection to the kernel in repair mode, which exists to move connections between hosts.

// The queues of repair mode.
const receiveQueue, sendQueue = 1, 2

// MayWriteHeaders reports whether this process has the rights that DialWithoutTimestamps and an Injector need.
func MayWriteHeaders() bool {
	raw, errRaw := unix.Socket(unix.AF_INET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.IPPROTO_TCP)
	if errRaw != nil {
		return false
	}
	unix.Close(raw)
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	return setTCP(fd, unix.TCP_REPAIR, unix.TCP_REPAIR_ON) == nil
}

func setTCP(fd, option, value int) error {
	return unix.SetsockoptInt(fd, unix.IPPROTO_TCP, option, value)
}

// DialWithoutTimestamps connects to an IPv4 address from a local port, through a device if one is named.
// The peer learns that the handshake is complete from the first data. A further try needs the same sequence number,
// or a peer whose answer was lost will not repeat it.
func DialWithoutTimestamps(
	port uint16, seq uint32, to netip.AddrPort, device string, within time.Duration,
) (*net.TCPConn, error) {
	dialer := net.Dialer{Control: sock.Tuning{Interface: device}.Control}
	conn, err := dialer.Dial("ip4:tcp", to.Addr().String())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	raw := conn.(*net.IPConn)
	own, _ := netip.AddrFromSlice(raw.LocalAddr().(*net.IPAddr).IP) // a connected socket has one
	syn := segment{from: netip.AddrPortFrom(own.Unmap(), port), to: to, seq: seq, flags: flagSYN,
		window: unscaledWindow}
	err = sock.With(raw, func(fd int) error {
		mtu, err := unix.GetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_MTU)
		syn.mss = uint16(min(mtu-ipHeader-tcpHeader, mostFrame))
		return err
	})
	if err != nil {
		return nil, err
	}
	deaf, err := holdPort(syn.from)
	if err != nil {
		return nil, err
	}
	defer unix.Close(deaf)
	answer, err := exchangeSYNs(raw, syn, within)
	if err != nil {
		return nil, err
	}
	return adopt(syn, answer, device)
}

// holdPort listens on a port and drops all that comes. The kernel would otherwise reset the peer's answer.
func holdPort(local netip.AddrPort) (fd int, err error) {
	if fd, err = unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0); err != nil {
		return -1, err
	}
	dropAll := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}}
	if err = cmp.Or(unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &dropAll),
		unix.Bind(fd, sockaddr(local))); err == nil {
		err = unix.Listen(fd, 0)
	}
	if err != nil {
		unix.Close(fd)
	}
	return fd, err
}

func exchangeSYNs(raw *net.IPConn, syn segment, within time.Duration) (segment, error) {
	_ = raw.SetDeadline(time.Now().Add(within)) // a closed socket shows below
	_, err := raw.Write(finishChecksum(syn.header(0), tcpChecksumAt))
	for packet := make([]byte, 256); err == nil; {
		var n int
		n, err = raw.Read(packet)
		switch s, ok := readSegment(packet[:max(n, 0)]); {
		case !ok || s.from != syn.to || s.to != syn.from || s.flags&flagACK == 0 || s.ack != syn.seq+1:
		case s.flags&flagRST != 0:
			return s, unix.ECONNREFUSED
		case s.flags&flagSYN != 0:
			return s, nil
		}
	}
	return segment{}, err
}

// adopt makes a socket that is in the state which the two SYNs have led to.
func adopt(syn, answer segment, device string) (*net.TCPConn, error) {
	const assumedMSS = 536
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "tcp")
	defer file.Close()
	if err := setTCP(fd, unix.TCP_REPAIR, unix.TCP_REPAIR_ON); err != nil {
		return nil, err // without it, connect would send a SYN
	}
	mss, next, window := uint32(min(syn.mss, cmp.Or(answer.mss, assumedMSS))), answer.seq+1, uint32(answer.window)
	options := []uint32{optionMSS, mss, optionScale, 0}
	if answer.sack {
		options = append(options, optionSACK, 0)
	}
	setWords := func(option int, words ...uint32) error {
		packed, _ := binary.Append(nil, binary.NativeEndian, words) // they have a fixed size
		return unix.SetsockoptString(fd, unix.IPPROTO_TCP, option, string(packed))
	}
	if err := errors.Join(
		unix.BindToDevice(fd, device), setTCP(fd, unix.TCP_MAXSEG, int(mss)),
		setTCP(fd, unix.TCP_REPAIR_QUEUE, sendQueue), setWords(unix.TCP_QUEUE_SEQ, answer.ack),
		setTCP(fd, unix.TCP_REPAIR_QUEUE, receiveQueue), setWords(unix.TCP_QUEUE_SEQ, next),
		unix.Bind(fd, sockaddr(syn.from)), unix.Connect(fd, sockaddr(syn.to)),
		setWords(unix.TCP_REPAIR_OPTIONS, options...),
		// These are snd_wl1, snd_wnd, max_window, rcv_wnd and rcv_wup.
		setWords(unix.TCP_REPAIR_WINDOW, answer.seq, window, window, unscaledWindow, next),
		setTCP(fd, unix.TCP_REPAIR, unix.TCP_REPAIR_OFF_NO_WP),
	); err != nil {
		return nil, err
	}
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	tcp := conn.(*net.TCPConn)
	return tcp, tcp.SetKeepAlive(false)
}

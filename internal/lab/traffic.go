package lab

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nicsleuth/nicsleuth/internal/lab/model"
	"github.com/nicsleuth/nicsleuth/internal/record"
)

// discard is where the competing upload goes.
var discard = &net.TCPAddr{IP: peerStation.ipv4, Port: 9}

// startTraffic starts an upload that shares the NIC with the command, as a
// backup would, until the process ends. It has to be real TCP, so that the
// interface's counters and queue show it.
func startTraffic(peerSide *namespace, mean record.Rate, seed uint64) error {
	var listener *net.TCPListener
	if err := peerSide.do(func() (err error) {
		listener, err = net.ListenTCP("tcp4", discard)
		return err
	}); err != nil {
		return fmt.Errorf("start nic-traffic: %w", err)
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go drain(conn)
		}
	}()
	go func() {
		// A planted fault, or a link that was taken down, can break the connection.
		for random := rand.New(rand.NewPCG(seed, 5)); ; time.Sleep(100 * time.Millisecond) {
			if conn, err := net.DialTCP("tcp4", nil, discard); err == nil {
				upload(conn, mean, random)
			}
		}
	}()
	return nil
}

func drain(conn net.Conn) {
	defer conn.Close()
	for buf := make([]byte, 256<<10); ; {
		if _, err := conn.Read(buf); err != nil {
			return
		}
	}
}

// upload leaves the pacing to the kernel, and returns when the connection breaks.
func upload(conn *net.TCPConn, mean record.Rate, random *rand.Rand) {
	defer conn.Close()
	raw, err := conn.SyscallConn()
	for buf := make([]byte, 256<<10); err == nil || os.IsTimeout(err); {
		rate, lasts := model.Swing(random, mean)
		// Near zero, one packet's pause would outlast the spell.
		pace := int(min(max(rate, mean/10)/8, math.MaxInt32))
		err = errors.Join(conn.SetWriteDeadline(time.Now().Add(lasts)), raw.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_MAX_PACING_RATE, pace) // every TCP socket takes it
		}))
		for err == nil {
			_, err = conn.Write(buf)
		}
	}
}

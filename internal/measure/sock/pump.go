package sock

import (
	"crypto/rand"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/nicsleuth/nicsleuth/internal/record"
)

// Endless is a limit that is never reached.
const Endless record.Bytes = math.MaxInt64 / 2

const (
	writeSize   = 1 << 20
	discardSize = 4 << 20
)

// Payload is what every sender repeats. It is random, so that a tunnel cannot
// compress it. Callers must not change it.
var Payload = sync.OnceValue(func() []byte {
	b := make([]byte, writeSize)
	_, _ = rand.Read(b) // never fails
	return b
})

// payloadFile holds Payload for sendfile, for as long as the process lives.
var payloadFile = sync.OnceValues(func() (*os.File, error) {
	fd, err := unix.MemfdCreate("nicsleuth-payload", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("make a memory file for zero-copy sending: %w", err)
	}
	file := os.NewFile(uintptr(fd), "payload")
	_, err = file.Write(Payload())
	return file, err
})

// sink is never written, so its pages take no memory: the kernel only checks
// that the range is one that it could have copied to.
var sink [discardSize]byte

// Send writes limit bytes of payload, and returns how many it wrote. With
// zeroCopy the kernel sends pages of a file instead of copying.
func Send(conn *net.TCPConn, limit record.Bytes, zeroCopy bool) (record.Bytes, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	if !zeroCopy {
		payload := Payload()
		return pump(raw.Write, limit, writeSize, func(fd, n int) (int, error) { return unix.Write(fd, payload[:n]) })
	}
	file, err := payloadFile()
	if err != nil {
		return 0, err
	}
	from, offset := int(file.Fd()), new(int64)
	return pump(raw.Write, limit, writeSize, func(fd, n int) (int, error) {
		*offset = 0
		return unix.Sendfile(fd, from, offset, n)
	})
}

// Discard receives limit bytes without copying them out of the kernel, and
// returns how many it took. The error is io.EOF if the peer finished first.
func Discard(conn *net.TCPConn, limit record.Bytes) (record.Bytes, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	return pump(raw.Read, limit, discardSize, func(fd, n int) (int, error) {
		// unix.Recvfrom would allocate for the sender's address.
		got, _, errno := unix.Syscall6(unix.SYS_RECVFROM, uintptr(fd), uintptr(unsafe.Pointer(&sink)), uintptr(n), unix.MSG_TRUNC, 0, 0)
		if errno != 0 {
			return 0, errno
		}
		return int(got), nil
	})
}

// pump repeats one system call, and allocates nothing as it goes. It leaves
// the poller after each call, because Close waits for that.
func pump(whenReady func(func(uintptr) bool) error, limit, most record.Bytes, call func(fd, n int) (int, error)) (record.Bytes, error) {
	var (
		moved record.Bytes
		n     int
		err   error
	)
	try := func(fd uintptr) bool {
		n, err = call(int(fd), int(min(limit-moved, most)))
		return err != unix.EAGAIN //nolint:errorlint // a bare errno, in the hot loop
	}
	for moved < limit {
		switch closed := whenReady(try); {
		case closed != nil:
			return moved, closed
		case err == unix.EINTR: //nolint:errorlint // as above
		case err != nil:
			return moved, err
		case n == 0:
			return moved, io.EOF
		default:
			moved += record.Bytes(n)
		}
	}
	return moved, nil
}

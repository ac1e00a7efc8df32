package journal

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nicsleuth/nicsleuth/internal/nic"
)

// ErrBusy is matched by the error for an interface that another run holds.
var ErrBusy = errors.New("another nicsleuth is using it; wait for that one to end")

// lockPatience covers the moment in which a killed run's guardian still holds the lock.
const lockPatience = time.Second

// Lock excludes other runs from an interface until release is called.
func Lock(name string) (release func(), err error) {
	index, err := nic.Index(name)
	if err != nil {
		return nil, err
	}
	held, err := lock(name, index)
	if err != nil {
		return nil, err
	}
	return func() { held.Close() }, nil
}

// lock binds an abstract socket. Like the interface, that belongs to the
// network namespace and not to a state folder, and it cannot be left stale.
func lock(name string, index int) (*os.File, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", name, err)
	}
	address := &unix.SockaddrUnix{Name: "@nicsleuth/interface/" + strconv.Itoa(index)}
	for deadline := time.Now().Add(lockPatience); ; time.Sleep(10 * time.Millisecond) {
		err := unix.Bind(fd, address)
		if err == nil {
			return os.NewFile(uintptr(fd), address.Name), nil
		}
		if errors.Is(err, unix.EADDRINUSE) {
			if time.Now().Before(deadline) {
				continue
			}
			err = ErrBusy
		}
		unix.Close(fd)
		return nil, fmt.Errorf("lock %s: %w", name, err)
	}
}

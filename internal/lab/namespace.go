package lab

import (
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"
)

// namespace is a further network namespace, held by a thread that lives as
// long as the process.
type namespace struct{ work chan func() }

func newNamespace() (*namespace, error) {
	n := &namespace{make(chan func())}
	made := make(chan error)
	go n.hold(made)
	if err := <-made; err != nil {
		return nil, fmt.Errorf("cannot make the peer's network namespace (%w); run it as root, or allow user namespaces", err)
	}
	return n, nil
}

func (n *namespace) hold(made chan<- error) {
	runtime.LockOSThread()
	if unix.Gettid() == unix.Getpid() {
		// /proc/self and nsenter go by the main thread, which must stay with the
		// host. While we occupy it, another goroutine cannot land on it.
		elsewhere := make(chan error)
		go n.hold(elsewhere)
		made <- <-elsewhere
		runtime.UnlockOSThread()
		return
	}
	err := unix.Unshare(unix.CLONE_NEWNET)
	if made <- err; err == nil {
		for f := range n.work {
			f()
		}
	}
}

// do runs f in the namespace. Goroutines that f starts are not in it.
func (n *namespace) do(f func() error) error {
	result := make(chan error)
	n.work <- func() { result <- f() }
	return <-result
}

// mountSys makes /sys/class/net show the calling thread's network namespace.
func mountSys() error {
	// First make sure that no mount of ours spreads to the machine's own table.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return err
	}
	const cgroups = "/sys/fs/cgroup"
	covered, coveredErr := unix.Open(cgroups, unix.O_PATH|unix.O_CLOEXEC, 0)
	if coveredErr == nil {
		defer unix.Close(covered)
	}
	const flags = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	err := unix.Mount("sysfs", "/sys", "sysfs", flags, "")
	if err != nil {
		// A user namespace may not have more than the machine's own /sys gives.
		err = unix.Mount("sysfs", "/sys", "sysfs", flags|unix.MS_RDONLY, "")
	}
	if err == nil && coveredErr == nil {
		// Programs size themselves by their cgroup, but can do without.
		_ = unix.Mount(fmt.Sprintf("/proc/self/fd/%d", covered), cgroups, "", unix.MS_BIND|unix.MS_REC, "")
	}
	return err
}

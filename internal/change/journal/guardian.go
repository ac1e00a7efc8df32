package journal

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

// GuardianCommand is the hidden command that must call Guard.
const GuardianCommand = "guardian"

const (
	heartbeat = 250 * time.Millisecond
	// silence is how long a run may be stopped before its changes are undone.
	// A driver's reset can hold a slow machine's only core for over a second.
	silence = 4 * time.Second
	// stuck is longer than any one trial. A run that has not been back to the
	// journal for so long stops its heartbeat.
	stuck = 2 * time.Minute
)

// The bytes that the two processes exchange.
const (
	beat      = '.'
	dismissed = 'q'
	ready     = 'r'
	restored  = '!'
)

// errOverruled ends a run whose trials can no longer be trusted.
var errOverruled = errors.New("the run was suspended, or its guardian was killed, so the experiment is void; run it again")

// guardian is the run's end of the guardian process.
type guardian struct {
	cmd       *exec.Cmd
	to        io.WriteCloser
	lastUse   atomic.Int64
	overruled atomic.Bool
	done      chan struct{}
}

func startGuardian(stateDir string, interfaces []*held) (*guardian, error) {
	// Running /proc/self/exe survives an upgrade of the binary, and gives the
	// process the name "exe", which `killall -9 nicsleuth` misses.
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{"guardian", GuardianCommand, "--"},
		Stderr: os.Stderr, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	for _, h := range interfaces {
		cmd.Args = append(cmd.Args, h.path(stateDir))
		cmd.ExtraFiles = append(cmd.ExtraFiles, h.lock)
	}
	to, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	from, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	var word [1]byte
	if _, err := from.Read(word[:]); err != nil || word[0] != ready {
		to.Close()
		return nil, errors.Join(errors.New("it did not answer"), cmd.Wait())
	}
	g := &guardian{cmd: cmd, to: to, done: make(chan struct{})}
	g.lastUse.Store(int64(time.Since(began)))
	go g.keepBeating()
	go func() {
		_, _ = from.Read(word[:]) // a byte and an error both mean that it has acted or is gone
		g.overruled.Store(true)
	}()
	return g, nil
}

// began anchors a monotonic clock that fits in an atomic.
var began = time.Now()

func (g *guardian) keepBeating() {
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for {
		select {
		case <-g.done:
			return
		case <-ticker.C:
			if time.Since(began)-time.Duration(g.lastUse.Load()) < stuck {
				_, _ = g.to.Write([]byte{beat}) // the reader above notices a dead guardian
			}
		}
	}
}

// check fails if the guardian has stepped in or died.
func (g *guardian) check() error {
	if g == nil {
		return nil
	}
	g.lastUse.Store(int64(time.Since(began)))
	if g.overruled.Load() {
		return errOverruled
	}
	return nil
}

// Check fails if the guardian has undone the run's changes, which voids the trial just made.
func (j *Journal) Check() error { return j.guardian.check() }

func (g *guardian) dismiss() {
	if g == nil {
		return
	}
	close(g.done)
	_, _ = g.to.Write([]byte{dismissed}) // if it is gone, there is nobody to dismiss
	g.to.Close()
	_ = g.cmd.Wait() // its exit status says nothing about the settings
}

// Guard is the guardian process. It restores from the journals at these paths
// if the run that feeds its standard input dies or falls silent.
func Guard(paths []string) error {
	// Whatever ends the run, such as the terminal closing, must not end us first.
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE, syscall.SIGTSTP, syscall.SIGTTOU)
	words := make(chan byte)
	go func() {
		defer close(words)
		for word := make([]byte, 1); ; words <- word[0] {
			if _, err := os.Stdin.Read(word); err != nil {
				return
			}
		}
	}()
	_, _ = os.Stdout.Write([]byte{ready}) // if the run is already dead, so is our input
	for timeout := time.After(silence); ; {
		select {
		case word, alive := <-words:
			if !alive {
				return cleanUp(paths)
			}
			if word == dismissed {
				return nil
			}
			timeout = time.After(silence)
		case <-timeout:
			// The run may wake, so the journals stay and we go on watching.
			_, _ = os.Stdout.Write([]byte{restored})
			for _, path := range paths {
				if e, err := load(path); err == nil {
					_ = e.restore() // tried again, and reported, when the run ends
				}
			}
		}
	}
}

// cleanUp finishes the journals of a run that died.
func cleanUp(paths []string) (failed error) {
	for i, path := range paths {
		if err := finish(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			failed = errors.Join(failed, fmt.Errorf("%w; run 'nicsleuth restore'", err))
		}
		// Let go of the lock before writing to a terminal that may be stuck.
		os.NewFile(uintptr(3+i), "lock").Close()
	}
	return failed
}

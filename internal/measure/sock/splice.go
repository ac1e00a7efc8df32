package sock

import (
	"sync"

	"golang.org/x/sys/unix"
)

// pipe is its reading and its writing descriptor.
type pipe [2]int

func newPipe() (p pipe, err error) {
	if err := unix.Pipe2(p[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return p, err
	}
	_, _ = unix.FcntlInt(uintptr(p[0]), unix.F_SETPIPE_SZ, writeSize) // a smaller one only takes more calls
	return p, nil
}

// payloadPipe holds Payload for as long as the process lives. It is never read.
var payloadPipe = sync.OnceValues(func() (pipe, error) {
	p, err := newPipe()
	if err == nil {
		_, err = unix.Write(p[1], Payload())
	}
	return p, err
})

// splicer sends payloadPipe's pages. The packets are laid out as sendfile's
// are, but tee spares the page cache's look-up of every page.
type splicer struct {
	source, work pipe
	held         int // bytes in work
}

func newSplicer() (s *splicer, err error) {
	s = &splicer{}
	if s.source, err = payloadPipe(); err == nil {
		s.work, err = newPipe()
	}
	return s, err
}

func (s *splicer) send(fd, n int) (int, error) {
	if s.held == 0 {
		held, err := unix.Tee(s.source[0], s.work[1], n, unix.SPLICE_F_NONBLOCK)
		if err != nil {
			return 0, err
		}
		s.held = int(held)
	}
	sent, err := unix.Splice(s.work[0], nil, fd, nil, s.held, unix.SPLICE_F_NONBLOCK)
	if err != nil {
		return 0, err
	}
	s.held -= int(sent)
	return int(sent), nil
}

func (s *splicer) close() {
	unix.Close(s.work[0])
	unix.Close(s.work[1])
}

// Package load reads how busy the host's processors were during a trial.
package load

import (
	"os"
	"time"

	"github.com/prometheus/procfs"

	"github.com/nicsleuth/nicsleuth/internal/record"
)

// Reading is the processors' counters at one moment. What cannot be read counts as idle.
type Reading struct {
	at     time.Time
	cores  map[int64]procfs.CPUStat
	waited map[int]uint64 // by thread, in nanoseconds spent runnable but not running
}

// Read takes a reading.
func Read() Reading {
	r := Reading{at: time.Now(), waited: map[int]uint64{}}
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return r
	}
	if stat, err := fs.Stat(); err == nil {
		r.cores = stat.CPU
	}
	threads, _ := fs.AllThreads(os.Getpid())
	for _, thread := range threads {
		if s, err := thread.Schedstat(); err == nil {
			r.waited[thread.PID] = s.WaitingNanoseconds
		}
	}
	return r
}

// Since fills in the shares of time between an earlier reading and this one.
func (r Reading) Since(before Reading, around *record.Around) {
	elapsed := r.at.Sub(before.at).Seconds()
	if elapsed <= 0 {
		return
	}
	share := func(seconds float64) float64 { return min(max(seconds/elapsed, 0), 1) }
	for id, now := range r.cores {
		then, ok := before.cores[id]
		if !ok {
			continue
		}
		// Idle time is clocked exactly, while busy time is only sampled at ticks.
		busy := 1 - share(now.Idle+now.Iowait-then.Idle-then.Iowait)
		around.BusiestCore = max(around.BusiestCore, busy)
		around.AllCores += busy / float64(len(r.cores))
		around.Interrupts = max(around.Interrupts, share(now.IRQ+now.SoftIRQ-then.IRQ-then.SoftIRQ))
		around.Stolen = max(around.Stolen, share(now.Steal-then.Steal))
	}
	for id, now := range r.waited {
		if then, ok := before.waited[id]; ok && now > then {
			around.Waited = max(around.Waited, share(time.Duration(now-then).Seconds()))
		}
	}
}

package sim

import (
	"bytes"
	"runtime"
	"runtime/metrics"
	"time"
)

// idleDetector finds the moment when every other goroutine waits for something. On one
// processor none runs while this one counts them, so the scheduler's counts are exact,
// and the server's own channels and locks need no bookkeeping.
type idleDetector struct {
	processors   int
	counts       [2]metrics.Sample
	longSyscalls uint64 // the goroutines that stay in a system call, such as the one that takes signals
}

func newIdleDetector() *idleDetector {
	r := &idleDetector{processors: runtime.GOMAXPROCS(1)}
	r.counts[0].Name = "/sched/goroutines/runnable:goroutines"
	r.counts[1].Name = "/sched/goroutines/not-in-go:goroutines"
	r.longSyscalls = r.yield()
	return r
}

func (r *idleDetector) close() { runtime.GOMAXPROCS(r.processors) }

// yield lets all others run until they cannot, and returns how many are in a system call.
func (r *idleDetector) yield() uint64 {
	for {
		runtime.Gosched()
		metrics.Read(r.counts[:])
		if r.counts[0].Value.Uint64() == 0 {
			return r.counts[1].Value.Uint64()
		}
	}
}

const (
	maxSyscallTime = 10 * time.Second // a goroutine that takes longer is one of those that stay
	pollInterval   = 20 * time.Microsecond
)

func (r *idleDetector) await() {
	var since time.Time
	for {
		inSyscall := r.yield()
		switch {
		case inSyscall <= r.longSyscalls && (since.IsZero() || !isLeavingSyscall()),
			!since.IsZero() && time.Since(since) > maxSyscallTime:
			r.longSyscalls = inSyscall
			return
		case since.IsZero():
			since = time.Now()
		}
		time.Sleep(pollInterval)
	}
}

// isLeavingSyscall reports whether a goroutine is between a system call and the run queue, where no count shows it.
// Its stack does, but that is too costly with many goroutines, among which one that is late matters little.
func isLeavingSyscall() bool {
	const maxGoroutines = 100
	if runtime.NumGoroutine() > maxGoroutines {
		return false
	}
	stacks := make([]byte, maxGoroutines<<12)
	return bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte(" [runnable"))
}

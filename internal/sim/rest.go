package sim

import (
	"bytes"
	"runtime"
	"runtime/metrics"
	"time"
)

// rest finds the moment when every other goroutine waits for something. On one
// processor none runs while this one counts them, so the scheduler's counts are exact,
// and the server's own channels and locks need no bookkeeping.
type rest struct {
	processors int
	counts     [2]metrics.Sample
	outside    uint64 // the goroutines that stay in a system call, such as the one that takes signals
}

func watchRest() *rest {
	r := &rest{processors: runtime.GOMAXPROCS(1)}
	r.counts[0].Name, r.counts[1].Name = "/sched/goroutines/runnable:goroutines", "/sched/goroutines/not-in-go:goroutines"
	r.outside = r.yield()
	return r
}

func (r *rest) close() { runtime.GOMAXPROCS(r.processors) }

// yield lets all others run until they cannot, and returns how many are in a system call.
func (r *rest) yield() uint64 {
	for {
		runtime.Gosched()
		if metrics.Read(r.counts[:]); r.counts[0].Value.Uint64() == 0 {
			return r.counts[1].Value.Uint64()
		}
	}
}

const (
	longestCall = 10 * time.Second // a goroutine that takes longer is one of those that stay
	lookAgain   = 20 * time.Microsecond
)

func (r *rest) await() {
	var since time.Time
	for {
		calling := r.yield()
		switch {
		case calling <= r.outside && (since.IsZero() || !returning()), !since.IsZero() && time.Since(since) > longestCall:
			r.outside = calling
			return
		case since.IsZero():
			since = time.Now()
		}
		time.Sleep(lookAgain)
	}
}

// returning reports whether a goroutine is between a system call and the run queue, where no count shows it.
// Its stack does, but that is too dear to ask of a crowd, in which one late goroutine matters little.
func returning() bool {
	const crowd = 100
	if runtime.NumGoroutine() > crowd {
		return false
	}
	stacks := make([]byte, crowd<<12)
	return bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte(" [runnable"))
}

package luavm

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/base/cputime"
)

const (
	tick         = 5 * time.Millisecond
	ticksPerWake = 2000
	// timeSlice is how long Go lets a goroutine run while others wait.
	timeSlice = 10 * time.Millisecond
	// minTick keeps the clock going while the process is idle, so that a loop of calls that block ends too.
	minTick = tick / 10
)

// coarseClock is the processor time against which scripts are timed, also in a server on simulated time. Go keeps
// none for a goroutine, so it has two estimates. Reading one is an atomic load, which every loop and call can afford.
// It stands still when no script has run for a while.
var coarseClock = struct {
	// running is the time of a goroutine that never waits for another: real time, less what the system withholds.
	running atomic.Int64
	// sharing is that of one which takes equal turns with all that want a processor.
	sharing atomic.Int64
	// longestTick is the longest recent tick. A script that ran as it ended is charged for all of it.
	longestTick atomic.Int64
	wake        chan struct{}
}{wake: make(chan struct{}, 1)}

// reading is the coarseClock at one moment.
type reading struct{ running, sharing int64 }

func readClock() reading { return reading{coarseClock.running.Load(), coarseClock.sharing.Load()} }

// workSince is what a script is charged between two looks at the clock. One that runs looks at every tick. So a longer
// gap is either a wait for a processor or a long call of Go, and beyond one time slice only its share counts.
func (r reading) workSince(earlier reading) time.Duration {
	return time.Duration(max(r.sharing-earlier.sharing, min(r.running-earlier.running, int64(timeSlice))))
}

// startCoarseClock is called for each new VM, so that a program which runs no Lua has no goroutine for it.
var startCoarseClock = sync.OnceFunc(func() { goOnRealTime(runCoarseClock) })

func runCoarseClock() {
	counts := []metrics.Sample{
		{Name: "/sched/goroutines/running:goroutines"}, {Name: "/sched/goroutines/runnable:goroutines"},
		{Name: "/sched/gomaxprocs:threads"},
	}
	for range coarseClock.wake {
		counted := cputime.Process()
		last := time.Now()
		for range ticksPerWake {
			time.Sleep(tick)
			elapsed := time.Since(last)
			last = last.Add(elapsed)
			metrics.Read(counts)
			others := int64(counts[0].Value.Uint64()+counts[1].Value.Uint64()) - 1
			wanting := time.Duration(max(others, 1))
			processors := min(wanting, time.Duration(counts[2].Value.Uint64()))
			// The kernel accounts in steps, so some of what is too much for this tick is kept for the next.
			used := cputime.Process()
			spent := min(used-counted, elapsed*processors)
			counted = max(counted+spent, used-timeSlice*processors)
			running := int64(max(spent/processors, minTick))
			coarseClock.longestTick.Store(max(running, coarseClock.longestTick.Load()*7/8))
			coarseClock.sharing.Add(int64(spent / wanting))
			coarseClock.running.Add(running)
		}
	}
}

// wakeCoarseClock has the clock go on for at least ticksPerWake more ticks.
func wakeCoarseClock() {
	select {
	case coarseClock.wake <- struct{}{}:
	default:
	}
}

// goOnRealTime runs f on a goroutine that belongs to no bubble of testing/synctest. The first VM may be made inside
// one, by edge's tests or a host program's. A goroutine started there would sleep on fake time, and keep the test from
// ending. Cleanups run outside all bubbles, and only inside one does time.Now lack a monotonic reading.
func goOnRealTime(f func()) {
	if now := time.Now(); now != now.Round(0) { // Equal would ignore that reading
		go f()
		return
	}
	runtime.AddCleanup(new(*byte), func(f func()) { go f() }, f)
	runtime.GC()
}

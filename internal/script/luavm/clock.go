package luavm

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	tick         = 5 * time.Millisecond
	ticksPerWake = 2000
)

// coarseClock is the real time against which scripts are timed, also in a server on simulated time. Reading it is
// one atomic load, which every loop and call can afford. It stands still when no script has run for a while.
var coarseClock = struct {
	atomic.Int64
	// longestTick is the longest recent tick. A script that ran as it ended is charged for all of it.
	longestTick atomic.Int64
	wake        chan struct{}
}{wake: make(chan struct{}, 1)}

// startCoarseClock is called for each new VM, so that a program which runs no Lua has no goroutine for it.
var startCoarseClock = sync.OnceFunc(func() { goOnRealTime(runCoarseClock) })

func runCoarseClock() {
	for range coarseClock.wake {
		for range ticksPerWake {
			start := time.Now()
			time.Sleep(tick)
			elapsed := int64(time.Since(start))
			coarseClock.longestTick.Store(max(elapsed, coarseClock.longestTick.Load()*7/8))
			coarseClock.Add(elapsed)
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

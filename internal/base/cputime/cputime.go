// Package cputime reads the system's clocks of processor time. A limit on work goes by these, since real time also
// counts the wait for a processor.
package cputime

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// Process is the time that all threads have used.
func Process() time.Duration { return read(unix.CLOCK_PROCESS_CPUTIME_ID) }

// Of runs f, and returns the time that it used. It holds a thread meanwhile, so bound the number of callers.
func Of(f func()) time.Duration {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before := read(unix.CLOCK_THREAD_CPUTIME_ID)
	f()
	return read(unix.CLOCK_THREAD_CPUTIME_ID) - before
}

func read(clock int32) time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(clock, &now) // it fails only for an unknown clock
	return time.Duration(now.Nano())
}

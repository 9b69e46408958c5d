// Package disk makes calls to a file system that may hang. A system call cannot be cancelled, and holds a thread, so
// [Call] makes it on another goroutine, which the caller can leave behind. Each volume, a mount or a directory that
// the configuration names, has only so many calls in progress (volume.go).
//
// [Read] spares a busy local disk that trip (busy.go).
//
// A call that has been left behind still runs. It must not touch its caller's memory, which by then is another
// request's. [File] sees to that for reads and writes.
//
// The waits are on real time. Simulated time stands still during a system call.
package disk

import (
	"errors"
	"sync/atomic"
	"time"
)

// How long a caller waits.
const (
	Brief = time.Second     // where there is another way to answer, as for the cache
	Usual = 2 * time.Second // where the request fails without the file
	// Long is for where half of the response has gone. Such a caller also waits for a file or a volume that is known
	// to hang, which others have given up much sooner.
	Long = 10 * time.Second
)

// ErrHung is the error of a call that was given up, or never made. One that was given up may still take effect.
var ErrHung = errors.New("the file system does not answer")

var failures atomic.Uint64

// Counts returns the calls that have been given up and still hang, and all that have failed with [ErrHung].
func Counts() (hung int64, failed uint64) { return allOverdue.Load(), failures.Load() }

// Call returns the result of f, which works on path, or [ErrHung] once patience has run out.
// If f succeeds after that, late gets its result, unless it is nil.
func Call[T any](path string, patience time.Duration, f func() (T, error), late func(T)) (T, error) {
	work := &result[T]{f: f, late: late}
	work.job = job{task: work, done: make(chan struct{})}
	v := volumeOf(path)
	if v.submit(&work.job, path, patience) && (Await(work.done, patience) || !v.abandon(&work.job)) {
		return work.value, work.err
	}
	failures.Add(1)
	var none T
	return none, ErrHung
}

// Do is [Call] for a function without a result.
func Do(path string, patience time.Duration, f func() error) error {
	_, err := Call(path, patience, func() (struct{}, error) { return struct{}{}, f() }, nil)
	return err
}

type result[T any] struct {
	job
	f     func() (T, error)
	late  func(T)
	value T
	err   error
}

func (r *result[T]) run() { r.value, r.err = r.f() }

func (r *result[T]) discard() {
	if r.late != nil && r.err == nil {
		r.late(r.value)
	}
}

// Await reports whether done is closed within patience. It waits in steps, so that a process that is paused or short
// of processors does not blame the disk.
func Await(done <-chan struct{}, patience time.Duration) bool {
	const steps = 10
	timer := time.NewTimer(patience / steps)
	defer timer.Stop()
	for range steps {
		select {
		case <-done:
			return true
		case <-timer.C:
			timer.Reset(patience / steps)
		}
	}
	return false
}

package script

import (
	"context"
	"slices"
	"sort"
	"sync"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/plugin"
)

// timerQueue wakes the sleepers and timers of one script in the order that they fall due, as nginx's event loop does.
// Goroutines that are woken together would reach the worker in any order, so each waits until the one before has got
// there. It is for each script, because one for a whole worker would wake thousands of sleepers one by one.
type timerQueue struct {
	clock plugin.Clock

	mu        sync.Mutex
	pending   []*timerEntry // soonest first
	firing    *timerEntry   // on its way to the worker
	stopTimer func() bool
}

type timerEntry struct {
	queue *timerQueue
	due   time.Time
	fire  func() // must not block
}

// schedule has fire run after delay. The entry must then be closed.
func (s *script) schedule(delay time.Duration, fire func()) *timerEntry {
	if s.timerQueue == nil {
		s.timerQueue = &timerQueue{clock: s.worker.engine.clock}
	}
	return s.timerQueue.schedule(s.worker.Now().Add(delay), fire)
}

func (a *timerQueue) schedule(due time.Time, fire func()) *timerEntry {
	x := &timerEntry{queue: a, due: due, fire: fire}
	a.update(func() { a.insert(x) })
	return x
}

// fireNow makes the entry due now, if it has not fired yet.
func (x *timerEntry) fireNow() {
	a := x.queue
	a.update(func() {
		if a.remove(x) {
			x.due = a.clock.Now()
			a.insert(x)
		}
	})
}

// close says that the entry's goroutine has reached the worker, or is not wanted any more.
func (x *timerEntry) close() {
	a := x.queue
	a.update(func() {
		if a.firing == x {
			a.firing = nil
		} else {
			a.remove(x)
		}
	})
}

func (a *timerQueue) insert(x *timerEntry) {
	place := sort.Search(len(a.pending), func(i int) bool { return a.pending[i].due.After(x.due) })
	a.pending = slices.Insert(a.pending, place, x)
}

func (a *timerQueue) remove(x *timerEntry) bool {
	i := slices.Index(a.pending, x)
	if i >= 0 {
		a.pending = slices.Delete(a.pending, i, i+1)
	}
	return i >= 0
}

// update runs edit, and then fires the next entry or sets a timer for it.
func (a *timerQueue) update(edit func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	edit()
	if a.stopTimer != nil {
		a.stopTimer()
		a.stopTimer = nil
	}
	if a.firing != nil || len(a.pending) == 0 {
		return
	}
	if left := a.pending[0].due.Sub(a.clock.Now()); left > 0 {
		a.stopTimer = a.clock.AfterFunc(left, func() { a.update(func() {}) })
		return
	}
	a.firing = a.pending[0]
	a.pending = a.pending[1:]
	a.firing.fire()
}

// sleepFor waits for delay, unless the thread's sleepTimer is fired early or the thread is killed.
func (w *worker) sleepFor(l *lua.LState, delay time.Duration) {
	w.MustWait(l)
	t := w.thread
	due := make(chan struct{})
	t.sleepTimer = t.script.schedule(delay, func() { close(due) })
	w.Wait(l, func(ctx context.Context) {
		select {
		case <-due:
		case <-ctx.Done():
		}
	})
}

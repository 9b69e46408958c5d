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

// agenda wakes the sleepers and timers of one script in the order that they
// fall due, as nginx's event loop does. Goroutines that are woken together
// would reach the worker in any order, so each waits for the one before.
// One agenda for a whole worker would put every sleeper of a crowd in single file.
type agenda struct {
	clock plugin.Clock

	mu      sync.Mutex
	waiting []*appointment // soonest first
	called  *appointment   // on its way to the worker
	disarm  func() bool
}

type appointment struct {
	agenda *agenda
	due    time.Time
	call   func() // must not block
}

// book has call run after delay. The appointment must then be closed.
func (s *script) book(delay time.Duration, call func()) *appointment {
	if s.agenda == nil {
		s.agenda = &agenda{clock: s.worker.engine.clock}
	}
	return s.agenda.book(s.worker.Now().Add(delay), call)
}

func (a *agenda) book(due time.Time, call func()) *appointment {
	x := &appointment{agenda: a, due: due, call: call}
	a.change(func() { a.insert(x) })
	return x
}

// hasten makes the appointment due now, if it has not been called yet.
func (x *appointment) hasten() {
	a := x.agenda
	a.change(func() {
		if a.remove(x) {
			x.due = a.clock.Now()
			a.insert(x)
		}
	})
}

// close says that the appointment has reached the worker, or is not wanted any more.
func (x *appointment) close() {
	a := x.agenda
	a.change(func() {
		if a.called == x {
			a.called = nil
		} else {
			a.remove(x)
		}
	})
}

func (a *agenda) insert(x *appointment) {
	place := sort.Search(len(a.waiting), func(i int) bool { return a.waiting[i].due.After(x.due) })
	a.waiting = slices.Insert(a.waiting, place, x)
}

func (a *agenda) remove(x *appointment) bool {
	i := slices.Index(a.waiting, x)
	if i >= 0 {
		a.waiting = slices.Delete(a.waiting, i, i+1)
	}
	return i >= 0
}

// change runs edit, and then calls the next appointment or sets the alarm for it.
func (a *agenda) change(edit func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if edit(); a.disarm != nil {
		a.disarm()
		a.disarm = nil
	}
	if a.called != nil || len(a.waiting) == 0 {
		return
	}
	if left := a.waiting[0].due.Sub(a.clock.Now()); left > 0 {
		a.disarm = a.clock.AfterFunc(left, func() { a.change(func() {}) })
		return
	}
	a.called, a.waiting = a.waiting[0], a.waiting[1:]
	a.called.call()
}

// doze waits for delay, unless the thread's appointment is hastened or the thread is killed.
func (w *worker) doze(l *lua.LState, delay time.Duration) {
	w.MustWait(l)
	t, due := w.thread, make(chan struct{})
	t.appointment = t.script.book(delay, func() { close(due) })
	w.Wait(l, func(ctx context.Context) {
		select {
		case <-due:
		case <-ctx.Done():
		}
	})
}

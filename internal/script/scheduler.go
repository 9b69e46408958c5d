package script

import (
	"context"
	"slices"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/luavm"
)

// thread is a script's entry thread, or a light one. Each has a goroutine.
type thread struct {
	task   luavm.Task
	script *script
	ctx    context.Context // ends when it is killed
	cancel context.CancelFunc
	turn   chan struct{} // hands it the turn, and the locked worker with that
	parked bool          // until another thread wakes it

	sleepTimer *timerEntry // while it sleeps
	lightThread
}

// scheduler runs the threads of one script in turn, as nginx's event loop does. The one that has the turn may use the
// request, even while the worker serves others. The worker's mutex guards all of it.
type scheduler struct {
	running *thread
	ready   []*thread
	alive   map[*thread]struct{} // but for the entry thread
	handles map[lua.LValue]*thread
	onAbort lua.LValue

	budget time.Duration // one for all, or threads would be a way round lua_timeout
}

// initScheduler is called by the entry thread, before a second thread can start.
func (s *script) initScheduler() *scheduler {
	t := &s.entry
	if s.scheduler == nil {
		s.scheduler = &scheduler{
			running: t, alive: map[*thread]struct{}{}, handles: map[lua.LValue]*thread{}, budget: t.task.Budget,
		}
		t.prepareForScheduling(t.ctx)
	}
	return s.scheduler
}

func (t *thread) prepareForScheduling(parent context.Context) {
	t.turn = make(chan struct{}, 1)
	t.ctx, t.cancel = context.WithCancel(parent)
}

func (t *thread) stopClock() {
	if c := t.script.scheduler; c != nil {
		c.budget = t.task.Budget
	}
}

// releaseWorker gives up the turn and the worker: to a thread that is ready, or else to anyone.
func (t *thread) releaseWorker() {
	t.stopClock()
	t.script.passTurn()
}

// passTurn is called with the worker locked. If a thread is ready, the lock passes to it with the turn. Either way,
// the caller no longer holds it.
func (s *script) passTurn() {
	c := s.scheduler
	switch {
	case c == nil:
		s.worker.mu.Unlock()
	case len(c.ready) == 0:
		c.running = nil
		s.worker.mu.Unlock()
	default:
		c.running = c.ready[0]
		c.ready = c.ready[1:]
		c.running.turn <- struct{}{}
	}
}

// acquireWorker takes the worker and the turn after a wait. If another thread has the turn, t queues for it and
// unlocks the worker, which comes back locked when the turn does.
func (t *thread) acquireWorker(by claim) {
	w := t.script.worker
	w.lock(by)
	w.UpdateTime()
	if t.sleepTimer != nil {
		t.sleepTimer.close()
		t.sleepTimer = nil
	}
	if c := t.script.scheduler; c != nil && c.running != nil {
		c.ready = append(c.ready, t)
		w.mu.Unlock()
		<-t.turn
	} else if c != nil {
		c.running = t
	}
	t.resume()
	t.script.stopIfHandshakeExpired()
}

// resume goes on with a thread that has the turn and the worker.
func (t *thread) resume() {
	w := t.script.worker
	t.startClock()
	w.thread = t
	w.vm.Enter(&t.task)
}

func (t *thread) startClock() {
	s := t.script
	budget := &t.task.Budget
	if s.scheduler != nil {
		budget = &s.scheduler.budget
	}
	*budget = min(*budget+t.waited, s.settings.Timeout)
	t.task.Budget = *budget
	t.waited = 0
}

// timeWait runs a wait, and notes how much running time it earns back. So a timer that works now and then for days is
// not taken for an endless loop. While over half of the budget is left, it spares the two readings of the clock.
func (t *thread) timeWait(wait func()) {
	if t.task.Budget > t.script.settings.Timeout/2 {
		wait()
		return
	}
	clock := t.script.worker.engine.clock
	began := clock.Now()
	wait()
	t.waited = max(clock.Now().Sub(began)-minCreditedWait, 0)
}

// minCreditedWait is how much of a wait earns nothing: a loop round ngx.sleep(0) must time out too.
const minCreditedWait = 100 * time.Microsecond

// suspend lets the other threads run until this one is given the turn. It must be ready, or parked.
func (t *thread) suspend() {
	t.script.worker.vm.Leave()
	t.releaseWorker()
	<-t.turn
	t.resume()
}

// wake makes a parked thread the next to run.
func (t *thread) wake() {
	c := t.script.scheduler
	if t.parked {
		c.ready = slices.Insert(c.ready, 0, t)
		t.parked = false
	}
}

func (t *thread) kill() {
	t.task.Halt()
	if t.cancel != nil {
		t.killed = true
		t.cancel()
		t.wake()
	}
}

// awaitLightThreads is the entry thread's wait for the others, after its own function has returned.
func (s *script) awaitLightThreads() {
	t := &s.entry
	for t.ended = true; len(s.scheduler.alive) > 0; {
		t.parked = true
		t.releaseWorker()
		<-t.turn
		t.startClock()
	}
	t.cancel()
}

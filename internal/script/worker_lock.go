package script

import (
	"context"
	"sync"
	"time"

	"github.com/edge/edge/internal/base/list"
	"github.com/edge/edge/internal/base/priority"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

// watchAfter is how long a script waits for its worker before its client is watched, which costs a goroutine.
const watchAfter = 100 * time.Millisecond

// workerLock is a worker's mutex, and the queue for it. Only the first waiter blocks on the mutex, so a short wait
// costs what a mutex does. The others wait by priority to become the first. Lock itself passes them all, and is for
// work that runs no script.
type workerLock struct {
	sync.Mutex

	queueMu  sync.Mutex
	hasFirst bool
	waiters  [priority.Count]list.List[waiter]
}

type waiter struct {
	link  list.Link[waiter]
	first chan struct{} // closed when it is
}

// claim says on whose behalf a worker is wanted.
type claim struct {
	request plugin.Request // nil if there is none, or it may not be used now
	level   priority.Level // without a request
	// optional is a request's first script, which need not run if its client has left. Any other may have counts or
	// locks to give back, and so ranks no lower than normal.
	optional bool
}

func (c claim) rank() priority.Level {
	level := c.level
	if c.request != nil {
		level = modapi.RequestOf(c.request).PeekPriority()
	}
	if c.optional {
		return level
	}
	return max(level, priority.Normal)
}

// lock takes the worker. It reports false, without it, if the claim is optional and its client has left.
func (w *worker) lock(c claim) bool { return w.mu.TryLock() || w.mu.await(c, w.engine.clock) }

func (k *workerLock) await(c claim, clock plugin.Clock) bool {
	var x *waiter
	if !k.tryBecomeFirst() {
		x = k.join(c.rank())
	}
	var watch *clientWatch
	if c.optional && mayAbandon(c.request) {
		watch = watchSoon(c.request, clock)
	}
	if x != nil && !x.await(watch) {
		k.leave(x)
		return false
	}
	k.Lock()
	k.promoteNext()
	if watch != nil && watch.end() {
		k.Unlock()
		return false
	}
	return true
}

// mayAbandon is false once there is a subrequest, which is part of its parent's scripts, or may have run one.
func mayAbandon(r plugin.Request) bool {
	return !r.IsSubrequest() && !modapi.RequestOf(r).HasSubrequests() && !modapi.TraitsOf(r.Block()).IgnoresAbort
}

// await reports whether x has become the first before its client left.
func (x *waiter) await(watch *clientWatch) bool {
	if watch == nil {
		<-x.first
		return true
	}
	select {
	case <-x.first:
		return true
	case <-watch.begun:
	}
	select {
	case <-x.first:
		return true
	case <-watch.client.Done():
		return false
	}
}

// clientWatch watches a client from watchAfter on. Its request must be left alone until it has begun or ended.
type clientWatch struct {
	cancel func() bool
	begun  chan struct{}
	client context.Context
}

func watchSoon(r plugin.Request, clock plugin.Clock) *clientWatch {
	watch := &clientWatch{begun: make(chan struct{})}
	watch.cancel = clock.AfterFunc(watchAfter, func() {
		watch.client = r.Context()
		close(watch.begun)
	})
	return watch
}

func (watch *clientWatch) end() (hasLeft bool) {
	if watch.cancel() {
		return false
	}
	<-watch.begun
	return watch.client.Err() != nil
}

func (k *workerLock) tryBecomeFirst() bool {
	k.queueMu.Lock()
	defer k.queueMu.Unlock()
	vacant := !k.hasFirst
	k.hasFirst = true
	return vacant
}

func (k *workerLock) join(level priority.Level) *waiter {
	x := &waiter{first: make(chan struct{})}
	k.queueMu.Lock()
	defer k.queueMu.Unlock()
	if k.hasFirst {
		k.waiters[level.Index()].PushBack(&x.link, x)
	} else {
		k.hasFirst = true
		close(x.first)
	}
	return x
}

func (k *workerLock) leave(x *waiter) {
	k.queueMu.Lock()
	wasFirst := x.link.List() == nil
	x.link.Remove()
	k.queueMu.Unlock()
	if wasFirst {
		k.promoteNext()
	}
}

// promoteNext is called by the first waiter, when it waits no more.
func (k *workerLock) promoteNext() {
	k.queueMu.Lock()
	defer k.queueMu.Unlock()
	for i := priority.Count - 1; i >= 0; i-- {
		if x := k.waiters[i].Front(); x != nil {
			x.link.Remove()
			close(x.first)
			return
		}
	}
	k.hasFirst = false
}

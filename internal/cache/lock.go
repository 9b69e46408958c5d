package cache

import (
	"context"
	"time"

	"github.com/edge/edge/plugin"
)

// Lock says that one request is fetching a key for all: proxy_cache_lock. The others Wait, and are woken as soon
// as it is released, where nginx polls. They are told how the fetch ended, because after a response that cannot
// be shared, or a timeout, queueing for the lock again would only have them wait one after another.
//
// A holder that hangs must not block a key, so a lock passes to another at maxAge. There is at most one for each
// request in progress.
type Lock struct {
	cache    *Cache
	key      Key
	taken    time.Time
	released context.Context
	release  context.CancelFunc
	result   LockResult
}

// LockResult is what the holder of a lock tells its waiters.
type LockResult int

// The ways that a fetch for all can end.
const (
	// Retry: the entry is stored, or else another request should fetch it.
	Retry LockResult = iota
	// Unshareable: the response was for one client only, so it is no use to queue for the next.
	Unshareable
	// Personal: it was for one client, who sent credentials. A request without any may still fetch for all.
	Personal
	// TimedOut and Overloaded: the next request is likely to wait as long, and in vain.
	TimedOut
	Overloaded
)

// Lock returns the lock of key, and whether the caller now holds it. A lock
// that has been held for maxAge goes to the next who asks.
func (c *Cache) Lock(key Key, now time.Time, maxAge time.Duration) (lock *Lock, held bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	lock = c.locks[key]
	if lock != nil && now.Sub(lock.taken) < maxAge {
		return lock, false
	}
	lock = &Lock{cache: c, key: key, taken: now}
	lock.released, lock.release = context.WithCancel(context.Background())
	c.locks[key] = lock
	return lock, true
}

// Release wakes the waiters.
func (l *Lock) Release(result LockResult) {
	l.cache.mu.Lock()
	defer l.cache.mu.Unlock()
	if l.cache.locks[l.key] == l {
		delete(l.cache.locks, l.key)
	}
	l.result = result
	l.release()
}

// Wait returns when the lock is released or reaches maxAge, at deadline, or when ctx ends.
func (l *Lock) Wait(ctx context.Context, deadline time.Time, maxAge time.Duration) LockResult {
	wake, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.released, cancel)()
	now := l.cache.clock.Now()
	plugin.Sleep(wake, l.cache.clock, min(deadline.Sub(now), maxAge-now.Sub(l.taken)))
	if l.released.Err() == nil {
		return Retry
	}
	return l.result
}

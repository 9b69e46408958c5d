package logfile

import (
	"sync"
	"time"
)

const (
	// A log that keeps a writer waiting for maxWait is slow, and nobody waits for single lines during slowPeriod.
	maxWait    = 50 * time.Millisecond
	slowPeriod = time.Second
	// The wait is counted in steps, so that a process that is short of processors does not blame the log.
	waitSteps = 10
	// More than burstLines within burstWindow is a burst, in which a system call for each line would cost too much.
	burstLines  = 500
	burstWindow = 250 * time.Millisecond
	burstDelay  = 2 * time.Millisecond
)

// waiting is the writers that wait for their lines. They share one timer, so that a wait allocates nothing.
type waiting struct {
	changed     sync.Cond
	timer       *time.Timer
	waiters     int
	steps       int  // since a batch last ended
	stalled     bool // they have waited in vain for the batch in progress
	slowUntil   time.Time
	windowStart time.Time
	count       int // of writes since windowStart
}

// mustWait counts a write. In a burst a writer waits only when much has gathered, so that a healthy log loses nothing.
func (q *Queue) mustWait() bool {
	switch {
	case q.stalled || q.reporting:
		return false
	case len(q.next.text) >= minBacklog:
		return true
	case q.count > burstLines && len(q.next.records) > 1:
		return false // without a look at the clock
	}
	now := time.Now()
	if now.Sub(q.windowStart) > burstWindow {
		q.windowStart = now
		q.count = 0
	}
	q.count++
	return q.count <= burstLines && !q.detached && now.After(q.slowUntil)
}

// awaitNext returns when the batch that is gathering has been written, or the log has stalled.
func (q *Queue) awaitNext() {
	q.next.awaited = true
	q.waiters++
	if q.timer == nil {
		q.timer = time.AfterFunc(maxWait/waitSteps, q.step)
	} else if q.waiters == 1 {
		q.steps = 0
		q.timer.Reset(maxWait / waitSteps)
	}
	for batch := q.begun; q.ended < batch && !q.stalled && q.successor == nil; {
		q.changed.Wait()
	}
	q.waiters--
	if q.waiters == 0 {
		q.timer.Stop()
	}
}

func (q *Queue) step() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.waiters == 0 {
		return
	}
	q.timer.Reset(maxWait / waitSteps)
	q.steps++
	if q.steps >= waitSteps {
		q.stalled = true
		q.slowUntil = time.Now().Add(slowPeriod)
		q.changed.Broadcast()
	}
}

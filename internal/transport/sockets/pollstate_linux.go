//go:build amd64 || arm64

package sockets

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// The states of a pollState.
const (
	notReady = iota // trying would fail, and nobody waits
	ready           // worth trying, though it may still fail
	blocked         // a goroutine waits
	parked          // resume is to be called
)

// pollState is the readiness of one direction of a socket. It has one user at a time, the reader or the writer.
//
// epoll is edge-triggered, so it reports each change once, and the state must remember it. The user clears ready
// before its system call and never after, so an event that comes during the call is not lost.
type pollState struct {
	state  atomic.Int32
	resume func()

	mu       sync.Mutex
	deadline time.Time
	timerAt  time.Time // when the timer fires; zero if it is not running
	timer    *time.Timer
	wake     chan struct{}
}

// signal sets ready, and wakes a user that is blocked or parked.
func (s *pollState) signal() {
	if s.state.Load() == ready {
		return
	}
	switch s.state.Swap(ready) {
	case blocked:
		s.wake <- struct{}{}
	case parked:
		s.resume()
	}
}

// takeReady clears ready, and reports whether it was set.
func (s *pollState) takeReady() bool { return s.state.CompareAndSwap(ready, notReady) }

// wait blocks until ready is set, and clears it. The deadline is looked at only if it has to block.
func (s *pollState) wait(ctx context.Context) error {
	if s.takeReady() {
		return nil
	}
	if s.wake == nil {
		s.wake = make(chan struct{}, 1)
	}
	if s.state.CompareAndSwap(notReady, blocked) {
		var err error
		if s.expired() {
			err = os.ErrDeadlineExceeded
		} else if done := ctx.Done(); done == nil {
			<-s.wake
		} else {
			select {
			case <-s.wake:
			case <-done:
				err = ctx.Err()
			}
		}
		if err != nil {
			if s.state.CompareAndSwap(blocked, notReady) {
				return err
			}
			<-s.wake // a signal came first, and its wake-up must not be left for the next wait
		}
	}
	s.takeReady()
	return nil
}

// park arranges for the next signal to call resume. It reports false if ready is set already, or the deadline has
// passed.
func (s *pollState) park(resume func()) bool {
	s.resume = resume
	if !s.state.CompareAndSwap(notReady, parked) {
		return false
	}
	return !s.expired() || !s.state.CompareAndSwap(parked, notReady)
}

// expired reports whether the deadline has passed. If not, it makes sure that the timer fires no later than that.
// Deadlines mostly move forward, with each request, so the timer is left to fire early and is set again then.
func (s *pollState) expired() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timerCoversDeadline() {
		return false
	}
	left := time.Until(s.deadline)
	if left <= 0 {
		return true
	}
	s.timerAt = s.deadline
	if s.timer == nil {
		s.timer = time.AfterFunc(left, s.onTimer)
	} else {
		s.timer.Reset(left)
	}
	return false
}

func (s *pollState) timerCoversDeadline() bool {
	return s.deadline.IsZero() || !s.timerAt.IsZero() && !s.timerAt.After(s.deadline)
}

func (s *pollState) onTimer() {
	s.mu.Lock()
	s.timerAt = time.Time{}
	s.mu.Unlock()
	s.checkDeadline()
}

// checkDeadline wakes a waiting user whose deadline has passed.
func (s *pollState) checkDeadline() {
	if s.state.Load() >= blocked && s.expired() {
		s.signal()
	}
}

func (s *pollState) setDeadline(t time.Time) {
	s.mu.Lock()
	s.deadline = t
	covered := s.timerCoversDeadline()
	s.mu.Unlock()
	if !covered {
		s.checkDeadline()
	}
}

func (s *pollState) close() {
	s.mu.Lock()
	if s.timer != nil {
		s.timer.Stop()
	}
	s.mu.Unlock()
	s.signal()
}

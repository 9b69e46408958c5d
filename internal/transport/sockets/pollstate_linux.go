//go:build amd64 || arm64

package sockets

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// The states of a gate.
const (
	notReady = iota // trying would fail, and nobody waits
	ready           // worth trying, though it may still fail
	blocked         // a goroutine waits
	parked          // resume is to be called
)

// pollState is one direction of a socket. It has one user at a time.
type pollState struct {
	state  atomic.Int32
	resume func()

	mu       sync.Mutex
	deadline time.Time
	timerAt  time.Time // when the timer goes off; zero if it is not running
	timer    *time.Timer
	wake     chan struct{}
}

// signal tells the user to try again.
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

// takeReady shuts the gate, and reports whether it was open. The user tries
// afterwards, so a signal that comes during the try is kept.
func (s *pollState) takeReady() bool { return s.state.CompareAndSwap(ready, notReady) }

// wait returns when the gate has been open, and leaves it shut.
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
			<-s.wake
		}
	}
	s.takeReady()
	return nil
}

// park arranges for resume to be called when the gate opens, and reports false if it is open already.
func (s *pollState) park(resume func()) bool {
	s.resume = resume
	if !s.state.CompareAndSwap(notReady, parked) {
		return false
	}
	return !s.expired() || !s.state.CompareAndSwap(parked, notReady)
}

// expired also sees to it that the timer goes off no later than the deadline.
// It may go off sooner, for an older deadline, and is then set again.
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

// checkDeadline looks at the deadline again on behalf of a user that waits.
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

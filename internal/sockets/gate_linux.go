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
	shut    = iota // trying would fail, and nobody waits
	open           // worth trying, though it may still fail
	blocked        // a goroutine waits
	parked         // resume is to be called
)

// gate is one direction of a socket. It has one user at a time.
type gate struct {
	state  atomic.Int32
	resume func()

	mu       sync.Mutex
	deadline time.Time
	alarm    time.Time // when the timer goes off; zero if it is not running
	timer    *time.Timer
	wake     chan struct{}
}

// signal tells the user to try again.
func (g *gate) signal() {
	if g.state.Load() == open {
		return
	}
	switch g.state.Swap(open) {
	case blocked:
		g.wake <- struct{}{}
	case parked:
		g.resume()
	}
}

// pass shuts the gate, and reports whether it was open. The user tries
// afterwards, so a signal that comes during the try is kept.
func (g *gate) pass() bool { return g.state.CompareAndSwap(open, shut) }

// wait returns when the gate has been open, and leaves it shut.
func (g *gate) wait(ctx context.Context) error {
	if g.pass() {
		return nil
	}
	if g.wake == nil {
		g.wake = make(chan struct{}, 1)
	}
	if g.state.CompareAndSwap(shut, blocked) {
		var err error
		if g.expired() {
			err = os.ErrDeadlineExceeded
		} else if done := ctx.Done(); done == nil {
			<-g.wake
		} else {
			select {
			case <-g.wake:
			case <-done:
				err = ctx.Err()
			}
		}
		if err != nil {
			if g.state.CompareAndSwap(blocked, shut) {
				return err
			}
			<-g.wake
		}
	}
	g.pass()
	return nil
}

// park arranges for resume to be called when the gate opens, and reports false if it is open already.
func (g *gate) park(resume func()) bool {
	if g.resume = resume; !g.state.CompareAndSwap(shut, parked) {
		return false
	}
	return !g.expired() || !g.state.CompareAndSwap(parked, shut)
}

// expired also sees to it that the timer goes off no later than the deadline.
// It may go off sooner, for an older deadline, and is then set again.
func (g *gate) expired() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.covered() {
		return false
	}
	left := time.Until(g.deadline)
	if left <= 0 {
		return true
	}
	if g.alarm = g.deadline; g.timer == nil {
		g.timer = time.AfterFunc(left, g.ring)
	} else {
		g.timer.Reset(left)
	}
	return false
}

func (g *gate) covered() bool {
	return g.deadline.IsZero() || !g.alarm.IsZero() && !g.alarm.After(g.deadline)
}

func (g *gate) ring() {
	g.mu.Lock()
	g.alarm = time.Time{}
	g.mu.Unlock()
	g.rouse()
}

// rouse looks at the deadline again on behalf of a user that waits.
func (g *gate) rouse() {
	if g.state.Load() >= blocked && g.expired() {
		g.signal()
	}
}

func (g *gate) setDeadline(t time.Time) {
	g.mu.Lock()
	g.deadline = t
	covered := g.covered()
	g.mu.Unlock()
	if !covered {
		g.rouse()
	}
}

func (g *gate) close() {
	g.mu.Lock()
	if g.timer != nil {
		g.timer.Stop()
	}
	g.mu.Unlock()
	g.signal()
}

package quota

import (
	"context"
	"time"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/stock"
)

// turnstile lets one of a key's waiters at a time, in order, keep asking for a place.
type turnstile struct {
	head    chan struct{}
	nudge   chan struct{} // says that it is time to ask again
	waiters int
}

const (
	askEvery    = 10 * time.Millisecond
	waiterBytes = 64 // of the zone's size, for each that may wait
)

// await is takeShared for a request that can wait. It passes none of this node's waiters, unless it is urgent.
func (p *places) await(a bucket.Ask) (g bucket.Grant, err error) {
	key, urgent := p.keyOf(stock.DigestOf(a.Key)), a.Caller.Urgent()
	if g = (bucket.Grant{Wait: time.Second, Reset: time.Second}); urgent || p.lineOf(key) == nil {
		if g, err = p.takeShared(a); g.OK || err != nil {
			return g, err
		}
	}
	line := p.join(key)
	if line == nil {
		return g, nil
	}
	defer p.leave(key, line)
	ctx, cancel := context.WithCancel(a.Caller.Context())
	defer cancel()
	defer p.Clock.AfterFunc(a.Patience, cancel)()
	if !urgent {
		select {
		case line.head <- struct{}{}:
			defer func() { <-line.head }()
		case <-ctx.Done():
			return g, nil
		}
	}
	for ctx.Err() == nil {
		a.Now = p.Now()
		if g, err = p.takeShared(a); g.OK || err != nil {
			break
		}
		stop := p.Clock.AfterFunc(askEvery, line.wake)
		select {
		case <-line.nudge:
		case <-ctx.Done():
		}
		stop()
	}
	return g, err
}

func (t *turnstile) wake() {
	select {
	case t.nudge <- struct{}{}:
	default:
	}
}

func (p *places) lineOf(key string) *turnstile {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lines[key]
}

// join returns nil if too many wait.
func (p *places) join(key string) *turnstile {
	p.mu.Lock()
	defer p.mu.Unlock()
	if int64(p.waiting) >= p.Size/waiterBytes {
		return nil
	}
	line := p.lines[key]
	if line == nil {
		line = &turnstile{head: make(chan struct{}, 1), nudge: make(chan struct{}, 1)}
		p.lines[key] = line
	}
	line.waiters++
	p.waiting++
	return line
}

func (p *places) leave(key string, line *turnstile) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting--
	if line.waiters--; line.waiters == 0 {
		delete(p.lines, key)
	}
}

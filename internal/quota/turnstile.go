package quota

import (
	"context"
	"time"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/plugin"
)

// turnstile lets one of a key's waiters at a time, in order, keep asking for a place.
type turnstile struct {
	head    chan struct{}
	waiters int
}

const (
	askEvery    = 10 * time.Millisecond
	waiterBytes = 64 // of the zone's size, for each that may wait
)

// await returns refusal if no place comes in time.
func (p *places) await(a bucket.Ask, refusal bucket.Grant) (bucket.Grant, error) {
	line, leave := p.join(string(a.Key))
	defer leave()
	if line == nil {
		return refusal, nil
	}
	ctx, cancel := context.WithCancel(a.Caller.Context())
	defer cancel()
	defer p.Clock.AfterFunc(a.Patience, cancel)()
	if !a.Caller.Urgent() {
		select {
		case line.head <- struct{}{}:
			defer func() { <-line.head }()
		case <-ctx.Done():
			return refusal, nil
		}
	}
	for again := true; again; again = plugin.Sleep(ctx, p.Clock, askEvery) {
		a.Now = p.Now()
		if g, err := p.takeShared(a); g.OK || err != nil {
			return g, err
		}
	}
	return refusal, nil
}

// join returns no line if too many wait.
func (p *places) join(key string) (line *turnstile, leave func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if int64(p.waiting) >= p.Size/waiterBytes {
		return nil, func() {}
	}
	if line = p.lines[key]; line == nil {
		line = &turnstile{head: make(chan struct{}, 1)}
		p.lines[key] = line
	}
	line.waiters++
	p.waiting++
	return line, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.waiting--
		if line.waiters--; line.waiters == 0 {
			delete(p.lines, key)
		}
	}
}

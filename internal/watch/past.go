package watch

import (
	"cmp"
	"sync"

	"github.com/edge/edge/plugin"
)

// span is how many seconds "of late" means.
const span = 10

// past is what some counters read in each of the last seconds. Before the first reading, they were zero.
type past[T any] struct {
	mu       sync.Mutex
	readings [span + 1]T // oldest first
	taken    int
}

func keepPast[T any](c plugin.Config, name string) *past[T] {
	return plugin.Keep(c, "past of "+name, func(old *past[T]) *past[T] { return cmp.Or(old, new(past[T])) })
}

func (p *past[T]) push(reading T) {
	p.mu.Lock()
	defer p.mu.Unlock()
	copy(p.readings[:], p.readings[1:])
	p.readings[span], p.taken = reading, p.taken+1
}

// first is the reading that the present is compared with: between nine and ten seconds old.
func (p *past[T]) first() T {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.readings[1]
}

// rate is how fast one of the counters rose, a second.
func (p *past[T]) rate(counter func(T) int64) float64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return float64(max(counter(p.readings[span])-counter(p.readings[0]), 0)) / float64(min(max(p.taken, 1), span))
}

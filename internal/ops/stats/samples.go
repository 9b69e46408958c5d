package stats

import (
	"cmp"
	"sync"

	"github.com/edge/edge/plugin"
)

// windowSeconds is how many seconds "of late" means.
const windowSeconds = 10

// samples is what some counters read in each of the last seconds. Before the first reading, they were zero.
type samples[T any] struct {
	mu       sync.Mutex
	readings [windowSeconds + 1]T // oldest first
	taken    int
}

func keepSamples[T any](c plugin.Config, name string) *samples[T] {
	return plugin.Keep(c, "past of "+name, func(old *samples[T]) *samples[T] { return cmp.Or(old, new(samples[T])) })
}

func (p *samples[T]) push(reading T) {
	p.mu.Lock()
	defer p.mu.Unlock()
	copy(p.readings[:], p.readings[1:])
	p.readings[windowSeconds] = reading
	p.taken = p.taken + 1
}

// first is the reading that the present is compared with: between nine and ten seconds old.
func (p *samples[T]) first() T {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.readings[1]
}

// rate is how fast one of the counters rose, a second.
func (p *samples[T]) rate(counter func(T) int64) float64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return float64(max(counter(p.readings[windowSeconds])-counter(p.readings[0]), 0)) / float64(
		min(max(p.taken, 1), windowSeconds))
}

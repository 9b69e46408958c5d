package stats

import (
	"cmp"
	"sync"

	"github.com/edge/edge/plugin"
)

// windowSeconds is how many seconds "recent" means.
const windowSeconds = 10

// samples is what some counters read in each of the last seconds. Before the first reading, they were zero.
type samples[T any] struct {
	mu       sync.Mutex
	readings [windowSeconds + 1]T // oldest first
	taken    int
}

func keepSamples[T any](c plugin.Config, name string) *samples[T] {
	return plugin.Keep(c, "samples of "+name, func(old *samples[T]) *samples[T] { return cmp.Or(old, new(samples[T])) })
}

func (s *samples[T]) push(reading T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	copy(s.readings[:], s.readings[1:])
	s.readings[windowSeconds] = reading
	s.taken++
}

// first is the reading that the present is compared with: between nine and ten seconds old.
func (s *samples[T]) first() T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.readings[1]
}

// rate is how fast one of the counters rose, a second.
func (s *samples[T]) rate(counter func(T) int64) float64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	rise := max(counter(s.readings[windowSeconds])-counter(s.readings[0]), 0)
	return float64(rise) / float64(min(max(s.taken, 1), windowSeconds))
}

package guard

import (
	"iter"
	"sync"
	"sync/atomic"
)

// sharded is a T for each shard that has used it, so that cores count without waiting for each other.
type sharded[T any] []atomic.Pointer[shardState[T]]

type shardState[T any] struct {
	mu    sync.Mutex
	value T
}

// lock returns a shard's state, locked. start prepares a new one.
func (s sharded[T]) lock(shard int, start func(*T)) *shardState[T] {
	if s[shard].Load() == nil {
		state := new(shardState[T])
		start(&state.value)
		s[shard].CompareAndSwap(nil, state)
	}
	state := s[shard].Load()
	state.mu.Lock()
	return state
}

// all yields each value while it is locked.
func (s sharded[T]) all() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for i := range s {
			if state := s[i].Load(); state != nil && !state.visit(yield) {
				return
			}
		}
	}
}

func (s *shardState[T]) visit(yield func(*T) bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return yield(&s.value)
}

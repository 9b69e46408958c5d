package replay

import (
	"maps"
	"net/netip"
)

// sample remembers all clients, or once they are too many, one in every two, four, eight…
// It chooses by a hash, so a client that is in it has been since its first request.
type sample[T comparable] struct {
	members  map[uint64]T
	halvings int
}

const maxSampled = 28_000

func (s *sample[T]) takes(hash uint64) bool { return hash&(1<<s.halvings-1) == 0 }

func (s *sample[T]) has(client netip.Addr) bool { return s.takes(hashOf(client, -1)) }

// update does not call change for a client that is not in the sample.
func (s *sample[T]) update(client netip.Addr, change func(old T, isNew bool) T) {
	hash := hashOf(client, -1)
	if !s.takes(hash) {
		return
	}
	if s.members == nil {
		s.members = map[uint64]T{}
	}
	old, known := s.members[hash]
	if member := change(old, !known); !known || member != old {
		s.members[hash] = member
	}
	if len(s.members) > maxSampled {
		s.halvings++
		maps.DeleteFunc(s.members, func(hash uint64, _ T) bool { return !s.takes(hash) })
	}
}

func (s *sample[T]) thinned() bool { return s.halvings > 0 }

// estimate is of the clients, sampled or not, for which is holds.
func (s *sample[T]) estimate(is func(T) bool) (n int64) {
	for _, member := range s.members {
		if is(member) {
			n++
		}
	}
	return n << s.halvings
}

package redislimit

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/edge/edge/internal/limits/durable"
)

const (
	maxCachedMembers = 20_000 // values, which take Redis some milliseconds to list
	memberSize       = 8      // bytes
	memberCacheTTL   = time.Minute
)

// memberCache is the values that a full key has counted, so that a node can refuse all others itself.
type memberCache struct {
	version string
	values  []uint64 // the start of each digest, in order
}

func (r *memberCache) mayHave(value []byte) bool {
	if r == nil {
		return true
	}
	digest := durable.DigestOf(value)
	_, found := slices.BinarySearch(r.values, binary.BigEndian.Uint64(digest[:]))
	return found
}

// planMemberFetch has a call fetch the members of a key that is flooded, at most once a second.
func (l *Limiter) planMemberFetch(s *slot, le *lease, now time.Duration) {
	le.maxMembers = -1
	if !l.Distinct || !s.isBusy() || s.refusals < exactRefusals || s.membersAt != 0 && now-s.membersAt < time.Second {
		return
	}
	le.maxMembers = min(l.memberBytes.Load()/memberSize, maxCachedMembers)
	s.membersAt = now
	if s.members != nil {
		le.membersVersion = s.members.version
	}
}

func (l *Limiter) storeMembers(s *slot, r *reply) {
	if r.members == nil {
		return
	}
	next := &memberCache{r.mark, make([]uint64, len(r.members)/memberSize)}
	for i := range next.values {
		next.values[i] = binary.BigEndian.Uint64(r.members[i*memberSize:])
	}
	slices.Sort(next.values)
	l.dropMembers(s.members)
	s.members = next
	l.memberBytes.Add(-int64(len(next.values)) * memberSize)
	l.Clock.AfterFunc(memberCacheTTL, func() {
		s.Lock()
		defer s.Unlock()
		l.dropMembers(next)
		if s.members == next {
			s.members = nil
		}
	})
}

func (l *Limiter) dropMembers(r *memberCache) {
	if r != nil {
		l.memberBytes.Add(int64(len(r.values)) * memberSize)
		r.values = nil
	}
}

package quota

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/edge/edge/internal/stock"
)

const (
	largestRoster = 20_000 // values, which take Redis some milliseconds to list
	rosterEntry   = 8      // bytes
	rosterLife    = time.Minute
)

// roster is the values that a full key has counted, so that a node can refuse all others itself.
type roster struct {
	version string
	values  []uint64 // the start of each digest, in order
}

func (r *roster) mayHave(value []byte) bool {
	if r == nil {
		return true
	}
	digest := stock.DigestOf(value)
	_, found := slices.BinarySearch(r.values, binary.BigEndian.Uint64(digest[:]))
	return found
}

// planRoster has a call fetch the roster of a key that is flooded, at most once a second.
func (l *Limit) planRoster(s *slot, le *lease, now time.Duration) {
	if le.rosterRoom = -1; !l.Distinct || !s.isBusy() || s.refusals < exactRefusals || s.rosterAt != 0 && now-s.rosterAt < time.Second {
		return
	}
	s.rosterAt, le.rosterRoom = now, min(l.rosterRoom.Load()/rosterEntry, largestRoster)
	if s.roster != nil {
		le.rosterVersion = s.roster.version
	}
}

func (l *Limit) noteRoster(s *slot, r *reply) {
	if r.roster == nil {
		return
	}
	next := &roster{r.mark, make([]uint64, len(r.roster)/rosterEntry)}
	for i := range next.values {
		next.values[i] = binary.BigEndian.Uint64(r.roster[i*rosterEntry:])
	}
	slices.Sort(next.values)
	l.dropRoster(s.roster)
	s.roster = next
	l.rosterRoom.Add(-int64(len(next.values)) * rosterEntry)
	l.Clock.AfterFunc(rosterLife, func() {
		s.Lock()
		defer s.Unlock()
		if l.dropRoster(next); s.roster == next {
			s.roster = nil
		}
	})
}

func (l *Limit) dropRoster(r *roster) {
	if r != nil {
		l.rosterRoom.Add(int64(len(r.values)) * rosterEntry)
		r.values = nil
	}
}

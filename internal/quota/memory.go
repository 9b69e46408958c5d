package quota

import (
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/edge/edge/internal/bucket"
)

const (
	span = 50 * time.Millisecond // over which demand is measured, and for which a batch should last
	busy = 8                     // requests in a span

	// A key's first refusals come from the store. Then the node refuses it itself, for longer each time.
	exactRefusals = 3
	shortestHold  = span / 2
	longestHold   = time.Second
)

// memory is what a node knows of the keys in use. A key that finds its slot taken just asks the store.
type memory struct {
	seed       maphash.Seed
	slots      []slot
	rosterRoom atomic.Int64 // bytes
}

func (m *memory) reserve(size int64) {
	m.seed, m.slots = maphash.MakeSeed(), make([]slot, max(size/2/int64(unsafe.Sizeof(slot{})), 1))
	m.rosterRoom.Store(size / 2)
}

type slot struct {
	sync.Mutex
	users  int           // requests that have it, in a call or not
	flight chan struct{} // closed when the call that others wait for has ended
	known
}

type known struct {
	hash         uint64
	seenAt       time.Duration
	now, earlier demand // in this span, and in the one before
	lease        *lease
	refusals     int // by the store, since it last had tokens to spare
	hold         hold
	roster       *roster
	rosterAt     time.Duration // when one was last asked for
}

type demand struct{ requests, units int64 }

// hold is a refusal that stands for a while.
type hold struct {
	until, retryAt, resetAt time.Duration
	terms                   terms
	cost, remaining         int64
	value                   uint64 // the hash of the one that was refused
	allStrangers            bool   // it stands for every value outside the roster
	excess                  float64
}

type terms struct {
	max      int64
	patience time.Duration
	rate     bucket.Rate
}

func termsOf(a *bucket.Ask) terms { return terms{a.Max, a.Patience, a.Rate} }

// enter returns the key's slot, locked, with the request counted.
func (m *memory) enter(a *bucket.Ask) *slot {
	hash := maphash.Bytes(m.seed, a.Key)
	s := &m.slots[hash%uint64(len(m.slots))]
	s.Lock()
	stale := a.Now-s.seenAt > 2*longestHold
	if s.hash != hash && (s.users > 0 || !stale && (s.refusals > 0 || s.isBusy())) {
		s.Unlock()
		s = new(slot)
		s.Lock()
	}
	if s.hash != hash || stale && s.users == 0 {
		s.known = known{hash: hash}
	}
	switch spans := a.Now/span - s.seenAt/span; {
	case spans == 1:
		s.now, s.earlier = demand{}, s.now
	case spans > 1:
		s.now, s.earlier = demand{}, demand{}
	}
	s.seenAt, s.now = max(s.seenAt, a.Now), demand{s.now.requests + 1, min(s.now.units+min(a.Cost, 1<<60), 1<<60)}
	s.users++
	return s
}

func (s *slot) leave() {
	s.users--
	s.Unlock()
}

func (s *slot) isBusy() bool { return max(s.now.requests, s.earlier.requests) >= busy }

// held returns the refusal that stands for a, if any.
func (m *memory) held(s *slot, a *bucket.Ask) (bucket.Grant, bool) {
	h := &s.hold
	if a.Now >= h.until || a.Cost < h.cost || termsOf(a) != h.terms {
		return bucket.Grant{}, false
	}
	if a.Value != nil && maphash.Bytes(m.seed, a.Value) != h.value && (!h.allStrangers || s.roster.mayHave(a.Value)) {
		return bucket.Grant{}, false
	}
	return bucket.Grant{Wait: max(h.retryAt-a.Now, 0), Remaining: h.remaining, Reset: max(h.resetAt-a.Now, 0), Excess: h.excess}, true
}

// forget drops every hold and lease.
func (m *memory) forget() {
	for i := range m.slots {
		s := &m.slots[i]
		s.Lock()
		s.lease, s.refusals, s.hold = nil, 0, hold{}
		s.Unlock()
	}
}

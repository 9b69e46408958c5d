package redislimit

import (
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/edge/edge/internal/bucket"
)

const (
	demandSpan   = 50 * time.Millisecond // over which demand is measured, and for which a batch should last
	busyRequests = 8                     // requests in a span

	// A key's first refusals come from the store. Then the node refuses it itself, for longer each time.
	exactRefusals = 3
	minRefusalTTL = demandSpan / 2
	maxRefusalTTL = time.Second
)

// keyCache is what a node knows of the keys in use. A key that finds its slot taken just asks the store.
type keyCache struct {
	seed        maphash.Seed
	slots       []slot
	memberBytes atomic.Int64 // what is left for member caches
}

func (k *keyCache) allocate(size int64) {
	k.seed = maphash.MakeSeed()
	k.slots = make([]slot, max(size/2/int64(unsafe.Sizeof(slot{})), 1))
	k.memberBytes.Store(size / 2)
}

// slot is what the node knows of one key.
type slot struct {
	sync.Mutex
	users  int           // requests that have it, in a call or not
	flight chan struct{} // closed when the call that others wait for has ended
	keyState
}

type keyState struct {
	hash         uint64
	seenAt       time.Duration
	now, earlier demand // in this span, and in the one before
	lease        *lease
	refusals     int // by the store, since it last had tokens to spare
	refusal      cachedRefusal
	members      *memberCache
	membersAt    time.Duration // when one was last asked for
}

type demand struct{ requests, units int64 }

// cachedRefusal is a refusal that stands for a while.
type cachedRefusal struct {
	until, retryAt, resetAt time.Duration
	params                  params
	cost, remaining         int64
	value                   uint64 // the hash of the one that was refused
	allNonMembers           bool   // it stands for every value outside the cached members
	unknown                 bool
	excess                  float64
}

type params struct {
	max     int64
	maxWait time.Duration
	rate    bucket.Rate
}

func paramsOf(req *bucket.Request) params { return params{req.Max, req.MaxWait, req.Rate} }

// lockSlot returns the key's slot, locked, with the request counted.
func (k *keyCache) lockSlot(req *bucket.Request) *slot {
	hash := maphash.Bytes(k.seed, req.Key)
	s := &k.slots[hash%uint64(len(k.slots))]
	s.Lock()
	stale := req.Now-s.seenAt > 2*maxRefusalTTL
	if s.hash != hash && (s.users > 0 || !stale && (s.refusals > 0 || s.isBusy())) {
		// Another key needs the slot, so this one gets a slot that nobody shares, and always asks Redis.
		s.Unlock()
		s = new(slot)
		s.Lock()
	}
	if s.hash != hash || stale && s.users == 0 {
		s.keyState = keyState{hash: hash}
	}
	switch spans := req.Now/demandSpan - s.seenAt/demandSpan; {
	case spans == 1:
		s.earlier = s.now
		s.now = demand{}
	case spans > 1:
		s.now = demand{}
		s.earlier = demand{}
	}
	s.seenAt = max(s.seenAt, req.Now)
	s.now = demand{s.now.requests + 1, min(s.now.units+min(req.Cost, 1<<60), 1<<60)}
	s.users++
	return s
}

func (s *slot) unlock() {
	s.users--
	s.Unlock()
}

func (s *slot) isBusy() bool { return max(s.now.requests, s.earlier.requests) >= busyRequests }

// cachedDecision returns the refusal that stands for the request, if any.
func (k *keyCache) cachedDecision(s *slot, req *bucket.Request) (bucket.Decision, bool) {
	h := &s.refusal
	if req.Now >= h.until || req.Cost < h.cost || paramsOf(req) != h.params {
		return bucket.Decision{}, false
	}
	if req.Value != nil && maphash.Bytes(k.seed, req.Value) != h.value &&
		(!h.allNonMembers || s.members.mayHave(req.Value)) {
		return bucket.Decision{}, false
	}
	return bucket.Decision{
		Wait: max(h.retryAt-req.Now, 0), Remaining: h.remaining, Reset: max(h.resetAt-req.Now, 0), Excess: h.excess,
		Unknown: h.unknown,
	}, true
}

// forget drops every cached refusal and lease.
func (k *keyCache) forget() {
	for i := range k.slots {
		s := &k.slots[i]
		s.Lock()
		s.lease = nil
		s.refusals = 0
		s.refusal = cachedRefusal{}
		s.Unlock()
	}
}

package bucket

import (
	"hash/maphash"
	"iter"
	"math"
	"math/bits"
	"sync"
	"sync/atomic"
	"unsafe"
)

const (
	ways = 16 // the slots that one key can be in

	usesMask = 3 // the low bits of a tag count a key's returns, up to 3
	evicting = math.MaxInt64
)

// slot is one key. The key is known only by its hash, which is seeded at
// random, so that nobody can choose keys that collide.
type slot struct {
	tag       atomic.Uint64 // 0 while empty
	drainedAt atomic.Int64
}

func (s *slot) holds(hash uint64) bool { return s.tag.Load()&^usesMask == hash }

type set [ways]slot

// table is a fixed array of slots. Finding a key takes no lock, and adding one takes a stripe's.
type table struct {
	sets    []set
	seed    maphash.Seed
	stripes [64]sync.Mutex
}

func setsIn(size int64) int { return int(max(size/int64(unsafe.Sizeof(set{})), 1)) }

func newTable(size int64) *table {
	return &table{sets: make([]set, setsIn(size)), seed: maphash.MakeSeed()}
}

// tagOf makes a hash fit to be a tag: not 0, and with room for the uses.
func tagOf(hash uint64) uint64 { return max(hash&^usesMask, usesMask+1) }

func (t *table) hash(key []byte) uint64 { return tagOf(maphash.Bytes(t.seed, key)) }

func (t *table) index(hash uint64) uint64 {
	index, _ := bits.Mul64(hash, uint64(len(t.sets)))
	return index
}

// find returns nil for an unknown key.
func (t *table) find(hash uint64) *slot {
	set := &t.sets[t.index(hash)]
	for i := range set {
		switch tag := set[i].tag.Load(); {
		case tag&^usesMask == hash:
			if tag&usesMask < usesMask {
				set[i].tag.CompareAndSwap(tag, tag+1)
			}
			return &set[i]
		case tag == 0:
			return nil
		}
	}
	return nil
}

// update changes a key's drainedAt, if the key is known.
func (t *table) update(hash uint64, change func(drainedAt int64) int64) {
	for slot := t.find(hash); slot != nil; {
		drainedAt := slot.drainedAt.Load()
		if drainedAt == evicting || !slot.holds(hash) || slot.drainedAt.CompareAndSwap(drainedAt, change(drainedAt)) {
			return
		}
	}
}

// insert returns the key's slot, and makes room for it if it has none.
func (t *table) insert(hash uint64, nowTicks, perToken int64) *slot {
	index := t.index(hash)
	stripe := &t.stripes[index%uint64(len(t.stripes))]
	stripe.Lock()
	defer stripe.Unlock()
	for {
		if known := t.find(hash); known != nil {
			return known
		}
		victim, drainedAt := t.sets[index].victim(nowTicks, perToken)
		if victim.drainedAt.CompareAndSwap(drainedAt, evicting) {
			victim.tag.Store(hash)
			victim.drainedAt.Store(0)
			return victim
		}
	}
}

// victim picks an empty slot, else a drained key, else the key that has been
// used least and owes least. Among equals it takes the newest, so that a flood
// of new keys pushes out its own.
func (s *set) victim(nowTicks, perToken int64) (victim *slot, victimDrainedAt int64) {
	lowest := int64(math.MaxInt64)
	for i := range s {
		tag := s[i].tag.Load()
		drainedAt := s[i].drainedAt.Load()
		if tag == 0 {
			return &s[i], drainedAt
		}
		var score int64
		if drainedAt > nowTicks {
			// Rounded, because a key charged a moment after nowTicks was read owes a little over its cost.
			score = max((drainedAt-nowTicks+perToken/2)/perToken, 1) + int64(tag&usesMask)
		}
		if score < lowest || score == lowest && drainedAt >= victimDrainedAt {
			victim = &s[i]
			victimDrainedAt = drainedAt
			lowest = score
		}
	}
	return victim, victimDrainedAt
}

// all yields each key's hash and drainedAt.
func (t *table) all() iter.Seq2[uint64, int64] {
	return func(yield func(uint64, int64) bool) {
		for i := range t.sets {
			for j := range ways {
				slot := &t.sets[i][j]
				hash := slot.tag.Load() &^ usesMask
				drainedAt := slot.drainedAt.Load()
				if hash != 0 && drainedAt != evicting && !yield(hash, drainedAt) {
					return
				}
			}
		}
	}
}

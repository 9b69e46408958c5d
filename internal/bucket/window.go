package bucket

import (
	"context"
	"hash/maphash"
	"math"
	"math/bits"
	"math/rand/v2"
	"sync"
	"time"
)

// Window is a fixed or a sliding window.
type Window interface {
	Engine
	// Resized returns a window of another size or length, in which each key has the count that it has now.
	Resized(size int64, length, now time.Duration) Window
}

// NewFixed returns windows that each start with a key's first request. Only one that is made distinct can count values.
func NewFixed(size int64, length time.Duration, distinct bool) Window {
	return newWindow[fixed](size, length, distinct)
}

// NewSliding returns a window that ends at every moment. A value that comes again counts from then.
func NewSliding(size int64, length time.Duration, distinct bool) Window {
	return newWindow[sliding](size, length, distinct)
}

const (
	maxShards       = 16
	minShardSize    = 512 << 10 // so that chance fills them all alike
	evictionSamples = 32        // the entries that are looked at, to drop one
)

// window has an entry for each key, and one for each value that a key has counted: a member, which counts its
// requests.
type window[T any, P windowCounter[T]] struct {
	seed     maphash.Seed
	length   time.Duration
	distinct bool
	shards   []shard[T]
}

type shard[T any] struct {
	sync.Mutex
	index[T]
}

func newWindow[T any, P windowCounter[T]](size int64, length time.Duration, distinct bool) *window[T, P] {
	shards := min(max(size/minShardSize, 1), maxShards)
	if distinct {
		shards = 1 // one key's members may need all the room
	}
	w := &window[T, P]{maphash.MakeSeed(), length, distinct, make([]shard[T], shards)}
	for i := range w.shards {
		w.shards[i].resize(size / shards)
	}
	return w
}

func (w *window[T, P]) shardOf(hash uint64) *shard[T] {
	at, _ := bits.Mul64(hash, uint64(len(w.shards)))
	return &w.shards[at]
}

// find returns 0 for an entry that is missing or has expired.
func (w *window[T, P]) find(s *shard[T], hash uint64, now time.Duration) (number uint32, count int64) {
	number = s.find(hash)
	if number == 0 {
		return 0, 0
	}
	count = P(s.at(number)).count(now, w.length)
	if count == 0 {
		s.remove(number)
		return 0, 0
	}
	return number, count
}

func (w *window[T, P]) Take(req Request) Decision {
	hash := tagOf(maphash.Bytes(w.seed, req.Key))
	s := w.shardOf(hash)
	s.Lock()
	defer s.Unlock()
	key, used := w.find(s, hash, req.Now)
	var member uint32
	if req.Value != nil && key != 0 {
		member, _ = w.find(s, s.memberHash(w.seed, key, req.Value), req.Now)
	}
	d := Decision{OK: member != 0 || req.Cost <= req.Max-used}
	if d.OK && key == 0 {
		key = w.add(s, hash, req.Now, 0)
	}
	counted := P(s.at(key))
	if d.OK {
		at := counted.add(req.Now, w.length, req.Cost)
		if member != 0 {
			counted.remove(P(s.at(member)).latest(), w.length, req.Cost)
		} else {
			used += req.Cost
			if req.Value != nil {
				member = w.add(s, s.memberHash(w.seed, key, req.Value), req.Now, key)
			}
		}
		if member != 0 {
			P(s.at(member)).add(at, w.length, 1)
		}
		d.Receipt = Receipt{hash: hash, cost: req.Cost, at: int64(at), key: s.ref(key), member: s.ref(member)}
	} else if req.Cost <= req.Max {
		d.Wait = counted.fallsTo(req.Max-req.Cost, w.length) - req.Now
	}
	d.Remaining = max(req.Max-used, 0)
	if key != 0 {
		d.Reset = counted.fallsTo(0, w.length) - req.Now
	}
	return d
}

// add makes room, if it must, by dropping an entry other than spared: an expired one, else the
// least used. Among equals it takes the newest, so that a flood of new keys pushes out its own.
func (w *window[T, P]) add(s *shard[T], hash uint64, now time.Duration, spared uint32) uint32 {
	if s.hasRoom(1) {
		return s.add(hash)
	}
	var victim, victimAge uint32
	lowest := int64(math.MaxInt64)
	for seen := 0; lowest > 0 && (seen < evictionSamples || victim == 0); seen++ {
		number := 1 + rand.Uint32N(uint32(s.capacity))
		e := &s.entries[number]
		score := P(&e.value).count(now, w.length)
		age := s.serial - e.serial
		if score > 0 {
			score = min(score, maxTicks) + int64(e.tag&usesMask)
		}
		if number != spared && (score < lowest || score == lowest && age < victimAge) {
			victim = number
			victimAge = age
			lowest = score
		}
	}
	s.remove(victim)
	return s.add(hash)
}

func (w *window[T, P]) Refund(r Receipt, _ time.Duration) {
	s := w.shardOf(r.hash)
	at := time.Duration(r.at)
	s.Lock()
	defer s.Unlock()
	if r.member.number != 0 {
		if !s.has(r.member) {
			return
		}
		// A value stays counted while any other request has passed as it.
		requests := P(s.at(r.member.number))
		requests.remove(at, w.length, 1)
		at = requests.latest()
		if requests.count(at, w.length) > 0 {
			return
		}
		s.remove(r.member.number)
	}
	if s.has(r.key) {
		P(s.at(r.key.number)).remove(at, w.length, r.cost)
	}
}

func (w *window[T, P]) Reset(_ context.Context, key []byte, _ time.Duration) error {
	hash := tagOf(maphash.Bytes(w.seed, key))
	for i := range w.shards {
		s := &w.shards[i]
		s.Lock()
		if key == nil {
			for number := range s.all {
				s.remove(number)
			}
		} else if number := s.find(hash); number != 0 {
			s.remove(number)
		}
		s.Unlock()
	}
	return nil
}

func (w *window[T, P]) Resized(size int64, length, now time.Duration) Window {
	next := newWindow[T, P](size, length, w.distinct)
	next.seed = w.seed
	for i := range w.shards {
		w.shards[i].Lock()
		for _, e := range w.shards[i].entries {
			next.copyEntry(e, w.length, now)
		}
		w.shards[i].Unlock()
	}
	return next
}

func (w *window[T, P]) copyEntry(old entry[T], oldLength, now time.Duration) {
	count := P(&old.value).count(now, oldLength)
	if count == 0 {
		return
	}
	s := w.shardOf(old.tag)
	e := &s.entries[w.add(s, old.tag, now, 0)]
	e.serial = old.serial
	s.serial = max(s.serial, old.serial)
	if oldLength == w.length {
		e.value = old.value
	} else {
		P(&e.value).add(P(&old.value).latest(), w.length, count)
	}
}

package bucket

import (
	"context"
	"hash/maphash"
	"sync"
	"time"
)

// Total is a cap that never refills. It drops no key to make room, and refuses new ones when it is full.
type Total struct {
	seed maphash.Seed

	mu   sync.Mutex
	idle time.Duration
	index[totalEntry]
}

// totalEntry is a key and what it has taken, or a member: a value that a key has counted, and the requests
// that have passed as it. Entries form a ring in order of use, which entry 0 closes. A key is always later in
// it than its members. The links are numbers, not pointers, so that the garbage collector need not scan them.
type totalEntry struct {
	count          int64
	usedAt         time.Duration
	key            uint32 // of a member
	earlier, later uint32
	kept           bool // the member can no longer be refunded
}

// NewTotal returns an empty total, which [Total.Resize] must give its size.
func NewTotal() *Total { return &Total{seed: maphash.MakeSeed()} }

// Resize sets the memory in bytes, and after how long unused a value, or else a whole key, is forgotten; 0 is never.
// Every count and receipt stays good.
func (t *Total) Resize(size int64, idle time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.resize(size)
	t.idle = idle
}

// Take implements [Engine]. A value that has been kept passes with a receipt that is Empty.
func (t *Total) Take(req Request) Decision {
	hash := tagOf(maphash.Bytes(t.seed, req.Key))
	t.mu.Lock()
	defer t.mu.Unlock()
	t.expire(req.Now)
	key, member := t.lookUp(hash, req.Value)
	var needed int
	if key == 0 {
		needed++
	}
	if req.Value != nil && member == 0 {
		needed++
	}
	d := Decision{OK: member != 0 || req.Cost <= req.Max-t.at(key).count && (needed == 0 || t.hasRoom(needed))}
	if d.OK {
		d.Receipt = t.charge(hash, key, member, &req)
		key = d.key.number
	}
	d.Remaining = max(req.Max-t.at(key).count, 0)
	if t.idle > 0 && key != 0 {
		d.Reset = t.at(key).usedAt + t.idle - req.Now
	}
	if !d.OK && t.idle > 0 && req.Cost <= req.Max {
		// Which of a key's members is the oldest is not known, but none goes before the oldest of all.
		d.Wait = d.Reset
		if needed > 0 {
			d.Wait = t.at(t.at(0).later).usedAt + t.idle - req.Now
		}
	}
	return d
}

// Empty reports whether a total took nothing for this receipt.
func (r *Receipt) Empty() bool { return r.cost == 0 }

// Restore adds what was taken before a restart, whether or not there is room.
// For a value, count is the requests that have passed as it. What was used last must be restored last.
func (t *Total) Restore(key, value []byte, count int64, usedAt time.Duration) {
	hash := tagOf(maphash.Bytes(t.seed, key))
	t.mu.Lock()
	defer t.mu.Unlock()
	known, member := t.lookUp(hash, value)
	if value == nil {
		t.charge(hash, known, member, &Request{Cost: count, Now: usedAt})
		return
	}
	r := t.charge(hash, known, member, &Request{Value: value, Cost: 1, Now: usedAt})
	t.at(r.member.number).count = count
}

// Expire forgets what has been idle for long enough, as the next Take would.
func (t *Total) Expire(now time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.expire(now)
}

// TouchAll makes everything count as used now.
func (t *Total) TouchAll(now time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for number := range t.all {
		t.at(number).usedAt = max(t.at(number).usedAt, now)
	}
}

// IsEmpty reports whether nothing is counted.
func (t *Total) IsEmpty() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.live == 0
}

// LastUse returns when a key, or a value of it, was last admitted, and whether it is still counted.
func (t *Total) LastUse(key, value []byte) (at time.Duration, counted bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	number, member := t.lookUp(tagOf(maphash.Bytes(t.seed, key)), value)
	if value != nil {
		number = member
	}
	return t.at(number).usedAt, number != 0
}

// Reissue returns a receipt for a part of what has been restored.
func (t *Total) Reissue(key, value []byte, cost int64) Receipt {
	t.mu.Lock()
	defer t.mu.Unlock()
	known, member := t.lookUp(tagOf(maphash.Bytes(t.seed, key)), value)
	if value != nil && member == 0 {
		return Receipt{}
	}
	return Receipt{cost: cost, key: t.ref(known), member: t.ref(member)}
}

// Reset implements [Engine].
func (t *Total) Reset(_ context.Context, key []byte, _ time.Duration) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	only := t.find(tagOf(maphash.Bytes(t.seed, key)))
	if key != nil && only == 0 {
		return nil
	}
	for number := range t.all {
		if key == nil || number == only || t.at(number).key == only {
			t.unlink(number)
			t.remove(number)
		}
	}
	return nil
}

func (t *Total) lookUp(hash uint64, value []byte) (key, member uint32) {
	key = t.find(hash)
	if key != 0 && value != nil {
		member = t.find(t.memberHash(t.seed, key, value))
	}
	return key, member
}

func (t *Total) charge(hash uint64, key, member uint32, req *Request) Receipt {
	if key == 0 {
		key = t.add(hash)
	}
	if member == 0 {
		t.at(key).count += req.Cost
		if req.Value != nil {
			member = t.add(t.memberHash(t.seed, key, req.Value))
			t.at(member).key = key
		}
	}
	r := Receipt{cost: req.Cost, key: t.ref(key), member: t.ref(member)}
	if member != 0 {
		t.touch(member, req.Now)
		if t.at(member).kept {
			r.cost = 0
		}
		t.at(member).count += r.cost
	}
	t.touch(key, req.Now)
	return r
}

// Keep says that a charge will never be refunded.
func (t *Total) Keep(r Receipt) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.has(r.member) {
		t.at(r.member.number).kept = true
	}
}

// Refund implements [Engine]. A value stays counted until every request that passed as it is refunded.
func (t *Total) Refund(r Receipt, _ time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	held := r.key
	if r.member.number != 0 {
		held = r.member
	}
	if t.has(held) {
		t.reduce(held.number, r.cost)
	}
}

func (t *Total) reduce(number uint32, by int64) {
	e := t.at(number)
	e.count -= by
	if e.count > 0 {
		return
	}
	key := e.key
	t.unlink(number)
	t.remove(number)
	if key != 0 {
		t.reduce(key, 1)
	}
}

func (t *Total) expire(now time.Duration) {
	for t.idle > 0 {
		oldest := t.at(0).later
		if oldest == 0 || now-t.at(oldest).usedAt < t.idle {
			return
		}
		t.reduce(oldest, t.at(oldest).count)
	}
}

// touch moves an entry to the end of the ring, or puts a new one there.
func (t *Total) touch(number uint32, now time.Duration) {
	e := t.at(number)
	ring := t.at(0)
	if t.at(e.earlier).later == number {
		t.unlink(number)
	}
	e.usedAt = max(now, t.at(ring.earlier).usedAt)
	e.earlier = ring.earlier
	e.later = 0
	t.at(ring.earlier).later = number
	ring.earlier = number
}

func (t *Total) unlink(number uint32) {
	e := t.at(number)
	t.at(e.earlier).later = e.later
	t.at(e.later).earlier = e.earlier
}

package bucket

import "time"

// bucketSet is a [RateLimiter]'s buckets: one for each key that has a rate of its own, and one for the rest.
type bucketSet struct {
	common *Bucket
	perKey map[uint64]*Bucket
}

func (t *bucketSet) of(hash uint64) *Bucket {
	if b := t.perKey[hash]; b != nil {
		return b
	}
	return t.common
}

// Configure sets the memory in bytes, the rate, and the keys that have another.
// Each key goes on owing as many tokens, and those in line go on at their new rate.
func (p *RateLimiter) Configure(size int64, rate Rate, own map[string]Rate, now time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	old := p.buckets.Load()
	next := &bucketSet{old.common.resized(size, rate, now), map[uint64]*Bucket{}}
	for key, rate := range own {
		hash := old.common.table.hash([]byte(key))
		b := old.perKey[hash]
		if b == nil || b.rate != rate {
			b = old.common.withSameSeed(0, rate)
			b.copyKey(hash, old.of(hash), now)
		}
		next.perKey[hash] = b
	}
	for hash, b := range old.perKey {
		if next.perKey[hash] == nil {
			next.common.copyKey(hash, b, now)
		}
	}
	p.buckets.Store(next)
	for hash, q := range p.queues {
		if b := next.of(hash); b != q.bucket {
			q.moveTo(b, now)
			p.admitDue(q, now)
		}
	}
}

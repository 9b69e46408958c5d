package bucket

import "time"

// bucketSet is a [RateLimiter]'s buckets: one for each key that has a rate of its own, and one for the rest.
type bucketSet struct {
	common *Bucket
	perKey map[uint64]*Bucket
}

func (s *bucketSet) of(hash uint64) *Bucket {
	if b := s.perKey[hash]; b != nil {
		return b
	}
	return s.common
}

// Configure sets the memory in bytes, the rate, and the keys that have another.
// Each key goes on owing as many tokens, and waiters go on at their new rate.
func (l *RateLimiter) Configure(size int64, rate Rate, own map[string]Rate, now time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	old := l.buckets.Load()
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
	l.buckets.Store(next)
	for hash, q := range l.queues {
		if b := next.of(hash); b != q.bucket {
			q.moveTo(b, now)
			l.admitDue(q, now)
		}
	}
}

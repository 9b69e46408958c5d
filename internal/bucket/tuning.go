package bucket

import "time"

// tuning is a [Pacer]'s buckets: one for each key that has a rate of its own, and one for the rest.
type tuning struct {
	common *Bucket
	own    map[uint64]*Bucket
}

func (t *tuning) of(hash uint64) *Bucket {
	if b := t.own[hash]; b != nil {
		return b
	}
	return t.common
}

// Tune sets the memory in bytes, the rate, and the keys that have another.
// Each key goes on owing as many tokens, and those in line go on at their new rate.
func (p *Pacer) Tune(size int64, rate Rate, own map[string]Rate, now time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	old := p.tuning.Load()
	next := &tuning{old.common.renewed(size, rate, now), map[uint64]*Bucket{}}
	for key, rate := range own {
		hash := old.common.table.hash([]byte(key))
		b := old.own[hash]
		if b == nil || b.rate != rate {
			b = old.common.sibling(0, rate)
			b.adopt(hash, old.of(hash), now)
		}
		next.own[hash] = b
	}
	for hash, b := range old.own {
		if next.own[hash] == nil {
			next.common.adopt(hash, b, now)
		}
	}
	p.tuning.Store(next)
	for hash, q := range p.queues {
		if b := next.of(hash); b != q.bucket {
			q.moveTo(b, now)
			p.advance(q, now)
		}
	}
}

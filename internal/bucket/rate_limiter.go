package bucket

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// AfterFunc calls ring with the time, on another goroutine, after a delay and unless stop comes first.
type AfterFunc func(after time.Duration, ring func(now time.Duration)) (stop func() bool)

// RateLimiter is a token or leaky bucket as an [Engine]. Those whom it delays stand
// in line, so that when one leaves the rest move up, and no turn goes unused.
// Only joining and leaving a line take a lock.
type RateLimiter struct {
	leaky     bool
	afterFunc AfterFunc
	buckets   atomic.Pointer[bucketSet]

	mu     sync.Mutex
	queues map[uint64]*rateQueue
}

// NewRateLimiter returns an empty pacer, which [RateLimiter.Tune] must give its size and rate.
func NewRateLimiter(leaky bool, afterFunc AfterFunc) *RateLimiter {
	p := &RateLimiter{leaky: leaky, afterFunc: afterFunc, queues: map[uint64]*rateQueue{}}
	p.buckets.Store(&bucketSet{common: New(0, Rate{1, time.Second})})
	return p
}

// rule is for a's capacity. By default a token bucket delays nobody, and a leaky one all that fit.
func (p *RateLimiter) rule(b *Bucket, a *Request) (Rule, error) {
	if !p.leaky {
		return b.Token(a.Max, a.MaxWait)
	}
	rule, err := b.Leaky(a.Max, a.Undelayed)
	if a.MaxWait >= 0 {
		rule = b.Within(rule, a.MaxWait)
	}
	return rule, err
}

// Take implements [Engine].
func (p *RateLimiter) Take(a Request) Decision {
	t := p.buckets.Load()
	hash := t.common.table.hash(a.Key)
	b := t.of(hash)
	rule, err := p.rule(b, &a)
	if err != nil {
		return Decision{}
	}
	nowTicks := b.ticksIn(a.Now)
	immediate := rule
	if a.Caller != nil {
		immediate.maxAhead = rule.undelayed
	}
	v := b.take(hash, nowTicks, a.Cost, immediate)
	charge, _ := b.ticksOf(a.Cost)
	r := Receipt{hash: hash, cost: charge, rule: rule, bucket: b}
	if v.OK || v.Wait == 0 || immediate == rule {
		return p.decision(a.Max, nowTicks, v, r)
	}
	bound := rule.undelayed
	if rule.prepaid {
		bound -= charge
	}
	if over := v.drainedAt - nowTicks - bound - (rule.maxAhead - rule.undelayed); over > 0 {
		v.Wait = b.timeOf(over)
		return p.decision(a.Max, nowTicks, v, r)
	}

	urgent := a.Caller.Urgent()
	p.mu.Lock()
	if p.buckets.Load() != t {
		p.mu.Unlock()
		return p.Take(a)
	}
	defer p.mu.Unlock()
	v = b.take(hash, nowTicks, a.Cost, rule)
	if v.OK && v.Wait > 0 {
		if p.queues[hash] == nil {
			p.queues[hash] = &rateQueue{hash: hash, bucket: b}
		}
		q := p.queues[hash]
		q.queued += charge
		q.served = max(q.served, v.drainedAt-q.queued)
		r.waiter = q.join(urgent, charge, bound)
		if q.first() == r.waiter {
			p.admitDue(q, a.Now)
		}
	}
	return p.decision(a.Max, nowTicks, v, r)
}

func (p *RateLimiter) decision(capacity, nowTicks int64, v Result, r Receipt) Decision {
	b := r.bucket
	owed := max(v.drainedAt-nowTicks, 0)
	remaining := capacity - (owed+b.perToken-1)/b.perToken
	if p.leaky && owed > 0 {
		remaining++ // the one that has gone takes no room
	}
	r.at = v.drainedAt
	return Decision{
		OK: v.OK, Wait: v.Wait, Remaining: max(remaining, 0), Reset: b.timeOf(owed), Excess: v.Excess, Receipt: r,
	}
}

// Refund implements [Engine].
func (p *RateLimiter) Refund(r Receipt, now time.Duration) {
	if w := r.waiter; w != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		r.at = w.at
		if w.waiting() {
			p.withdraw(p.queues[r.hash], w, now)
			return
		}
	}
	r.bucket.refund(r.hash, r.bucket.ticksIn(now), r.cost, r.at, r.rule)
}

// Reset implements [Engine]. Those in line keep their places.
func (p *RateLimiter) Reset(_ context.Context, key []byte, now time.Duration) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := p.buckets.Load()
	forget := func(hash uint64) {
		b := t.of(hash)
		q := p.queues[hash]
		if q == nil {
			b.table.update(hash, func(int64) int64 { return 0 })
			return
		}
		q.served = b.ticksIn(now)
		b.table.update(hash, func(int64) int64 { return q.served + q.queued })
		p.admitDue(q, now)
	}
	if key != nil {
		forget(t.common.table.hash(key))
		return nil
	}
	for hash := range t.common.table.all() {
		if t.perKey[hash] == nil {
			forget(hash)
		}
	}
	for hash := range t.perKey {
		forget(hash)
	}
	return nil
}

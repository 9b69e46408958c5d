package bucket

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// AfterFunc calls f with the time, on another goroutine, after a delay and unless stop comes first.
type AfterFunc func(after time.Duration, f func(now time.Duration)) (stop func() bool)

// RateLimiter is a token or leaky bucket as an [Engine]. The requests that it delays wait in a queue, and are
// not each told a time. So when one leaves the rest move up, and none of the rate goes unused.
// Only joining and leaving a queue take a lock.
type RateLimiter struct {
	leaky     bool
	afterFunc AfterFunc
	buckets   atomic.Pointer[bucketSet]

	mu     sync.Mutex
	queues map[uint64]*rateQueue
}

// NewRateLimiter returns an empty limiter, which [RateLimiter.Configure] must give its size and rate.
func NewRateLimiter(leaky bool, afterFunc AfterFunc) *RateLimiter {
	l := &RateLimiter{leaky: leaky, afterFunc: afterFunc, queues: map[uint64]*rateQueue{}}
	l.buckets.Store(&bucketSet{common: New(0, Rate{1, time.Second})})
	return l
}

// rule is for the request's capacity. By default a token bucket delays nobody, and a leaky one all that fit.
func (l *RateLimiter) rule(b *Bucket, req *Request) (Rule, error) {
	if !l.leaky {
		return b.Token(req.Max, req.MaxWait)
	}
	rule, err := b.Leaky(req.Max, req.Undelayed)
	if req.MaxWait >= 0 {
		rule = b.Within(rule, req.MaxWait)
	}
	return rule, err
}

// Take implements [Engine].
func (l *RateLimiter) Take(req Request) Decision {
	current := l.buckets.Load()
	hash := current.common.table.hash(req.Key)
	b := current.of(hash)
	rule, err := l.rule(b, &req)
	if err != nil {
		return Decision{}
	}
	nowTicks := b.ticksIn(req.Now)
	immediate := rule
	if req.Caller != nil {
		immediate.maxAhead = rule.undelayed
	}
	// Most requests pass or are refused at once, so the first try takes no lock and allows no delay.
	result := b.take(hash, nowTicks, req.Cost, immediate)
	charge, _ := b.ticksOf(req.Cost)
	r := Receipt{hash: hash, cost: charge, rule: rule, bucket: b}
	if result.OK || result.Wait == 0 || immediate == rule {
		return l.decision(req.Max, nowTicks, result, r)
	}
	// It would have to wait. A flood that finds the queue full is still refused without the lock.
	bound := rule.undelayed
	if rule.prepaid {
		bound -= charge
	}
	if over := result.drainedAt - nowTicks - bound - (rule.maxAhead - rule.undelayed); over > 0 {
		result.Wait = b.timeOf(over)
		return l.decision(req.Max, nowTicks, result, r)
	}

	level := req.Caller.Priority()
	l.mu.Lock()
	if l.buckets.Load() != current { // Configure has replaced the buckets
		l.mu.Unlock()
		return l.Take(req)
	}
	defer l.mu.Unlock()
	result = b.take(hash, nowTicks, req.Cost, rule)
	if result.OK && result.Wait > 0 {
		if l.queues[hash] == nil {
			l.queues[hash] = &rateQueue{hash: hash, bucket: b}
		}
		q := l.queues[hash]
		q.queued += charge
		q.served = max(q.served, result.drainedAt-q.queued)
		r.waiter = q.join(level, charge, bound)
		if q.first() == r.waiter {
			l.admitDue(q, req.Now)
		}
	}
	return l.decision(req.Max, nowTicks, result, r)
}

func (l *RateLimiter) decision(capacity, nowTicks int64, result Result, r Receipt) Decision {
	b := r.bucket
	owed := max(result.drainedAt-nowTicks, 0)
	remaining := capacity - (owed+b.perToken-1)/b.perToken
	if l.leaky && owed > 0 {
		remaining++ // the one that has gone takes no room
	}
	r.at = result.drainedAt
	return Decision{
		OK: result.OK, Wait: result.Wait, Remaining: max(remaining, 0), Reset: b.timeOf(owed),
		Excess: result.Excess, Receipt: r,
	}
}

// Refund implements [Engine].
func (l *RateLimiter) Refund(r Receipt, now time.Duration) {
	if w := r.waiter; w != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		r.at = w.at
		if w.waiting() {
			l.withdraw(l.queues[r.hash], w, now)
			return
		}
	}
	r.bucket.refund(r.hash, r.bucket.ticksIn(now), r.cost, r.at, r.rule)
}

// Reset implements [Engine]. Waiters keep their positions.
func (l *RateLimiter) Reset(_ context.Context, key []byte, now time.Duration) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	current := l.buckets.Load()
	forget := func(hash uint64) {
		b := current.of(hash)
		q := l.queues[hash]
		if q == nil {
			b.table.update(hash, func(int64) int64 { return 0 })
			return
		}
		q.served = b.ticksIn(now)
		b.table.update(hash, func(int64) int64 { return q.served + q.queued })
		l.admitDue(q, now)
	}
	if key != nil {
		forget(current.common.table.hash(key))
		return nil
	}
	for hash := range current.common.table.all() {
		if current.perKey[hash] == nil {
			forget(hash)
		}
	}
	for hash := range current.perKey {
		forget(hash)
	}
	return nil
}

package bucket

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// Alarm calls ring with the time, on another goroutine, after a delay and unless stop comes first.
type Alarm func(after time.Duration, ring func(now time.Duration)) (stop func() bool)

// Pacer is a token or leaky bucket as an [Engine]. Those whom it delays stand
// in line, so that when one leaves the rest move up, and no turn goes unused.
// Only joining and leaving a line take a lock.
type Pacer struct {
	leaky  bool
	alarm  Alarm
	tuning atomic.Pointer[tuning]

	mu     sync.Mutex
	queues map[uint64]*queue
}

// NewPacer returns an empty pacer, which [Pacer.Tune] must give its size and rate.
func NewPacer(leaky bool, alarm Alarm) *Pacer {
	p := &Pacer{leaky: leaky, alarm: alarm, queues: map[uint64]*queue{}}
	p.tuning.Store(&tuning{common: New(0, Rate{1, time.Second})})
	return p
}

// rule is for a's capacity. By default a token bucket delays nobody, and a leaky one all that fit.
func (p *Pacer) rule(b *Bucket, a *Ask) (Rule, error) {
	if !p.leaky {
		return b.Token(a.Max, a.Patience)
	}
	rule, err := b.Leaky(a.Max, a.Undelayed)
	if a.Patience >= 0 {
		rule = b.Within(rule, a.Patience)
	}
	return rule, err
}

// Take implements [Engine].
func (p *Pacer) Take(a Ask) Grant {
	t := p.tuning.Load()
	hash := t.common.table.hash(a.Key)
	b := t.of(hash)
	rule, err := p.rule(b, &a)
	if err != nil {
		return Grant{}
	}
	present, prompt := b.ticksIn(a.Now), rule
	if a.Caller != nil {
		prompt.most = rule.free
	}
	v := b.take(hash, present, a.Cost, prompt)
	charge, _ := b.ticksOf(a.Cost)
	r := Receipt{hash: hash, cost: charge, rule: rule, bucket: b}
	if v.OK || v.Wait == 0 || prompt == rule {
		return p.grant(a.Max, present, v, r)
	}
	bound := rule.free
	if rule.prepaid {
		bound -= charge
	}
	if over := v.restAt - present - bound - (rule.most - rule.free); over > 0 {
		v.Wait = b.timeOf(over)
		return p.grant(a.Max, present, v, r)
	}

	urgent := a.Caller.Urgent()
	if p.mu.Lock(); p.tuning.Load() != t {
		p.mu.Unlock()
		return p.Take(a)
	}
	defer p.mu.Unlock()
	if v = b.take(hash, present, a.Cost, rule); v.OK && v.Wait > 0 {
		if p.queues[hash] == nil {
			p.queues[hash] = &queue{hash: hash, bucket: b}
		}
		q := p.queues[hash]
		q.booked += charge
		q.served = max(q.served, v.restAt-q.booked)
		if r.waiter = q.join(urgent, charge, bound); q.first() == r.waiter {
			p.advance(q, a.Now)
		}
	}
	return p.grant(a.Max, present, v, r)
}

func (p *Pacer) grant(capacity, present int64, v Verdict, r Receipt) Grant {
	b, owed := r.bucket, max(v.restAt-present, 0)
	remaining := capacity - (owed+b.perToken-1)/b.perToken
	if p.leaky && owed > 0 {
		remaining++ // the one that has gone takes no room
	}
	r.at = v.restAt
	return Grant{OK: v.OK, Wait: v.Wait, Remaining: max(remaining, 0), Reset: b.timeOf(owed), Excess: v.Excess, Receipt: r}
}

// Refund implements [Engine].
func (p *Pacer) Refund(r Receipt, now time.Duration) {
	if w := r.waiter; w != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		if r.at = w.at; w.waiting() {
			p.withdraw(p.queues[r.hash], w, now)
			return
		}
	}
	r.bucket.refund(r.hash, r.bucket.ticksIn(now), r.cost, r.at, r.rule)
}

// Reset implements [Engine]. Those in line keep their places.
func (p *Pacer) Reset(_ context.Context, key []byte, now time.Duration) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := p.tuning.Load()
	forget := func(hash uint64) {
		b, q := t.of(hash), p.queues[hash]
		if q == nil {
			b.table.update(hash, func(int64) int64 { return 0 })
			return
		}
		q.served = b.ticksIn(now)
		b.table.update(hash, func(int64) int64 { return q.served + q.booked })
		p.advance(q, now)
	}
	if key != nil {
		forget(t.common.table.hash(key))
		return nil
	}
	for hash := range t.common.table.all() {
		if t.own[hash] == nil {
			forget(hash)
		}
	}
	for hash := range t.own {
		forget(hash)
	}
	return nil
}

package redislimit

import (
	"hash/maphash"
	"time"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/limits/durable"
	"github.com/edge/edge/internal/storage/redis"
)

// minBatch, in requests, keeps small quotas exact: those of under 80 a second.
const minBatch = 4

// takeShared answers from the node's memory if it can, and else from the store.
func (l *Limiter) takeShared(a bucket.Request) (bucket.Decision, error) {
	if !l.Store.Healthy() {
		return bucket.Decision{}, redis.ErrUnavailable
	}
	s := l.lockSlot(&a)
	defer s.unlock()
	for {
		if le := s.lease; le != nil && a.Now < le.expires && a.Cost <= le.units-le.used {
			return le.draw(&a), nil
		}
		if g, held := l.cachedDecision(s, &a); held {
			return g, nil
		}
		flight := s.flight
		if flight == nil {
			return l.call(s, a)
		}
		s.Unlock()
		<-flight
		s.Lock()
		a.Now = l.Now()
	}
}

// call unlocks the slot meanwhile. If one answer is likely to serve many, the others wait for it.
func (l *Limiter) call(s *slot, a bucket.Request) (bucket.Decision, error) {
	le := &lease{slot: s, hash: s.hash, key: l.keyOf(durable.DigestOf(a.Key)), ttl: 2 * demandSpan, since: a.Now}
	wanted := a.Cost
	if batch := l.maxBatch(&a); s.isBusy() && batch/minBatch >= a.Cost {
		wanted = min(max(s.now.units, s.earlier.units), batch)
	}
	if wanted > a.Cost || s.refusals >= exactRefusals && !l.Distinct {
		flight := make(chan struct{})
		s.flight = flight
		defer func() {
			s.flight = nil
			close(flight)
		}()
	}
	l.planMemberFetch(s, le, a.Now)
	r, err := func() (reply, error) {
		s.Unlock()
		defer s.Lock()
		return l.take(&a, le, wanted)
	}()
	if err != nil {
		return bucket.Decision{}, err
	}
	a.Now = l.Now()
	le.begin(&r, a.Now)
	if r.units == 0 {
		s.refusals++
		l.storeMembers(s, &r)
		l.cacheRefusal(s, &a, &r, wanted > a.Cost)
		return bucket.Decision{Wait: r.wait, Remaining: r.remaining, Reset: r.reset, Excess: r.owed}, nil
	}
	g := le.draw(&a)
	if g.Remaining > 0 {
		s.refusals = 0
	}
	if le.used < le.units {
		l.shareLease(le, a.Now)
	}
	if le.short && l.Algorithm != bucket.Fixed {
		r.wait = minRefusalTTL // for more to gather
		l.cacheRefusal(s, &a, &r, true)
	}
	return g, nil
}

// cacheRefusal has the node itself refuse the key for a while, if it has been asked for often enough.
func (l *Limiter) cacheRefusal(s *slot, a *bucket.Request, r *reply, batching bool) {
	var length time.Duration
	if s.refusals > exactRefusals {
		length = min(minRefusalTTL<<min(s.refusals-exactRefusals-1, 10), maxRefusalTTL)
	}
	switch l.Algorithm { // which another node's request may free at any moment
	case bucket.Concurrent:
		length = min(length, minRefusalTTL)
	case bucket.Totalled:
		length = min(length, maxRefusalTTL/4)
	}
	if batching {
		length = max(length, minRefusalTTL)
	}
	s.refusal = cachedRefusal{
		params: paramsOf(a), cost: a.Cost, remaining: r.remaining, resetAt: a.Now + r.reset, excess: r.owed,
		value: maphash.Bytes(l.seed, a.Value), allNonMembers: s.members != nil && s.members.version == r.mark,
	}
	if wait := r.wait; wait > 0 {
		if batching && l.Algorithm != bucket.Fixed {
			wait = max(wait, minRefusalTTL)
		}
		s.refusal.retryAt = a.Now + wait
		length = min(length, wait)
	}
	s.refusal.until = a.Now + length
}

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

// takeShared answers from the key cache if it can, and else from the store.
func (l *Limiter) takeShared(req bucket.Request) (bucket.Decision, error) {
	if !l.Store.Healthy() {
		return bucket.Decision{}, redis.ErrUnavailable
	}
	s := l.lockSlot(&req)
	defer s.unlock()
	for {
		if le := s.lease; le != nil && req.Now < le.expires && req.Cost <= le.units-le.used {
			return le.draw(&req), nil
		}
		if d, held := l.cachedDecision(s, &req); held {
			return d, nil
		}
		flight := s.flight
		if flight == nil {
			return l.call(s, req)
		}
		s.Unlock()
		<-flight
		s.Lock()
		req.Now = l.Now()
	}
}

// call unlocks the slot meanwhile. If one answer is likely to serve many, the others wait for it.
func (l *Limiter) call(s *slot, req bucket.Request) (bucket.Decision, error) {
	le := &lease{slot: s, hash: s.hash, key: l.keyOf(durable.DigestOf(req.Key)), ttl: 2 * demandSpan, since: req.Now}
	wanted := req.Cost
	if batch := l.maxBatch(&req); s.isBusy() && batch/minBatch >= req.Cost {
		wanted = min(max(s.now.units, s.earlier.units), batch)
	}
	if wanted > req.Cost || s.refusals >= exactRefusals && !l.Distinct {
		flight := make(chan struct{})
		s.flight = flight
		defer func() {
			s.flight = nil
			close(flight)
		}()
	}
	l.planMemberFetch(s, le, req.Now)
	r, err := func() (reply, error) {
		s.Unlock()
		defer s.Lock()
		return l.take(&req, le, wanted)
	}()
	if err != nil {
		return bucket.Decision{}, err
	}
	req.Now = l.Now()
	le.begin(&r, req.Now)
	if r.units == 0 {
		s.refusals++
		l.storeMembers(s, &r)
		l.cacheRefusal(s, &req, &r, wanted > req.Cost)
		d := bucket.Decision{Unknown: r.unknown, Wait: r.wait, Remaining: r.remaining, Reset: r.reset, Excess: r.owed}
		d.Extra = r.cause
		return d, nil
	}
	d := le.draw(&req)
	if d.Remaining > 0 {
		s.refusals = 0
	}
	if le.used < le.units {
		l.shareLease(le, req.Now)
	}
	if le.short && l.Algorithm != bucket.Fixed {
		r.wait = minRefusalTTL // for more to gather
		l.cacheRefusal(s, &req, &r, true)
	}
	return d, nil
}

// cacheRefusal has the node itself refuse the key for a while, if it has been asked for often enough.
func (l *Limiter) cacheRefusal(s *slot, req *bucket.Request, r *reply, batching bool) {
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
		params: paramsOf(req), cost: req.Cost, remaining: r.remaining, resetAt: req.Now + r.reset, excess: r.owed,
		value: maphash.Bytes(l.seed, req.Value), allNonMembers: s.members != nil && s.members.version == r.mark,
		unknown: r.unknown,
	}
	if wait := r.wait; wait > 0 {
		if batching && l.Algorithm != bucket.Fixed {
			wait = max(wait, minRefusalTTL)
		}
		s.refusal.retryAt = req.Now + wait
		length = min(length, wait)
	}
	s.refusal.until = req.Now + length
}

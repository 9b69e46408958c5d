package quota

import (
	"hash/maphash"
	"time"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/redis"
	"github.com/edge/edge/internal/stock"
)

// smallestBatch, in requests, keeps small quotas exact: those of under 80 a second.
const smallestBatch = 4

// takeShared answers from the node's memory if it can, and else from the store.
func (l *Limit) takeShared(a bucket.Ask) (bucket.Grant, error) {
	if !l.Store.Healthy() {
		return bucket.Grant{}, redis.ErrUnavailable
	}
	s := l.enter(&a)
	defer s.leave()
	for {
		if le := s.lease; le != nil && a.Now < le.expires && a.Cost <= le.units-le.used {
			return le.draw(&a), nil
		}
		if g, held := l.held(s, &a); held {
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
func (l *Limit) call(s *slot, a bucket.Ask) (bucket.Grant, error) {
	le := &lease{slot: s, hash: s.hash, key: l.keyOf(stock.DigestOf(a.Key)), life: 2 * span, since: a.Now}
	wanted := a.Cost
	if batch := l.batch(&a); s.isBusy() && batch/smallestBatch >= a.Cost {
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
	l.planRoster(s, le, a.Now)
	r, err := func() (reply, error) {
		s.Unlock()
		defer s.Lock()
		return l.take(&a, le, wanted)
	}()
	if err != nil {
		return bucket.Grant{}, err
	}
	a.Now = l.Now()
	le.begin(&r, a.Now)
	if r.units == 0 {
		s.refusals++
		l.noteRoster(s, &r)
		l.refuse(s, &a, &r, wanted > a.Cost)
		return bucket.Grant{Wait: r.wait, Remaining: r.remaining, Reset: r.reset, Excess: r.owed}, nil
	}
	g := le.draw(&a)
	if g.Remaining > 0 {
		s.refusals = 0
	}
	if le.used < le.units {
		l.lend(le, a.Now)
	}
	if le.short && l.Algorithm != bucket.Fixed {
		r.wait = shortestHold // for more to gather
		l.refuse(s, &a, &r, true)
	}
	return g, nil
}

// refuse has the node itself refuse the key for a while, if it has been asked for often enough.
func (l *Limit) refuse(s *slot, a *bucket.Ask, r *reply, batching bool) {
	var length time.Duration
	if s.refusals > exactRefusals {
		length = min(shortestHold<<min(s.refusals-exactRefusals-1, 10), longestHold)
	}
	switch l.Algorithm { // which another node's request may free at any moment
	case bucket.Concurrent:
		length = min(length, shortestHold)
	case bucket.Totalled:
		length = min(length, longestHold/4)
	}
	if batching {
		length = max(length, shortestHold)
	}
	s.hold = hold{
		terms: termsOf(a), cost: a.Cost, remaining: r.remaining, resetAt: a.Now + r.reset, excess: r.owed,
		value: maphash.Bytes(l.seed, a.Value), allStrangers: s.roster != nil && s.roster.version == r.mark,
	}
	if wait := r.wait; wait > 0 {
		if batching && l.Algorithm != bucket.Fixed {
			wait = max(wait, shortestHold)
		}
		s.hold.retryAt, length = a.Now+wait, min(length, wait)
	}
	s.hold.until = a.Now + length
}

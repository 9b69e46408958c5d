package waitingroom

import (
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/edge/edge/internal/storage/redis"
)

// firstProvisional is above the numbers of a line, and keeps a provisional one exact in Lua.
const firstProvisional = 1 << 52

// redisBackend is a backend on Redis. The node remembers whom it has let in, to spare
// Redis most of their requests, and to go on without it.
type redisBackend struct {
	redisBatcher

	recentMu sync.Mutex
	recent   seats
	granted  places // while Redis was away
}

func newRedisBackend(store *redis.Store, name string) *redisBackend {
	b := new(redisBackend)
	b.init(store, name)
	return b
}

// slack is how long a visitor inside goes unreported. Redis holds each seat so much longer.
func slack(session time.Duration) time.Duration { return min(session/20, 5*time.Second) }

func (b *redisBackend) admit(now time.Time, p params, opened *signer, v visit) (admission, error) {
	var until, reportedUntil time.Time
	if v.kind == numbered || v.kind == provisional {
		b.recentMu.Lock()
		until = b.recent.until(v.number)
		reportedUntil = b.recent.clientUntil(v.number, v.client)
		b.recentMu.Unlock()
	}
	if reportedUntil.Sub(now) > p.session {
		return admission{ticket: v.ticket, admitted: true, counts: b.lastCounts()}, nil
	}
	inTime := v.stamp > uint64(now.Unix())
	known := standing{vouched: until.After(now) || v.kind == provisional && inTime, late: v.kind == numbered && inTime}
	p = p.withSlack()
	s, err := b.submit(p, opened, v, known)
	if errors.Is(err, errRekeyed) {
		return s, err
	}
	b.recentMu.Lock()
	defer b.recentMu.Unlock()
	if err != nil {
		s = b.admitLocally(now, p, v, known.vouched)
	}
	if s.admitted && !s.onTrial && s.ticket.kind != noTicket && b.recent.len() < MaxActive {
		b.recent.use(s.ticket.number, v.client, now, p)
	}
	return s, nil
}

func (p params) withSlack() params {
	p.session += slack(p.session)
	return p
}

// admitLocally decides without Redis. Those who were called are let in, and waiters keep their numbers.
// Under on_error=local the node also gives out its share of the seats, to waiters before newcomers.
func (b *redisBackend) admitLocally(now time.Time, p params, v visit, vouched bool) admission {
	s := admission{ticket: v.ticket, counts: b.lastCounts()}
	if v.kind == invited || b.recent.isCrowded(v.number, v.client, now, p) {
		s.ticket = ticket{}
		vouched = false
	}
	if v.kind == provisional && vouched {
		s.ticket.stamp = uint64(now.Add(p.session).Unix()) + 1
	}
	s.admitted = vouched || s.ticket.kind == numbered && v.number < s.counts.Front
	store := p.store
	if s.admitted || v.kind == observer || now.Before(p.opens) || store.OnError == redis.Deny {
		return s
	}
	switch hasShare := b.recent.len() < (p.active+store.Nodes()-1)/store.Nodes(); {
	case store.OnError == redis.Allow:
		s.admitted = true
	case hasShare && (s.ticket.kind == numbered || s.counts.waiting() == 0):
		b.grant(now, p, v, &s)
	}
	return s
}

// grant gives a provisional seat, unless the visitor's network has its fill of them.
func (b *redisBackend) grant(now time.Time, p params, v visit, s *admission) {
	held := len(b.granted.held(v.network, func(t ticket) bool { return b.recent.has(t.number) }))
	if !p.allows(held) || v.kind == noTicket && !p.allowsTrial(held) {
		return
	}
	s.admitted = true
	s.onTrial = v.kind == noTicket
	until := now.Add(p.session)
	if s.onTrial {
		until = now.Add(p.trial())
	}
	s.ticket = ticket{provisional, firstProvisional + rand.Uint64N(firstProvisional), uint64(until.Unix()) + 1}
	b.recent.hold(s.ticket.number, until)
	b.granted.add(p, v.network, place{ticket: s.ticket})
}

func (b *redisBackend) tick(now time.Time, p params) (counters, error) {
	b.recentMu.Lock()
	b.recent.expire(now, func(uint64) {})
	if b.recent.len() == 0 {
		b.granted = nil
	}
	b.recentMu.Unlock()
	s, err := b.submit(p.withSlack(), b.signer(), observing, standing{})
	if errors.Is(err, errRekeyed) {
		s, err = b.submit(p.withSlack(), b.signer(), observing, standing{})
	}
	if err != nil {
		return b.lastCounts(), err
	}
	return s.counts, nil
}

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
}

func newRedisBackend(store *redis.Store, name string) *redisBackend {
	b := new(redisBackend)
	b.init(store, name)
	return b
}

// slack is how long a visitor inside goes unreported. Redis holds each seat so much longer.
func slack(session time.Duration) time.Duration { return min(session/20, 5*time.Second) }

func (b *redisBackend) admit(now time.Time, p params, opened *signer, presented ticket) (admission, error) {
	var until time.Time
	if presented.kind == numbered || presented.kind == provisional {
		b.recentMu.Lock()
		until = b.recent.until(presented.number)
		b.recentMu.Unlock()
	}
	if until.Sub(now) > p.session {
		return admission{presented, true, b.lastCounts()}, nil
	}
	vouched := until.After(now) || presented.kind == provisional && presented.stamp > uint64(now.Unix())
	p = p.withSlack()
	s, err := b.submit(p, opened, presented, vouched)
	if errors.Is(err, errRekeyed) {
		return s, err
	} else if err != nil {
		s = b.admitLocally(now, p, presented, vouched)
	}
	if s.admitted && s.ticket.kind != noTicket {
		b.recentMu.Lock()
		if b.recent.len() < MaxActive {
			b.recent.hold(s.ticket.number, now.Add(p.session))
		}
		b.recentMu.Unlock()
	}
	return s, nil
}

func (p params) withSlack() params {
	p.session += slack(p.session)
	return p
}

// admitLocally decides without Redis. Those who were called are let in, and waiters keep their numbers.
// Under on_error=local the node also gives out its share of the seats, to waiters before newcomers.
func (b *redisBackend) admitLocally(now time.Time, p params, presented ticket, vouched bool) admission {
	s := admission{ticket: presented, counts: b.lastCounts()}
	store := p.store
	expiry := uint64(now.Add(p.session).Unix()) + 1
	if presented.kind == provisional && vouched {
		s.ticket.stamp = expiry
	}
	s.admitted = vouched || presented.kind == numbered && presented.number < s.counts.Front
	if s.admitted || presented.kind == observer || now.Before(p.opens) || store.OnError == redis.Deny {
		return s
	}
	granted := ticket{provisional, firstProvisional + rand.Uint64N(firstProvisional), expiry}
	b.recentMu.Lock()
	defer b.recentMu.Unlock()
	switch hasShare := b.recent.len() < (p.active+store.Nodes()-1)/store.Nodes(); {
	case store.OnError == redis.Allow:
		s.admitted = true
	case hasShare && (presented.kind == numbered || s.counts.waiting() == 0):
		s.ticket = granted
		s.admitted = true
		b.recent.hold(granted.number, now.Add(p.session))
	}
	return s
}

func (b *redisBackend) tick(now time.Time, p params) (counters, error) {
	b.recentMu.Lock()
	b.recent.expire(now, func(uint64) {})
	b.recentMu.Unlock()
	s, err := b.submit(p.withSlack(), b.signer(), ticket{kind: observer}, false)
	if errors.Is(err, errRekeyed) {
		s, err = b.submit(p.withSlack(), b.signer(), ticket{kind: observer}, false)
	}
	if err != nil {
		return b.lastCounts(), err
	}
	return s.counts, nil
}

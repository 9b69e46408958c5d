package waitingroom

import (
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/edge/edge/internal/storage/redis"
)

// firstProvisional is above the numbers of a line, and keeps a guest's exact in Lua.
const firstProvisional = 1 << 52

// redisBackend is a hall on Redis. The node remembers whom it has let in, to spare
// Redis most of their requests, and to go on without it.
type redisBackend struct {
	redisBatcher

	recentMu sync.Mutex
	recent   seats
}

func newRedisBackend(store *redis.Store, name string) *redisBackend {
	h := new(redisBackend)
	h.init(store, name)
	return h
}

// slack is how long a visitor inside goes unreported. Redis holds each seat so much longer.
func slack(session time.Duration) time.Duration { return min(session/20, 5*time.Second) }

func (h *redisBackend) admit(now time.Time, t params, opened *signer, presented ticket) (admission, error) {
	var until time.Time
	if presented.kind == numbered || presented.kind == provisional {
		h.recentMu.Lock()
		until = h.recent.until(presented.number)
		h.recentMu.Unlock()
	}
	if until.Sub(now) > t.session {
		return admission{presented, true, h.lastCounts()}, nil
	}
	vouched := until.After(now) || presented.kind == provisional && presented.stamp > uint64(now.Unix())
	t = t.withSlack()
	s, err := h.submit(t, opened, presented, vouched)
	if errors.Is(err, errRekeyed) {
		return s, err
	} else if err != nil {
		s = h.admitLocally(now, t, presented, vouched)
	}
	if s.admitted && s.ticket.kind != noTicket {
		h.recentMu.Lock()
		if h.recent.len() < MaxActive {
			h.recent.hold(s.ticket.number, now.Add(t.session))
		}
		h.recentMu.Unlock()
	}
	return s, nil
}

func (t params) withSlack() params {
	t.session += slack(t.session)
	return t
}

// admitLocally decides without Redis. Those who were called are let in, and waiters keep their numbers.
// Under on_error=local the node also gives out its share of the seats, to waiters before newcomers.
func (h *redisBackend) admitLocally(now time.Time, t params, presented ticket, vouched bool) admission {
	s := admission{ticket: presented, counts: h.lastCounts()}
	store := t.store
	expiry := uint64(now.Add(t.session).Unix()) + 1
	if presented.kind == provisional && vouched {
		s.ticket.stamp = expiry
	}
	s.admitted = vouched || presented.kind == numbered && presented.number < s.counts.Front
	if s.admitted || presented.kind == observer || now.Before(t.opens) || store.OnError == redis.Deny {
		return s
	}
	granted := ticket{provisional, firstProvisional + rand.Uint64N(firstProvisional), expiry}
	h.recentMu.Lock()
	defer h.recentMu.Unlock()
	switch hasShare := h.recent.len() < (t.active+store.Nodes()-1)/store.Nodes(); {
	case store.OnError == redis.Allow:
		s.admitted = true
	case hasShare && (presented.kind == numbered || s.counts.waiting() == 0):
		s.ticket = granted
		s.admitted = true
		h.recent.hold(granted.number, now.Add(t.session))
	}
	return s
}

func (h *redisBackend) tick(now time.Time, t params) (counters, error) {
	h.recentMu.Lock()
	h.recent.expire(now, func(uint64) {})
	h.recentMu.Unlock()
	s, err := h.submit(t.withSlack(), h.signer(), ticket{kind: observer}, false)
	if errors.Is(err, errRekeyed) {
		s, err = h.submit(t.withSlack(), h.signer(), ticket{kind: observer}, false)
	}
	if err != nil {
		return h.lastCounts(), err
	}
	return s.counts, nil
}

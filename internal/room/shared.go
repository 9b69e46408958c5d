package room

import (
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/edge/edge/internal/redis"
)

// firstGuest is above the numbers of a line, and keeps a guest's exact in Lua.
const firstGuest = 1 << 52

// shared is a hall on Redis. The node remembers whom it has let in, to spare
// Redis most of their requests, and to go on without it.
type shared struct {
	rounds

	recentMu sync.Mutex
	recent   seats
}

func newShared(store *redis.Store, name string) *shared {
	h := new(shared)
	h.init(store, name)
	return h
}

// slack is how long a visitor inside goes unreported. Redis holds each seat so much longer.
func slack(session time.Duration) time.Duration { return min(session/20, 5*time.Second) }

func (h *shared) visit(now time.Time, t terms, opened *signer, presented ticket) (standing, error) {
	var until time.Time
	if presented.kind == numbered || presented.kind == guest {
		h.recentMu.Lock()
		until = h.recent.until(presented.number)
		h.recentMu.Unlock()
	}
	if until.Sub(now) > t.session {
		return standing{presented, true, h.known()}, nil
	}
	vouched := until.After(now) || presented.kind == guest && presented.stamp > uint64(now.Unix())
	t = t.withSlack()
	s, err := h.ask(t, opened, presented, vouched)
	if errors.Is(err, errRekeyed) {
		return s, err
	} else if err != nil {
		s = h.standIn(now, t, presented, vouched)
	}
	if s.admitted && s.ticket.kind != blank {
		h.recentMu.Lock()
		if h.recent.len() < MostActive {
			h.recent.hold(s.ticket.number, now.Add(t.session))
		}
		h.recentMu.Unlock()
	}
	return s, nil
}

func (t terms) withSlack() terms {
	t.session += slack(t.session)
	return t
}

// standIn decides without Redis. Those who were called are let in, and waiters keep their numbers.
// Under on_error=local the node also gives out its share of the seats, to waiters before newcomers.
func (h *shared) standIn(now time.Time, t terms, presented ticket, vouched bool) standing {
	s, store := standing{ticket: presented, tally: h.known()}, t.store
	expiry := uint64(now.Add(t.session).Unix()) + 1
	if presented.kind == guest && vouched {
		s.ticket.stamp = expiry
	}
	s.admitted = vouched || presented.kind == numbered && presented.number < s.tally.Front
	if s.admitted || presented.kind == onlooker || now.Before(t.opens) || store.OnError == redis.Deny {
		return s
	}
	newGuest := ticket{guest, firstGuest + rand.Uint64N(firstGuest), expiry}
	h.recentMu.Lock()
	defer h.recentMu.Unlock()
	switch hasShare := h.recent.len() < (t.active+store.Nodes()-1)/store.Nodes(); {
	case store.OnError == redis.Allow:
		s.admitted = true
	case hasShare && (presented.kind == numbered || s.tally.waiting() == 0):
		s.ticket, s.admitted = newGuest, true
		h.recent.hold(newGuest.number, now.Add(t.session))
	}
	return s
}

func (h *shared) tend(now time.Time, t terms) (tally, error) {
	h.recentMu.Lock()
	h.recent.expire(now, func(uint64) {})
	h.recentMu.Unlock()
	s, err := h.ask(t.withSlack(), h.signer(), ticket{kind: onlooker}, false)
	if errors.Is(err, errRekeyed) {
		s, err = h.ask(t.withSlack(), h.signer(), ticket{kind: onlooker}, false)
	}
	if err != nil {
		return h.known(), err
	}
	return s.tally, nil
}

// Package quota is limits that hold across a fleet, counted in Redis.
//
// A request for a quiet key is one call, and its verdict is exact. A busy key
// costs a few calls a second, however busy: its node takes tokens in batches,
// and remembers for a moment that there are none.
package quota

import (
	"encoding/base64"
	"errors"
	"math"
	"net/url"
	"time"

	"github.com/redis/rueidis"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/redis"
	"github.com/edge/edge/internal/stock"
	"github.com/edge/edge/plugin"
)

// Config is what a zone says of its limit.
type Config struct {
	Store     *redis.Store
	Zone      string
	Algorithm bucket.Algorithm
	Distinct  bool
	Window    time.Duration // or a total's idle time
	Size      int64         // of the node's memory of busy keys
	// Local follows what this node admits, and decides while the store is ill. For a total it is a *bucket.Total.
	Local bucket.Engine
	Clock plugin.Clock
	Now   func() time.Duration // as in an Ask
	// Complain is told of errors that are no illness of the store.
	Complain func(error)
}

// Limit is a [bucket.Engine] whose Take may wait for the store.
type Limit struct {
	Config
	prefix string
	script *rueidis.Lua
	method
	memory
	backlog backlog
}

// method is an algorithm's dealings with its script.
type method interface {
	// take asks for the cost of a, or for as much as wanted if that is more.
	take(a *bucket.Ask, le *lease, wanted int64) (reply, error)
	// give returns the last units of a lease.
	give(le *lease, units int64)
	// batch is the most that may be taken ahead of need.
	batch(a *bucket.Ask) int64
}

// New makes no call.
func New(c Config) *Limit {
	l := &Limit{Config: c}
	kind, source := string(c.Algorithm), membersSource
	switch l.method = (members{l}); {
	case c.Algorithm.Paces():
		l.method, source = pacing{l}, bucketSource
	case c.Algorithm == bucket.Concurrent:
		l.method, source = &places{Limit: l, taken: map[string]map[string]bool{}, lines: map[string]*turnstile{}}, placesSource
	case c.Algorithm == bucket.Totalled:
	case c.Distinct:
		kind += "-distinct"
	default:
		l.method, source = windows{l}, windowSource
	}
	l.prefix = c.Store.Prefix + "limit:" + url.QueryEscape(c.Zone) + ":" + kind + ":"
	l.script = rueidis.NewLuaScript(clockSource + source)
	l.reserve(c.Size)
	return l
}

func (l *Limit) keyOf(d stock.Digest) string {
	return l.prefix + "{" + base64.RawURLEncoding.EncodeToString(d[:]) + "}"
}

func (l *Limit) keysOf(key string) []string { return []string{key, key + ":ends"} }

// ticket is the Note of a receipt.
type ticket struct {
	lease  *lease // nil if the store was not charged
	cost   int64
	end    int64 // what had been used of the lease, with this
	shadow bucket.Grant
}

// Take implements [bucket.Engine].
func (l *Limit) Take(a bucket.Ask) bucket.Grant {
	if a.Cost > a.Max && a.Value == nil && (l.Algorithm != bucket.Leaky || a.Max > 0) {
		return bucket.Grant{}
	}
	take := l.takeShared
	if p, ok := l.method.(*places); ok && a.Caller != nil && a.Patience > 0 {
		take = p.await
	}
	g, err := take(a)
	if err != nil {
		if !errors.Is(err, redis.ErrUnavailable) && l.Store.Healthy() {
			l.Complain(err)
		}
		a.Now = l.Now()
		return l.takeAlone(a)
	}
	if t, ok := g.Note.(*ticket); ok && l.Algorithm != bucket.Totalled {
		shadow := l.share(a)
		if shadow.Caller, shadow.Patience = nil, 0; l.Algorithm == bucket.Concurrent {
			shadow.Max = math.MaxInt64
		}
		t.shadow = l.Local.Take(shadow)
	}
	return g
}

// share returns the ask by which each node admits its part of the limit: one that costs as many times more.
func (l *Limit) share(a bucket.Ask) bucket.Ask {
	nodes := int64(l.Store.Nodes())
	if l.Distinct {
		a.Max = min(max(a.Max/nodes, 1), a.Max)
	} else if a.Cost = min(a.Cost, math.MaxInt64/nodes) * nodes; a.Max > 0 {
		a.Max = max(a.Max, a.Cost)
	}
	return a
}

func (l *Limit) takeAlone(a bucket.Ask) bucket.Grant {
	unavailable := bucket.Grant{Wait: time.Second}
	switch {
	case l.Store.OnError == redis.Allow, l.Store.OnError == redis.Local && l.knows(&a):
		return bucket.Grant{OK: true, Remaining: a.Max, Receipt: bucket.Receipt{Note: &ticket{}}}
	case l.Store.OnError == redis.Deny, l.Algorithm == bucket.Totalled:
		return unavailable
	}
	g := l.Local.Take(l.share(a))
	if !l.Distinct {
		g.Remaining /= int64(l.Store.Nodes())
	}
	if p, ok := l.method.(*places); ok && g.OK && g.Turn() == nil {
		// The store learns of the place when it is back.
		le := &lease{key: l.keyOf(stock.DigestOf(a.Key))}
		p.hold(le, newPlace(a.Cost))
		g.Note = &ticket{lease: le, cost: a.Cost, shadow: g}
	}
	return g
}

// Refund implements [bucket.Engine].
func (l *Limit) Refund(r bucket.Receipt, now time.Duration) {
	t, ok := r.Note.(*ticket)
	if !ok {
		l.Local.Refund(r, now)
		return
	}
	if t.shadow.OK {
		l.Local.Refund(t.shadow.Receipt, now)
	}
	if t.lease != nil && !l.recycle(t, now) {
		l.give(t.lease, t.cost)
	}
}

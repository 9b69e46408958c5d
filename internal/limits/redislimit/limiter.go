// Package redislimit is limits that hold across a fleet, counted in Redis.
//
// A request for a quiet key is one call, and its verdict is exact. A busy key
// costs a few calls a second, however busy: its node takes tokens in batches,
// and remembers for a moment that there are none.
package redislimit

import (
	"encoding/base64"
	"errors"
	"math"
	"net/url"
	"time"

	"github.com/redis/rueidis"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/limits/durable"
	"github.com/edge/edge/internal/storage/redis"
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
	// OnError is told of errors that are no illness of the store.
	OnError func(error)
}

// Limiter is a [bucket.Engine] whose Take may wait for the store.
type Limiter struct {
	Config
	prefix string
	script *rueidis.Lua
	algorithm
	keyCache
	backlog backlog
}

// algorithm is an algorithm's dealings with its script.
type algorithm interface {
	// take asks for the cost of a, or for as much as wanted if that is more.
	take(a *bucket.Request, le *lease, wanted int64) (reply, error)
	// refund returns the last units of a lease.
	refund(le *lease, units int64)
	// maxBatch is the most that may be taken ahead of need.
	maxBatch(a *bucket.Request) int64
}

// New makes no call.
func New(c Config) *Limiter {
	l := &Limiter{Config: c}
	kind := string(c.Algorithm)
	source := membersSource
	l.algorithm = (members{l})
	switch {
	case c.Algorithm.HasRate():
		l.algorithm = rates{l}
		source = bucketSource
	case c.Algorithm == bucket.Concurrent:
		l.algorithm = &concurrency{Limiter: l, taken: map[string]map[string]bool{}, queues: map[string]*waitQueue{}}
		source = concurrencySource
	case c.Algorithm == bucket.Totalled:
	case c.Distinct:
		kind += "-distinct"
	default:
		l.algorithm = windows{l}
		source = windowSource
	}
	l.prefix = c.Store.Prefix + "limit:" + url.QueryEscape(c.Zone) + ":" + kind + ":"
	l.script = rueidis.NewLuaScript(clockSource + source)
	l.allocate(c.Size)
	return l
}

func (l *Limiter) keyOf(d durable.Digest) string {
	return l.prefix + "{" + base64.RawURLEncoding.EncodeToString(d[:]) + "}"
}

func (l *Limiter) keysOf(key string) []string { return []string{key, key + ":ends"} }

// charge is the Note of a receipt.
type charge struct {
	lease  *lease // nil if the store was not charged
	cost   int64
	end    int64 // what had been used of the lease, with this
	shadow bucket.Decision
}

// Take implements [bucket.Engine].
func (l *Limiter) Take(a bucket.Request) bucket.Decision {
	if a.Cost > a.Max && a.Value == nil && (l.Algorithm != bucket.Leaky || a.Max > 0) {
		return bucket.Decision{}
	}
	take := l.takeShared
	if p, ok := l.algorithm.(*concurrency); ok && a.Caller != nil && a.MaxWait > 0 {
		take = p.await
	}
	g, err := take(a)
	if err != nil {
		if !errors.Is(err, redis.ErrUnavailable) && l.Store.Healthy() {
			l.OnError(err)
		}
		a.Now = l.Now()
		return l.takeLocal(a)
	}
	if t, ok := g.Extra.(*charge); ok && l.Algorithm != bucket.Totalled {
		shadow := l.nodeShare(a)
		shadow.Caller = nil
		shadow.MaxWait = 0
		if l.Algorithm == bucket.Concurrent {
			shadow.Max = math.MaxInt64
		}
		t.shadow = l.Local.Take(shadow)
	}
	return g
}

// nodeShare returns the ask by which each node admits its part of the limit: one that costs as many times more.
func (l *Limiter) nodeShare(a bucket.Request) bucket.Request {
	nodes := int64(l.Store.Nodes())
	if l.Distinct {
		a.Max = min(max(a.Max/nodes, 1), a.Max)
	} else {
		a.Cost = min(a.Cost, math.MaxInt64/nodes) * nodes
		if a.Max > 0 {
			a.Max = max(a.Max, a.Cost)
		}
	}
	return a
}

func (l *Limiter) takeLocal(a bucket.Request) bucket.Decision {
	unavailable := bucket.Decision{Wait: time.Second}
	switch {
	case l.Store.OnError == redis.Allow, l.Store.OnError == redis.Local && l.isKnownBuyer(&a):
		return bucket.Decision{OK: true, Remaining: a.Max, Receipt: bucket.Receipt{Extra: &charge{}}}
	case l.Store.OnError == redis.Deny, l.Algorithm == bucket.Totalled:
		return unavailable
	}
	g := l.Local.Take(l.nodeShare(a))
	if !l.Distinct {
		g.Remaining /= int64(l.Store.Nodes())
	}
	if p, ok := l.algorithm.(*concurrency); ok && g.OK && g.Ready() == nil {
		// The store learns of the place when it is back.
		le := &lease{key: l.keyOf(durable.DigestOf(a.Key))}
		p.track(le, newPermit(a.Cost))
		g.Extra = &charge{lease: le, cost: a.Cost, shadow: g}
	}
	return g
}

// Refund implements [bucket.Engine].
func (l *Limiter) Refund(r bucket.Receipt, now time.Duration) {
	t, ok := r.Extra.(*charge)
	if !ok {
		l.Local.Refund(r, now)
		return
	}
	if t.shadow.OK {
		l.Local.Refund(t.shadow.Receipt, now)
	}
	if t.lease != nil && !l.recycle(t, now) {
		l.refund(t.lease, t.cost)
	}
}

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
	Rate      bucket.Rate   // of a bucket, as configured
	Witness   *Witness      // of a total
	Size      int64         // of the key cache
	// Local follows what this node admits, and decides while the store is
	// unavailable. For a total it is a *bucket.Total.
	Local bucket.Engine
	Clock plugin.Clock
	Now   func() time.Duration // as in a bucket.Request
	// OnError is told of errors that are not an outage of the store.
	OnError func(error)
}

// Limiter is a [bucket.Engine] whose Take may wait for the store.
type Limiter struct {
	Config
	prefix      string
	script      *rueidis.Lua
	totalScript *rueidis.Lua // the same, with a total's index
	algorithm
	keyCache
	backlog backlog
}

// algorithm is an algorithm's dealings with its script.
type algorithm interface {
	// take asks for the request's cost, or for as much as wanted if that is more.
	take(req *bucket.Request, le *lease, wanted int64) (reply, error)
	// refund returns the last units of a lease.
	refund(le *lease, units int64)
	// maxBatch is the most that may be taken ahead of need.
	maxBatch(req *bucket.Request) int64
	// visit gives a key the zone's settings, and charges nothing.
	visit(key string) error
}

// New makes no call.
func New(c Config) *Limiter {
	l := &Limiter{Config: c}
	kind := string(c.Algorithm)
	var source string
	switch {
	case c.Algorithm.HasRate():
		l.algorithm = rates{l}
		source = bucketSource
	case c.Algorithm == bucket.Concurrent:
		l.algorithm = &concurrency{Limiter: l, taken: map[string]map[string]bool{}, queues: map[string]*waitQueue{}}
		source = concurrencySource
	case c.Algorithm == bucket.Totalled:
		l.algorithm = &totals{Limiter: l}
		source = membersSource + " return members(ARGV)"
	case c.Distinct:
		l.algorithm = members{l}
		source = membersSource + " return members(ARGV)"
		kind += "-distinct"
	default:
		l.algorithm = windows{l}
		source = windowSource
	}
	l.prefix = c.Store.Prefix + "limit:" + url.QueryEscape(c.Zone) + ":" + kind + ":"
	l.script = rueidis.NewLuaScript(clockSource + source)
	if c.Algorithm == bucket.Totalled {
		l.totalScript = rueidis.NewLuaScript(clockSource + membersSource + totalSource)
	}
	l.allocate(c.Size)
	return l
}

func (l *Limiter) keyOf(d durable.Digest) string { return l.prefix + tagOf(d) }

func tagOf(d durable.Digest) string { return "{" + base64.RawURLEncoding.EncodeToString(d[:]) + "}" }

func (l *Limiter) keysOf(key string) []string { return []string{key, key + ":ends"} }

// charge is the Extra of a receipt.
type charge struct {
	lease  *lease // nil if the store was not charged
	cost   int64
	end    int64           // what had been used of the lease, with this
	shadow bucket.Decision // the same charge to the local engine
}

// Take implements [bucket.Engine].
func (l *Limiter) Take(req bucket.Request) bucket.Decision {
	if req.Cost > req.Max && req.Value == nil && (l.Algorithm != bucket.Leaky || req.Max > 0) {
		return bucket.Decision{}
	}
	take := l.takeShared
	if p, ok := l.algorithm.(*concurrency); ok && req.Caller != nil && req.MaxWait > 0 {
		take = p.await
	}
	g, err := take(req)
	if err != nil {
		if !errors.Is(err, redis.ErrUnavailable) && l.Store.Healthy() {
			l.OnError(err)
		}
		req.Now = l.Now()
		return l.takeLocal(req)
	}
	if charged, ok := g.Extra.(*charge); ok && l.Algorithm != bucket.Totalled {
		shadow := l.nodeShare(req)
		shadow.Caller = nil
		shadow.MaxWait = 0
		if l.Algorithm == bucket.Concurrent {
			shadow.Max = math.MaxInt64
		}
		charged.shadow = l.Local.Take(shadow)
	}
	return g
}

// nodeShare returns the request by which each of n nodes admits its part of the limit: one that costs n times as much.
func (l *Limiter) nodeShare(req bucket.Request) bucket.Request {
	nodes := int64(l.Store.Nodes())
	if l.Distinct {
		req.Max = min(max(req.Max/nodes, 1), req.Max)
	} else {
		req.Cost = min(req.Cost, math.MaxInt64/nodes) * nodes
		if req.Max > 0 {
			req.Max = max(req.Max, req.Cost)
		}
	}
	return req
}

// takeLocal decides without Redis, as on_error says.
func (l *Limiter) takeLocal(req bucket.Request) bucket.Decision {
	unavailable := bucket.Decision{Unknown: l.Algorithm == bucket.Totalled, Wait: time.Second}
	switch {
	case l.Store.OnError == redis.Allow, l.Store.OnError == redis.Local && l.isKnownBuyer(&req):
		return bucket.Decision{OK: true, Remaining: req.Max, Receipt: bucket.Receipt{Extra: &charge{}}}
	case l.Store.OnError == redis.Deny, l.Algorithm == bucket.Totalled:
		return unavailable
	}
	g := l.Local.Take(l.nodeShare(req))
	if !l.Distinct {
		g.Remaining /= int64(l.Store.Nodes())
	}
	if p, ok := l.algorithm.(*concurrency); ok && g.OK && g.Ready() == nil {
		// The store learns of the permit when it is back.
		le := &lease{key: l.keyOf(durable.DigestOf(req.Key))}
		p.track(le, newPermit(req.Cost))
		g.Extra = &charge{lease: le, cost: req.Cost, shadow: g}
	}
	return g
}

// Refund implements [bucket.Engine].
func (l *Limiter) Refund(r bucket.Receipt, now time.Duration) {
	charged, ok := r.Extra.(*charge)
	if !ok {
		l.Local.Refund(r, now)
		return
	}
	if charged.shadow.OK {
		l.Local.Refund(charged.shadow.Receipt, now)
	}
	if charged.lease != nil && !l.recycle(charged, now) {
		l.refund(charged.lease, charged.cost)
	}
}

package proxy

import (
	"net/http"
	"time"

	"github.com/edge/edge/internal/cache"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/internal/upstream"
	"github.com/edge/edge/plugin"
)

func (x *exchange) revalidating() bool { return x.storable && x.expired && x.cache.revalidate }

// sendStale answers with this request's entry, if there is one that acceptable likes. It calls commit first.
func (x *exchange) sendStale(acceptable func(*cache.Entry) bool, commit func(plugin.Request)) bool {
	now := x.clock.Now()
	var fields plugin.Header // the call's own are still needed if there is no entry
	if !x.open(now, &fields) || x.entry.ErrorOnly || !acceptable(&x.entry) {
		return false
	}
	if commit != nil {
		commit(x.Request)
	}
	x.call.Header.Clear()
	x.entry.CopyFields(&x.call.Header)
	if now.Before(x.entry.Expires) {
		x.sendEntry("HIT")
	} else {
		x.sendEntry("STALE")
	}
	return true
}

// serveStale obeys proxy_cache_use_stale and stale-if-error.
func (x *exchange) serveStale(failure upstream.Conditions) bool {
	const errors = upstream.OnError | upstream.OnTimeout | upstream.OnInvalidHeader // as in nginx, no status counts
	return x.expired && failure != 0 &&
		(x.cache.useStale&failure != 0 || failure&errors != 0 && x.clock.Now().Before(x.lifetime.OnError)) &&
		x.sendStale(func(*cache.Entry) bool { return true }, nil)
}

func (x *exchange) appendValidators(head []byte) []byte {
	if !x.revalidating() {
		return head
	}
	for stored, asked := range map[string]string{"Last-Modified": "If-Modified-Since", "ETag": "If-None-Match"} {
		if value := x.call.Header.Get(stored); value != nil && !x.sets([]byte(asked)) {
			head = httpmsg.AppendField(head, []byte(asked), value)
		}
	}
	return head
}

// serveRevalidated answers with the entry that a 304 has confirmed.
func (x *exchange) serveRevalidated() bool {
	if !x.revalidating() || !x.entry.Found() {
		return false
	}
	x.renew()
	x.sendEntry("REVALIDATED")
	return true
}

// renew gives the open entry a new lifetime, and puts its fields in place of the 304's.
func (x *exchange) renew() {
	now := x.clock.Now()
	header := &x.call.Header
	// The stored fields say how long, unless the 304 does.
	lifetime, ok := cache.LifetimeOf(header, x.ignore, now, 0)
	header.Clear()
	x.entry.CopyFields(header)
	if !ok {
		lifetime, ok = cache.LifetimeOf(header, x.ignore, now, x.cache.lifetimeOf(x.entry.Status))
	}
	if ok {
		x.logFill(x.store.Renew(&x.entry, lifetime))
		x.publishToFleet()
	}
}

type cachingProxiesKey struct{}

// cachingProxies lets the stale step find the cache of a request that never reached proxy_pass.
func cachingProxies(c plugin.Config) map[plugin.Block]*proxy {
	return c.Shared(cachingProxiesKey{}, func() any { return map[plugin.Block]*proxy{} }).(map[plugin.Block]*proxy)
}

func parseStaleStep(s *plugin.Statement, argument string) (_ plugin.FallbackStep, err error) {
	maxAge := time.Duration(1<<63 - 1)
	proxies := cachingProxies(s.Config())
	if argument != "" {
		maxAge, err = plugin.ParseDuration(argument)
	}
	return func(r plugin.Request, commit func(plugin.Request)) bool {
		p := proxies[r.Block()]
		if p == nil || !modapi.IsRead(r) || !r.MayAccess() || anyTrue(r, p.cache.bypass) {
			return false
		}
		consulted := exchanges.Get(r).proxy == p && exchanges.Get(r).status != "" // and with the cache, the fleet
		x, _ := p.begin(r)
		x.store = nil
		if x.target.url == nil || !x.chooseCache().IsNext() || x.store == nil {
			return false
		}
		acceptable := func(e *cache.Entry) bool {
			return e.Status < http.StatusInternalServerError && p.clock.Now().Sub(e.Expires) <= maxAge
		}
		for !x.sendStale(acceptable, commit) {
			if consulted {
				return false
			}
			x.asOf = x.store.Generation()
			x.lifetime = x.entry.Lifetime
			if x.askFleet(cache.ToRead) != cache.Imported {
				return false
			}
		}
		return true
	}, err
}

package proxy

import (
	"bytes"
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/edge/edge/internal/cache"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

// consultCache answers from the cache, or returns Next to have the upstream asked.
func (x *exchange) consultCache() plugin.Outcome {
	o := x.chooseCache()
	if x.store == nil {
		return o
	}
	x.asOf = x.store.Generation()
	x.storable = true
	if anyTrue(x.r, x.cache.bypass) {
		x.record.Cache = modapi.CacheBypass
		return plugin.Next()
	}
	now := x.clock.Now()
	x.lockedUntil = now.Add(x.cache.lockTimeout)
	x.mayWait = x.cache.lock
	o, again := x.tryCache(now)
	for again {
		o, again = x.tryCache(x.clock.Now())
	}
	// A slow upstream has many requests waiting, and only a revalidation needs its entry meanwhile.
	if o.IsNext() && !x.revalidating() {
		x.entry.Release()
	}
	return o
}

// tryCache opens the entry, and acts on what it finds. With again, the cache may have changed meanwhile.
func (x *exchange) tryCache(now time.Time) (o plugin.Outcome, again bool) {
	found := x.open(now, &x.call.Header)
	if found && now.Before(x.entry.Expires) {
		if x.cache.earlyRefresh {
			x.refreshEarly(now)
		}
		return x.sendEntry(modapi.CacheHit), false
	}
	x.record.Cache = modapi.CacheMiss
	x.expired = found && !x.entry.ErrorOnly
	x.lifetime = x.entry.Lifetime
	if found {
		x.record.Cache = modapi.CacheExpired
	}
	if x.lock != nil {
		return x.lockFleet(now)
	}
	shed := x.shedOutcome()
	mayUseStale := x.mayUseStaleWhileUpdating(now)
	if x.expired && x.keptOutBy(&x.call.Header).any() {
		// Its answer would not replace the entry, so it must not hold the lock while the others get stale pages.
		mayUseStale = false
		x.mayWait = false
	}
	intent := cache.ToFill
	if !shed.IsNext() || x.asksForDistantRange() ||
		!found && x.cache.minUses > 1 && x.store.Uses(x.key, now) < x.cache.minUses {
		intent = cache.ToRead
	}
	if intent == cache.ToRead || !x.mayWait && !mayUseStale {
		if x.askFleet(intent) == cache.Imported {
			return o, true
		}
		x.storable = x.storable && intent == cache.ToFill
		return x.countRefusal(shed), false
	}
	switch lock, held := x.store.Lock(x.key, now, x.cache.lockAge); {
	case held && mayUseStale && x.cache.background:
		x.refresh(lock)
		return x.sendEntry(modapi.CacheStale), false
	case held:
		x.lock = lock
		return o, true // the last holder may just have stored the entry
	case mayUseStale:
		return x.sendEntry(modapi.CacheUpdating), false
	default:
		o = x.await(lock, now)
		return o, o.IsNext()
	}
}

func (x *exchange) fetchesWholeEntry() bool {
	return x.r.Method() == http.MethodGet || x.r.Method() == http.MethodHead && x.cache.convertHead
}

// refreshEarly starts a refresh of the fresh entry that is open, if its time has come.
func (x *exchange) refreshEarly(now time.Time) {
	if x.entry.ErrorOnly || !x.fetchesWholeEntry() || x.keptOutBy(&x.call.Header).any() {
		return
	}
	if !x.store.ClaimRefresh(&x.entry, now) {
		return
	}
	if !x.mayStore() || !x.shedOutcome().IsNext() {
		return
	}
	if lock, held := x.store.Lock(x.key, now, x.cache.lockAge); held {
		x.refresh(lock)
	}
}

func (x *exchange) asksForDistantRange() bool {
	spans, isRange := bytes.CutPrefix(x.r.Header().Get("Range"), []byte("bytes="))
	if !isRange {
		return false
	}
	limit, s := cacheMaxRangeOffset[x.via].Find(x.r.Block())
	first, _, _ := bytes.Cut(spans, []byte("-"))
	start, err := strconv.ParseInt(string(first), 10, 64) // a range from the end has no number here
	return s != nil && (err != nil || start >= limit)
}

var gatewayReasons = map[int]plugin.Reason{
	http.StatusBadGateway: plugin.ReasonError, http.StatusGatewayTimeout: plugin.ReasonTimeout,
}

// sendEntry answers with the open entry, whose fields are in the call's header.
func (x *exchange) sendEntry(status modapi.CacheStatus) plugin.Outcome {
	x.releaseShared()
	if status == modapi.CacheHit || status == modapi.CacheRevalidated {
		x.store.hits.Inc()
	} else {
		x.store.stale.Inc()
	}
	entry := &x.entry
	x.record.Cache = status
	x.record.CachedStatus = entry.Status
	if entry.ErrorOnly {
		o := plugin.Status(entry.Status)
		if o.Status >= http.StatusInternalServerError {
			o.Rule = x.target.group.Name
			o.Reason = cmp.Or(gatewayReasons[o.Status], plugin.ReasonHTTP(o.Status))
		}
		return o
	}
	if entry.HeadOnly {
		length, err := strconv.ParseInt(string(x.call.Header.Get("Content-Length")), 10, 64)
		if err != nil {
			length = -1
		}
		x.adoptHead(entry.Status, length, true)
		x.r.SendHeader()
		return plugin.Done()
	}
	x.adoptHead(entry.Status, entry.Length, true)
	if err := entry.Stored().Send(x.r.SendHeader()); err != nil {
		x.r.Logf(plugin.Info, "%v while sending a cached response", err)
	}
	return plugin.Done()
}

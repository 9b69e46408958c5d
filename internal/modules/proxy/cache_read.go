package proxy

import (
	"bytes"
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/edge/edge/internal/cache"
	"github.com/edge/edge/internal/guard"
	"github.com/edge/edge/internal/upstream"
	"github.com/edge/edge/plugin"
)

// consultCache answers from the cache, or returns Next to have the upstream asked.
func (x *exchange) consultCache() plugin.Outcome {
	if o := x.chooseCache(); x.store == nil {
		return o
	}
	if x.storable, x.asOf = true, x.store.Era(); anyTrue(x.Request, x.cache.bypass) {
		x.status = "BYPASS"
		return plugin.Next()
	}
	now := x.clock.Now()
	x.lockedUntil, x.mayWait = now.Add(x.cache.lockTimeout), x.cache.lock
	o, again := x.look(now)
	for again {
		o, again = x.look(x.clock.Now())
	}
	// A slow upstream has many requests waiting, and only a revalidation needs its entry meanwhile.
	if o.IsNext() && !x.revalidating() {
		x.entry.Release()
	}
	return o
}

// look opens the entry, and acts on what it finds. With again, the cache may have changed meanwhile.
func (x *exchange) look(now time.Time) (o plugin.Outcome, again bool) {
	found := x.open(now, &x.call.Header)
	if found && now.Before(x.entry.Expires) {
		if x.cache.earlyRefresh {
			x.refreshEarly(now)
		}
		return x.sendEntry("HIT"), false
	}
	x.status, x.expired, x.lifetime = "MISS", found && !x.entry.ErrorOnly, x.entry.Lifetime
	if found {
		x.status = "EXPIRED"
	}
	if x.lock != nil {
		return o, false
	}
	if o := x.barred(); !o.IsNext() {
		return x.turnAway(o), false
	}
	if x.asksForDistantRange() || !found && x.cache.minUses > 1 && x.store.Uses(x.key, now) < x.cache.minUses {
		x.storable = false
		return o, false
	}
	staleWillDo := x.expired && (x.cache.useStale&upstream.OnUpdating != 0 || now.Before(x.lifetime.WhileUpdating))
	if !x.mayWait && !staleWillDo {
		return o, false
	}
	switch lock, held := x.store.Lock(x.key, now, x.cache.lockAge); {
	case held && staleWillDo && x.cache.background:
		x.refresh(lock)
		return x.sendEntry("STALE"), false
	case held:
		x.lock = lock
		return o, true // the last holder may just have stored the entry
	case staleWillDo:
		return x.sendEntry("UPDATING"), false
	default:
		o = x.await(lock, now)
		return o, o.IsNext()
	}
}

// refreshEarly starts a refresh of the fresh entry that is open, if its time has come.
func (x *exchange) refreshEarly(now time.Time) {
	if x.entry.ErrorOnly || x.Method() == http.MethodPost || !x.store.ClaimRefresh(&x.entry, now) || !x.mayStore() || !x.barred().IsNext() {
		return
	}
	if lock, held := x.store.Lock(x.key, now, x.cache.lockAge); held {
		x.refresh(lock)
	}
}

// await waits for another request's fill, and returns Next to look again.
func (x *exchange) await(lock *cache.Lock, now time.Time) plugin.Outcome {
	group, standing := x.target.group, x.standing()
	// The holder's call may be one of the hanging ones that opened the breaker.
	if o := group.Blocks(now, x.guards, standing); !o.IsNext() {
		if x.turnAway(o); x.serveStale(upstream.OnError) {
			return plugin.Done()
		}
		return o
	}
	if o, over := x.waitIsOver(now); over {
		return o
	}
	x.entry.Release()
	failure, condition := plugin.Outcome{Rule: group.Name}, upstream.OnTimeout
	switch ending := lock.Wait(x.Context(), x.waitUntil(), x.cache.lockAge); {
	case x.Context().Err() != nil:
		return plugin.Status(plugin.StatusClientGone)
	case ending == cache.TimedOut:
		failure.Reason = plugin.ReasonTimeout
	case ending == cache.Overloaded && standing.Priority <= guard.PriorityNormal:
		failure.Reason, condition = plugin.ReasonOverload, upstream.OnError
	default:
		x.mayWait = ending != cache.Unshareable
		return plugin.Next()
	}
	// Rather than each take a turn at failing as slowly, those who have a next best thing take it.
	if x.serveStale(condition) || x.Rescue(failure) {
		return plugin.Done()
	}
	return plugin.Next()
}

// waitUntil is when a wait for another's fill must be reconsidered.
func (x *exchange) waitUntil() time.Time {
	if !x.patientUntil.IsZero() && x.patientUntil.Before(x.lockedUntil) {
		return x.patientUntil
	}
	return x.lockedUntil
}

// waitIsOver applies fallback_after and proxy_cache_lock_timeout.
func (x *exchange) waitIsOver(now time.Time) (o plugin.Outcome, over bool) {
	if !x.patientUntil.IsZero() && !now.Before(x.patientUntil) && x.losePatience() {
		return plugin.Done(), true
	}
	if over = !now.Before(x.lockedUntil); over {
		x.storable, x.mayWait = false, false
	}
	return plugin.Next(), over
}

func (x *exchange) asksForDistantRange() bool {
	spans, isRange := bytes.CutPrefix(x.Header().Get("Range"), []byte("bytes="))
	if !isRange {
		return false
	}
	limit, s := cacheMaxRangeOffset.Find(x.Block())
	first, _, _ := bytes.Cut(spans, []byte("-"))
	start, err := strconv.ParseInt(string(first), 10, 64) // a range from the end has no number here
	return s != nil && (err != nil || start >= limit)
}

var gatewayReasons = map[int]plugin.Reason{http.StatusBadGateway: plugin.ReasonError, http.StatusGatewayTimeout: plugin.ReasonTimeout}

// sendEntry answers with the open entry, whose fields are in the call's header.
func (x *exchange) sendEntry(status string) plugin.Outcome {
	x.letGo()
	if status == "HIT" || status == "REVALIDATED" {
		x.store.hits.Inc()
	} else {
		x.store.stale.Inc()
	}
	entry := &x.entry
	if x.status = status; entry.ErrorOnly {
		o := plugin.Status(entry.Status)
		if o.Status >= http.StatusInternalServerError {
			o.Rule = x.target.group.Name
			o.Reason = cmp.Or(gatewayReasons[o.Status], plugin.ReasonHTTP(o.Status))
		}
		return o
	}
	x.adoptHead(entry.Status, entry.Length, true)
	if entry.Body != nil {
		return x.Send(entry.Body)
	}
	if err := x.SendHeader().WriteFile(entry.File, entry.Offset, entry.Length); err != nil {
		x.Logf(plugin.Info, "%v while sending a cached response", err)
	}
	return plugin.Done()
}

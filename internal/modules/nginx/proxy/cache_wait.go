package proxy

import (
	"time"

	"github.com/edge/edge/internal/base/priority"
	"github.com/edge/edge/internal/cache"
	"github.com/edge/edge/internal/upstream"
	"github.com/edge/edge/plugin"
)

// await waits for another request's fill, and returns Next to look again.
func (x *exchange) await(lock *cache.Lock, now time.Time) plugin.Outcome {
	if o, over := x.waitIsOver(now); over {
		return o
	}
	x.entry.Release()
	failure := plugin.Outcome{Rule: x.target.group.Name}
	condition := upstream.OnTimeout
	switch ending := lock.Wait(x.r.Context(), x.waitUntil(), x.cache.lockAge); {
	case x.r.Context().Err() != nil:
		return plugin.Status(plugin.StatusClientGone)
	case ending == cache.TimedOut:
		failure.Reason = plugin.ReasonTimeout
	case ending == cache.Overloaded && x.callerClass().Priority <= priority.Normal:
		failure.Reason = plugin.ReasonOverload
		condition = upstream.OnError
	case ending == cache.Personal:
		x.mayWait = !x.credentials().any()
		return plugin.Next()
	default:
		x.mayWait = ending != cache.Unshareable
		return plugin.Next()
	}
	// Rather than each take a turn at failing as slowly, those who have a next best thing take it.
	if x.serveStale(condition) || x.r.Rescue(failure) {
		return plugin.Done()
	}
	return plugin.Next()
}

// waitUntil is when a wait for another's fill must be reconsidered.
func (x *exchange) waitUntil() time.Time {
	if !x.fallbackAt.IsZero() && x.fallbackAt.Before(x.lockedUntil) {
		return x.fallbackAt
	}
	return x.lockedUntil
}

// waitIsOver applies the breaker, fallback_after and proxy_cache_lock_timeout.
func (x *exchange) waitIsOver(now time.Time) (o plugin.Outcome, over bool) {
	// The holder's call may be one of the hanging ones that opened the breaker.
	o = x.countRefusal(x.target.group.Blocks(now, x.guards, x.callerClass()))
	if !o.IsNext() {
		if x.serveStale(upstream.OnError) {
			o = plugin.Done()
		}
		return o, true
	}
	if !x.fallbackAt.IsZero() && !now.Before(x.fallbackAt) && x.onFallbackTimeout() {
		return plugin.Done(), true
	}
	over = !now.Before(x.lockedUntil)
	if over {
		x.storable = false
		x.mayWait = false
	}
	return plugin.Next(), over
}

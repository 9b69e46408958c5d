package cache

import (
	"math/rand/v2"
	"time"
)

// When an entry is refreshed early, in shares of its lifetime.
const (
	refreshFrom        = 0.2 // the first time, so that keys that were stored together drift apart
	refreshOnwardsFrom = 0.7 // after that, when they are apart already
	refreshBy          = 0.8
	refreshSlack       = 0.1 // a key that nobody asked for so long after it was due has been idle
)

// minRefreshLifetime keeps an upstream that repeats one Expires from being asked ever faster.
const minRefreshLifetime = 500 * time.Millisecond

// refreshPlan is when to refresh one version of an entry. Its times are nanoseconds since 1970.
type refreshPlan struct {
	storedAt int64
	dueAt    int64 // 0 until it has been drawn
	inStepBy int64 // a successor that is stored by then keeps this one's position in the spread
	inStep   bool
	delayed  bool
	tried    bool
}

func (p *refreshPlan) restart(now int64) { *p = refreshPlan{storedAt: now, inStep: now < p.inStepBy} }

// claim reports whether the request that comes now should start a refresh.
func (p *refreshPlan) claim(now, expires int64) bool {
	lifetime := float64(expires - p.storedAt)
	drawFrom := func(share float64) int64 {
		return p.storedAt + int64(lifetime*(share+rand.Float64()*(refreshBy-share)))
	}
	if p.dueAt == 0 {
		p.dueAt = drawFrom(refreshFrom)
		if p.inStep {
			p.dueAt = drawFrom(refreshOnwardsFrom)
		}
	}
	if now < p.dueAt || lifetime < float64(minRefreshLifetime) {
		return false
	}
	// Keys that were idle together must not all go upstream when the crowd returns.
	age := float64(now-p.storedAt) / lifetime
	late := float64(now-p.dueAt) > lifetime*refreshSlack
	if late && !p.delayed && !p.tried && age < refreshBy {
		p.dueAt = drawFrom(age)
		p.delayed = true
		return false
	}
	p.inStepBy = 0
	if !late && !p.delayed && !p.tried {
		p.inStepBy = expires
	}
	// In case this one fails, the next is halfway to the end.
	p.dueAt = now + max((expires-now)/2, int64(lifetime*refreshSlack/2))
	p.tried = true
	return true
}

// ClaimRefresh reports whether the caller, who has just found e fresh, should fetch it again in the background.
func (c *Cache) ClaimRefresh(e *Entry, now time.Time) bool {
	use := c.index.recent.find(e.Key, now)
	isRecent := use != nil && use.version == e.version
	if isRecent && now.UnixNano() < use.refreshAt.Load() {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	n := c.index.nodes[e.Key]
	if n == nil || n.version != e.version {
		return false
	}
	claimed := n.refresh.claim(now.UnixNano(), e.Expires.UnixNano())
	if isRecent {
		use.refreshAt.Store(n.refresh.dueAt)
	}
	return claimed
}

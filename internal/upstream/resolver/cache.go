package resolver

import (
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/edge/edge/internal/base/throttle"
)

const (
	maxNames       = 4096
	evictionSample = 8
	minTTL         = time.Second // of an answer, and of a failure
)

// answerCache outlives reloads, so that a reload while DNS is down loses no server.
type answerCache struct {
	lookups  singleflight.Group // by name
	queries  atomic.Int32       // in progress
	route    atomic.Int32       // that gave the last answer
	staleLog throttle.Interval

	mu    sync.Mutex
	names map[string]answer
}

// answer is the result of one look-up: addresses, or an error.
type answer struct {
	addresses   []string
	err         error
	expires     time.Time
	renewing    bool
	noWaitUntil time.Time // until then, it stands even for the caller that starts its renewal
}

// useOrStartRenewal returns an answer that is fresh, or that another caller is renewing. On false, the caller must
// look the name up.
func (c *answerCache) useOrStartRenewal(name string, now time.Time) (answer, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	a := c.names[name]
	if a.renewing || now.Before(a.expires) {
		return a, true
	}
	if a.addresses != nil {
		a.renewing = true
		c.names[name] = a
	}
	return a, false
}

func (c *answerCache) get(name string) answer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.names[name]
}

func (c *answerCache) put(name string, a answer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, known := c.names[name]; !known && len(c.names) >= maxNames {
		c.evict()
	}
	c.names[name] = a
	c.lookups.Forget(name) // so that whoever renews this answer cannot join the look-up that gave it
}

// evict drops one name: a failure, if a random few include one. So a flood of made-up names pushes out its own,
// and not the answers that stand in while DNS is down.
func (c *answerCache) evict() {
	var victim string
	sampled := 0
	for name, a := range c.names {
		victim = name
		sampled++
		if a.err != nil || sampled == evictionSample {
			break
		}
	}
	delete(c.names, victim)
}

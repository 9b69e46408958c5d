package redislimit

import (
	"crypto/rand"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/edge/edge/internal/bucket"
)

const (
	permitTTL  = 4 * time.Second // of a dead node's permit
	renewEvery = time.Second
	renewBatch = 200
)

// concurrency is permits for requests in progress. Each expires in Redis unless its node renews it, so a node
// that dies holds none for long. A renewal also tells a Redis that has lost the permit, or never had it.
type concurrency struct {
	*Limiter

	mu       sync.Mutex
	taken    map[string]map[string]bool // by key
	renewing bool
	queues   map[string]*waitQueue
	waiting  int
}

func newPermit(cost int64) string {
	permit := make([]byte, 16)
	_, _ = rand.Read(permit)
	return string(strconv.AppendInt(permit, cost, 10))
}

func (*concurrency) maxBatch(*bucket.Request) int64 { return 0 }

func (c *concurrency) take(req *bucket.Request, le *lease, _ int64) (reply, error) {
	permit := newPermit(req.Cost)
	r, err := c.runTake(le.key, permitTTL, permit, min(req.Max, 1<<53))
	r.mark = permit
	if r.units > 0 {
		c.track(le, permit)
	} else if err != nil && c.Store.Healthy() {
		c.free(le.key, permit) // a script that fails keeps what it had written
	}
	return r, err
}

// visit has nothing to do, since a permit's life is not a setting.
func (*concurrency) visit(string) error { return nil }

func (c *concurrency) track(le *lease, permit string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.taken[le.key] == nil {
		c.taken[le.key] = map[string]bool{}
	}
	le.mark = permit
	c.taken[le.key][permit] = true
	if !c.renewing {
		c.renewing = true
		c.Clock.AfterFunc(renewEvery, c.renew)
	}
}

func (c *concurrency) refund(le *lease, _ int64) {
	c.mu.Lock()
	delete(c.taken[le.key], le.mark)
	if len(c.taken[le.key]) == 0 {
		delete(c.taken, le.key)
	}
	c.mu.Unlock()
	c.free(le.key, le.mark)
	c.wakeFirst(le.key)
}

func (c *concurrency) free(key, permit string) { _, _ = c.run(key, "give", permitTTL, permit) }

func (c *concurrency) renew() {
	c.mu.Lock()
	keys := slices.Collect(maps.Keys(c.taken))
	c.mu.Unlock()
	inParallel(keys, c.renewKey)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.renewing = len(c.taken) > 0
	if c.renewing {
		c.Clock.AfterFunc(renewEvery, c.renew)
	}
}

func (c *concurrency) renewKey(key string) {
	c.mu.Lock()
	all := slices.Collect(maps.Keys(c.taken[key]))
	c.mu.Unlock()
	for some := range slices.Chunk(all, renewBatch) {
		args := []any{"renew", permitTTL}
		for _, permit := range some {
			args = append(args, permit)
		}
		_, _ = c.run(key, args...)
		// The renewal may have brought back one that was freed meanwhile.
		c.mu.Lock()
		freed := slices.DeleteFunc(some, func(permit string) bool { return c.taken[key][permit] })
		c.mu.Unlock()
		for _, permit := range freed {
			c.free(key, permit)
		}
	}
}

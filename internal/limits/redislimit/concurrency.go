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
	permitTTL  = 4 * time.Second // of a dead node's place
	renewEvery = time.Second
	renewBatch = 200
)

// concurrency is requests in progress. Their node renews them, which also tells a store that has lost or never had
// them.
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

func (p *concurrency) take(a *bucket.Request, le *lease, _ int64) (reply, error) {
	permit := newPermit(a.Cost)
	r, err := p.runTake(le.key, permitTTL, permit, min(a.Max, 1<<53))
	r.mark = permit
	if r.units > 0 {
		p.track(le, permit)
	}
	return r, err
}

func (p *concurrency) track(le *lease, permit string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.taken[le.key] == nil {
		p.taken[le.key] = map[string]bool{}
	}
	le.mark = permit
	p.taken[le.key][permit] = true
	if !p.renewing {
		p.renewing = true
		p.Clock.AfterFunc(renewEvery, p.renew)
	}
}

func (p *concurrency) refund(le *lease, _ int64) {
	p.mu.Lock()
	delete(p.taken[le.key], le.mark)
	if len(p.taken[le.key]) == 0 {
		delete(p.taken, le.key)
	}
	p.mu.Unlock()
	p.free(le.key, le.mark)
	p.wakeFirst(le.key)
}

func (p *concurrency) free(key, permit string) { _, _ = p.run(key, "give", permitTTL, permit) }

func (p *concurrency) renew() {
	p.mu.Lock()
	keys := slices.Collect(maps.Keys(p.taken))
	p.mu.Unlock()
	inParallel(keys, p.renewKey)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.renewing = len(p.taken) > 0
	if p.renewing {
		p.Clock.AfterFunc(renewEvery, p.renew)
	}
}

func (p *concurrency) renewKey(key string) {
	p.mu.Lock()
	all := slices.Collect(maps.Keys(p.taken[key]))
	p.mu.Unlock()
	for some := range slices.Chunk(all, renewBatch) {
		args := []any{"renew", permitTTL}
		for _, permit := range some {
			args = append(args, permit)
		}
		_, _ = p.run(key, args...)
		// The renewal may have brought back one that was freed meanwhile.
		p.mu.Lock()
		freed := slices.DeleteFunc(some, func(permit string) bool { return p.taken[key][permit] })
		p.mu.Unlock()
		for _, permit := range freed {
			p.free(key, permit)
		}
	}
}

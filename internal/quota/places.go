package quota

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
	placeLife  = 4 * time.Second // of a dead node's place
	renewEvery = time.Second
	renewBatch = 200
)

// places is requests in progress. Their node renews them, which also tells a store that has lost or never had them.
type places struct {
	*Limit

	mu       sync.Mutex
	taken    map[string]map[string]bool // by key
	renewing bool
	lines    map[string]*turnstile
	waiting  int
}

func newPlace(cost int64) string {
	place := make([]byte, 16)
	_, _ = rand.Read(place)
	return string(strconv.AppendInt(place, cost, 10))
}

func (*places) batch(*bucket.Ask) int64 { return 0 }

func (p *places) take(a *bucket.Ask, le *lease, _ int64) (reply, error) {
	place := newPlace(a.Cost)
	r, err := p.ask(le.key, placeLife, place, min(a.Max, 1<<53))
	if r.mark = place; r.units > 0 {
		p.hold(le, place)
	}
	return r, err
}

func (p *places) hold(le *lease, place string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.taken[le.key] == nil {
		p.taken[le.key] = map[string]bool{}
	}
	if le.mark, p.taken[le.key][place] = place, true; !p.renewing {
		p.renewing = true
		p.Clock.AfterFunc(renewEvery, p.renew)
	}
}

func (p *places) give(le *lease, _ int64) {
	p.mu.Lock()
	if delete(p.taken[le.key], le.mark); len(p.taken[le.key]) == 0 {
		delete(p.taken, le.key)
	}
	p.mu.Unlock()
	p.free(le.key, le.mark)
	if line := p.lineOf(le.key); line != nil {
		line.wake()
	}
}

func (p *places) free(key, place string) { _, _ = p.run(key, "give", placeLife, place) }

func (p *places) renew() {
	p.mu.Lock()
	keys := slices.Collect(maps.Keys(p.taken))
	p.mu.Unlock()
	inParallel(keys, p.renewKey)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.renewing = len(p.taken) > 0; p.renewing {
		p.Clock.AfterFunc(renewEvery, p.renew)
	}
}

func (p *places) renewKey(key string) {
	p.mu.Lock()
	all := slices.Collect(maps.Keys(p.taken[key]))
	p.mu.Unlock()
	for some := range slices.Chunk(all, renewBatch) {
		args := []any{"renew", placeLife}
		for _, place := range some {
			args = append(args, place)
		}
		_, _ = p.run(key, args...)
		// The renewal may have brought back one that was freed meanwhile.
		p.mu.Lock()
		freed := slices.DeleteFunc(some, func(place string) bool { return p.taken[key][place] })
		p.mu.Unlock()
		for _, place := range freed {
			p.free(key, place)
		}
	}
}

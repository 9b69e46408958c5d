package descriptors

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// Pool keeps idle connections to other servers, which cost least to give up.
type Pool interface {
	// CloseIdle closes at most so many that have been idle for minIdle, and returns how many.
	CloseIdle(most int, minIdle time.Duration) int
}

var pools = struct {
	sync.Mutex
	all map[Pool]struct{}
}{all: map[Pool]struct{}{}}

// AddPool is called when a pool begins to have idle connections, and [RemovePool] when it has none left.
func AddPool(p Pool) {
	pools.Lock()
	defer pools.Unlock()
	pools.all[p] = struct{}{}
}

// RemovePool undoes [AddPool].
func RemovePool(p Pool) {
	pools.Lock()
	defer pools.Unlock()
	delete(pools.all, p)
}

// ClosePooled closes the [Gauge.Excess] from the pools, as far as they have connections that have been idle for minIdle.
func (g *Gauge) ClosePooled(minIdle time.Duration) {
	pools.Lock()
	all := slices.Collect(maps.Keys(pools.all))
	pools.Unlock()
	excess := g.Excess()
	for _, p := range all {
		closed := p.CloseIdle(excess, minIdle)
		excess -= closed
		g.Closed.Add(int64(closed))
	}
}

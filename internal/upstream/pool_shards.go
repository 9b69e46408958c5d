package upstream

import (
	"time"

	"github.com/edge/edge/plugin"
)

// pools divides a group's idle connections among the shards, so that a request and its call stay on one core. A shard
// that has none, or no room, turns to the others: together they keep and reuse as many as one pool would.
type pools []*pool

func newPools(keep KeepAlive, shards int, clock plugin.Clock) (all pools) {
	count := min(shards, keep.Idle)
	for i := range count {
		share := keep
		share.Idle = (keep.Idle + i) / count
		all = append(all, &pool{KeepAlive: share, clock: clock})
	}
	return all
}

// take is [pool.take], from the shard's own pool if it can be.
func (all pools) take(shard int, to *peer, security Security, now time.Time, askKernel bool) *conn {
	for i := range all {
		if c := all[(shard+i)%len(all)].take(to, security, now, askKernel); c != nil {
			return c
		}
	}
	return nil
}

// put is [pool.put], into the pool of the shard that polls the connection if that has room.
func (all pools) put(c *conn, now time.Time) {
	if len(all) == 0 {
		_ = c.Close()
		return
	}
	for i := range all {
		if p := all[(c.shard+i)%len(all)]; p.hasRoom() {
			p.put(c, now)
			return
		}
	}
	all[c.shard%len(all)].put(c, now)
}

func (all pools) close() {
	for _, p := range all {
		p.close()
	}
}

package upstream

import (
	"testing"
	"time"
)

func TestShardsTogetherKeepAndReuseAsManyAsOnePool(t *testing.T) {
	for _, shards := range []int{1, 2, 3, 16} {
		all := newPools(keepEight, shards, new(manualClock))
		to := new(peer)
		var conns []*conn
		for range 10 {
			c := newFakeConn(to, Security{})
			conns = append(conns, c)
			all.put(c, time.Now()) // all are shard 0's
		}
		closed := 0
		for _, c := range conns {
			closed += int(fakeOf(c).closes.Load())
		}
		reused := 0
		for all.take(shards-1, to, Security{}, time.Now(), false) != nil {
			reused++
		}
		if closed != 2 || reused != 8 {
			t.Errorf("%d shards closed %d connections, and reused %d", shards, closed, reused)
		}
		all.close()
	}
}

func TestAShardPrefersItsOwnConnections(t *testing.T) {
	all := newPools(keepEight, 4, new(manualClock))
	defer all.close()
	to := new(peer)
	for shard := range 4 {
		c := newFakeConn(to, Security{})
		c.shard = shard
		all.put(c, time.Now())
	}
	for _, shard := range []int{2, 0, 3, 1} {
		if c := all.take(shard, to, Security{}, time.Now(), false); c.shard != shard {
			t.Errorf("shard %d took a connection of shard %d", shard, c.shard)
		}
	}
}

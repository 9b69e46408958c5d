package workers

import (
	"net"
	"sync/atomic"
)

// Shards is a [Pool] for each group of sockets that are polled together.
type Shards[J any] struct {
	pools []*Pool[J]
	next  atomic.Uint32
}

// NewShards makes count pools, each as [NewPool] does.
func NewShards[J any](count int, run func(*Worker[J])) *Shards[J] {
	s := &Shards[J]{}
	for range count {
		s.pools = append(s.pools, NewPool(run))
	}
	return s
}

// For returns the pool for all the jobs of a connection.
func (s *Shards[J]) For(net.Conn) *Pool[J] { return s.pools[s.next.Add(1)%uint32(len(s.pools))] }

// Stop stops every pool.
func (s *Shards[J]) Stop() {
	for _, p := range s.pools {
		p.Stop()
	}
}

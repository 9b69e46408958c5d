package workers

import (
	"net"

	"github.com/edge/edge/internal/transport/sockets"
)

// Shards is a [Pool] for each of [sockets.Shards].
type Shards[J any] struct{ pools []*Pool[J] }

// NewShards makes count pools, each as [NewPool] does.
func NewShards[J any](count int, run func(*Worker[J])) *Shards[J] {
	s := &Shards[J]{}
	for range count {
		s.pools = append(s.pools, NewPool(run))
	}
	return s
}

// For returns the pool for all the jobs of a connection.
func (s *Shards[J]) For(conn net.Conn) *Pool[J] { return s.pools[sockets.ShardOf(conn)%len(s.pools)] }

// Stop stops every pool.
func (s *Shards[J]) Stop() {
	for _, p := range s.pools {
		p.Stop()
	}
}

package sockets

import (
	"context"
	"net"
	"runtime"
	"sync"
)

// Shards returns the number of shards, which is that of the cores. Each has its own poller. Other packages keep their
// queues, pools and counts for each, so that cores do not write to the same memory.
var Shards = sync.OnceValue(func() int { return runtime.GOMAXPROCS(0) })

// sharded is a connection that a shard polls, or one that wraps such a connection.
type sharded interface{ shard() int }

// ShardOf returns the shard that polls conn; 0 if none does.
func ShardOf(conn net.Conn) int {
	if conn, ok := conn.(sharded); ok {
		return conn.shard()
	}
	return 0
}

type shardKey struct{}

// WithShard has the connection that [Dial] makes polled by a shard. Without it, the shards take turns.
func WithShard(ctx context.Context, shard int) context.Context {
	return context.WithValue(ctx, shardKey{}, shard)
}

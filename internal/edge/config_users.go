package edge

import (
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"github.com/edge/edge/internal/transport/sockets"
)

// This file counts the users of a configuration, which retires when the last has left. Requests count on their own
// shard, and each shard that has any is one user. While the configuration is the current one, every count is one more.

// userCount never rises again by acquire, once it has fallen to zero.
type userCount struct {
	atomic.Int64
	_ cpu.CacheLinePad
}

func (n *userCount) acquire() bool {
	for {
		users := n.Load()
		if users == 0 || n.CompareAndSwap(users, users+1) {
			return users > 0
		}
	}
}

// countUsers keeps the configuration from retiring until stop.
func (c *config) countUsers() {
	c.requests = make([]userCount, sockets.Shards())
	for shard := range c.requests {
		c.requests[shard].Add(1)
	}
	c.users.Add(int64(1 + len(c.requests)))
}

// acquire adds a user, unless the last one has already left.
func (c *config) acquire() bool { return c.users.acquire() }

// release retires the configuration when its last user has left. The OnStop hooks may wait for
// Redis or a disk, so they run in the background, and not on that user's connection.
func (c *config) release() {
	if c.users.Add(-1) == 0 {
		c.server.running.Go(c.retire)
	}
}

// acquireOn is acquire for a request.
func (c *config) acquireOn(shard int) bool {
	if c.requests[shard].acquire() {
		return true
	}
	if !c.acquire() {
		return false
	}
	if c.requests[shard].Add(1) > 1 { // another request has made the shard a user again
		c.release()
	}
	return true
}

func (c *config) releaseOn(shard int) {
	if c.requests[shard].Add(-1) == 0 {
		c.release()
	}
}

// stop ends a configuration that has been replaced, or has failed to start, once its users have left.
func (c *config) stop() {
	c.beginRetirement()
	for shard := range c.requests {
		c.releaseOn(shard)
	}
	if c.users.Add(-1) == 0 {
		c.retire()
	}
}

package cache

import (
	"math"
	"time"
)

// index is the keys that a cache knows, in the order of their last use.
type index struct {
	nodes    map[Key]*node
	ring     *node // ring.older is the newest node, and ring.newer the oldest
	bytes    int64
	versions uint64
}

type node struct {
	key          Key
	version      uint64 // 0 while only its uses are counted
	size         int64
	uses         int
	usedAt       int64 // in nanoseconds since 1970
	seenAt       int64 // when its file was last seen; the far future if it never had one
	newer, older *node
}

func newIndex() index {
	ring := &node{}
	ring.newer, ring.older = ring, ring
	return index{nodes: map[Key]*node{}, ring: ring}
}

func (n *node) unlink() { n.newer.older, n.older.newer = n.older, n.newer }

func (x *index) makeNewest(n *node, now time.Time) {
	n.usedAt, n.newer, n.older = now.UnixNano(), x.ring, x.ring.older
	n.newer.older, n.older.newer = n, n
}

// touch returns the version of key's entry, or 0, and whether it is time to see that its file is still there.
func (x *index) touch(key Key, now time.Time) (version uint64, due bool) {
	n := x.nodes[key]
	if n == nil {
		return 0, false
	}
	n.unlink()
	x.makeNewest(n, now)
	if due = n.usedAt-n.seenAt > int64(time.Second); due {
		n.seenAt = n.usedAt
	}
	return n.version, due
}

// use returns key's node, new or not.
func (x *index) use(key Key, now time.Time) *node {
	n := x.nodes[key]
	if n == nil {
		n = &node{key: key}
		x.nodes[key] = n
	} else {
		n.unlink()
	}
	x.makeNewest(n, now)
	return n
}

func (x *index) store(key Key, size int64, onDisk bool, now time.Time) (version uint64) {
	n := x.use(key, now)
	x.versions++
	x.bytes += size - n.size
	if n.size, n.version, n.seenAt = size, x.versions, 0; !onDisk {
		n.seenAt = math.MaxInt64
	}
	return n.version
}

// oldest returns nil if the index is empty.
func (x *index) oldest() *node {
	if len(x.nodes) == 0 {
		return nil
	}
	return x.ring.newer
}

func (x *index) remove(n *node) {
	n.unlink()
	delete(x.nodes, n.key)
	x.bytes -= n.size
}

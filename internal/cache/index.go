package cache

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/base/list"
)

// index is the keys that a cache knows, as a segmented LRU. A new key is on probation, and is protected once it
// is asked for again. Eviction takes from probation first, so a scan of unknown keys pushes out none in use.
type index struct {
	nodes                map[Key]*node
	protected, probation list.List[node]          // the least recently used first
	variants             map[Key]map[Key]struct{} // by their base key
	entries, bytes       int64
	recent               *recentTable
}

// versions numbers the entries of all caches, so that a version names one body.
var versions atomic.Uint64

type node struct {
	key      Key
	base     *Key   // nil unless it is a variant
	version  uint64 // 0 while only its uses are counted
	size     int64
	uses     int
	usedAt   int64  // in nanoseconds since 1970
	seenAt   int64  // when its file was last seen; the far future if it never had one
	hasFile  bool   // of this version, or of one before
	checked  int64  // the time that its file had when its sum was found right
	pathHash uint32 // of its page; 0 until a purge has read that
	refresh  refreshPlan
	link     list.Link[node]
}

func newIndex() index {
	return index{nodes: map[Key]*node{}, variants: map[Key]map[Key]struct{}{}, recent: new(recentTable)}
}

func (n *node) makeNewest(in *list.List[node], now time.Time) {
	n.usedAt = now.UnixNano()
	in.PushBack(&n.link, n)
}

// touch returns the version of key's entry, or 0, and whether it is time to see that its file is still there.
func (x *index) touch(key Key, now time.Time) (version uint64, due bool) {
	n := x.nodes[key]
	if n == nil || n.version == 0 {
		return 0, false
	}
	isBusy := now.UnixNano()-n.usedAt < int64(recentFor)
	n.makeNewest(&x.protected, now)
	if isBusy {
		x.recent.add(n)
	}
	due = n.usedAt-n.seenAt > int64(time.Second)
	if due {
		n.seenAt = n.usedAt
	}
	return n.version, due
}

// use returns key's node, new or not.
func (x *index) use(key Key, now time.Time) *node {
	n := x.nodes[key]
	in := &x.probation
	if n == nil {
		n = &node{key: key}
		x.nodes[key] = n
	} else {
		in = n.link.List()
	}
	n.makeNewest(in, now)
	return n
}

func (x *index) store(key, base Key, size int64, onDisk bool, now time.Time) (version uint64) {
	n := x.use(key, now)
	if n.version == 0 {
		x.entries++
	}
	if key != base && n.base == nil {
		n.base = new(base)
		if x.variants[base] == nil {
			x.variants[base] = map[Key]struct{}{}
		}
		x.variants[base][key] = struct{}{}
	}
	x.recent.remove(key)
	x.bytes += size - n.size
	n.refresh.restart(n.usedAt)
	n.size = size
	n.version = versions.Add(1)
	n.seenAt = 0
	n.hasFile = n.hasFile || onDisk
	n.checked = 0
	n.pathHash = 0
	if !onDisk {
		n.seenAt = math.MaxInt64
	}
	return n.version
}

// oldest returns the least recently used node; nil if the index is empty.
func (x *index) oldest() *node {
	protected := x.protected.Front()
	probation := x.probation.Front()
	if protected == nil || probation != nil && probation.usedAt <= protected.usedAt {
		return probation
	}
	return protected
}

// New keys may always take a quarter of the index, and at least this many nodes.
const minProbation = 16

// victim returns the node to drop for the sake of room.
func (x *index) victim() *node {
	if x.probation.Len() > max(len(x.nodes)/4, minProbation) {
		return x.probation.Front()
	}
	return x.oldest()
}

func (x *index) remove(n *node) {
	x.recent.remove(n.key)
	n.link.Remove()
	delete(x.nodes, n.key)
	x.bytes -= n.size
	if n.version != 0 {
		x.entries--
	}
	if n.base != nil {
		delete(x.variants[*n.base], n.key)
		if len(x.variants[*n.base]) == 0 {
			delete(x.variants, *n.base)
		}
	}
}

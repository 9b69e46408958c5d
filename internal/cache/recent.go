package cache

import (
	"sync/atomic"
	"time"
)

const (
	recentSlots = 1 << 14
	// recentFor is how long a hit leaves the index alone after one that has moved the entry to the end of its LRU.
	recentFor = 250 * time.Millisecond
)

// recentTable is the entries that have just been used. A hit on one of them takes no lock and writes nothing, so
// cores that serve one page do not wait for each other. Only a holder of the cache's lock changes the table.
type recentTable [recentSlots]atomic.Pointer[recentUse]

type recentUse struct {
	key       Key
	version   uint64
	until     int64        // in nanoseconds since 1970
	refreshAt atomic.Int64 // no early refresh is due before
}

func (t *recentTable) slot(key Key) *atomic.Pointer[recentUse] {
	return &t[byteOrder.Uint64(key[:])%recentSlots]
}

// find returns nil if the index must be asked.
func (t *recentTable) find(key Key, now time.Time) *recentUse {
	use := t.slot(key).Load()
	if use == nil || use.key != key || now.UnixNano() >= use.until {
		return nil
	}
	return use
}

// add keeps another key that is still recent, so that two busy keys do not replace each other on every hit.
func (t *recentTable) add(n *node) {
	slot := t.slot(n.key)
	if old := slot.Load(); old == nil || old.until <= n.usedAt {
		slot.Store(&recentUse{key: n.key, version: n.version, until: n.usedAt + int64(recentFor)})
	}
}

// remove must follow every change to key's version.
func (t *recentTable) remove(key Key) {
	slot := t.slot(key)
	if use := slot.Load(); use != nil && use.key == key {
		slot.Store(nil)
	}
}

package shdict

import (
	deque "container/list"
	"math/bits"
	"strings"
	"time"

	"github.com/edge/edge/internal/base/list"
)

// Memory is counted as nginx's slabs count it, so that a dict holds about as much as it did there.
const (
	page           = 4096
	entryOverhead  = 68
	memberOverhead = 21
)

// usable is what is left of a zone after nginx's own bookkeeping.
func usable(capacity int64) int64 {
	const header, pageRecord, ownPages, ownRecord = 704, 24, 1, 128
	pages := (capacity - header) / (page + pageRecord)
	pages = min(pages, capacity/page-(header+pages*pageRecord+page-1)/page)
	return max(pages-ownPages, 1)*page - ownRecord
}

func costOf(bytes int, value Value) int64 {
	switch value.Kind {
	case Number:
		bytes += 8
	case Boolean:
		bytes++
	default:
		bytes += len(value.Text)
	}
	if bytes > page/2 {
		return int64((bytes + page - 1) / page * page)
	}
	return 1 << bits.Len(uint(bytes-1))
}

// instant is milliseconds since 1970, which is how fine nginx's lifetimes are.
type instant int64

const never instant = 0

func (now instant) after(lifetime time.Duration) instant {
	if lifetime < time.Millisecond {
		return never
	}
	return now + instant(lifetime.Milliseconds())
}

type entry struct {
	key string
	Item
	members *deque.List // of Value, if the entry is a list
	expires instant
	cost    int64
	link    list.Link[entry] // in the dict's lru
}

func (e *entry) expired(now instant) bool { return e.expires != never && e.expires <= now }

// lock begins an operation. As in nginx, that clears up to two expired entries from the old end.
func (d *Dict) lock(at time.Time) (now instant) {
	now = instant(at.UnixMilli())
	d.mu.Lock()
	for range 2 {
		oldest := d.lru.Front()
		if oldest == nil || !oldest.expired(now) {
			break
		}
		d.remove(oldest)
	}
	return now
}

// touch returns key's entry, expired or not, and makes it the newest.
func (d *Dict) touch(key string) *entry {
	e := d.entries[key]
	if e != nil {
		d.lru.PushBack(&e.link, e)
	}
	return e
}

// live returns nil for a key that is missing or has expired.
func (d *Dict) live(key string, now instant) *entry {
	if e := d.touch(key); e != nil && !e.expired(now) {
		return e
	}
	return nil
}

func (d *Dict) remove(e *entry) {
	if e != nil {
		e.link.Remove()
		delete(d.entries, e.key)
		d.free += e.cost
	}
}

// evictFor removes the oldest entries until cost bytes are free.
// It reports whether it had to drop a live entry, which it does only with force.
func (d *Dict) evictFor(cost int64, now instant, force bool) (forced bool, err error) {
	if cost > usable(d.capacity) {
		return false, ErrNoMemory
	}
	for d.free < cost {
		if !d.lru.Front().expired(now) {
			forced = true
			if !force {
				return false, ErrNoMemory
			}
		}
		d.remove(d.lru.Front())
	}
	return forced, nil
}

// put replaces whatever key has. If there is no room, key is left with nothing, as in nginx.
func (d *Dict) put(key string, item Item, expires, now instant, force bool) (e *entry, forced bool, err error) {
	cost := costOf(entryOverhead+len(key), item.Value)
	e = d.touch(key)
	if e == nil || e.cost != cost || e.members != nil {
		d.remove(e)
		forced, err = d.evictFor(cost, now, force)
		if err != nil {
			return nil, false, err
		}
		// A Lua string may be a small part of a large one, which must not be kept alive uncounted.
		e = &entry{key: strings.Clone(key), cost: cost}
		d.lru.PushBack(&e.link, e)
		d.entries[e.key] = e
		d.free -= cost
	}
	e.Text = strings.Clone(item.Text)
	e.Kind = item.Kind
	e.Number = item.Number
	e.Flags = item.Flags
	e.expires = expires
	return e, forced, nil
}

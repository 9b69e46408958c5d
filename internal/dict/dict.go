// Package dict is the store behind ngx.shared: typed values with lifetimes, in bounded memory.
package dict

import (
	"container/list"
	"errors"
	"math/bits"
	"strings"
	"sync"
	"time"
)

// The errors' texts are those that OpenResty returns, since policies compare them.
var (
	ErrNotFound  = errors.New("not found")
	ErrExists    = errors.New("exists")
	ErrNoMemory  = errors.New("no memory")
	ErrNotNumber = errors.New("not a number")
	ErrIsList    = errors.New("value is a list")
	ErrNotList   = errors.New("value not a list")
)

// Kind is the type of a value.
type Kind byte

// The kinds. The zero Value is nil.
const (
	Nil Kind = iota
	Boolean
	Number
	String
)

// Value is what a key or a list holds. A boolean is the Number 0 or 1.
type Value struct {
	Kind   Kind
	Number float64
	Text   string
}

// Item is a value with its flags.
type Item struct {
	Value
	Flags uint32
}

type entry struct {
	key string
	Item
	members *list.List // of Value, if the entry is a list
	expires time.Time  // zero is never
	cost    int64
	place   *list.Element
}

func (e *entry) expired(now time.Time) bool { return !e.expires.IsZero() && !now.Before(e.expires) }

// Dict is one lua_shared_dict. When it is full, the least recently used entries go.
type Dict struct {
	capacity int64

	mu      sync.Mutex
	entries map[string]*entry
	byUse   list.List // the most recent first
	used    int64
}

// New returns a dict of that many bytes.
func New(capacity int64) *Dict { return &Dict{capacity: capacity, entries: map[string]*entry{}} }

// Capacity is the size that the dict was made with.
func (d *Dict) Capacity() int64 { return d.capacity }

// Free is the bytes not in use.
func (d *Dict) Free() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.capacity - d.used
}

// costOf counts as nginx's slabs do, so that a dict holds about as much as it did there.
func costOf(bytes int) int64 {
	const overhead, page = 76, 4096
	if bytes += overhead; bytes > page/2 {
		return int64((bytes + page - 1) / page * page)
	}
	return 1 << bits.Len(uint(bytes-1))
}

func expiry(now time.Time, lifetime time.Duration) time.Time {
	if lifetime == 0 {
		return time.Time{}
	}
	return now.Add(lifetime)
}

// live returns nil for a key that is missing or has expired.
func (d *Dict) live(key string, now time.Time) *entry {
	e := d.entries[key]
	if e == nil || e.expired(now) {
		return nil
	}
	d.byUse.MoveToFront(e.place)
	return e
}

func (d *Dict) remove(e *entry) {
	if e != nil {
		d.byUse.Remove(e.place)
		delete(d.entries, e.key)
		d.used -= e.cost
	}
}

// makeRoom reports whether it had to drop a live entry, which it does only with force.
func (d *Dict) makeRoom(cost int64, now time.Time, force bool) (forced bool, err error) {
	if cost > d.capacity {
		return false, ErrNoMemory
	}
	for d.used+cost > d.capacity {
		oldest := d.byUse.Back().Value.(*entry)
		if !oldest.expired(now) {
			if forced = true; !force {
				return false, ErrNoMemory
			}
		}
		d.remove(oldest)
	}
	return forced, nil
}

// insert replaces whatever key has.
func (d *Dict) insert(key string, item Item, expires, now time.Time, force bool) (e *entry, forced bool, err error) {
	cost := costOf(len(key) + len(item.Text))
	if e = d.entries[key]; e == nil || e.cost != cost || e.members != nil {
		d.remove(e)
		if forced, err = d.makeRoom(cost, now, force); err != nil {
			return nil, false, err
		}
		// A Lua string may be a small part of a large one, which must not be kept alive uncounted.
		e = &entry{key: strings.Clone(key), cost: cost}
		e.place, d.entries[e.key] = d.byUse.PushFront(e), e
		d.used += cost
	}
	d.byUse.MoveToFront(e.place)
	item.Text = strings.Clone(item.Text)
	e.Item, e.expires = item, expires
	return e, forced, nil
}

// Get returns key's item, even if it has expired, as long as it has not been dropped.
func (d *Dict) Get(key string, now time.Time) (item Item, expired bool, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	e := d.entries[key]
	if e == nil {
		return Item{}, false, nil
	}
	if expired = e.expired(now); !expired {
		d.byUse.MoveToFront(e.place)
		if e.members != nil {
			err = ErrIsList
		}
	}
	return e.Item, expired, err
}

// Mode is the conditions of a Store.
type Mode byte

// The modes can be combined.
const (
	IfMissing Mode = 1 << iota
	IfPresent
	Safe // fail rather than drop a live entry
)

// Store sets key, or deletes it if the value is nil. It reports whether it dropped live entries.
func (d *Dict) Store(key string, item Item, lifetime time.Duration, mode Mode, now time.Time) (forced bool, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch present := d.live(key, now) != nil; {
	case present && mode&IfMissing != 0:
		return false, ErrExists
	case !present && mode&IfPresent != 0:
		return false, ErrNotFound
	case item.Kind == Nil:
		d.remove(d.entries[key])
		return false, nil
	}
	_, forced, err = d.insert(key, item, expiry(now, lifetime), now, mode&Safe == 0)
	return forced, err
}

// Add adds to a number. A missing one starts at initial, with that lifetime, unless initial is nil.
func (d *Dict) Add(key string, step float64, initial Value, lifetime time.Duration, now time.Time) (sum float64, forced bool, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	e := d.live(key, now)
	if e == nil {
		if initial.Kind == Nil {
			return 0, false, ErrNotFound
		}
		if e, forced, err = d.insert(key, Item{Value: initial}, expiry(now, lifetime), now, true); err != nil {
			return 0, false, err
		}
	}
	if e.Kind != Number {
		return 0, false, ErrNotNumber
	}
	e.Number += step
	return e.Number, forced, nil
}

// TTL returns the time that key has left; 0 if it never expires.
func (d *Dict) TTL(key string, now time.Time) (time.Duration, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch e := d.entries[key]; {
	case e == nil:
		return 0, ErrNotFound
	case e.expires.IsZero():
		return 0, nil
	default:
		return e.expires.Sub(now), nil
	}
}

// Expire gives key a new lifetime.
func (d *Dict) Expire(key string, lifetime time.Duration, now time.Time) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	e := d.entries[key]
	if e == nil {
		return ErrNotFound
	}
	e.expires = expiry(now, lifetime)
	return nil
}

// ExpireAll makes every entry stale.
func (d *Dict) ExpireAll(now time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, e := range d.entries {
		e.expires = now
	}
}

// DropExpired removes up to most expired entries, or all of them for 0, and returns how many.
func (d *Dict) DropExpired(most int, now time.Time) (dropped int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, e := range d.entries {
		if e.expired(now) {
			d.remove(e)
			if dropped++; dropped == most {
				break
			}
		}
	}
	return dropped
}

// Keys returns up to most live keys, or all of them for 0, the least recently used first.
func (d *Dict) Keys(most int, now time.Time) (keys []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for at := d.byUse.Back(); at != nil && (most == 0 || len(keys) < most); at = at.Prev() {
		if e := at.Value.(*entry); !e.expired(now) {
			keys = append(keys, e.key)
		}
	}
	return keys
}

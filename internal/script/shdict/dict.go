// Package shdict is the store behind ngx.shared: typed values with lifetimes, in bounded memory.
//
// A [Dict] is one lua_shared_dict. All workers share it, so it holds a [Value] and nothing of any Lua state. It
// counts memory and evicts as nginx does (memory.go), because policies come to rely on how much a dict holds.
package shdict

import (
	"errors"
	"sync"
	"time"

	"github.com/edge/edge/internal/base/list"
)

// The errors' texts are those that OpenResty returns, since policies compare them.
var (
	ErrNotFound  = errors.New("not found")
	ErrExists    = errors.New("exists")
	ErrNoMemory  = errors.New("no memory")
	ErrNotNumber = errors.New("not a number")
	ErrIsList    = errors.New("value is a list")
	ErrNotList   = errors.New("value not a list")
	ErrNilValue  = errors.New("attempt to add or replace nil values")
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
	Flags int32
}

// Dict is one lua_shared_dict. Each method is atomic. When it is full, the least recently used entries go.
type Dict struct {
	capacity int64

	mu      sync.Mutex
	entries map[string]*entry
	lru     list.List[entry] // the least recently used first
	free    int64
}

// New returns a dict of that many bytes.
func New(capacity int64) *Dict {
	return &Dict{capacity: capacity, free: usable(capacity), entries: map[string]*entry{}}
}

// Capacity is the size that the dict was made with.
func (d *Dict) Capacity() int64 { return d.capacity }

// Free is the bytes not in use, in whole pages.
func (d *Dict) Free() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.free / page * page
}

// Get returns key's item, which is nil if there is none.
func (d *Dict) Get(key string, at time.Time) (Item, error) {
	now := d.lock(at)
	defer d.mu.Unlock()
	return d.live(key, now).item()
}

// GetStale is Get for an item that may have expired, as long as it has not been dropped.
func (d *Dict) GetStale(key string, at time.Time) (item Item, expired bool, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	e := d.touch(key)
	item, err = e.item()
	return item, e != nil && e.expired(instant(at.UnixMilli())), err
}

func (e *entry) item() (Item, error) {
	switch {
	case e == nil:
		return Item{}, nil
	case e.members != nil:
		return Item{}, ErrIsList
	}
	return e.Item, nil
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
func (d *Dict) Store(key string, item Item, lifetime time.Duration, mode Mode, at time.Time) (forced bool, err error) {
	if item.Kind == Nil && mode&(IfMissing|IfPresent) != 0 {
		return false, ErrNilValue
	}
	now := d.lock(at)
	defer d.mu.Unlock()
	switch {
	case mode&IfMissing != 0 && d.live(key, now) != nil:
		return false, ErrExists
	case mode&IfPresent != 0 && d.live(key, now) == nil:
		return false, ErrNotFound
	case item.Kind == Nil:
		d.remove(d.entries[key])
		return false, nil
	}
	_, forced, err = d.put(key, item, now.after(lifetime), now, mode&Safe == 0)
	return forced, err
}

// Update is Get and Store in one step. Nothing is stored unless change says so, and change must not use the dict.
func (d *Dict) Update(
	key string, lifetime time.Duration, at time.Time, change func(Item) (next Item, store bool),
) error {
	now := d.lock(at)
	defer d.mu.Unlock()
	item, err := d.live(key, now).item()
	if err != nil {
		return err
	}
	if next, store := change(item); store && next.Kind == Nil {
		d.remove(d.entries[key])
	} else if store {
		_, _, err = d.put(key, next, now.after(lifetime), now, true)
	}
	return err
}

// Add adds to a number. A missing one starts at initial, with that lifetime, unless initial is nil.
func (d *Dict) Add(
	key string, step float64, initial Value, lifetime time.Duration, at time.Time,
) (sum float64, forced bool, err error) {
	now := d.lock(at)
	defer d.mu.Unlock()
	e := d.live(key, now)
	if e == nil {
		if initial.Kind == Nil {
			return 0, false, ErrNotFound
		}
		e, forced, err = d.put(key, Item{Value: initial}, now.after(lifetime), now, true)
		if err != nil {
			return 0, false, err
		}
	}
	if e.Kind != Number {
		return 0, false, ErrNotNumber
	}
	e.Number += step
	return e.Number, forced, nil
}

// TTL returns the time that key has left, which is negative once it has expired; 0 if it never does.
func (d *Dict) TTL(key string, at time.Time) (time.Duration, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch e := d.entries[key]; {
	case e == nil:
		return 0, ErrNotFound
	case e.expires == never:
		return 0, nil
	default:
		return time.Duration(e.expires-instant(at.UnixMilli())) * time.Millisecond, nil
	}
}

// Expire gives key a new lifetime.
func (d *Dict) Expire(key string, lifetime time.Duration, at time.Time) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	e := d.entries[key]
	if e == nil {
		return ErrNotFound
	}
	e.expires = instant(at.UnixMilli()).after(lifetime)
	return nil
}

// ExpireAll makes every entry stale, and drops the oldest three, as nginx does.
func (d *Dict) ExpireAll() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for i := 0; i < 3 && len(d.entries) > 0; i++ {
		d.remove(d.lru.Front())
	}
	for e := d.lru.Front(); e != nil; e = e.link.Next() {
		e.expires = 1
	}
}

// DropExpired removes up to limit expired entries, or all of them for 0, and returns how many.
func (d *Dict) DropExpired(limit int, at time.Time) (dropped int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := instant(at.UnixMilli())
	for e := d.lru.Front(); e != nil && (limit == 0 || dropped != limit); {
		next := e.link.Next()
		if e.expired(now) {
			d.remove(e)
			dropped++
		}
		e = next
	}
	return dropped
}

// Keys returns up to limit live keys, or all of them for 0, the least recently used first.
func (d *Dict) Keys(limit int, at time.Time) (keys []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := instant(at.UnixMilli())
	for e := d.lru.Front(); e != nil && (limit == 0 || len(keys) != limit); e = e.link.Next() {
		if !e.expired(now) {
			keys = append(keys, e.key)
		}
	}
	return keys
}

package shdict

import (
	"container/list"
	"strings"
	"time"
)

// End is one end of a list.
type End bool

// The ends.
const (
	Left  End = false
	Right End = true
)

func (d *Dict) list(key string, now instant) (*entry, error) {
	e := d.live(key, now)
	if e != nil && e.members == nil {
		return nil, ErrNotList
	}
	return e, nil
}

// Push adds to a list, and returns the length that it then has. It never drops a live entry.
func (d *Dict) Push(key string, end End, value Value, at time.Time) (int, error) {
	now := d.lock(at)
	defer d.mu.Unlock()
	e, err := d.list(key, now)
	if err != nil {
		return 0, err
	}
	cost := costOf(memberOverhead, value)
	needed := cost
	length := 0
	if e != nil {
		length = e.members.Len()
	} else {
		d.remove(d.entries[key])
		needed += costOf(entryOverhead+len(key), Value{})
	}
	if _, err := d.evictFor(needed, now, false); err != nil {
		return length, err
	}
	if e == nil {
		e, _, _ = d.put(key, Item{}, never, now, false) // there is room
		e.members = list.New()
	}
	value.Text = strings.Clone(value.Text)
	if end == Left {
		e.members.PushFront(value)
	} else {
		e.members.PushBack(value)
	}
	e.cost += cost
	d.free -= cost
	return e.members.Len(), nil
}

// Pop takes from a list; nil if there is none.
func (d *Dict) Pop(key string, end End, at time.Time) (Value, error) {
	now := d.lock(at)
	defer d.mu.Unlock()
	e, err := d.list(key, now)
	if e == nil {
		return Value{}, err
	}
	member := e.members.Front()
	if end == Right {
		member = e.members.Back()
	}
	value := e.members.Remove(member).(Value)
	cost := costOf(memberOverhead, value)
	e.cost -= cost
	d.free += cost
	if e.members.Len() == 0 {
		d.remove(e)
	}
	return value, nil
}

// Len returns the length of a list.
func (d *Dict) Len(key string, at time.Time) (int, error) {
	now := d.lock(at)
	defer d.mu.Unlock()
	e, err := d.list(key, now)
	if e == nil {
		return 0, err
	}
	return e.members.Len(), nil
}

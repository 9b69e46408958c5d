package luavm

import (
	"hash/maphash"
	"math/bits"
)

// entry is a key that is not in a table's array. The entries are in the order in which their keys were first set.
// One that was deleted keeps its key and its place, for the sake of a traversal under way, until room runs out.
//
// They are also a hash table with chains. Their capacity is a power of two, and each place up to it is a bucket too.
type entry struct {
	key, value value
	// Places count from 1, and 0 ends a chain.
	first int32 // of this bucket's chain
	next  int32 // in the chain of this key
}

// keyOrigin says whether a key is an interned constant.
type keyOrigin bool

const (
	anyKey      keyOrigin = false
	constantKey keyOrigin = true
)

func makeEntries(room int) []entry {
	if room == 0 {
		return nil
	}
	return make([]entry, 0, 1<<bits.Len(uint(room-1)))
}

// asKey gives a string its hash, and a number the one form in which it is a key.
func (v value) asKey() value {
	if v.tag == tagString {
		v.tag = stringTag(v.text())
	} else if v.isNumber() {
		return numberValue(v.number() + 0) // -0 becomes 0
	}
	return v
}

// hash is that of a key. It is seeded, since a client may choose the keys.
func (v value) hash() uint64 {
	if v.isString() {
		return v.tag
	}
	return v.hashOfOther()
}

func (v value) hashOfOther() uint64 {
	if v.ref == nil {
		return maphash.Comparable(hashSeed, v.tag)
	}
	return maphash.Comparable(hashSeed, v.ref)
}

// probe returns an entry whose key has the same tag. For a string that has its hash, such as a constant, nil means that
// t has no such key. For another key it means nothing.
func (t *table) probe(key value) *entry {
	all := t.keys[:cap(t.keys)]
	if len(all) == 0 {
		return nil
	}
	for place := all[int(key.tag)&(len(all)-1)].first; place != 0; {
		e := &all[place-1]
		if e.key.tag == key.tag {
			return e
		}
		place = e.next
	}
	return nil
}

// holds reports whether what probe has found is that very key, and has a value.
func (e *entry) holds(key value) bool {
	return e != nil && e.key.ref == key.ref && e.value.tag != tagNil
}

// bucket returns the start of a hash's chain. t must have room for entries.
func (t *table) bucket(hash uint64) *int32 {
	return &t.keys[:cap(t.keys)][hash&uint64(cap(t.keys)-1)].first
}

// place returns that of a key from asKey, or 0.
func (t *table) place(key value) int {
	if len(t.keys) == 0 {
		return 0
	}
	for place := *t.bucket(key.hash()); place != 0; {
		e := &t.keys[place-1]
		if e.key.tag == key.tag && (e.key.ref == key.ref || key.isString() && e.key.text() == key.text()) {
			return int(place)
		}
		place = e.next
	}
	return 0
}

// find returns the entry of a key from asKey, or nil. A constant takes the place of an equal key, so that probe finds
// it from then on.
func (t *table) find(key value, origin keyOrigin) *entry {
	place := t.place(key)
	if place == 0 {
		return nil
	}
	e := &t.keys[place-1]
	if origin == constantKey {
		e.key = key
	}
	return e
}

// findName is find for a Go string, whose tag is given.
func (t *table) findName(name string, tag uint64) *entry {
	if len(t.keys) == 0 {
		return nil
	}
	for place := *t.bucket(tag); place != 0; {
		e := &t.keys[place-1]
		if e.key.tag == tag && e.key.text() == name {
			return e
		}
		place = e.next
	}
	return nil
}

func (t *table) setEntry(key, v value, origin keyOrigin) {
	key = key.asKey()
	if e := t.find(key, origin); e != nil {
		e.value = v.lasting()
	} else if !v.isNil() {
		t.addEntry(key, v.lasting())
	}
}

// addEntry takes a key from asKey that t does not have.
func (t *table) addEntry(key, v value) {
	if len(t.keys) == cap(t.keys) {
		t.rebuild()
	}
	t.keys = t.keys[:len(t.keys)+1]
	bucket := t.bucket(key.hash())
	e := &t.keys[len(t.keys)-1]
	e.key = key
	e.value = v
	e.next = *bucket
	*bucket = int32(len(t.keys))
}

func (t *table) countEntries() (count int) {
	for i := range t.keys {
		count += oneIf(!t.keys[i].value.isNil())
	}
	return count
}

// rebuild makes room for more entries, and drops those that were deleted.
func (t *table) rebuild() {
	live := t.countEntries()
	checkTableSize(live)
	room := min(max(live+live/2, 4), maxTableSize)
	if size := room * fieldSize; size > heapCheckBytes && int64(size) > MaxGrowth() {
		panic("not enough memory") // it would be taken in one piece, before the heap is next measured
	}
	t.copyEntries(t.keys, room)
}

// copyEntries gives t those of the entries that have a value, in place of its own.
func (t *table) copyEntries(entries []entry, room int) {
	t.keys = makeEntries(room)
	for i := range entries {
		if e := &entries[i]; !e.value.isNil() {
			t.addEntry(e.key, e.value)
		}
	}
}

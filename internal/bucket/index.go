package bucket

import (
	"hash/maphash"
	"math/bits"
	"unsafe"
)

// index is a hash table of a set size, for the algorithms that take a lock.
// Entries never move, so their numbers can link them. Number 0 is nobody.
type index[T any] struct {
	entries        []entry[T]
	heads          []uint32
	free           uint32
	live, capacity int
	serial         uint32
}

type entry[T any] struct {
	tag    uint64 // as a slot's
	next   uint32
	serial uint32 // tells it from earlier entries of the same number or key
	value  T
}

// entryRef names an entry for as long as it lasts.
type entryRef struct{ number, serial uint32 }

func capacityFor[T any](size int64) int {
	size -= min(size/16, 16<<10) // each of the two arrays is rounded up to whole pages
	return int(max(size/int64(unsafe.Sizeof(entry[T]{})+unsafe.Sizeof(uint32(0)))-1, 2))
}

// resize keeps every entry, even if there is then no room for them.
func (x *index[T]) resize(size int64) {
	room := capacityFor[T](size)
	if room == x.capacity {
		return
	}
	old := x.entries
	x.capacity = room
	x.entries = make([]entry[T], max(len(old), 1), max(len(old), room+1))
	x.heads = make([]uint32, cap(x.entries))
	for number := range copy(x.entries, old) {
		if old[number].tag != 0 {
			x.link(uint32(number))
		}
	}
}

// head uses the tag's lower bits, because the upper ones choose a shard.
func (x *index[T]) head(tag uint64) *uint32 {
	at, _ := bits.Mul64(bits.RotateLeft64(tag&^usesMask, 16), uint64(len(x.heads)))
	return &x.heads[at]
}

func (x *index[T]) link(number uint32) {
	head := x.head(x.entries[number].tag)
	x.entries[number].next = *head
	*head = number
}

func (x *index[T]) hasRoom(entries int) bool { return x.live+entries <= x.capacity }

func (x *index[T]) at(number uint32) *T { return &x.entries[number].value }

// find counts as a use.
func (x *index[T]) find(hash uint64) uint32 {
	for number := *x.head(hash); number != 0; number = x.entries[number].next {
		if e := &x.entries[number]; e.tag&^usesMask == hash {
			e.tag = min(e.tag+1, hash|usesMask)
			return number
		}
	}
	return 0
}

// add leaves it to the caller to see that there is room.
func (x *index[T]) add(hash uint64) uint32 {
	number := x.free
	if number == 0 {
		number = uint32(len(x.entries))
		x.entries = append(x.entries, entry[T]{})
	}
	x.serial = max(x.serial+1, 1)
	x.free = x.entries[number].next
	x.entries[number] = entry[T]{tag: hash, serial: x.serial}
	x.link(number)
	x.live++
	return number
}

func (x *index[T]) remove(number uint32) {
	link := x.head(x.entries[number].tag)
	for *link != number {
		link = &x.entries[*link].next
	}
	*link = x.entries[number].next
	x.entries[number] = entry[T]{next: x.free}
	x.free = number
	x.live--
}

// all yields the number of each entry, which may be removed meanwhile.
func (x *index[T]) all(yield func(uint32) bool) {
	for number := range x.entries {
		if x.entries[number].tag != 0 && !yield(uint32(number)) {
			return
		}
	}
}

func (x *index[T]) ref(number uint32) entryRef { return entryRef{number, x.entries[number].serial} }

func (x *index[T]) has(m entryRef) bool {
	return m.number != 0 && x.entries[m.number].serial == m.serial
}

// memberHash names a value that is counted under a key. A key that is dropped and comes again has none of its old
// members.
func (x *index[T]) memberHash(seed maphash.Seed, key uint32, value []byte) uint64 {
	e := &x.entries[key]
	return tagOf(maphash.Comparable(seed, [...]uint64{e.tag &^ usesMask, uint64(e.serial), maphash.Bytes(seed, value)}))
}

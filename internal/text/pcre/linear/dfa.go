package linear

import (
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"
)

// state is where a state's row begins in the table, or one of the three outcomes. It is odd for an idle state: one in
// which no match is under way.
type state = uint32

const (
	unknown state = iota // the transition is not built yet; as an outcome, there was no room for it
	matched
	failed
	// firstRow comes after the entries for the states in which a search starts, one for each context.
	firstRow = 2 * state(neighbors)

	idleBit = 1
	// stateOverhead is roughly the bytes that a state takes in the two maps.
	stateOverhead = 96
)

// table has a row of transitions for each state. Searches read it without a lock. It grows by being copied, and an
// old copy stays valid: it only lacks the later transitions.
type table []atomic.Uint32

// dfa decides whether there is a match. A state is a context and a set of instructions, to which the first is added.
type dfa struct {
	table atomic.Pointer[table]
	// A row has a column for each class of bytes that the program treats alike, then for a last newline and the end.
	classes [256]uint8
	samples []byte // one of each class

	mutex  sync.Mutex
	states map[string]state
	keys   map[state]string
	used   state // entries of the table

	size int // in bytes, under the lock of the cache
}

func newDFA(p *Program) *dfa {
	d := &dfa{states: map[string]state{}, keys: map[state]string{}, used: firstRow}
	d.table.Store(new(make(table, firstRow)))
	for number, class := range p.byteClasses() {
		d.samples = append(d.samples, class.first())
		for c := range class.members() {
			d.classes[c] = uint8(number)
		}
	}
	return d
}

func (p *Program) byteClasses() []ByteSet {
	classes := []ByteSet{ByteSet{}.not()}
	for _, set := range slices.Concat(p.sets, []ByteSet{setOf("\n\n"), wordBytes, continuationBytes}) {
		for i, class := range classes {
			if inside := class.and(set); inside != class && inside != (ByteSet{}) {
				classes[i] = inside
				classes = append(classes, class.and(set.not()))
			}
		}
	}
	return classes
}

func (d *dfa) lastNewlineColumn() state { return state(len(d.samples)) }
func (d *dfa) endColumn() state         { return state(len(d.samples)) + 1 }

// enter returns the idle state of a context.
func (d *dfa) enter(p *Program, c context) state {
	entry := state(c.before)
	if c.searchStart {
		entry += state(neighbors)
	}
	if s := (*d.table.Load())[entry].Load(); s != unknown {
		return s
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	s := d.intern(p, c, nil)
	(*d.table.Load())[entry].Store(s)
	return s
}

// step returns a transition, and builds it if no search has taken it before.
func (d *dfa) step(p *Program, s, column state) state {
	if next := (*d.table.Load())[s+column].Load(); next != unknown {
		return next
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	next := d.build(p, s, column)
	(*d.table.Load())[s+column].Store(next)
	return next
}

func (d *dfa) build(p *Program, s, column state) state {
	c := byte('\n')
	after := lastNewline
	if column == d.endColumn() {
		after = noByte
	} else if column != d.lastNewlineColumn() {
		c = d.samples[column]
		after = neighborOf(c)
	}
	before, pcs := decodeKey(d.keys[s])
	var following []int32
	accepts := false
	p.walk(append(pcs, p.start), func(_ int32, in instruction) bool {
		accepts = accepts || in.op == accept
		if in.op == consume && p.sets[in.arg].has(c) {
			following = append(following, in.next)
		}
		return in.op != consume && (in.op != check || Assertion(in.arg).holds(before, after))
	})
	switch {
	case accepts:
		return matched
	case after == noByte, following == nil && p.anchored:
		return failed
	}
	slices.Sort(following)
	return d.intern(p, context{before: neighborOf(c)}, slices.Compact(following))
}

// intern returns a state's row, which it adds if it is new; unknown if there is no room.
func (d *dfa) intern(p *Program, c context, pcs []int32) state {
	key := encodeKey(p.relevant(c), pcs)
	if s, known := d.states[key]; known {
		return s
	}
	s := d.used
	if (s&idleBit != 0) != (len(pcs) == 0) {
		s++
	}
	end := s + d.endColumn() + 1
	old := *d.table.Load()
	added := 0
	if int(end) > len(old) {
		added = int(end+end/2) - len(old)
	}
	if !p.reserve(d, 4*added+len(key)+stateOverhead) {
		return unknown
	}
	if added > 0 {
		grown := make(table, len(old)+added)
		copy(grown, old)
		d.table.Store(&grown)
	}
	d.used = end
	d.states[key] = s
	d.keys[s] = key
	return s
}

// relevant leaves out of a context what the program never asks, which would only multiply its states.
func (p *Program) relevant(c context) context {
	if c.before == continuationByte || c.before == newline && p.assertions&LineStart == 0 ||
		c.before == wordByte && p.assertions&(WordEdge|NoWordEdge) == 0 {
		c.before = otherByte
	}
	c.searchStart = c.searchStart && p.assertions&SearchStart != 0
	return c
}

func encodeKey(c context, pcs []int32) string {
	key := append(make([]byte, 0, 64), byte(c.before), 0)
	if c.searchStart {
		key[1] = 1
	}
	for _, pc := range pcs {
		key = binary.LittleEndian.AppendUint32(key, uint32(pc))
	}
	return string(key)
}

func decodeKey(key string) (c context, pcs []int32) {
	pcs = make([]int32, 0, len(key)/4+1)
	for rest := key[2:]; rest != ""; rest = rest[4:] {
		pcs = append(pcs, int32(binary.LittleEndian.Uint32([]byte(rest[:4]))))
	}
	return context{neighbor(key[0]), key[1] == 1}, pcs
}

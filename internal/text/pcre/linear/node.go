package linear

import (
	"iter"
	"math/bits"
)

// ByteSet has a bit for each byte.
type ByteSet [4]uint64

// Add adds the bytes from low to high.
func (s *ByteSet) Add(low, high byte) {
	for c := int(low); c <= int(high); c++ {
		s[c/64] |= 1 << (c % 64)
	}
}

// setOf reads pairs of bytes, each the first and last of a range.
func setOf(pairs string) (s ByteSet) {
	for i := 0; i < len(pairs); i += 2 {
		s.Add(pairs[i], pairs[i+1])
	}
	return s
}

func (s *ByteSet) has(c byte) bool { return s[c/64]>>(c%64)&1 != 0 }

func (s ByteSet) or(t ByteSet) ByteSet {
	return ByteSet{s[0] | t[0], s[1] | t[1], s[2] | t[2], s[3] | t[3]}
}
func (s ByteSet) and(t ByteSet) ByteSet {
	return ByteSet{s[0] & t[0], s[1] & t[1], s[2] & t[2], s[3] & t[3]}
}
func (s ByteSet) not() ByteSet { return ByteSet{^s[0], ^s[1], ^s[2], ^s[3]} }

func (s ByteSet) size() (n int) {
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

func (s ByteSet) members() iter.Seq[byte] {
	return func(yield func(byte) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(byte(64*i + bits.TrailingZeros64(word))) {
					return
				}
			}
		}
	}
}

// first returns the lowest member, or 0.
func (s ByteSet) first() byte {
	for c := range s.members() {
		return c
	}
	return 0
}

// Unbounded is the upper count of a repeat that has none.
const Unbounded = -1

// Node is a part of an expression. Several others may share it.
type Node struct {
	kind        kind
	lazy        bool
	assertion   Assertion
	group       int
	least, most int
	set         ByteSet
	parts       []*Node
}

type kind uint8

const (
	sequence kind = iota
	alternation
	repetition
	capture
	oneByte
	zeroWidth
)

// Byte matches one member of set.
func Byte(set ByteSet) *Node { return &Node{kind: oneByte, set: set} }

// Assert matches nothing, where the assertion holds.
func Assert(a Assertion) *Node { return &Node{kind: zeroWidth, assertion: a} }

// Sequence matches each part in turn.
func Sequence(parts ...*Node) *Node { return &Node{kind: sequence, parts: parts} }

// Either matches one of the branches, and prefers the earlier. There must be at least one.
func Either(branches ...*Node) *Node { return &Node{kind: alternation, parts: branches} }

// Capture records as a group what body matches.
func Capture(group int, body *Node) *Node {
	return &Node{kind: capture, group: group, parts: []*Node{body}}
}

// Repeat matches body from least to most times.
func Repeat(body *Node, least, most int, lazy bool) *Node {
	return &Node{kind: repetition, least: least, most: most, lazy: lazy, parts: []*Node{body}}
}

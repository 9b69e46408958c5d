package linear

import "slices"

// thread is one path through the program. Threads share their slots until one of them saves.
type thread struct {
	pc    int32
	slots []int
}

// simulation is Pike's algorithm, which follows all paths together in memory that does not depend on the subject.
type simulation struct {
	*Program
	input
	seen  []int // for each instruction, one more than the last offset at which a thread reached it
	stack []thread
	best  []int
}

func (p *Program) simulate(in input, earliest int, poll Poll) (groups []int) {
	s := simulation{Program: p, input: in, seen: make([]int, len(p.instructions))}
	unset := slices.Repeat([]int{-1}, p.slots)
	var threads, following []thread
	for at := earliest; at <= len(in.subject); at++ {
		poll.at(at)
		if s.best == nil && (!p.anchored || at == earliest) {
			threads = append(threads, thread{p.start, withSlot(unset, 0, at)})
		}
		if len(threads) == 0 {
			break
		}
		following = s.advance(threads, at, following[:0])
		threads = append(threads[:0], following...)
	}
	return s.best
}

// advance takes threads, in order of preference, past the byte at an offset, and appends those that survive.
func (s *simulation) advance(threads []thread, at int, following []thread) []thread {
	slices.Reverse(threads)
	s.stack = append(s.stack[:0], threads...)
	for len(s.stack) > 0 {
		t := s.stack[len(s.stack)-1]
		s.stack = s.stack[:len(s.stack)-1]
		if s.seen[t.pc] > at || s.best != nil && t.slots[0] > s.best[0] {
			continue
		}
		s.seen[t.pc] = at + 1
		switch this := &s.instructions[t.pc]; this.op {
		case accept:
			s.best = withSlot(t.slots, 1, at)
			if !s.longest {
				return following
			}
		case consume:
			if s.consumes(this, s.subject, at) {
				following = append(following, thread{this.next, t.slots})
			}
		case check:
			if s.satisfies(Assertion(this.arg), at) {
				s.stack = append(s.stack, thread{this.next, t.slots})
			}
		case save:
			s.stack = append(s.stack, thread{this.next, withSlot(t.slots, this.arg, at)})
		case split:
			s.stack = append(s.stack, thread{this.other, t.slots}, thread{this.next, t.slots})
		}
	}
	return following
}

func withSlot(slots []int, slot int32, at int) []int {
	slots = slices.Clone(slots)
	slots[slot] = at
	return slots
}

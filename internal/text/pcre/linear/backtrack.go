package linear

import (
	"slices"
	"sync"
)

// job is work that a backtracker has put off: to try pc at each offset from last down to first. With a negative pc, it
// is to put last back in the slot ^pc.
type job struct {
	pc          int32
	first, last int
}

// backtracker finds groups. It takes each split at most once at each offset, which keeps it linear.
type backtracker struct {
	slots []int
	jobs  []job
	// visited has a bit for each split at each offset from base. It grows as far as the search gets.
	visited    []uint64
	base       int
	overflowed bool // a path was cut short for lack of room in visited
}

var backtrackers = sync.Pool{New: func() any { return new(backtracker) }}

// backtrack does not finish if it needs too much memory.
func (p *Program) backtrack(in input, earliest int, buffer []int, poll Poll) (groups []int, finished bool) {
	b := backtrackers.Get().(*backtracker)
	defer backtrackers.Put(b)
	b.slots = b.slots[:0]
	for range p.slots {
		b.slots = append(b.slots, -1)
	}
	b.visited = b.visited[:0]
	b.base = earliest
	b.overflowed = false
	for start := earliest; start <= len(in.subject); start++ {
		poll.at(start)
		if (start-b.base)*p.splits >= 64*len(b.visited) { // all that was visited lies behind
			b.visited = b.visited[:0]
			b.base = start
		}
		outcome := b.try(p, in, start)
		if outcome == unknown || b.overflowed {
			return nil, false
		}
		if outcome == matched {
			return append(buffer[:0], b.slots...), true
		}
		if p.anchored {
			break
		}
	}
	return nil, true
}

// try looks for a match that begins at start.
func (b *backtracker) try(p *Program, in input, start int) (outcome state) {
	b.slots[0] = start
	b.jobs = b.jobs[:0]
	outcome = b.follow(p, in, p.start, start)
	for outcome == failed && len(b.jobs) > 0 {
		top := &b.jobs[len(b.jobs)-1]
		pc := top.pc
		at := top.last
		if top.first == at {
			b.jobs = b.jobs[:len(b.jobs)-1]
		} else {
			top.last--
		}
		if pc < 0 {
			b.slots[^pc] = at
		} else {
			outcome = b.follow(p, in, pc, at)
		}
	}
	return outcome
}

// follow goes down the preferred path from pc, and leaves jobs for the others.
func (b *backtracker) follow(p *Program, in input, pc int32, at int) (outcome state) {
	for {
		this := &p.instructions[pc]
		pc = this.next
		switch this.op {
		case accept:
			b.slots[1] = at
			return matched
		case consume:
			if !p.consumes(this, in.subject, at) {
				return failed
			}
			at++
		case check:
			if !in.satisfies(Assertion(this.arg), at) {
				return failed
			}
		case save:
			b.jobs = append(b.jobs, job{^this.arg, b.slots[this.arg], b.slots[this.arg]})
			b.slots[this.arg] = at
		case split:
			if !b.visit(p, this, at) {
				return failed
			}
			switch first := &p.instructions[pc]; {
			case first.op == consume && !p.consumes(first, in.subject, at):
				pc = this.other
			case first.op == consume && &p.instructions[first.next] == this:
				at = b.loop(p, this, in.subject, at)
				pc = this.other
			default:
				b.jobs = append(b.jobs, job{this.other, at, at})
			}
			if len(b.jobs) > limits.jobs {
				return unknown
			}
		}
	}
}

// loop takes all the turns of a greedy loop over single bytes, and leaves one job for giving them back.
func (b *backtracker) loop(p *Program, choice *instruction, subject string, start int) (end int) {
	set := &p.sets[p.instructions[choice.next].arg]
	for end = start; end < len(subject) && set.has(subject[end]); end++ {
		bit := b.bit(p, choice, end+1)
		if bit/64 >= uint(len(b.visited)) && !b.extend(bit) || !b.mark(bit) {
			break
		}
	}
	if end > start {
		b.jobs = append(b.jobs, job{choice.other, start, end - 1})
	}
	return end
}

func (p *Program) consumes(in *instruction, subject string, at int) bool {
	return at < len(subject) && p.sets[in.arg].has(subject[at])
}

// visit reports whether a split is reached for the first time at an offset.
func (b *backtracker) visit(p *Program, choice *instruction, at int) bool {
	bit := b.bit(p, choice, at)
	return (bit/64 < uint(len(b.visited)) || b.extend(bit)) && b.mark(bit)
}

func (b *backtracker) bit(p *Program, choice *instruction, at int) uint {
	return uint((at-b.base)*p.splits + int(choice.arg))
}

// mark sets a bit, and reports whether it was clear.
func (b *backtracker) mark(bit uint) bool {
	word := b.visited[bit/64]
	b.visited[bit/64] = word | 1<<(bit%64)
	return word>>(bit%64)&1 == 0
}

// extend makes room for a bit, if the limit allows.
func (b *backtracker) extend(bit uint) bool {
	words := int(bit/64) + 1
	if words > limits.visited {
		b.overflowed = true
		return false
	}
	old := len(b.visited)
	b.visited = slices.Grow(b.visited, words-old)[:words]
	clear(b.visited[old:])
	return true
}

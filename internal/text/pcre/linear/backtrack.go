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
	visited []uint64
	base    int
}

var backtrackers = sync.Pool{New: func() any { return new(backtracker) }}

// backtrack does not finish if it needs too much memory.
func (p *Program) backtrack(in input, earliest int, buffer []int) (groups []int, finished bool) {
	b := backtrackers.Get().(*backtracker)
	defer backtrackers.Put(b)
	b.slots = b.slots[:0]
	for range p.slots {
		b.slots = append(b.slots, -1)
	}
	b.visited = b.visited[:0]
	b.base = earliest
	for start := earliest; start <= len(in.subject); start++ {
		if (start-b.base)*p.splits >= 64*len(b.visited) { // all that was visited lies behind
			b.visited = b.visited[:0]
			b.base = start
		}
		switch b.try(p, in, start) {
		case matched:
			return append(buffer[:0], b.slots...), true
		case unknown:
			return nil, false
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
			bit := uint((at-b.base)*p.splits + int(this.arg))
			word := int(bit / 64)
			if len(b.jobs) > limits.jobs || word >= len(b.visited) && !b.extend(word+1) {
				return unknown
			}
			if b.visited[word]>>(bit%64)&1 != 0 {
				return failed
			}
			b.visited[word] |= 1 << (bit % 64)
			if first := &p.instructions[pc]; first.op == consume && !p.consumes(first, in.subject, at) {
				pc = this.other
			} else {
				b.putOff(this.other, at)
			}
		}
	}
}

func (p *Program) consumes(in *instruction, subject string, at int) bool {
	return at < len(subject) && p.sets[in.arg].has(subject[at])
}

// putOff gives the turns of a loop over single bytes one job between them.
func (b *backtracker) putOff(pc int32, at int) {
	if top := len(b.jobs) - 1; top >= 0 && b.jobs[top].pc == pc && b.jobs[top].last == at-1 {
		b.jobs[top].last = at
		return
	}
	b.jobs = append(b.jobs, job{pc, at, at})
}

func (b *backtracker) extend(words int) bool {
	if words > limits.visited {
		return false
	}
	old := len(b.visited)
	b.visited = slices.Grow(b.visited, words-old)[:words]
	clear(b.visited[old:])
	return true
}

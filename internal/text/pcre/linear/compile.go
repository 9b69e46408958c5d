package linear

import "slices"

type operation uint8

const (
	accept  operation = iota
	consume           // a byte of the set numbered arg
	split             // go to next, and failing that to other; arg numbers the splits
	save              // the position, in the slot numbered arg
	check             // the assertion arg
)

type instruction struct {
	op               operation
	arg, next, other int32
}

type compiler struct {
	*Program
	setNumbers map[ByteSet]int32
	room       int
}

func (p *Program) compile(root *Node, maxSize int) (fits bool) {
	c := compiler{p, map[ByteSet]int32{}, maxSize}
	p.start = c.node(root, c.emit(instruction{op: accept}))
	p.instructions = slices.Clone(p.instructions) // to free the spare capacity
	p.sets = slices.Clone(p.sets)
	return c.room >= 0
}

func (c *compiler) emit(in instruction) int32 {
	c.instructions = append(c.instructions, in)
	return int32(len(c.instructions) - 1)
}

func (c *compiler) split(preferred, other int32) int32 {
	c.splits++
	return c.emit(instruction{op: split, arg: int32(c.splits - 1), next: preferred, other: other})
}

// node emits instructions that match n and then go to next, and returns the first.
func (c *compiler) node(n *Node, next int32) int32 {
	c.room--
	if c.room < 0 {
		return next
	}
	switch n.kind {
	case oneByte:
		return c.emit(instruction{op: consume, arg: c.setNumber(n.set), next: next})
	case zeroWidth:
		c.assertions |= n.assertion
		return c.emit(instruction{op: check, arg: int32(n.assertion), next: next})
	case capture:
		end := c.emit(instruction{op: save, arg: int32(2*n.group + 1), next: next})
		return c.emit(instruction{op: save, arg: int32(2 * n.group), next: c.node(n.parts[0], end)})
	case repetition:
		return c.repetition(n, next)
	case alternation:
		last := len(n.parts) - 1
		first := c.node(n.parts[last], next)
		for _, branch := range slices.Backward(n.parts[:last]) {
			first = c.split(c.node(branch, next), first)
		}
		return first
	}
	for _, part := range slices.Backward(n.parts) {
		next = c.node(part, next)
	}
	return next
}

func (c *compiler) setNumber(set ByteSet) int32 {
	number, known := c.setNumbers[set]
	if !known {
		number = int32(len(c.sets))
		c.setNumbers[set] = number
		c.sets = append(c.sets, set)
	}
	return number
}

func (c *compiler) repetition(n *Node, exit int32) int32 {
	// optional emits a choice between the exit and one more turn, which is followed by the choice itself if it loops.
	optional := func(then int32, loops bool) (choice, body int32) {
		choice = c.split(exit, exit)
		if loops {
			then = choice
		}
		body = c.node(n.parts[0], then)
		if n.lazy {
			c.instructions[choice].other = body
		} else {
			c.instructions[choice].next = body
		}
		return choice, body
	}
	first := exit
	required := n.least
	if n.most == Unbounded {
		choice, body := optional(exit, true)
		if required == 0 {
			return choice
		}
		first = body
		required--
	}
	for turn := n.least; turn < n.most && c.room >= 0; turn++ {
		first, _ = optional(first, false)
	}
	for ; required > 0 && c.room >= 0; required-- {
		first = c.node(n.parts[0], first)
	}
	return first
}

// walk visits once each instruction that can be reached from those in from, going past one only if visit says so.
func (p *Program) walk(from []int32, visit func(pc int32, in instruction) (goesOn bool)) {
	seen := make([]uint64, len(p.instructions)/64+1)
	stack := append(make([]int32, 0, 32), from...)
	for len(stack) > 0 {
		pc := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if seen[pc/64]>>(pc%64)&1 != 0 {
			continue
		}
		seen[pc/64] |= 1 << (pc % 64)
		in := p.instructions[pc]
		if !visit(pc, in) || in.op == accept {
			continue
		}
		stack = append(stack, in.next)
		if in.op == split {
			stack = append(stack, in.other)
		}
	}
}

// cut returns the first instruction on each path through the program for which stops is true. It is not complete if
// some path has none.
func (p *Program) cut(stops func(pc int32, in instruction) bool) (pcs []int32, complete bool) {
	complete = true
	p.walk([]int32{p.start}, func(pc int32, in instruction) bool {
		if in.op == accept {
			complete = false
		} else if complete && stops(pc, in) {
			pcs = append(pcs, pc)
			return false
		}
		return complete
	})
	return pcs, complete
}

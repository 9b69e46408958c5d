package luavm

// instruction is a word of gopher-lua's bytecode: 6 bits of operation, 8 of A, 9 of C and 9 of B.
type instruction uint32

const (
	constantFlag = 1 << 8 // in B or C: a constant and not a register
	maxB         = 1<<9 - 1
	maxBx        = 1<<18 - 1 // C and B as one number
	jumpBias     = maxBx >> 1
)

func encode(op, a, b, c int) uint32 { return uint32(op<<26 | a<<18 | c<<9 | b) }

func (i instruction) op() int     { return int(i >> 26) }
func (i instruction) a() int      { return int(i >> 18 & 0xff) }
func (i instruction) b() int      { return int(i & maxB) }
func (i instruction) c() int      { return int(i >> 9 & maxB) }
func (i instruction) bx() int     { return int(i & maxBx) }
func (i instruction) offset() int { return i.bx() - jumpBias }

package luavm

import lua "github.com/yuin/gopher-lua"

// instruction is a step of a function. Unless its opcode says otherwise, a, b and c are registers.
type instruction struct {
	op      opcode
	a, b, c uint8
	d       int32 // mostly the target of a jump
	k       value // a constant; a string is interned
}

type opcode uint8

// In the counts of calls, returns and lists, n is written n+1. 0 is all up to the thread's top, or sets that top.
const (
	opMove       opcode = iota // a = b
	opConstant                 // a = k
	opNil                      // a to b = nil
	opGetUpvalue               // a = upvalue number b
	opGetGlobal                // a = the global k
	opGetField                 // a = b[k]
	opGetIndex                 // a = b[c]
	opMethod                   // a = b[k], and a+1 = b
	opNewTable                 // a = a table with room for d items and the count c of other keys
	opClosure                  // a = a closure of inner function number d
	opVararg                   // the count b of registers from a = ...
	opNot                      // a = not b
	opLength                   // a = #b
	opConcat                   // a = b .. up to c
	opNegate                   // a = -b
	opAdd                      // a = b + c
	opSubtract
	opMultiply
	opDivide
	opModulo
	opPower
	opAddK // a = b + k, and so on in the same order
	opSubtractK
	opMultiplyK
	opDivideK
	opModuloK
	opPowerK
	opCall     // a is called with the count b of arguments after it, and the count c of results take its place
	opTailCall // a Go function is called as by opCall, and an opReturn follows
	opForStart // a is the counter, then come the limit, the step and the variable; to d if the body is not to run
	opForLoop  // to d if it is to run again
	opIterate  // the same for an iterator, its state, its control and c variables

	// From here on, none writes to a.
	opSetUpvalue // upvalue number b = a
	opSetGlobal  // the global k = a
	opSetField   // a[k] = c
	opSetIndex   // a[b] = c
	opSetList    // the count b of registers after a become its items after the first d; LuaJIT has room for k
	opClose      // the upvalues from a on
	opReturn     // the count b of registers from a
	opJump       // forward to d
	opLoop       // back to d
	opJumpIf     // to d if a is true
	opJumpUnless
	opEqual // to d if b == c is as true as the number a, which is 0 or 1
	opLess
	opLessEqual
	opEqualK // the same for b == k
	opLessK
	opLessEqualK
	opGreaterK
	opGreaterEqualK
)

func (op opcode) writesA() bool { return op < opSetUpvalue }

// withConstant is the distance from an arithmetic opcode to its form with k.
const withConstant = opAddK - opAdd

// prototype is a compiled function, which never changes. gopher-lua reads the names and lines in its FunctionProto.
type prototype struct {
	lua.FunctionProto
	code     []instruction
	inner    []*prototype
	upvalues []upvalue
	origin   origin
}

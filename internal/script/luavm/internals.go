package luavm

import (
	"context"
	"time"
	"unsafe"

	lua "github.com/yuin/gopher-lua"
)

// This file is all that edge knows of gopher-lua's unexported fields. The public API gives no way to replace an
// instruction, or to keep a large index out of a table's array. So the structs here mirror gopher-lua's, field for
// field, and pointers are converted between the two. [CheckLayout] compares them, by name too: do not rename a field.

// jumpTable holds gopher-lua's instructions. One returns 1 when the frame first has returned.
// The host program's own Lua runs on it too, so it is only ever read.
//
//go:linkname jumpTable github.com/yuin/gopher-lua.jumpTable
var jumpTable [lua.OP_NOP + 1]func(l *lua.LState, i instruction, first *frame) int

// state is lua.LState.
type state struct {
	G       *lua.Global
	Parent  *lua.LState
	Env     *lua.LTable
	Panic   func(*lua.LState)
	Dead    bool
	Options lua.Options
	_       int32
	reg     *registry
	stack   struct {
		_ uintptr // the type in an interface
		*frameStack
	}
	_            unsafe.Pointer
	currentFrame *frame
	_            bool
	_            *lua.Upvalue
	hasErrorFunc bool // or else an error cuts all closures off from their variables, outside a pcall too
	mainLoop     func(l *lua.LState, first *frame)
	ctx          context.Context
	_            context.CancelFunc
}

// registry is a thread's stack of values.
type registry struct {
	array  []lua.LValue
	top    int
	growBy int
}

type frameStack struct {
	segments []*[lua.FramesPerSegment]frame
	segIdx   uint16
	segSp    uint8
}

type frame struct {
	Idx                                                    int
	Fn                                                     *lua.LFunction
	Parent                                                 *frame
	Pc, Base, LocalBase, ReturnBase, NArgs, NRet, TailCall int
}

// table is lua.LTable. Its keys are those of both maps, in the order of their first use; k2i finds one there.
type table struct {
	Metatable lua.LValue
	array     []lua.LValue
	dict      map[lua.LValue]lua.LValue
	strdict   map[string]lua.LValue
	keys      []lua.LValue
	k2i       map[lua.LValue]int
}

func stateOf(l *lua.LState) *state { return (*state)(unsafe.Pointer(l)) }
func tableOf(t *lua.LTable) *table { return (*table)(unsafe.Pointer(t)) }

// numberAllocator makes the results of arithmetic values, with one allocation for many, as gopher-lua does.
type numberAllocator struct {
	batch *[32]float64
	left  int
}

// box converts n to an LValue whose data word points into the batch. A plain conversion would allocate each time.
func (b *numberAllocator) box(n float64) lua.LValue {
	if b.left == 0 {
		b.left = len(b.batch)
		b.batch = new([32]float64)
	}
	b.left--
	b.batch[b.left] = n
	value := lua.LValue(lua.LNumber(0))
	(*[2]unsafe.Pointer)(unsafe.Pointer(&value))[1] = unsafe.Pointer(&b.batch[b.left])
	return value
}

// background gives a type the methods of a context that never ends. An LState has no field for its owner's data but
// its context, so a thread and a coroutine embed this and store themselves there.
type background struct{}

func (background) Deadline() (time.Time, bool) { return time.Time{}, false }
func (background) Done() <-chan struct{}       { return nil }
func (background) Err() error                  { return nil }
func (background) Value(any) any               { return nil }

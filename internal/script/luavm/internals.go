package luavm

import (
	"context"
	"reflect"
	"unsafe"

	lua "github.com/yuin/gopher-lua"
)

// This file is all that is known of gopher-lua's private parts: its public API
// gives no way to mend an instruction, or to keep a large index out of a table's array.

// stock holds gopher-lua's instructions. One returns 1 when the frame first has returned.
//
//go:linkname stock github.com/yuin/gopher-lua.jumpTable
var stock [lua.OP_NOP + 1]func(l *lua.LState, i instruction, first *frame) int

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

// A build with a gopher-lua of another layout must not start.
func init() {
	l := lua.NewState(lua.Options{SkipOpenLibs: true, MinimizeStackMemory: true})
	theirs := reflect.ValueOf(l).Elem()
	for ours, original := range map[reflect.Type]reflect.Type{
		reflect.TypeFor[state]():      theirs.Type(),
		reflect.TypeFor[registry]():   theirs.FieldByName("reg").Type().Elem(),
		reflect.TypeFor[frameStack](): theirs.FieldByName("stack").Elem().Type().Elem(),
		reflect.TypeFor[frame]():      theirs.FieldByName("currentFrame").Type().Elem(),
		reflect.TypeFor[table]():      reflect.TypeFor[lua.LTable](),
	} {
		for field := range ours.Fields() {
			theirField := original.Field(field.Index[0])
			if field.Name != "_" && field.Name != theirField.Name || field.Offset != theirField.Offset ||
				field.Type.Size() != theirField.Type.Size() {
				panic("edge must be built with gopher-lua v1.1.2: " + original.String() + "." + theirField.Name +
					" has changed")
			}
		}
	}
	lua.CompatVarArg = false // LuaJIT has no hidden "arg" table
}

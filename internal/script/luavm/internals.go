package luavm

import (
	"context"
	"time"
	"unsafe"

	lua "github.com/yuin/gopher-lua"
)

// This file is all that edge knows of gopher-lua's unexported fields. The public API gives no way to call a Go function
// from another interpreter, or to lay out a table. So the structs here mirror gopher-lua's, field for field, and
// pointers are converted between the two. [CheckLayout] compares them, by name too: do not rename a field.

// state is lua.LState.
type state struct {
	G            *lua.Global
	Parent       *lua.LState
	Env          *lua.LTable
	Panic        func(*lua.LState)
	Dead         bool
	Options      lua.Options
	_            int32
	reg          *registry
	_            any
	_            unsafe.Pointer
	currentFrame *frame
	_            bool
	_            *lua.Upvalue
	hasErrorFunc bool // or else an error looks for upvalues to close in gopher-lua's own frames
	_            func()
	ctx          context.Context
}

// registry is the stack of the arguments and results of Go functions.
type registry struct {
	array []lua.LValue
	top   int
}

// callFrame is what gopher-lua reads of a call, to find a Go function's arguments and to word its errors.
type callFrame struct {
	Idx        int // the depth
	Fn         *lua.LFunction
	Parent     *frame
	Pc         int // of the next instruction
	Base       int // where the function lies on the thread's stack, and its results go
	LocalBase  int // of the registers on the thread's stack, or of a Go function's arguments in the registry
	ReturnBase int // unused
	NArgs      int
	NRet       int // the results that the caller wants, or lua.MultRet
	TailCall   int
}

// table lies in the memory of a lua.LTable, so it must have pointers where that has. An empty one of either is an
// empty one of the other. Beyond that, gopher-lua's methods do not understand it, and the linter refuses them.
type table struct {
	Metatable lua.LValue
	array     []value // the keys from 1 on
	_, _      unsafe.Pointer
	keys      []entry // the others
	_         unsafe.Pointer
}

func stateOf(l *lua.LState) *state   { return (*state)(unsafe.Pointer(l)) }
func tableOf(t *lua.LTable) *table   { return (*table)(unsafe.Pointer(t)) }
func (t *table) public() *lua.LTable { return (*lua.LTable)(unsafe.Pointer(t)) }

// closureOf may be given any function that is not in Go: only this package makes those.
func closureOf(f *lua.LFunction) *closure { return (*closure)(unsafe.Pointer(f)) }

// shortcutOf returns nil unless v is a builtin.
func shortcutOf(v value) shortcut {
	if !v.isFunction() || v.function().Env != builtinMark {
		return nil
	}
	return (*builtin)(v.ref).shortcut
}

// background gives a type the methods of a context that never ends. An LState has no field for its owner's data but
// its context, so a thread and a coroutine embed this and store themselves there.
type background struct{}

func (background) Deadline() (time.Time, bool) { return time.Time{}, false }
func (background) Done() <-chan struct{}       { return nil }
func (background) Err() error                  { return nil }
func (background) Value(any) any               { return nil }

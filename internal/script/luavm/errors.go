package luavm

import (
	"fmt"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

const noRegister = maxRegisters + 1

func throw(value lua.LValue) { panic(&lua.ApiError{Type: lua.ApiErrorRun, Object: value}) }

// fail raises an error at the running instruction, or where the running Go function was called.
func fail(l *lua.LState, format string, args ...any) {
	f := stateOf(l).currentFrame
	if f != nil && f.Fn.IsG {
		f = f.Parent
	}
	throw(lua.LString(f.position() + fmt.Sprintf(format, args...)))
}

// operatorError raises an operator's error, which has no position if a Go function applied it.
func operatorError(l *lua.LState, message string) {
	throw(lua.LString(stateOf(l).currentFrame.position() + message))
}

func (t *thread) wrongType(action string, v value, register int) {
	what := "a " + v.kind().String() + " value"
	if kind, name := t.currentFrame.describe(register); kind != "" {
		what = fmt.Sprintf("%s '%s' (%s)", kind, name, what)
	}
	operatorError(t.l, "attempt to "+action+" "+what)
}

func (f *frame) isLua() bool { return f != nil && !f.Fn.IsG }

func (f *frame) line() int {
	if !f.isLua() {
		return -1
	}
	return f.Fn.Proto.DbgSourcePositions[max(f.Pc-1, 0)]
}

// position is what precedes a message.
func (f *frame) position() string {
	if !f.isLua() {
		return ""
	}
	return f.Fn.Proto.SourceName + ":" + strconv.Itoa(f.line()) + ": "
}

func (f *frame) nearestPosition() string {
	for f != nil && f.Fn.IsG {
		f = f.Parent
	}
	return f.position()
}

// up returns the frame that many calls out, or nil.
func (f *frame) up(levels int) *frame {
	for ; f != nil && levels != 0; levels-- {
		f = f.Parent
	}
	return f
}

// localName returns "" for a register that holds no variable at pc.
func localName(proto *lua.FunctionProto, register, pc int) string {
	for _, v := range proto.DbgLocals {
		if v.StartPc <= pc && pc < v.EndPc {
			register--
			if register < 0 {
				return v.Name
			}
		}
	}
	return ""
}

// describe tells where the value in a register came from, by the last instruction that wrote it.
func (f *frame) describe(register int) (kind, name string) {
	if !f.isLua() || register >= noRegister {
		return "", ""
	}
	proto := f.Fn.Proto
	if name := localName(proto, register, f.Pc-1); name != "" {
		return "local", name
	}
	for pc := f.Pc - 2; pc >= 0; pc-- {
		i := &f.code[pc]
		if int(i.a) != register || !i.op.writesA() {
			continue
		}
		switch i.op {
		case opMove:
			register = int(i.b)
			if name := localName(proto, register, pc); name != "" {
				return "local", name
			}
			continue
		case opGetGlobal:
			return "global", i.k.text()
		case opGetUpvalue:
			return "upvalue", closureOf(f.Fn).upvalues[i.b].name
		case opGetField:
			return "field", i.k.text()
		case opMethod:
			return "method", i.k.text()
		}
		break
	}
	return "", ""
}

// CallerName is the name of the Lua function that called the running Go function; "" if it has none.
func CallerName(l *lua.LState) (name string) {
	if f := threadOf(l).frameAt(1); f.isLua() {
		_, name = f.name()
	}
	return name
}

// name tells what f's caller called it.
func (f *frame) name() (kind, name string) {
	caller := f.Parent
	if !caller.isLua() || f.TailCall > 0 || caller.Pc == 0 {
		return "", ""
	}
	if i := &caller.code[caller.Pc-1]; i.op == opCall || i.op == opTailCall || i.op == opIterate {
		return caller.describe(int(i.a))
	}
	return "", ""
}

// traceback lists the calls from f outwards; of a long list, its two ends.
func traceback(f *frame) string {
	const innermost, outermost = 11, 10
	var text strings.Builder
	text.WriteString("stack traceback:")
	for listed := 0; f != nil; f, listed = f.Parent, listed+1 {
		if listed == innermost && f.Idx > outermost {
			text.WriteString("\n\t...")
			f = f.up(f.Idx - outermost + 1)
		}
		where := "[C]: "
		what := "?"
		if f.isLua() {
			where = f.position()
			what = fmt.Sprintf("function <%s:%d>", f.Fn.Proto.SourceName, f.Fn.Proto.LineDefined)
		}
		if _, name := f.name(); name != "" {
			what = "function '" + name + "'"
		} else if f.isLua() && f.Fn.Proto.LineDefined == 0 {
			what = "main chunk"
		}
		text.WriteString("\n\t" + where + "in " + what)
	}
	return text.String()
}

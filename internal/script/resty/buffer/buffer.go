// Package buffer is LuaJIT's string.buffer, with its serialization format.
package buffer

import (
	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/ngxutil"
	"github.com/edge/edge/internal/script/resty/class"
)

// buffer is written at its end, and read from its start.
type buffer struct {
	bind.Host
	data []byte
	// The options dict and metatable list what is serialized as its position in them.
	keys, metatables dictionary
}

// Open makes the module.
func Open(h bind.Host, l *lua.LState) lua.LValue {
	methods := bind.Functions{"__concat": concat}
	for name, method := range map[string]func(*buffer, *lua.LState) int{
		"put": (*buffer).put, "putf": (*buffer).putf, "set": (*buffer).set, "get": (*buffer).get,
		"skip": (*buffer).skip, "reset": (*buffer).reset, "free": (*buffer).free,
		"encode": (*buffer).encode, "decode": (*buffer).decode,
		"tostring": (*buffer).text, "__tostring": (*buffer).text, "__len": (*buffer).length,
		"reserve": needsFFI, "commit": needsFFI, "ref": needsFFI, "putcdata": needsFFI,
	} {
		methods[name] = func(l *lua.LState) int { return method(bind.Self[*buffer](l, "buffer expected"), l) }
	}
	metatable := bind.Class(l, methods)
	luavm.SetField(metatable, "__metatable", lua.LString("buffer"))
	return bind.Table(l, bind.Functions{
		"new": func(l *lua.LState) int {
			return bind.Push(l, &lua.LUserData{Value: newBuffer(h, l), Metatable: metatable})
		},
		"encode": func(l *lua.LState) int {
			b := buffer{Host: h}
			b.writeValue(l, l.CheckAny(1), maxDepth)
			return b.text(l)
		},
		"decode": func(l *lua.LState) int {
			b := buffer{Host: h}
			b.write(l, bind.CheckText(l, 1))
			value := b.readValue(l, maxDepth)
			if len(b.data) > 0 {
				luavm.Raise(l, "left-over data in buffer")
			}
			return bind.Push(l, value)
		},
	})
}

func newBuffer(h bind.Host, l *lua.LState) *buffer {
	b := &buffer{Host: h}
	n := 1
	if l.GetTop() > 0 && l.Get(1).Type() != lua.LTTable {
		checkSize(l, 1) // only a hint
		n++
	}
	if options := l.OptTable(n, nil); options != nil {
		b.keys = newDictionary(l, luavm.Field(options, "dict"), lua.LTString)
		b.metatables = newDictionary(l, luavm.Field(options, "metatable"), lua.LTTable)
	}
	return b
}

func checkSize(l *lua.LState, n int) int {
	size := class.Int(bind.CheckNumber(l, n))
	if size < 0 {
		l.ArgError(n, "number out of range")
	}
	return size
}

func needsFFI(_ *buffer, l *lua.LState) int {
	luavm.Raise(l, "this method of a buffer needs ffi, which edge does not have")
	return 0
}

func (b *buffer) write(l *lua.LState, text string) {
	ngxutil.CheckLength(l, len(b.data)+len(text))
	b.VM().Reserve(l, len(text))
	b.data = append(b.data, text...)
}

// take consumes up to size bytes, which are valid until the next write.
func (b *buffer) take(size int) []byte {
	taken := b.data[:min(size, len(b.data))]
	b.data = b.data[len(taken):]
	return taken
}

func (b *buffer) pushCopy(l *lua.LState, text []byte) int {
	b.VM().Reserve(l, len(text))
	return bind.Push(l, luavm.NewString(text))
}

// textOf converts a string, a number or a buffer.
func textOf(value lua.LValue) (string, bool) {
	if b, ok := class.Unwrap[*buffer](value); ok {
		return string(b.data), true
	}
	return bind.Text(value)
}

func (b *buffer) put(l *lua.LState) int {
	for n := 2; n <= l.GetTop(); n++ {
		value := l.Get(n)
		if value == l.Get(1) {
			l.ArgError(n, "cannot put buffer into itself")
		}
		text, ok := textOf(value)
		if !ok && luavm.Metamethod(l, value, "__tostring") != lua.LNil {
			text, ok = textOf(luavm.ToText(l, value))
		}
		if !ok {
			l.ArgError(n, "string/number/__tostring expected, got "+value.Type().String())
		}
		b.write(l, text)
	}
	return bind.Push(l, l.Get(1))
}

func (b *buffer) putf(l *lua.LState) int {
	last := l.GetTop()
	l.Push(luavm.Index(l, lua.LString(""), "format"))
	for n := 2; n <= last; n++ {
		l.Push(l.Get(n))
	}
	luavm.Call(l, last-1, 1)
	b.write(l, bind.CheckText(l, last+1))
	return bind.Push(l, l.Get(1))
}

func (b *buffer) set(l *lua.LState) int {
	text := bind.CheckText(l, 2)
	b.data = b.data[:0]
	b.write(l, text)
	return bind.Push(l, l.Get(1))
}

func (b *buffer) get(l *lua.LState) int {
	l.SetTop(max(l.GetTop(), 2))
	last := l.GetTop()
	for n := 2; n <= last; n++ {
		size := len(b.data)
		if l.Get(n) != lua.LNil {
			size = checkSize(l, n)
		}
		b.pushCopy(l, b.take(size))
	}
	return last - 1
}

func (b *buffer) skip(l *lua.LState) int {
	b.take(checkSize(l, 2))
	return bind.Push(l, l.Get(1))
}

func (b *buffer) reset(l *lua.LState) int {
	b.data = b.data[:0]
	return bind.Push(l, l.Get(1))
}

func (b *buffer) free(l *lua.LState) int {
	b.data = nil
	return bind.Push(l, l.Get(1))
}

func (b *buffer) encode(l *lua.LState) int {
	b.writeValue(l, l.CheckAny(2), maxDepth)
	return bind.Push(l, l.Get(1))
}

// decode consumes nothing if it fails, so that it can be tried again when more has arrived.
func (b *buffer) decode(l *lua.LState) int {
	attempt := *b
	value := attempt.readValue(l, maxDepth)
	b.data = attempt.data
	return bind.Push(l, value)
}

func (b *buffer) text(l *lua.LState) int { return b.pushCopy(l, b.data) }

func (b *buffer) length(l *lua.LState) int { return bind.Push(l, lua.LNumber(len(b.data))) }

func concat(l *lua.LState) int {
	var sides [2]string
	for i := range sides {
		text, ok := textOf(l.Get(i + 1))
		if !ok {
			luavm.Raise(l, "attempt to concatenate a %s value", l.Get(i+1).Type())
		}
		sides[i] = text
	}
	ngxutil.CheckLength(l, len(sides[0])+len(sides[1]))
	return bind.Push(l, lua.LString(sides[0]+sides[1]))
}

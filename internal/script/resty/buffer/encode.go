package buffer

import (
	"encoding/binary"
	"math"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/ngxutil"
)

func (b *buffer) writeCount(n int) {
	switch {
	case n < twoByteCounts:
		b.data = append(b.data, byte(n))
	case n < fiveByteCounts:
		b.data = binary.BigEndian.AppendUint16(b.data, uint16(twoByteCounts<<8+n-twoByteCounts))
	default:
		b.data = binary.LittleEndian.AppendUint32(append(b.data, fiveByteMark), uint32(n))
	}
}

func (b *buffer) writeValue(l *lua.LState, value lua.LValue, depth int) {
	b.VM().Check(l) // a table that holds another many times is written as often
	ngxutil.CheckLength(l, len(b.data))
	switch value {
	case lua.LNil:
		b.writeCount(tagNil)
	case lua.LFalse:
		b.writeCount(tagFalse)
	case lua.LTrue:
		b.writeCount(tagTrue)
	case b.Null():
		b.writeCount(tagNull)
	default:
		b.writeContent(l, value, depth)
	}
}

func (b *buffer) writeContent(l *lua.LState, value lua.LValue, depth int) {
	switch value := value.(type) {
	case lua.LString:
		b.writeCount(tagString + len(value))
		b.write(l, string(value))
	case lua.LNumber:
		b.writeCount(tagNumber)
		b.data = binary.LittleEndian.AppendUint64(b.data, math.Float64bits(float64(value)))
	case *lua.LTable:
		b.writeTable(l, value, depth)
	default:
		luavm.Raise(l, "cannot serialize '%s'", value.Type())
	}
}

func (b *buffer) writeTable(l *lua.LState, t *lua.LTable, depth int) {
	if depth == 0 {
		luavm.Raise(l, "too deep to serialize")
	}
	if position, listed := b.metatables.positions[t.Metatable]; listed {
		b.writeCount(tagMetatable)
		b.writeCount(position)
	}
	items := luavm.Len(t)
	fields := 0
	for key := range luavm.All(t) {
		if !isItem(key, items) {
			fields++
		}
	}
	b.writeCount(tagTable + min(items, 1)*itemsFromOne + min(fields, 1)*hasFields)
	if items > 0 {
		b.writeCount(items + 1)
	}
	if fields > 0 {
		b.writeCount(fields)
	}
	for i := range items {
		b.writeValue(l, luavm.Get(t, i+1), depth-1)
	}
	for key, value := range luavm.All(t) {
		if !isItem(key, items) {
			b.writeKey(l, key, depth-1)
			b.writeValue(l, value, depth-1)
		}
	}
}

func isItem(key lua.LValue, items int) bool {
	n, ok := key.(lua.LNumber)
	return ok && n >= 1 && n <= lua.LNumber(items) && n == lua.LNumber(int(n))
}

func (b *buffer) writeKey(l *lua.LState, key lua.LValue, depth int) {
	if position, listed := b.keys.positions[key]; listed {
		b.writeCount(tagKey)
		b.writeCount(position)
	} else {
		b.writeValue(l, key, depth)
	}
}

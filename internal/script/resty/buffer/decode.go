package buffer

import (
	"encoding/binary"
	"math"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/luavm"
)

func (b *buffer) read(l *lua.LState, size int) []byte {
	if size > len(b.data) {
		luavm.Raise(l, "unexpected end of buffer")
	}
	return b.take(size)
}

func (b *buffer) readCount(l *lua.LState) int {
	first := int(b.read(l, 1)[0])
	switch {
	case first < twoByteCounts:
		return first
	case first < fiveByteMark:
		return twoByteCounts + (first-twoByteCounts)<<8 + int(b.read(l, 1)[0])
	}
	return int(binary.LittleEndian.Uint32(b.read(l, 4)))
}

func (b *buffer) readValue(l *lua.LState, depth int) lua.LValue {
	b.VM().Check(l)
	tag := b.readCount(l)
	switch tag {
	case tagNil:
		return lua.LNil
	case tagFalse, tagTrue:
		return lua.LBool(tag == tagTrue)
	case tagNull:
		return b.Null()
	case tagInteger:
		return lua.LNumber(int32(binary.LittleEndian.Uint32(b.read(l, 4))))
	case tagNumber:
		n := math.Float64frombits(binary.LittleEndian.Uint64(b.read(l, 8)))
		if math.IsNaN(n) {
			n = math.NaN() // the input must not choose its bits
		}
		return lua.LNumber(n)
	case tagKey:
		return b.keys.at(l, b.readCount(l))
	case tagMetatable:
		metatable := b.metatables.at(l, b.readCount(l))
		t := b.readTable(l, b.readCount(l), depth)
		t.Metatable = metatable
		return t
	}
	if tag >= tagString {
		return luavm.NewString(b.read(l, tag-tagString))
	}
	return b.readTable(l, tag, depth)
}

// readTable makes no room beforehand, since the counts may be false.
func (b *buffer) readTable(l *lua.LState, tag, depth int) *lua.LTable {
	flags := tag - tagTable
	if flags < 0 || flags > itemsFromOne+hasFields {
		luavm.Raise(l, "cannot deserialize tag 0x%02x", tag)
	} else if depth == 0 {
		luavm.Raise(l, "too deep to serialize")
	}
	var end, fields int
	if flags >= itemsFromZero {
		end = b.readCount(l)
	}
	if flags&hasFields != 0 {
		fields = b.readCount(l)
	}
	zeroth := lua.LNil
	if flags&itemsFromZero != 0 && end > 0 {
		zeroth = b.readValue(l, depth-1)
	}
	var items []lua.LValue
	for range end - 1 {
		items = append(items, b.readValue(l, depth-1))
	}
	t := luavm.NewList(items)
	luavm.Set(t, 0, zeroth)
	for range fields {
		key := b.readValue(l, depth-1)
		if luavm.RawGet(t, key) != lua.LNil {
			luavm.Raise(l, "duplicate table key")
		}
		luavm.RawSet(l, t, key, b.readValue(l, depth-1))
	}
	return t
}

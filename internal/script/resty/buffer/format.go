package buffer

import (
	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/luavm"
)

// A serialized value starts with a tag, which is written as a count is. The tags that are missing here are for
// pointers and the numbers of ffi.
const (
	tagNil       = 0x00
	tagFalse     = 0x01
	tagTrue      = 0x02
	tagNull      = 0x03
	tagInteger   = 0x06
	tagNumber    = 0x07
	tagTable     = 0x08 // plus the flags below
	tagMetatable = 0x0e
	tagKey       = 0x0f
	tagString    = 0x20 // plus its length

	hasFields     = 1
	itemsFromZero = 2
	itemsFromOne  = 4
)

// A count takes one byte, two, or a mark and four.
const (
	twoByteCounts  = 0xe0
	fiveByteCounts = 0x1fe0
	fiveByteMark   = 0xff
)

const maxDepth = 100

// dictionary numbers keys or metatables from 0. An entry that is false only keeps its place.
type dictionary struct {
	values    []lua.LValue
	positions map[lua.LValue]int
}

func newDictionary(l *lua.LState, option lua.LValue, kind lua.LValueType) dictionary {
	if option == lua.LNil {
		return dictionary{}
	}
	list, ok := option.(*lua.LTable)
	if !ok {
		luavm.Raise(l, "bad options table")
	}
	d := dictionary{positions: map[lua.LValue]int{}}
	for i := range luavm.Len(list) {
		value := luavm.Get(list, i+1)
		d.values = append(d.values, value)
		if value == lua.LFalse {
			continue
		} else if value.Type() != kind {
			luavm.Raise(l, "bad options table")
		}
		if _, repeated := d.positions[value]; !repeated {
			d.positions[value] = i
		}
	}
	return d
}

func (d dictionary) at(l *lua.LState, position int) lua.LValue {
	if position >= len(d.values) || d.values[position] == lua.LFalse {
		luavm.Raise(l, "cannot deserialize dictionary index %d", position+1)
	}
	return d.values[position]
}

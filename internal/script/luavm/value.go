package luavm

import (
	"hash/maphash"
	"math"
	"unique"
	"unsafe"

	lua "github.com/yuin/gopher-lua"
)

// value is a Lua value in a register, a table or an upvalue. Unlike an LValue, it holds a number without allocating.
// The zero value is nil. Only this file converts ref, and only to the type that the tag names.
type value struct {
	// tag is a number's bits, inverted, or else says what ref points to. Read as a number, any other tag is a NaN.
	tag uint64
	// ref means nothing in a number. A register that is given one keeps its old ref, which spares the write barrier.
	ref unsafe.Pointer
}

const (
	tagNil = iota
	tagFalse
	tagTrue
	tagTable
	tagFunction
	tagUserData
	tagThread
	tagString = 1 << 32 // plus the hash, or 0 until that is needed
	tagNumber = 1 << 33 // and all above
)

func (v value) isNil() bool      { return v.tag == tagNil }
func (v value) truthy() bool     { return v.tag > tagFalse }
func (v value) isNumber() bool   { return v.tag >= tagNumber }
func (v value) isString() bool   { return v.tag>>32 == 1 }
func (v value) isText() bool     { return v.tag >= tagString } // a string or a number
func (v value) isTable() bool    { return v.tag == tagTable }
func (v value) isFunction() bool { return v.tag == tagFunction }

// number is NaN for a value of another type. The other accessors may be used only for their own type.
func (v value) number() float64          { return math.Float64frombits(^v.tag) }
func (v value) text() string             { return *(*string)(v.ref) }
func (v value) table() *table            { return (*table)(v.ref) }
func (v value) function() *lua.LFunction { return (*lua.LFunction)(v.ref) }
func (v value) userData() *lua.LUserData { return (*lua.LUserData)(v.ref) }

// integer returns v, if it is a whole number that an int32 holds.
func (v value) integer() (n int, ok bool) {
	n = int(int32(v.number()))
	return n, float64(n) == v.number()
}

func numberValue(n float64) value          { return value{tag: ^math.Float64bits(n)} }
func integerValue(n int) value             { return numberValue(float64(n)) }
func booleanValue(b bool) value            { return value{tag: tagFalse + uint64(oneIf(b))} }
func stringValue(s *string) value          { return value{tagString, unsafe.Pointer(s)} }
func tableValue(t *table) value            { return value{tagTable, unsafe.Pointer(t)} }
func functionValue(f *lua.LFunction) value { return value{tagFunction, unsafe.Pointer(f)} }

func (v *value) setNumber(n float64) { v.tag = ^math.Float64bits(n) }

// setResult stores the result of arithmetic, unless it is NaN: then an operand may have been no number.
func (v *value) setResult(n float64) (stored bool) {
	if math.IsNaN(n) {
		return false
	}
	v.setNumber(n)
	return true
}

// lasting is v as it is stored outside a register, where the old ref of a number would keep garbage alive.
func (v value) lasting() value {
	if v.isNumber() {
		return value{tag: v.tag}
	}
	return v
}

// equals is rawequal.
func (v value) equals(w value) bool {
	if v.isString() {
		return w.isString() && v.text() == w.text()
	} else if v.isNumber() {
		return v.number() == w.number()
	}
	return v == w
}

var kinds = [...]lua.LValueType{
	tagNil: lua.LTNil, tagFalse: lua.LTBool, tagTrue: lua.LTBool, tagTable: lua.LTTable, tagFunction: lua.LTFunction,
	tagUserData: lua.LTUserData, tagThread: lua.LTThread,
}

func (v value) kind() lua.LValueType {
	if v.isNumber() {
		return lua.LTNumber
	} else if v.isString() {
		return lua.LTString
	}
	return kinds[v.tag]
}

// dataWord is the half of an interface that points to its value. An LString's points to a string that never changes.
func dataWord(v *lua.LValue) *unsafe.Pointer { return &(*[2]unsafe.Pointer)(unsafe.Pointer(v))[1] }

// valueOf converts what a Go function has made.
func valueOf(boxed lua.LValue) value {
	if _, ok := boxed.(lua.LString); ok {
		return value{tagString, *dataWord(&boxed)}
	}
	switch v := boxed.(type) {
	case lua.LNumber:
		if math.IsNaN(float64(v)) { // whose bits could be those of a tag
			return numberValue(math.NaN())
		}
		return numberValue(float64(v))
	case lua.LBool:
		return booleanValue(bool(v))
	case *lua.LTable:
		return tableValue(tableOf(v))
	case *lua.LFunction:
		return functionValue(v)
	case *lua.LUserData:
		return value{tagUserData, unsafe.Pointer(v)}
	case *lua.LState:
		return value{tagThread, unsafe.Pointer(v)}
	}
	return value{}
}

// boxed converts v for a Go function. It allocates only for a number that is not a small integer.
func (v value) boxed() lua.LValue {
	if v.isString() {
		boxed := lua.LValue(lua.LString(""))
		*dataWord(&boxed) = v.ref
		return boxed
	}
	switch v.tag {
	case tagNil:
		return lua.LNil
	case tagFalse, tagTrue:
		return lua.LBool(v.truthy())
	case tagTable:
		return v.table().public()
	case tagFunction:
		return v.function()
	case tagUserData:
		return v.userData()
	case tagThread:
		return (*lua.LState)(v.ref)
	}
	return number(v.number())
}

var hashSeed = maphash.MakeSeed()

// stringTag is the tag of s with its hash, which is never 0.
func stringTag(s string) uint64 {
	return tagString | 1<<31 | uint64(uint32(maphash.String(hashSeed, s)))
}

// intern returns s with its hash, and with the ref that all other interned copies of it have. So a constant finds its
// key in a table without a comparison of bytes.
func intern(s string) value {
	handle := unique.Make(s) // a pointer to the one copy
	return value{stringTag(s), *(*unsafe.Pointer)(unsafe.Pointer(&handle))}
}

// shortString is a string together with its bytes, which takes one allocation in place of two.
type shortString[Bytes any] struct {
	header string
	bytes  Bytes
}

const maxShortString = 112

// copyString returns a string of a copy of text.
func copyString(text []byte) value {
	var header *string
	var bytes []byte
	switch {
	case len(text) <= 16:
		s := new(shortString[[16]byte])
		header = &s.header
		bytes = s.bytes[:]
	case len(text) <= 48:
		s := new(shortString[[48]byte])
		header = &s.header
		bytes = s.bytes[:]
	case len(text) <= maxShortString:
		s := new(shortString[[maxShortString]byte])
		header = &s.header
		bytes = s.bytes[:]
	default:
		return stringValue(new(string(text)))
	}
	*header = unsafe.String(&bytes[0], copy(bytes, text))
	return stringValue(header)
}

// adoptString returns a string of text itself, which nothing else may refer to.
func adoptString(text []byte) value {
	return stringValue(new(unsafe.String(unsafe.SliceData(text), len(text))))
}

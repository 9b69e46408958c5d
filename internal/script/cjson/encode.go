package cjson

import (
	"fmt"
	"math"
	"strconv"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/luavm"
)

type encoder struct {
	*instance
	l   *lua.LState
	out []byte
}

const errTooLong = cjsonError("not enough memory")

func cannotSerialise(value lua.LValue, reason string) error {
	return cjsonError("Cannot serialise " + value.Type().String() + ": " + reason)
}

func (c *instance) encode(l *lua.LState, value lua.LValue) (lua.LValue, error) {
	e := encoder{c, l, c.text[:0]}
	if c.skips(value) {
		return lua.LString(""), nil
	}
	if err := e.value(value, 0); err != nil {
		return nil, err
	}
	if c.keepBuffer == on && cap(e.out) <= maxKeptBuffer {
		c.text = e.out
	}
	return lua.LString(e.out), nil
}

func (c *instance) skips(value lua.LValue) bool {
	return c.skipUnsupported == on && value != c.null && value != c.emptyArray &&
		(value.Type() == lua.LTFunction || value.Type() == lua.LTUserData || value.Type() == lua.LTThread)
}

func (e *encoder) value(value lua.LValue, depth int) error {
	// A small table can hold the same one many times over.
	if luavm.TooLong(len(e.out)) {
		return errTooLong
	}
	switch value := value.(type) {
	case lua.LString:
		return e.string(string(value))
	case lua.LNumber:
		return e.number(float64(value))
	case *lua.LTable:
		return e.table(value, depth+1)
	}
	switch value {
	case lua.LTrue:
		e.out = append(e.out, "true"...)
	case lua.LFalse:
		e.out = append(e.out, "false"...)
	case lua.LNil, e.null:
		e.out = append(e.out, "null"...)
	case e.emptyArray:
		e.out = append(e.out, "[]"...)
	default:
		return cannotSerialise(value, "type not supported")
	}
	return nil
}

var escapes = func() (table [256]string) {
	for c := range ' ' {
		table[c] = fmt.Sprintf(`\u%04x`, c)
	}
	table[0x7f] = `\u007f`
	for letter, c := range unescaped {
		if c != 0 {
			table[c] = `\` + string(rune(letter))
		}
	}
	return table
}()

func (e *encoder) string(text string) error {
	out := append(e.out, '"')
	copied := 0
	for i := range len(text) {
		if escape := escapes[text[i]]; escape != "" && (text[i] != '/' || e.escapeSlash == on) {
			out = append(append(out, text[copied:i]...), escape...)
			copied = i + 1
			if luavm.TooLong(len(out)) {
				return errTooLong
			}
		}
	}
	e.out = append(append(out, text[copied:]...), '"')
	return nil
}

func (e *encoder) number(n float64) error {
	switch finite := !math.IsNaN(n) && !math.IsInf(n, 0); {
	case n != 0 && n == math.Trunc(n) && math.Abs(n) < math.Pow10(e.precision):
		e.out = strconv.AppendInt(e.out, int64(n), 10)
	case finite:
		e.out = strconv.AppendFloat(e.out, n, 'g', e.precision, 64)
	case e.encodeInvalid == off:
		return cannotSerialise(lua.LNumber(n), "must not be NaN or Inf")
	case e.encodeInvalid == asNull:
		e.out = append(e.out, "null"...)
	default:
		e.out = luavm.AppendNumber(e.out, n)
	}
	return nil
}

func (e *encoder) table(t *lua.LTable, depth int) error {
	if depth > min(e.encodeDepth, maxDepth) {
		return cjsonError("Cannot serialise, excessive nesting (" + strconv.Itoa(depth) + ")")
	}
	e.vm.Check(e.l)
	if t.Metatable == e.arrayMT {
		return e.array(t, luavm.Len(t), depth)
	}
	last := 0.0
	count := 0.0
	for key := range luavm.All(t) {
		number, _ := key.(lua.LNumber)
		index := float64(number)
		if index < 1 || index != math.Trunc(index) {
			return e.object(t, depth)
		}
		last = max(last, index)
		count++
	}
	switch sparse := e.sparseRatio > 0 && last > count*float64(e.sparseRatio) && last > float64(e.sparseSafe); {
	case sparse && e.convertSparse == off:
		return cannotSerialise(t, "excessively sparse array")
	case sparse, count == 0 && e.emptyAsObject == on && t.Metatable != e.emptyArrayMT:
		return e.object(t, depth)
	case last > luavm.MaxString:
		return errTooLong
	}
	return e.array(t, int(last), depth)
}

func (e *encoder) array(t *lua.LTable, length, depth int) error {
	e.out = append(e.out, '[')
	for i := range length {
		if value := luavm.Get(t, i+1); !e.skips(value) {
			if err := e.value(value, depth); err != nil {
				return err
			}
			e.out = append(e.out, ',')
		}
	}
	e.end(']')
	return nil
}

func (e *encoder) object(t *lua.LTable, depth int) (err error) {
	e.out = append(e.out, '{')
	for key, value := range luavm.All(t) {
		if e.skips(value) {
			continue
		}
		switch name := key.(type) {
		case lua.LString:
			err = e.string(string(name))
		case lua.LNumber:
			e.out = append(e.out, '"')
			err = e.number(float64(name))
			e.out = append(e.out, '"')
		default:
			err = cannotSerialise(key, "table key must be a number or string")
		}
		e.out = append(e.out, ':')
		if err == nil {
			err = e.value(value, depth)
		}
		if err != nil {
			return err
		}
		e.out = append(e.out, ',')
	}
	e.end('}')
	return nil
}

// end writes a closing bracket over the last member's comma.
func (e *encoder) end(bracket byte) {
	if last := len(e.out) - 1; e.out[last] == ',' {
		e.out = e.out[:last]
	}
	e.out = append(e.out, bracket)
}

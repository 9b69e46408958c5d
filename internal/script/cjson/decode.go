package cjson

import (
	"fmt"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/luavm"
)

// decoder keeps the members of open tables on a stack, so that each table is made at its final size.
type decoder struct {
	*instance
	scanner
	l       *lua.LState
	members []lua.LValue
}

func (c *instance) decode(l *lua.LState, text string) (lua.LValue, error) {
	if len(text) >= 2 && (text[0] == 0 || text[1] == 0) {
		return nil, cjsonError("JSON parser does not support UTF-16 or UTF-32")
	}
	d := decoder{instance: c, l: l, members: c.stack, scanner: scanner{input: text, lenient: c.decodeInvalid == on}}
	c.stack = nil // after a failure it holds values, and is let go
	d.next()
	value, err := d.value(0)
	if err != nil {
		return nil, err
	}
	if d.next() != tokenEnd {
		return nil, d.expected("the end")
	}
	if cap(d.members) <= maxKeptBuffer {
		c.stack = d.members
	}
	return value, nil
}

func (d *decoder) expected(what string) error {
	return cjsonError(fmt.Sprintf("Expected %s but found %s at character %d", what, tokenNames[d.token], d.start+1))
}

// value reads the value that starts with the current token.
func (d *decoder) value(depth int) (lua.LValue, error) {
	switch d.token {
	case tokenString, tokenNumber, tokenBoolean:
		return d.scalar, nil
	case tokenNull:
		return d.null, nil
	case tokenObject, tokenArray:
		depth++
		if depth > min(d.decodeDepth, maxDepth) {
			return nil,
				cjsonError(fmt.Sprintf("Found too many nested data structures (%d) at character %d", depth, d.at))
		}
		d.vm.Check(d.l)
		if d.token == tokenObject {
			return d.object(depth)
		}
		return d.array(depth)
	}
	return nil, d.expected("value")
}

func (d *decoder) object(depth int) (lua.LValue, error) {
	base := len(d.members)
	for more := d.next() != tokenObjectEnd; more; {
		if d.token != tokenString {
			return nil, d.expected("object key string")
		}
		name := d.scalar
		if d.next() != tokenColon {
			return nil, d.expected("colon")
		}
		d.next()
		value, err := d.value(depth)
		if err != nil {
			return nil, err
		}
		d.members = append(d.members, name, value)
		more = d.next() == tokenComma
		if more {
			d.next()
		} else if d.token != tokenObjectEnd {
			return nil, d.expected("comma or object end")
		}
	}
	t := luavm.NewTable(0, (len(d.members)-base)/2)
	for i := base; i < len(d.members); i += 2 {
		luavm.Put(t, d.members[i], d.members[i+1])
	}
	d.drop(base)
	return t, nil
}

func (d *decoder) array(depth int) (lua.LValue, error) {
	base := len(d.members)
	for more := d.next() != tokenArrayEnd; more; {
		value, err := d.value(depth)
		if err != nil {
			return nil, err
		}
		d.members = append(d.members, value)
		more = d.next() == tokenComma
		if more {
			d.next()
		} else if d.token != tokenArrayEnd {
			return nil, d.expected("comma or array end")
		}
	}
	t := luavm.NewTable(len(d.members)-base, 0)
	for i, value := range d.members[base:] {
		luavm.Set(t, i+1, value)
	}
	d.drop(base)
	if d.markArrays == on {
		t.Metatable = d.arrayMT
	}
	return t, nil
}

func (d *decoder) drop(base int) {
	clear(d.members[base:])
	d.members = d.members[:base]
}

package luavm

import (
	"math"

	lua "github.com/yuin/gopher-lua"
)

const maxIndexChain = 100

var arithmeticEvents = [...]string{
	lua.OP_ADD: "__add", lua.OP_SUB: "__sub", lua.OP_MUL: "__mul", lua.OP_DIV: "__div", lua.OP_MOD: "__mod",
	lua.OP_POW: "__pow", lua.OP_UNM: "__unm",
}

// evaluate runs an operator, and returns what goes to its register A, if anything.
func (t *thread) evaluate(f *frame, i instruction) lua.LValue {
	r := t.reg.array[f.LocalBase:]
	k := f.Fn.Proto.Constants
	switch i.op() {
	case lua.OP_NEWTABLE:
		return newTable(i.b(), i.c())
	case lua.OP_GETGLOBAL:
		return t.index(f.Fn.Env, k[i.bx()], noRegister)
	case lua.OP_SETGLOBAL:
		t.assign(f.Fn.Env, k[i.bx()], r[i.a()], noRegister)
		return nil
	case lua.OP_CONCAT:
		return t.concat(f, i.b(), i.c())
	}
	b := operand(r, k, i.b())
	c := operand(r, k, i.c())
	switch i.op() {
	case lua.OP_GETTABLE, lua.OP_GETTABLEKS:
		return t.index(b, c, i.b())
	case lua.OP_SELF:
		method := t.index(b, c, i.b())
		t.reg.array[f.LocalBase+i.a()+1] = b
		return method
	case lua.OP_SETTABLE:
		t.assign(r[i.a()], b, c, i.a())
	case lua.OP_LEN:
		return t.length(b, i.b())
	case lua.OP_EQ:
		f.Pc += oneIf(t.equal(b, c) == (i.a() == 0))
	case lua.OP_LT, lua.OP_LE:
		f.Pc += oneIf(t.less(b, c, i.op() == lua.OP_LE) == (i.a() == 0))
	default:
		return t.calculate(i, b, c)
	}
	return nil
}

// metamethod returns v's metamethod, or nil.
func (t *thread) metamethod(v lua.LValue, event string) lua.LValue {
	var class *lua.LTable
	switch v := v.(type) {
	case *lua.LTable:
		class, _ = v.Metatable.(*lua.LTable)
	case lua.LString:
		class = t.vm.stringClass
	default:
		return t.l.GetMetaField(v, event)
	}
	if class == nil {
		return lua.LNil
	}
	return class.RawGetString(event)
}

// index is object[key]. The object is in that register, which names it in an error.
func (t *thread) index(object, key lua.LValue, register int) lua.LValue {
	for range maxIndexChain {
		plain, isTable := object.(*lua.LTable)
		if isTable {
			if v := tableOf(plain).get(key); !isNil(v) {
				return v
			}
		}
		switch handler := t.metamethod(object, "__index").(type) {
		case *lua.LFunction:
			return t.callIndexer(handler, object, key)
		case *lua.LNilType:
			if !isTable {
				t.wrongType("index", object, register)
			}
			return handler
		default:
			object = handler
			register = noRegister
		}
	}
	operatorError(t.l, "loop in gettable")
	return nil
}

func (t *thread) assign(object, key, value lua.LValue, register int) {
	for range maxIndexChain {
		plain, isTable := object.(*lua.LTable)
		handler := lua.LNil
		if !isTable || !isNil(plain.Metatable) && isNil(tableOf(plain).get(key)) {
			handler = t.metamethod(object, "__newindex")
		}
		switch handler.(type) {
		case *lua.LFunction:
			t.call(handler, object, key, value)
			return
		case *lua.LNilType:
			if !isTable {
				t.wrongType("index", object, register)
			}
			rawSet(t.l, plain, key, value)
			return
		}
		object = handler
		register = noRegister
	}
	operatorError(t.l, "loop in settable")
}

func (t *thread) length(v lua.LValue, register int) lua.LValue {
	switch v := v.(type) {
	case lua.LString:
		return integer(len(v))
	case *lua.LTable:
		return integer(Len(v))
	}
	handler := t.metamethod(v, "__len")
	if isNil(handler) {
		t.wrongType("get length of", v, register)
	}
	return t.call(handler, v, lua.LNil)
}

func arithmetic(op int, x, y float64) float64 {
	switch op {
	case lua.OP_ADD:
		return x + y
	case lua.OP_SUB:
		return x - y
	case lua.OP_MUL:
		return x * y
	case lua.OP_DIV:
		return x / y
	case lua.OP_MOD:
		return x - float64(math.Floor(x/y)*y) // the conversion forbids a fused multiply-add
	case lua.OP_POW:
		return math.Pow(x, y)
	}
	return -x
}

func (t *thread) calculate(i instruction, b, c lua.LValue) lua.LValue {
	x, leftFits := ToNumber(b)
	y, rightFits := ToNumber(c)
	if leftFits && rightFits {
		return number(arithmetic(i.op(), x, y))
	}
	handler := t.eitherMetamethod(b, c, arithmeticEvents[i.op()])
	if isNil(handler) && leftFits {
		t.wrongType("perform arithmetic on", c, i.c())
	} else if isNil(handler) {
		t.wrongType("perform arithmetic on", b, i.b())
	}
	return t.call(handler, b, c)
}

func (t *thread) eitherMetamethod(a, b lua.LValue, event string) lua.LValue {
	if handler := t.metamethod(a, event); !isNil(handler) {
		return handler
	}
	return t.metamethod(b, event)
}

// sharedMetamethod returns nil unless a and b are of one type and have the same.
func (t *thread) sharedMetamethod(a, b lua.LValue, event string) lua.LValue {
	if handler := t.metamethod(a, event); !isNil(handler) && a.Type() == b.Type() && handler == t.metamethod(b, event) {
		return handler
	}
	return nil
}

func (t *thread) equal(a, b lua.LValue) bool {
	if a == b {
		return true
	}
	switch a.(type) {
	case *lua.LTable, *lua.LUserData:
		handler := t.sharedMetamethod(a, b, "__eq")
		return handler != nil && truthy(t.call(handler, a, b))
	}
	return false
}

func (t *thread) less(a, b lua.LValue, orEqual bool) bool {
	if x, y, ok := bothNumbers(a, b); ok {
		return x < y || orEqual && x == y
	}
	if x, ok := a.(lua.LString); ok {
		if y, ok := b.(lua.LString); ok {
			return x < y || orEqual && x == y
		}
	}
	if orEqual {
		if handler := t.sharedMetamethod(a, b, "__le"); handler != nil {
			return truthy(t.call(handler, a, b))
		}
	}
	handler := t.sharedMetamethod(a, b, "__lt")
	switch {
	case handler == nil && a.Type() == b.Type():
		operatorError(t.l, "attempt to compare two "+a.Type().String()+" values")
	case handler == nil:
		operatorError(t.l, "attempt to compare "+a.Type().String()+" with "+b.Type().String())
	case orEqual:
		return !truthy(t.call(handler, b, a))
	}
	return truthy(t.call(handler, a, b))
}

// concat joins the registers from first to last, from the right.
func (t *thread) concat(f *frame, first, last int) lua.LValue {
	for first < last {
		r := t.reg.array[f.LocalBase:]
		from := last + 1
		for from > first && lua.LVCanConvToString(r[from-1]) {
			from--
		}
		if from < last {
			r[from] = t.vm.join(t.l, r[from:last+1], "")
			last = from
			continue
		}
		handler := t.eitherMetamethod(r[last-1], r[last], "__concat")
		if isNil(handler) {
			badOperand := last - oneIf(!lua.LVCanConvToString(r[last-1]))
			t.wrongType("concatenate", r[badOperand], badOperand)
		}
		result := t.call(handler, r[last-1], r[last])
		last--
		t.reg.array[f.LocalBase+last] = result
	}
	return t.reg.array[f.LocalBase+first]
}

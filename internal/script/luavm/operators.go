package luavm

import "math"

func (t *thread) lengthByMetamethod(v value, register int) value {
	handler := t.vm.metamethod(v, lengthEvent)
	if handler.isNil() {
		t.wrongType("get length of", v, register)
	}
	return t.apply(handler, v, value{})
}

// modulo is LuaJIT's formula, which is not exact for large numbers. The conversion forbids a fused multiply-add.
func modulo(x, y float64) float64 { return x - float64(math.Floor(x/y)*y) }

func power(x, y float64) float64 {
	if x == 2 && y >= 0 && y < 63 && y == math.Trunc(y) { // how Lua shifts without the library bit
		return float64(int64(1) << int(y))
	}
	return math.Pow(x, y)
}

func arithmetic(op opcode, x, y float64) float64 {
	switch op {
	case opAdd:
		return x + y
	case opSubtract:
		return x - y
	case opMultiply:
		return x * y
	case opDivide:
		return x / y
	case opModulo:
		return modulo(x, y)
	case opPower:
		return power(x, y)
	}
	return -x
}

// calculate is arithmetic on any values. Their registers name them in an error.
func (t *thread) calculate(op opcode, left, right value, leftRegister, rightRegister int) value {
	x, leftFits := left.toNumber()
	y, rightFits := right.toNumber()
	if leftFits && rightFits {
		return numberValue(arithmetic(op, x, y))
	}
	handler := t.eitherMetamethod(left, right, arithmeticEvents[op])
	if handler.isNil() && leftFits {
		t.wrongType("perform arithmetic on", right, rightRegister)
	} else if handler.isNil() {
		t.wrongType("perform arithmetic on", left, leftRegister)
	}
	return t.apply(handler, left, right)
}

func (t *thread) eitherMetamethod(a, b, event value) value {
	if handler := t.vm.metamethod(a, event); !handler.isNil() {
		return handler
	}
	return t.vm.metamethod(b, event)
}

// sharedMetamethod returns nil unless a and b are of one type and have the same.
func (t *thread) sharedMetamethod(a, b, event value) value {
	if handler := t.vm.metamethod(a, event); a.kind() == b.kind() && handler.equals(t.vm.metamethod(b, event)) {
		return handler
	}
	return value{}
}

// mayHaveEquality reports whether v is of a type for which __eq counts.
func (v value) mayHaveEquality() bool { return v.tag == tagTable || v.tag == tagUserData }

// equal compares a table or a userdata.
func (t *thread) equal(a, b value) bool {
	if a == b {
		return true
	}
	handler := t.sharedMetamethod(a, b, equalEvent)
	return !handler.isNil() && t.apply(handler, a, b).truthy()
}

// bothNumbers returns a and b, if both are numbers.
func bothNumbers(a, b value) (x, y float64, ok bool) {
	return a.number(), b.number(), a.isNumber() && b.isNumber()
}

func (t *thread) less(a, b value, orEqual bool) bool {
	if x, y, ok := bothNumbers(a, b); ok {
		return x < y || orEqual && x == y
	} else if a.isString() && b.isString() {
		return a.text() < b.text() || orEqual && a.text() == b.text()
	}
	if orEqual {
		if handler := t.sharedMetamethod(a, b, lessEqualEvent); !handler.isNil() {
			return t.apply(handler, a, b).truthy()
		}
	}
	handler := t.sharedMetamethod(a, b, lessEvent)
	switch {
	case handler.isNil() && a.kind() == b.kind():
		operatorError(t.l, "attempt to compare two "+a.kind().String()+" values")
	case handler.isNil():
		operatorError(t.l, "attempt to compare "+a.kind().String()+" with "+b.kind().String())
	case orEqual:
		return !t.apply(handler, b, a).truthy()
	}
	return t.apply(handler, a, b).truthy()
}

// concat joins the registers from first to last, from the right.
func (t *thread) concat(f *frame, first, last int) value {
	for first < last {
		r := t.stack[f.LocalBase:]
		from := last + 1
		for from > first && r[from-1].isText() {
			from--
		}
		if from < last {
			r[from] = t.vm.join(t.l, r[from:last+1], "")
			last = from
			continue
		}
		handler := t.eitherMetamethod(r[last-1], r[last], concatEvent)
		if handler.isNil() {
			badOperand := last - oneIf(!r[last-1].isText())
			t.wrongType("concatenate", r[badOperand], badOperand)
		}
		result := t.apply(handler, r[last-1], r[last])
		last--
		t.stack[f.LocalBase+last] = result
	}
	return t.stack[f.LocalBase+first]
}

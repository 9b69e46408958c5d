package luavm

import lua "github.com/yuin/gopher-lua"

const maxIndexChain = 100

// The names of metamethods.
var (
	indexEvent     = intern("__index")
	newIndexEvent  = intern("__newindex")
	callEvent      = intern("__call")
	lengthEvent    = intern("__len")
	concatEvent    = intern("__concat")
	equalEvent     = intern("__eq")
	lessEvent      = intern("__lt")
	lessEqualEvent = intern("__le")
	toStringEvent  = intern("__tostring")
	metatableEvent = intern("__metatable")

	arithmeticEvents = [...]value{
		opAdd: intern("__add"), opSubtract: intern("__sub"), opMultiply: intern("__mul"), opDivide: intern("__div"),
		opModulo: intern("__mod"), opPower: intern("__pow"), opNegate: intern("__unm"),
	}
)

// asTable returns nil for anything else.
func asTable(v lua.LValue) *table {
	t, _ := v.(*lua.LTable)
	return tableOf(t)
}

// metatable returns nil if v has none.
func (vm *VM) metatable(v value) *table {
	switch v.tag {
	case tagTable:
		return asTable(v.table().Metatable)
	case tagUserData:
		return asTable(v.userData().Metatable)
	}
	return vm.metatables[v.kind()]
}

func (vm *VM) setMetatable(v value, metatable lua.LValue) {
	switch v.tag {
	case tagTable:
		v.table().Metatable = metatable
	case tagUserData:
		v.userData().Metatable = metatable
	default:
		vm.metatables[v.kind()] = asTable(metatable)
	}
}

// metamethod returns v's metamethod, or nil.
func (vm *VM) metamethod(v, event value) value {
	if metatable := vm.metatable(v); metatable != nil {
		return metatable.get(event, constantKey)
	}
	return value{}
}

// findMethod begins a call of the usual method: that of a string, a table or a table's class. It reports false for
// any other.
func (vm *VM) findMethod(object, name value, call *[2]value) bool {
	var found *entry
	var metatable *table
	if object.isString() {
		metatable = vm.metatables[lua.LTString]
	} else if object.isTable() {
		found = object.table().probe(name)
		metatable = asTable(object.table().Metatable)
	}
	if found == nil && metatable != nil {
		if class := metatable.probe(indexEvent); class.holds(indexEvent) && class.value.isTable() {
			found = class.value.table().probe(name)
		}
	}
	if !found.holds(name) {
		return false
	}
	call[0] = found.value
	call[1] = object
	return true
}

// index is object[key]. The object is in that register, which names it in an error.
func (t *thread) index(object, key value, origin keyOrigin, register int) value {
	for range maxIndexChain {
		if object.isTable() {
			if v := object.table().get(key, origin); !v.isNil() || asTable(object.table().Metatable) == nil {
				return v
			}
		}
		switch handler := t.vm.metamethod(object, indexEvent); {
		case handler.isFunction():
			return t.apply(handler, object, key)
		case !handler.isNil():
			object = handler
			register = noRegister
		case object.isTable():
			return handler
		default:
			t.wrongType("index", object, register)
		}
	}
	operatorError(t.l, "loop in gettable")
	return value{}
}

// assign is object[key] = v.
func (t *thread) assign(object, key, v value, origin keyOrigin, register int) {
	for range maxIndexChain {
		handler := t.vm.metamethod(object, newIndexEvent)
		switch {
		case object.isTable() && (handler.isNil() || !object.table().get(key, origin).isNil()):
			checkKey(t.l, key)
			object.table().set(key, v, origin)
			return
		case handler.isFunction():
			t.apply(handler, object, key, v)
			return
		case handler.isNil():
			t.wrongType("index", object, register)
		}
		object = handler
		register = noRegister
	}
	operatorError(t.l, "loop in settable")
}

package luavm

import lua "github.com/yuin/gopher-lua"

// NewObject returns a table with one field, which pairs does not give. Listing it would cost more than all the rest.
func NewObject(metatable *lua.LTable, name string, value lua.LValue) *lua.LTable {
	object := &lua.LTable{Metatable: metatable}
	tableOf(object).strdict = map[string]lua.LValue{name: value}
	return object
}

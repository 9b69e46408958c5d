package script

import (
	"context"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/plugin"
)

// openPlugin is the loader of a module that a plugin has defined.
func (w *worker) openPlugin(l *lua.LState, name string, module plugin.LuaModule) int {
	members := bind.Functions{}
	for member, function := range module.Functions {
		members[member] = func(l *lua.LState) int { return pluginCall{w, l}.run(function) }
	}
	functions := bind.Table(l, members)
	if module.Source == "" {
		return bind.Push(l, functions)
	}
	program, err := w.engine.compileOnce("plugin:"+name, func() ([]byte, error) { return []byte(module.Source), nil })
	if err != nil {
		l.RaiseError("error loading module '%s': %v", name, err)
	}
	bind.Push(l, w.vm.Function(program), functions)
	luavm.Call(l, 1, 1)
	return 1
}

// pluginCall is the [plugin.LuaCall].
type pluginCall struct {
	worker *worker
	l      *lua.LState
}

func (c pluginCall) Request() plugin.Request      { return c.worker.Script().Request() }
func (c pluginCall) Wait(f func(context.Context)) { c.worker.Wait(c.l, f) }

func (c pluginCall) run(function plugin.LuaFunction) int {
	copier := valueCopier{l: c.l, null: c.worker.null}
	args := make([]any, c.l.GetTop())
	for i := range args {
		args[i] = copier.toGo(c.l.Get(i+1), 0)
	}
	results, err := function(c, args)
	if err != nil {
		return bind.Fail(c.l, err.Error())
	}
	for _, result := range results {
		c.l.Push(copier.toLua(result, 0))
	}
	return len(results)
}

// The bounds on what one call copies. A small table can hold itself, or another one many times over.
const (
	maxValueDepth = 100
	maxValues     = 1 << 20
)

type valueCopier struct {
	l      *lua.LState
	null   lua.LValue
	copied int
}

func (c *valueCopier) count(depth int) {
	c.copied++
	if depth > maxValueDepth || c.copied > maxValues {
		c.l.RaiseError("a table is nested too deeply, or is too large, to pass between Lua and Go")
	}
}

func (c *valueCopier) toGo(value lua.LValue, depth int) any {
	c.count(depth)
	switch value := value.(type) {
	case lua.LBool:
		return bool(value)
	case lua.LNumber:
		return float64(value)
	case lua.LString:
		return string(value)
	case *lua.LTable:
		return c.tableToGo(value, depth+1)
	}
	if value != lua.LNil && value != c.null {
		c.l.RaiseError("a %s cannot be passed to Go", value.Type())
	}
	return nil
}

func (c *valueCopier) tableToGo(table *lua.LTable, depth int) any {
	members := 0
	luavm.ForEach(table, func(_, _ lua.LValue) { members++ })
	if members == luavm.Len(table) {
		list := make([]any, members)
		for i := range list {
			list[i] = c.toGo(luavm.Get(table, i+1), depth)
		}
		return list
	}
	fields := make(map[string]any, members)
	luavm.ForEach(table, func(key, value lua.LValue) {
		name, ok := bind.Text(key)
		if !ok {
			c.l.RaiseError("a table with a %s as a key cannot be passed to Go", key.Type())
		}
		fields[name] = c.toGo(value, depth)
	})
	return fields
}

func (c *valueCopier) toLua(value any, depth int) lua.LValue {
	c.count(depth)
	switch value := value.(type) {
	case nil:
		return lua.LNil
	case bool:
		return lua.LBool(value)
	case int:
		return lua.LNumber(value)
	case int64:
		return lua.LNumber(value)
	case float64:
		return lua.LNumber(value)
	case string:
		return lua.LString(value)
	case []byte:
		return lua.LString(value)
	case []any:
		table := luavm.NewTable(len(value), 0)
		for i, member := range value {
			luavm.Set(table, i+1, c.toLua(member, depth+1))
		}
		return table
	case map[string]any:
		table := luavm.NewTable(0, len(value))
		for name, member := range value {
			luavm.SetField(table, name, c.toLua(member, depth+1))
		}
		return table
	}
	c.l.RaiseError("a %T cannot be passed to Lua", value)
	return nil
}

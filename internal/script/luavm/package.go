package luavm

import (
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/base/disk"
)

const noFFI = `edge has no ffi, and cannot call C: use its own resty.* libraries, which need none, ` +
	`or a library in plain Lua`

func (vm *VM) openPackage() {
	l := vm.state
	packages := vm.library("package", functions{
		"searchpath": vm.searchPath,
		"loadlib":    constant(lua.LNil, lua.LString("edge loads no C modules"), lua.LString("absent")),
		"seeall": func(l *lua.LState) int {
			module := checkTable(l, 1)
			if isNil(module.Metatable) {
				module.Metatable = NewTable(0, 1)
			}
			SetField(module.Metatable.(*lua.LTable), "__index", l.G.Global)
			return 0
		},
	})
	loaders := NewTable(2, 0)
	Append(loaders, l.NewFunction(func(l *lua.LState) int {
		name := checkText(l, 1)
		if loader := Index(l, Index(l, packages, "preload"), name); !isNil(loader) {
			return push(l, loader)
		} else if name == "ffi" {
			fail(l, "module 'ffi' not found: %s", noFFI)
		}
		return push(l, lua.LString("\n\tno field package.preload['"+name+"']"))
	}))
	Append(loaders, l.NewFunction(constant()))
	addAll(packages, newRecord("loaded", vm.loaded, "preload", NewTable(0, 0), "loaders", loaders,
		"path", "", "cpath", "", "config", "/\n;\n?\n!\n-\n"))
	SetField(l.G.Registry, "_LOADED", vm.loaded)
	SetFuncs(l, l.G.Global, functions{
		"require": func(l *lua.LState) int { return push(l, vm.require(l, packages, checkText(l, 1))) },
		"module":  vm.module,
	})
}

// require marks a module as loading for its task alone. So one whose loading
// failed or timed out is tried again, and does not fail every later request.
func (vm *VM) require(l *lua.LState, packages *lua.LTable, name string) lua.LValue {
	if module := Field(vm.loaded, name); truthy(module) {
		return module
	}
	key := loading{vm.task, name}
	if vm.loading[key] {
		fail(l, "loop or previous error loading module '%s'", name)
	}
	loader := findLoader(l, packages, name)
	vm.loading[key] = true
	defer delete(vm.loading, key)
	module := threadOf(l).call(loader, lua.LString(name))
	if isNil(module) {
		module = Field(vm.loaded, name)
		if isNil(module) {
			module = lua.LTrue
		}
	}
	SetField(vm.loaded, name, module)
	return module
}

type loading struct {
	task   *Task
	module string
}

func findLoader(l *lua.LState, packages *lua.LTable, name string) lua.LValue {
	loaders, ok := Field(packages, "loaders").(*lua.LTable)
	if !ok {
		fail(l, "'package.loaders' must be a table")
	}
	var tried strings.Builder
	for i := 1; !isNil(Get(loaders, i)); i++ {
		switch found := threadOf(l).call(Get(loaders, i), lua.LString(name)).(type) {
		case *lua.LFunction:
			return found
		case lua.LString:
			tried.WriteString(string(found))
		}
	}
	fail(l, "module '%s' not found:%s", name, &tried)
	return nil
}

func (vm *VM) module(l *lua.LState) int {
	name := checkText(l, 1)
	t := threadOf(l)
	module, ok := Field(vm.loaded, name).(*lua.LTable)
	if !ok {
		module = globalTable(l, name)
		SetField(vm.loaded, name, module)
	}
	addAll(module, newRecord("_M", module, "_NAME", name, "_PACKAGE", name[:strings.LastIndexByte(name, '.')+1]))
	if !t.currentFrame.Parent.isLua() {
		fail(l, "'module' not called from a Lua function")
	}
	t.currentFrame.Parent.Fn.Env = module
	for n := 2; n <= l.GetTop(); n++ {
		t.call(l.Get(n), module)
	}
	return 0
}

// globalTable finds or makes the table that a name such as "a.b" stands for.
func globalTable(l *lua.LState, name string) *lua.LTable {
	t := l.G.Global
	for field := range strings.SplitSeq(name, ".") {
		if isNil(Field(t, field)) {
			SetField(t, field, NewTable(0, 0))
		}
		inner, ok := Field(t, field).(*lua.LTable)
		if !ok {
			fail(l, "name conflict for module '%s'", name)
		}
		t = inner
	}
	return t
}

func (vm *VM) searchPath(l *lua.LState) int {
	const longest = 4096
	name := checkText(l, 1)
	separator := optText(l, 3, ".")
	replacement := optText(l, 4, "/")
	if separator != "" && len(name)*len(replacement) <= longest {
		name = strings.ReplaceAll(name, separator, replacement)
	}
	tried := vm.takeBuffer()
	for pattern := range strings.FieldsFuncSeq(checkText(l, 2), func(c rune) bool { return c == ';' }) {
		vm.checkStringSize(l, len(tried)+len(name)*len(pattern))
		path := strings.ReplaceAll(pattern, "?", name)
		if _, err := disk.Stat(vm.Path(path)); err == nil {
			return push(l, lua.LString(path))
		}
		tried = append(tried, "\n\tno file '"+path+"'"...)
	}
	return push(l, lua.LNil, vm.bufferToString(l, tried))
}

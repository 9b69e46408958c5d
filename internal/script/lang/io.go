package lang

import lua "github.com/yuin/gopher-lua"

func (vm *VM) openIO() {
	l := vm.state
	l.Push(l.NewFunction(lua.OpenIo))
	l.Call(0, 0)
}

func (vm *VM) execute(l *lua.LState) int { return refusal("os.execute is not available")(l) }

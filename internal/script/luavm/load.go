package luavm

import (
	"io"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// maxLoaded bounds the source that a running script compiles, which cannot be interrupted.
const maxLoaded = 8 << 20

// chunkName is the name by which messages call a chunk.
func chunkName(name string) string {
	const longest = 45
	if strings.HasPrefix(name, "=") || strings.HasPrefix(name, "@") {
		return name[1:]
	}
	end := strings.IndexFunc(name, func(c rune) bool { return c < ' ' })
	if end < 0 && len(name) <= longest+3 {
		return `[string "` + name + `"]`
	} else if end < 0 || end > longest {
		end = longest
	}
	return `[string "` + name[:end] + `..."]`
}

// loadSource returns as load does. The mode is argument n, and the environment the next.
func (vm *VM) loadSource(l *lua.LState, source, name string, n int) int {
	mode := "t"
	if strings.HasPrefix(source, "\x1b") {
		mode = "b"
	}
	if !strings.Contains(optText(l, n, mode), mode) {
		return push(l, lua.LNil, lua.LString("attempt to load chunk with wrong mode"))
	} else if len(source) > maxLoaded {
		return push(l, lua.LNil, lua.LString(name+": more than 8 MB of source"))
	}
	function, err := vm.compileChunk(source, name)
	if err != nil {
		return push(l, lua.LNil, lua.LString(err.Error()))
	}
	if environment, ok := l.Get(n + 1).(*lua.LTable); ok {
		function.Env = environment
	}
	return push(l, function)
}

func (vm *VM) load(l *lua.LState) int {
	if lua.LVCanConvToString(l.Get(1)) {
		source := checkText(l, 1)
		return vm.loadSource(l, source, chunkName(optText(l, 2, source)), 3)
	}
	reader := check[*lua.LFunction](l, 1)
	t := threadOf(l)
	var source []byte
	for len(source) <= maxLoaded {
		before := t.savepoint(t.reg.top)
		l.Push(reader)
		failure := t.try(0)
		vm.Check(l)
		l.Push(lua.LNil)
		piece := t.reg.array[before.top]
		t.unwind(before)
		if failure != nil {
			return push(l, lua.LNil, failure)
		} else if isNil(piece) || piece == lua.LString("") {
			break
		} else if !lua.LVCanConvToString(piece) {
			return push(l, lua.LNil, lua.LString("reader function must return a string"))
		}
		source = append(source, plainText(piece)...)
	}
	return vm.loadSource(l, string(source), chunkName(optText(l, 2, "=(load)")), 3)
}

func (vm *VM) loadFile(l *lua.LState) int {
	name := checkText(l, 1)
	f, err := vm.openFile(name, "r")
	var source []byte
	if err == nil {
		defer f.Close()
		err = vm.withDeadline(l, f, func() (err error) {
			source, err = io.ReadAll(io.LimitReader(f, maxLoaded+1))
			return err
		})
	}
	if err != nil {
		message, _ := describeFailure(err)
		return push(l, lua.LNil, lua.LString("cannot open "+name+": "+message))
	}
	return vm.loadSource(l, string(source), name, 2)
}

func (vm *VM) doFile(l *lua.LState) int {
	l.SetTop(1)
	if vm.loadFile(l) > 1 {
		throw(l.Get(-1))
	}
	Call(l, 0, lua.MultRet)
	return l.GetTop() - 1
}

// checkOwner returns the function that getfenv and setfenv are about; nil for level 0.
func checkOwner(l *lua.LState) *lua.LFunction {
	if function, ok := l.Get(1).(*lua.LFunction); ok {
		return function
	}
	level := optInt(l, 1, 1)
	if level == 0 {
		return nil
	}
	f := stateOf(l).currentFrame.up(level)
	if f == nil {
		badArgument(l, 1, "invalid level")
	}
	return f.Fn
}

func getEnvironment(l *lua.LState) int {
	if function := checkOwner(l); function != nil && !function.IsG {
		return push(l, function.Env)
	}
	return push(l, l.G.Global)
}

func setEnvironment(l *lua.LState) int {
	environment := checkTable(l, 2)
	function := checkOwner(l)
	if function == nil || function.IsG {
		fail(l, "'setfenv' cannot change environment of given object")
	}
	function.Env = environment
	return push(l, function)
}

package luavm

import (
	"fmt"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// A dump is source, which is compiled again when it is loaded, since the interpreter trusts its instructions.
// It is this mark, and then, with a NUL between them, the kind, the first line, the file's name and the source.
// Like LuaJIT's it starts with an escape, which is how libraries tell a dump from text.
const dumpMark = "\x1bLedge1"

const (
	dumpedChunk    = "chunk"
	dumpedFunction = "function" // the source is a chunk that returns it
)

// origin is the source of a function.
type origin struct {
	text      string // of a chunk, or from a function's parameters to its end
	firstLine int
	isChunk   bool
	isMethod  bool
}

func (vm *VM) dump(l *lua.LState) int {
	function := check[*lua.LFunction](l, 1)
	if function.IsG {
		fail(l, "unable to dump given function")
	}
	p := closureOf(function).prototype
	kind := dumpedChunk
	source := p.origin.text
	if !p.origin.isChunk {
		kind = dumpedFunction
		source = p.enclosingChunk()
	}
	vm.Reserve(l, len(source))
	file := strings.ReplaceAll(p.SourceName, "\x00", "")
	return push(l, lua.LString(fmt.Sprintf("%s%s\x00%d\x00%s\x00%s", dumpMark, kind, p.origin.firstLine, file, source)))
}

// enclosingChunk declares the function's upvalues, so that they do not become globals.
func (p *prototype) enclosingChunk() string {
	var chunk strings.Builder
	for _, u := range p.upvalues {
		chunk.WriteString("local " + u.name + " ")
	}
	chunk.WriteString("return function(")
	if p.origin.isMethod {
		chunk.WriteString("self")
		if p.NumParameters > 1 || p.IsVarArg != 0 {
			chunk.WriteString(",")
		}
	}
	chunk.WriteString(p.origin.text)
	return chunk.String()
}

// compileChunk returns the function that source, or a dump, stands for. Its upvalues are nil.
func (vm *VM) compileChunk(source, name string) (*lua.LFunction, error) {
	kind := dumpedChunk
	firstLine := 1
	malformed := func() error { return fmt.Errorf("%s: cannot load malformed bytecode", name) }
	if dump, ok := strings.CutPrefix(source, dumpMark); ok {
		parts := strings.SplitN(dump, "\x00", 4)
		if len(parts) < 4 {
			return nil, malformed()
		}
		line, err := strconv.ParseUint(parts[1], 10, 30)
		if err != nil {
			return nil, malformed()
		}
		kind = parts[0]
		firstLine = int(line)
		name = parts[2]
		source = parts[3]
	}
	program, err := Compile(source, name, firstLine)
	switch {
	case err != nil:
		return nil, err
	case kind == dumpedChunk:
		return vm.Function(program), nil
	case kind != dumpedFunction || len(program.inner) != 1:
		return nil, malformed()
	}
	c := newClosure(program.inner[0], vm.state.G.Global)
	for range c.upvalues {
		fresh := new(cell)
		fresh.at = &fresh.closed
		c.cells = append(c.cells, fresh)
	}
	return &c.LFunction, nil
}

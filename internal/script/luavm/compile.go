package luavm

import (
	"fmt"
	"math"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// Program is compiled Lua, which any number of VMs can share.
type Program struct{ proto *lua.FunctionProto }

// SyntaxError is why code does not compile.
type SyntaxError struct {
	File    string
	Line    int
	Message string
}

func (e *SyntaxError) Error() string { return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Message) }

// Compile compiles code that starts on that line of file. Its errors, at run time too, name the file's own lines.
func Compile(code, file string, firstLine int) (program *Program, err error) {
	if strings.HasPrefix(code, "\x1bL") {
		return nil, &SyntaxError{file, firstLine, "cannot load bytecode; give edge the Lua source"}
	}
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case *SyntaxError:
			err = failure
		default:
			panic(failure)
		}
	}()
	return &Program{generate(parse(code, file, firstLine), file, firstLine, 0)}, nil
}

const (
	maxRegisters = 250
	maxExprDepth = 20000 // a+b+c and a.b.c nest without the parser's nesting
)

// generator makes the bytecode of one function.
//
// Registers are used as a stack. That is more than tidiness: after a call the
// interpreter wipes every register above the results.
type generator struct {
	*lua.FunctionProto
	constants map[any]int
	locals    []*lua.DbgLocalInfo // in scope
	free      int                 // the first unused register
	line      int
	depth     int
}

func generate(f *function, file string, line, depth int) *lua.FunctionProto {
	g := &generator{constants: map[any]int{}, line: line, depth: depth, FunctionProto: &lua.FunctionProto{
		SourceName: file, LineDefined: f.line, LastLineDefined: f.lastLine,
		NumUpvalues: uint8(len(f.upvalues)), NumParameters: uint8(len(f.parameters)),
	}}
	if f.variadic {
		g.IsVarArg = lua.VarArgIsVarArg
	}
	for _, u := range f.upvalues {
		g.DbgUpvalues = append(g.DbgUpvalues, u.name)
	}
	g.reserve(len(f.parameters))
	g.activate(f.parameters)
	g.statements(f.body)
	g.line = f.lastLine
	g.emit(lua.OP_RETURN, 0, 1, 0)
	g.deactivate(0)
	return g.FunctionProto
}

func (g *generator) syntaxError(message string) { panic(&SyntaxError{g.SourceName, g.line, message}) }

func (g *generator) emitWord(word uint32) (pc int) {
	g.Code = append(g.Code, word)
	g.DbgSourcePositions = append(g.DbgSourcePositions, g.line)
	return len(g.Code) - 1
}

func (g *generator) emit(op, a, b, c int) (pc int) { return g.emitWord(encode(op, a, b, c)) }

func (g *generator) jump() (pc int) { return g.emit(lua.OP_JMP, 0, 0, 0) }

// patchJumps gives jumps their target.
func (g *generator) patchJumps(target int, jumps ...int) {
	for _, pc := range jumps {
		offset := target - pc - 1
		if offset < -jumpBias || offset > jumpBias {
			g.syntaxError("control structure too long")
		}
		g.Code[pc] |= uint32(offset + jumpBias)
	}
}

// patchJumpsHere aims jumps at the next instruction.
func (g *generator) patchJumpsHere(jumps ...int) { g.patchJumps(len(g.Code), jumps...) }

func (g *generator) reserve(n int) (first int) {
	g.free += n
	if g.free > maxRegisters {
		g.syntaxError("function or expression too complex")
	}
	// One to spare, because a tail call does not move the last register.
	g.NumUsedRegisters = max(g.NumUsedRegisters, uint8(g.free+1))
	return g.free - n
}

func (g *generator) constant(value lua.LValue) int {
	var key any = value
	if n, ok := value.(lua.LNumber); ok {
		key = math.Float64bits(float64(n)) // -0 is not 0
	}
	index, ok := g.constants[key]
	if !ok {
		index = len(g.Constants)
		if index > maxBx {
			g.syntaxError(fmt.Sprintf("function has more than %d constants", maxBx))
		}
		g.constants[key] = index
		g.Constants = append(g.Constants, value)
	}
	return index
}

func (g *generator) activate(locals []*local) {
	for _, v := range locals {
		info := &lua.DbgLocalInfo{Name: v.name, StartPc: len(g.Code)}
		g.locals = append(g.locals, info)
		g.DbgLocals = append(g.DbgLocals, info)
	}
}

func (g *generator) deactivate(level int) {
	for _, info := range g.locals[level:] {
		info.EndPc = len(g.Code)
	}
	g.locals = g.locals[:level]
	g.free = level
}

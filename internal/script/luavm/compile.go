package luavm

import (
	"fmt"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// Program is compiled Lua, which any number of VMs can share.
type Program struct{ *prototype }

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
	chunk := parse(code, file, firstLine)
	chunk.origin = origin{text: code, firstLine: firstLine, isChunk: true}
	return &Program{generate(chunk, file, firstLine, 0)}, nil
}

const (
	maxRegisters = 250
	maxExprDepth = 20000 // a+b+c and a.b.c nest without the parser's nesting
)

// generator makes the bytecode of one function.
//
// Registers are used as a stack. That is more than tidiness: a call overwrites every register above its function's.
type generator struct {
	*prototype
	locals []*lua.DbgLocalInfo // in scope
	free   int                 // the first unused register
	line   int
	depth  int
}

func generate(f *function, file string, line, depth int) *prototype {
	g := &generator{line: line, depth: depth, prototype: &prototype{upvalues: f.upvalues, origin: f.origin}}
	g.FunctionProto = lua.FunctionProto{
		SourceName: file, LineDefined: f.line, LastLineDefined: f.lastLine, NumParameters: uint8(len(f.parameters)),
	}
	if f.variadic {
		g.IsVarArg = lua.VarArgIsVarArg
	}
	g.reserve(len(f.parameters))
	g.activate(f.parameters)
	g.statements(f.body)
	g.line = f.lastLine
	g.emit(opReturn, 0, 1, 0)
	g.deactivate(0)
	return g.prototype
}

func (g *generator) syntaxError(message string) { panic(&SyntaxError{g.SourceName, g.line, message}) }

func (g *generator) emit(op opcode, a, b, c int) (pc int) {
	g.code = append(g.code, instruction{op: op, a: uint8(a), b: uint8(b), c: uint8(c)})
	g.DbgSourcePositions = append(g.DbgSourcePositions, g.line)
	return len(g.code) - 1
}

// emitWith emits an instruction that has a constant.
func (g *generator) emitWith(constant lua.LValue, op opcode, a, b, c int) (pc int) {
	pc = g.emit(op, a, b, c)
	g.code[pc].k = valueOf(constant)
	if text, ok := constant.(lua.LString); ok {
		g.code[pc].k = intern(string(text))
	}
	return pc
}

// jump emits a jump forward, which is to be patched.
func (g *generator) jump() (pc int) { return g.emit(opJump, 0, 0, 0) }

func (g *generator) jumpBack(target int) { g.patchJumps(target, g.emit(opLoop, 0, 0, 0)) }

// patchJumps gives jumps their target.
func (g *generator) patchJumps(target int, jumps ...int) {
	for _, pc := range jumps {
		g.code[pc].d = int32(target)
	}
}

// patchJumpsHere aims jumps at the next instruction.
func (g *generator) patchJumpsHere(jumps ...int) { g.patchJumps(len(g.code), jumps...) }

func (g *generator) reserve(n int) (first int) {
	g.free += n
	if g.free > maxRegisters {
		g.syntaxError("function or expression too complex")
	}
	// One to spare, for the third result of pairs.
	g.NumUsedRegisters = max(g.NumUsedRegisters, uint8(g.free+1))
	return g.free - n
}

func (g *generator) activate(locals []*local) {
	for _, v := range locals {
		info := &lua.DbgLocalInfo{Name: v.name, StartPc: len(g.code)}
		g.locals = append(g.locals, info)
		g.DbgLocals = append(g.DbgLocals, info)
	}
}

func (g *generator) deactivate(level int) {
	for _, info := range g.locals[level:] {
		info.EndPc = len(g.code)
	}
	g.locals = g.locals[:level]
	g.free = level
}

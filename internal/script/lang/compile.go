package lang

import (
	"errors"
	"fmt"
	"strings"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"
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
func Compile(code, file string, firstLine int) (*Program, error) {
	shift := firstLine - 1
	syntaxError := func(line int, message string) error {
		if line < 1 { // at the end of the code
			line = strings.Count(code, "\n") + 1
		}
		return &SyntaxError{file, line + shift, message}
	}
	chunk, err := parse.Parse(strings.NewReader(code), file)
	if failure, ok := errors.AsType[*parse.Error](err); ok {
		return nil, syntaxError(failure.Pos.Line, failure.Message+" near '"+failure.Token+"'")
	} else if err != nil {
		return nil, syntaxError(1, err.Error())
	}
	proto, err := lua.Compile(chunk, file)
	if failure, ok := errors.AsType[*lua.CompileError](err); ok {
		return nil, syntaxError(failure.Line, "error: "+failure.Message)
	} else if err != nil {
		return nil, syntaxError(1, err.Error())
	}
	shiftLines(proto, shift)
	return &Program{proto}, nil
}

func shiftLines(proto *lua.FunctionProto, by int) {
	for i := range proto.DbgSourcePositions {
		proto.DbgSourcePositions[i] += by
	}
	for _, inner := range proto.FunctionPrototypes {
		inner.LineDefined, inner.LastLineDefined = inner.LineDefined+by, inner.LastLineDefined+by
		shiftLines(inner, by)
	}
}

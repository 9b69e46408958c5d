package script

import (
	"errors"
	"strings"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"

	"github.com/edge/edge/internal/nginxconf"
	"github.com/edge/edge/plugin"
)

// maxFiles bounds the compiled files, whose names can come from a request.
const maxFiles = 4096

// Program is compiled Lua, which all workers share.
type Program struct{ proto *lua.FunctionProto }

// Compile compiles code that starts at that position. Its errors, at run time too, name the file's own lines.
func Compile(code string, at plugin.Position) (*Program, error) {
	shift := at.Line - 1
	syntaxError := func(line int, message string) error {
		if line < 1 { // at the end of the code
			line = strings.Count(code, "\n") + 1
		}
		return plugin.Position{File: at.File, Line: line + shift}.Errorf("Lua %s", message)
	}
	chunk, err := parse.Parse(strings.NewReader(code), at.File)
	if failure, ok := errors.AsType[*parse.Error](err); ok {
		return nil, syntaxError(failure.Pos.Line, failure.Message+" near '"+failure.Token+"'")
	} else if err != nil {
		return nil, syntaxError(1, err.Error())
	}
	proto, err := lua.Compile(chunk, at.File)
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

// File compiles a file the first time that it is asked for.
func (e *Engine) File(path string) (*Program, error) {
	e.filesMu.RLock()
	program := e.files[path]
	e.filesMu.RUnlock()
	if program != nil {
		return program, nil
	}
	code, err := nginxconf.ReadText(path)
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(code, "#!") {
		code = "--" + code
	}
	if program, err = Compile(code, plugin.Position{File: path, Line: 1}); err != nil {
		return nil, err
	}
	e.filesMu.Lock()
	defer e.filesMu.Unlock()
	remember(e.files, path, program, maxFiles)
	return program, nil
}

// remember adds to a cache, which starts afresh when it is full.
func remember[K comparable, V any](cache map[K]V, key K, value V, limit int) {
	if len(cache) >= limit {
		clear(cache)
	}
	cache[key] = value
}

package script

import (
	"errors"
	"os"

	"github.com/edge/edge/internal/base/disk"
	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/plugin"
)

// Compile compiles code that starts at that position. Its errors, at run time too, name the file's own lines.
func Compile(code string, at plugin.Position) (*luavm.Program, error) {
	program, err := luavm.Compile(code, at.File, at.Line)
	if failure, ok := errors.AsType[*luavm.SyntaxError](err); ok {
		return nil, plugin.Position{File: at.File, Line: failure.Line}.Errorf("Lua syntax error: %s", failure.Message)
	}
	return program, err
}

// File compiles a file the first time that it is asked for, or afresh.
func (e *Engine) File(path string, reread bool) (*luavm.Program, error) {
	if reread {
		e.filesMu.Lock()
		delete(e.files, path)
		e.filesMu.Unlock()
	}
	return e.compileOnce(path, func() ([]byte, error) {
		return disk.Call(path, disk.Usual, func() ([]byte, error) { return os.ReadFile(path) }, nil)
	})
}

func (e *Engine) compileOnce(name string, read func() ([]byte, error)) (*luavm.Program, error) {
	e.filesMu.RLock()
	program := e.files[name]
	e.filesMu.RUnlock()
	if program != nil {
		return program, nil
	}
	code, err := read()
	if err != nil {
		return nil, err
	}
	program, err = Compile(string(code), plugin.Position{File: name, Line: 1})
	if err != nil {
		return nil, err
	}
	e.filesMu.Lock()
	defer e.filesMu.Unlock()
	bind.CachePut(e.files, name, program)
	return program, nil
}

package luavm

import (
	"errors"
	"strings"
	"testing"
	"time"

	lua "github.com/yuin/gopher-lua"
)

// FuzzCompile checks that source is either refused with a line, or gives bytecode that runs without a Go panic.
func FuzzCompile(f *testing.F) {
	for _, path := range exampleFiles(f) {
		for _, chunk := range examples(f, path) {
			f.Add(chunk)
		}
	}
	f.Fuzz(func(t *testing.T, code string) {
		program, err := Compile(code, "fuzz", 1)
		if err != nil {
			if failure, ok := errors.AsType[*SyntaxError](err); !ok || failure.Line < 1 || failure.Line > len(code)+1 {
				t.Fatalf("refused with %#v", err)
			}
			return
		}
		vm := New(Options{Now: time.Now})
		run(t, vm, `io, os, package, require, dofile, loadfile, debug, module = nil; show, try = type, pcall`)
		task := &Task{Budget: time.Millisecond, Scope: &Scope{}}
		defer vm.Close(task.Scope)
		if failure := vm.Run(task, new([]lua.LValue), vm.Function(program)); failure != nil {
			text := failure.Error()
			if strings.Contains(text, "runtime error") || strings.Contains(text, "interface conversion") {
				t.Fatal(text)
			}
		}
	})
}

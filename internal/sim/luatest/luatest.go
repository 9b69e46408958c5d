// Package luatest is "edge test": it runs an operator's tests of a configuration, which are written in Lua.
//
// [Run] returns a [Result] for each test. A file of tests has a Lua state of its own, apart from the server's
// workers. Each test gets a new simulation and clock,
// which moves only while the test waits for a response or advances it.
package luatest

import (
	_ "embed" // the prelude
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/cjson"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/sim/harness"
	"github.com/edge/edge/internal/text/escape"
	"github.com/edge/edge/plugin"
)

// Options is which tests to run, and on what unless they say.
type Options struct {
	harness.Setup
	Paths []string // files, or directories of *_test.lua
	Only  string   // a part of the names of those to run
}

// Result is how one test went.
type Result struct {
	File, Name string
	Line       int
	Took       time.Duration
	Failure    string // empty if it passed
	Output     string // what it printed, and the server's error log
}

// Run runs the tests, and tells out of each as it ends.
func Run(out io.Writer, o Options) (results []Result, err error) {
	if err := luavm.CheckLayout(); err != nil {
		return nil, err
	}
	paths, err := expand(o.Paths)
	if err != nil {
		return nil, err
	}
	configs := map[string]plugin.Config{}
	for _, path := range paths {
		f := &file{Options: o, path: path, configs: configs}
		f.run(func(r Result) {
			results = append(results, r)
			r.write(out)
		})
	}
	if results == nil {
		return nil, fmt.Errorf("no test has %q in its name", o.Only)
	}
	return results, nil
}

func expand(paths []string) (files []string, err error) {
	for _, path := range paths {
		entries, err := os.ReadDir(path)
		if err != nil { // reading it as a file says what is wrong
			files = append(files, path)
			continue
		}
		known := len(files)
		for _, entry := range entries {
			if strings.HasSuffix(entry.Name(), "_test.lua") {
				files = append(files, filepath.Join(path, entry.Name()))
			}
		}
		if len(files) == known {
			return nil, fmt.Errorf("%s has no file named *_test.lua", path)
		}
	}
	return files, nil
}

func (r *Result) write(out io.Writer) {
	if r.Failure == "" {
		fmt.Fprintf(out, "ok    %s: %s (%v)\n", r.File, escape.Terminal(r.Name), r.Took.Round(time.Millisecond))
		return
	}
	fmt.Fprintf(out, "FAIL  %s: %s\n", r.File, escape.Terminal(r.Name))
	for line := range strings.Lines(r.Failure + "\n" + r.Output) {
		fmt.Fprintf(out, "      %s\n", escape.Terminal(strings.Trim(line, "\t\n")))
	}
}

// file is one file of tests, and its Lua.
type file struct {
	Options
	path    string
	configs map[string]plugin.Config // those that have been checked
	tests   []testCase
	output  tail

	// mu is held by whoever uses the VM: the test, or while that waits, a mock's function.
	mu      sync.Mutex
	vm      *luavm.VM
	classes struct{ response, headers lua.LValue }
	running *test
}

type testCase struct {
	name, config string
	function     *lua.LFunction
}

// maxTestTime is in real time.
const maxTestTime = time.Minute

//go:embed prelude.lua
var prelude string

func (f *file) run(report func(Result)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.load(); err != nil {
		report(Result{File: f.path, Name: "loading", Failure: err.Error(), Output: f.output.take()})
		return
	}
	for _, d := range f.tests {
		if strings.Contains(d.name, f.Only) {
			began := time.Now()
			failure := f.runTest(d)
			report(Result{f.path, d.name, d.function.Proto.LineDefined, time.Since(began), failure, f.output.take()})
		}
	}
}

func (f *file) load() error {
	code, err := os.ReadFile(f.path)
	if err != nil {
		return err
	}
	f.vm = luavm.New(luavm.Options{Now: f.now, Path: func(name string) string { return name }})
	l := f.vm.State()
	for name, function := range f.functions() {
		luavm.SetField(l.G.Global, name, l.NewFunction(function))
	}
	json := l.NewFunction(func(l *lua.LState) int {
		return bind.Push(l, cjson.Open(jsonHost{vm: f.vm, null: l.NewUserData()}, l))
	})
	var classes []lua.LValue
	if err := f.execute(prelude, "edge test", &classes, lua.LString(filepath.Dir(f.path)), json); err != nil {
		return err
	}
	f.classes.response = classes[0]
	f.classes.headers = classes[1]
	if err := f.execute(string(code), f.path, nil); err != nil {
		return err
	}
	if f.tests == nil {
		return fmt.Errorf(`%s: it has no test; write test("name", function() … end)`, f.path)
	}
	return nil
}

// jsonHost is as much of a worker as cjson needs.
type jsonHost struct {
	bind.Host
	vm   *luavm.VM
	null lua.LValue
}

func (h jsonHost) VM() *luavm.VM    { return h.vm }
func (h jsonHost) Null() lua.LValue { return h.null }

func (f *file) execute(code, name string, results *[]lua.LValue, args ...lua.LValue) error {
	program, err := luavm.Compile(code, name, 1)
	if err != nil {
		return err
	}
	return f.call(&luavm.Task{}, f.vm.Function(program), results, args...)
}

// call starts an error with the line of the file that it came from, and ends it with the lines that led there.
func (f *file) call(task *luavm.Task, function lua.LValue, results *[]lua.LValue, args ...lua.LValue) error {
	task.Budget = maxTestTime
	task.Scope = &luavm.Scope{}
	defer f.vm.Close(task.Scope)
	failure := f.vm.Run(task, results, function, args...)
	if failure == nil {
		return nil
	}
	message := failure.Error()
	inFile := regexp.MustCompile(`\t` + regexp.QuoteMeta(f.path) + `:\d+`)
	for i, place := range slices.Compact(inFile.FindAllString(failure.Trace, 10)) {
		place = place[1:]
		if i == 0 && !strings.HasPrefix(message, f.path+":") {
			message = place + ": " + message
		} else if !strings.Contains(message, place+":") {
			message += "\nfrom " + place
		}
	}
	return errors.New(message)
}

func (f *file) declare(l *lua.LState) int {
	if f.running != nil {
		luavm.Raise(l, "a test cannot be inside another")
	}
	d := testCase{bind.CheckText(l, 1), f.File, l.CheckFunction(2)}
	if d.function.IsG {
		l.ArgError(2, "a Lua function expected")
	}
	f.tests = append(f.tests, d)
	return 0
}

// configure names the configuration of the tests that follow.
func (f *file) configure(l *lua.LState) int {
	if f.running != nil {
		luavm.Raise(l, "config goes before a test, and not inside it")
	}
	f.File = bind.CheckText(l, 1)
	return 0
}

// tail keeps the last lines that were written to it.
type tail struct {
	mu    sync.Mutex
	lines []string
}

const (
	keptLines  = 1000
	shownLines = 20
)

func (t *tail) add(line string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lines = append(t.lines[max(len(t.lines)+1-keptLines, 0):], line+"\n")
}

// Write takes a line of the error log.
func (t *tail) Write(line []byte) (int, error) {
	if level, message := harness.CutLogLine(line); !strings.HasPrefix(string(message), "listening on") {
		t.add(fmt.Sprintf("[%s] %s", level, message))
	}
	return len(line), nil
}

func (t *tail) last(n int) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.Join(t.lines[max(len(t.lines)-n, 0):], "")
}

func (t *tail) take() string {
	text := t.last(shownLines)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lines = nil
	return text
}

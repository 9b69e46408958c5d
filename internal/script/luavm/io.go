package luavm

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"

	lua "github.com/yuin/gopher-lua"
)

// files is the io library of one VM.
type files struct {
	vm            *VM
	class         *lua.LTable
	input, output lua.LValue
}

func (vm *VM) openIO() {
	io := &files{vm: vm}
	methods := functions{
		"read": vm.read, "write": vm.write, "close": vm.closeFile, "seek": seek,
		"lines": func(l *lua.LState) int { return vm.lines(l, false) },
		// Writes are not buffered.
		"flush": succeedIfOpen, "setvbuf": succeedIfOpen,
		"__tostring": func(l *lua.LState) int {
			if f := fileOf(l.Get(1)); f == nil || f.closed {
				return push(l, lua.LString("file (closed)"))
			}
			return push(l, lua.LString("file ("+strings.TrimPrefix(l.Get(1).String(), "userdata: ")+")"))
		},
	}
	io.class = SetFuncs(vm.state, NewTable(0, len(methods)+1), methods)
	SetField(io.class, "__index", io.class)
	// A server has no input, and reading the process's would hold the worker.
	io.input = io.wrap(&file{standard: true})
	io.output = io.wrap(&file{File: os.Stdout, standard: true})
	library := vm.library("io", functions{
		"open": io.open, "popen": io.popen, "tmpfile": io.tempFile, "lines": io.lines, "type": fileType,
		"input": io.chooser(&io.input, "r"), "output": io.chooser(&io.output, "w"),
		"read": on(&io.input, vm.read), "write": on(&io.output, vm.write), "flush": on(&io.output, succeedIfOpen),
		"close": func(l *lua.LState) int {
			l.Push(io.output) // for want of an argument
			return vm.closeFile(l)
		},
	})
	SetField(library, "stdin", io.input)
	SetField(library, "stdout", io.output)
	SetField(library, "stderr", io.wrap(&file{File: os.Stderr, standard: true}))
}

// on returns a function that calls a method of the file that is there at the time.
func on(f *lua.LValue, method lua.LGFunction) lua.LGFunction {
	return func(l *lua.LState) int {
		l.Insert(*f, 1)
		return method(l)
	}
}

func (io *files) wrap(f *file) lua.LValue { return &lua.LUserData{Value: f, Metatable: io.class} }

func fileType(l *lua.LState) int {
	switch f := fileOf(checkAny(l, 1)); {
	case f == nil:
		return push(l, lua.LNil)
	case f.closed:
		return push(l, lua.LString("closed file"))
	}
	return push(l, lua.LString("file"))
}

var openFlags = map[string]int{
	"r": os.O_RDONLY, "w": os.O_WRONLY | os.O_CREATE | os.O_TRUNC, "a": os.O_WRONLY | os.O_CREATE | os.O_APPEND,
	"r+": os.O_RDWR, "w+": os.O_RDWR | os.O_CREATE | os.O_TRUNC, "a+": os.O_RDWR | os.O_CREATE | os.O_APPEND,
}

func (vm *VM) writePath(name string) string {
	if vm.Confine != nil {
		return vm.Confine(name)
	}
	return vm.Path(name)
}

// readPath lets a confined script read what it has written.
func (vm *VM) readPath(name string) string {
	if vm.Confine != nil {
		written := filepath.Join(vm.Confine("/"), filepath.Clean(vm.Path(name)))
		if info, err := os.Stat(written); err == nil && !info.IsDir() {
			return written
		}
	}
	return vm.Path(name)
}

func (vm *VM) openFile(name, mode string) (*file, error) {
	flags, ok := openFlags[strings.ReplaceAll(mode, "b", "")]
	if !ok {
		return nil, syscall.EINVAL
	} else if name == "" {
		return nil, syscall.ENOENT
	}
	path := vm.writePath
	if flags == os.O_RDONLY {
		path = vm.readPath
	}
	f, err := openOnDisk(path(name), flags)
	return &file{File: f}, err
}

func (io *files) open(l *lua.LState) int {
	f, err := io.vm.openFile(checkText(l, 1), optText(l, 2, "r"))
	if err != nil {
		return pushFileResult(l, err, checkText(l, 1))
	}
	return push(l, io.wrap(f))
}

// mustOpen puts the file in place of its name, the first argument.
func (io *files) mustOpen(l *lua.LState, mode string) {
	f, err := io.vm.openFile(checkText(l, 1), mode)
	if err != nil {
		message, _ := describeFailure(err)
		badArgument(l, 1, checkText(l, 1)+": "+message)
	}
	l.Replace(1, io.wrap(f))
}

func (io *files) chooser(chosen *lua.LValue, mode string) lua.LGFunction {
	return func(l *lua.LState) int {
		if lua.LVCanConvToString(l.Get(1)) {
			io.mustOpen(l, mode)
		}
		if !isNil(l.Get(1)) {
			checkFile(l)
			*chosen = l.Get(1)
		}
		return push(l, *chosen)
	}
}

func (io *files) lines(l *lua.LState) int {
	named := l.GetTop() > 0
	if named {
		io.mustOpen(l, "r")
	} else {
		l.Push(io.input)
	}
	return io.vm.lines(l, named)
}

func (io *files) tempFile(l *lua.LState) int {
	f, err := createTemp("")
	if err == nil {
		err = removeFile(f.Name())
	}
	if err != nil {
		return pushFileResult(l, err, "")
	}
	return push(l, io.wrap(&file{File: f}))
}

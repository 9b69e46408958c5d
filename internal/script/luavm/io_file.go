package luavm

import (
	"bufio"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"
)

// file is an open file or pipe. One that a script forgets is closed by the garbage collector.
type file struct {
	*os.File
	reader           *bufio.Reader
	command          *command // at the other end
	standard, closed bool
}

func fileOf(v lua.LValue) (f *file) {
	if data, ok := v.(*lua.LUserData); ok {
		f, _ = data.Value.(*file)
	}
	return f
}

func checkFile(l *lua.LState) *file {
	f := fileOf(l.Get(1))
	if f == nil {
		badType(l, 1, "FILE*")
	} else if f.closed {
		fail(l, "attempt to use a closed file")
	}
	return f
}

func succeedIfOpen(l *lua.LState) int {
	checkFile(l)
	return push(l, lua.LTrue)
}

// withDeadline runs a read or write, which on a pipe may take no longer than the task has left.
func (vm *VM) withDeadline(l *lua.LState, f *file, transfer func() error) error {
	var err error
	if f.command != nil {
		vm.task.chargeWait(func(left time.Duration) {
			_ = f.SetDeadline(time.Now().Add(left))
			err = transfer()
		})
	} else {
		err = transfer()
	}
	if f.command != nil && errors.Is(err, os.ErrDeadlineExceeded) {
		f.command.kill()
		vm.stopForTimeout(l)
	}
	return err
}

// unread gives back what was read ahead, before the position matters.
func (f *file) unread() {
	if f.reader != nil && f.reader.Buffered() > 0 {
		if _, err := f.Seek(-int64(f.reader.Buffered()), io.SeekCurrent); err == nil {
			f.reader.Reset(f)
		}
	}
}

func (vm *VM) write(l *lua.LState) int {
	f := checkFile(l)
	for n := 2; n <= l.GetTop(); n++ {
		if !lua.LVCanConvToString(l.Get(n)) {
			badType(l, n, "string")
		}
	}
	f.unread()
	return pushFileResult(l, vm.withDeadline(l, f, func() error {
		_, err := f.WriteString(vm.join(l, argumentValues(l, 2), "").text())
		return err
	}), "")
}

func seek(l *lua.LState) int {
	f := checkFile(l)
	whence := slices.Index([]string{"set", "cur", "end"}, optText(l, 2, "cur"))
	if whence < 0 {
		badArgument(l, 2, "invalid option '"+checkText(l, 2)+"'")
	}
	f.unread()
	position, err := f.Seek(int64(optInt(l, 3, 0)), whence)
	if err != nil {
		return pushFileResult(l, err, "")
	}
	return push(l, lua.LNumber(position))
}

func (vm *VM) closeFile(l *lua.LState) int {
	f := checkFile(l)
	if f.standard {
		return push(l, lua.LNil, lua.LString("cannot close standard file"))
	}
	f.closed = true
	err := f.Close()
	if f.command != nil {
		vm.await(l, f.command)
	}
	return pushFileResult(l, err, "")
}

func (vm *VM) read(l *lua.LState) int {
	f := checkFile(l)
	if l.GetTop() == 1 {
		l.Push(lua.LString("l"))
	}
	formats := l.GetTop() - 1
	for n := 2; n <= formats+1; n++ {
		var value lua.LValue
		err := vm.withDeadline(l, f, func() (err error) {
			value, err = vm.readOne(l, f, n)
			return err
		})
		if errors.Is(err, io.EOF) {
			return n - 2 + push(l, lua.LNil)
		} else if err != nil {
			return pushFileResult(l, err, "")
		}
		l.Push(value)
	}
	return formats
}

// readOne reads what argument n asks for. It returns io.EOF if that is not there.
func (vm *VM) readOne(l *lua.LState, f *file, n int) (lua.LValue, error) {
	if f.File == nil {
		return nil, io.EOF
	} else if f.reader == nil {
		f.reader = bufio.NewReaderSize(f, 16<<10)
	}
	if _, isCount := l.Get(n).(lua.LNumber); isCount {
		count := max(checkInt(l, n), 0)
		text, err := vm.readUntil(l, f, func(piece []byte, before int) int {
			return endIf(before+len(piece) >= count, count-before)
		})
		return lua.LString(text), err
	}
	switch format := strings.TrimPrefix(checkText(l, n), "*") + " "; format[0] {
	case 'a':
		text, err := vm.readUntil(l, f, func([]byte, int) int { return noMatch })
		if errors.Is(err, io.EOF) {
			err = nil
		}
		return lua.LString(text), err
	case 'l', 'L':
		text, err := vm.readUntil(l, f, func(piece []byte, _ int) int {
			i := slices.Index(piece, '\n')
			return endIf(i >= 0, i+1)
		})
		if format[0] == 'l' {
			text = strings.TrimSuffix(text, "\n")
		}
		return lua.LString(text), err
	case 'n':
		skip := func(allowed string) (string, error) {
			return vm.readUntil(l, f, func(piece []byte, _ int) int {
				return slices.IndexFunc(piece, func(c byte) bool { return strings.IndexByte(allowed, lower(c)) < 0 })
			})
		}
		_, _ = skip(spaces) // an error comes again
		text, err := skip("+-.0123456789abcdefx")
		value, ok := parseNumber(text)
		if !ok && err == nil {
			err = io.EOF
		}
		return number(value), err
	}
	badArgument(l, n, "invalid format")
	return nil, nil
}

// readUntil reads until end, told how much came before, finds in a piece where to stop.
func (vm *VM) readUntil(l *lua.LState, f *file, end func(piece []byte, before int) int) (string, error) {
	text := vm.takeBuffer()
	for last := noMatch; last == noMatch; vm.checkStringSize(l, len(text)) {
		if _, err := f.reader.Peek(1); errors.Is(err, io.EOF) && len(text) > 0 {
			break
		} else if err != nil {
			return "", err
		}
		piece, _ := f.reader.Peek(f.reader.Buffered())
		last = end(piece, len(text))
		if last != noMatch {
			piece = piece[:last]
		}
		text = append(text, piece...)
		_, _ = f.reader.Discard(len(piece)) // it is buffered
	}
	return vm.bufferToString(l, text).String(), nil
}

// lines returns an iterator that reads as the arguments say.
func (vm *VM) lines(l *lua.LState, closeAtEnd bool) int {
	checkFile(l)
	asked := slices.Clone(arguments(l, 1))
	return push(l, l.NewFunction(func(l *lua.LState) int {
		l.SetTop(0)
		push(l, asked...)
		results := vm.read(l)
		if !isNil(l.Get(-results)) {
			return results
		} else if results > 1 {
			fail(l, "%s", l.Get(1-results))
		} else if closeAtEnd {
			vm.closeFile(l)
		}
		return 0
	}))
}

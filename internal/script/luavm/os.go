package luavm

import (
	"errors"
	"os"
	"syscall"
	"time"

	lua "github.com/yuin/gopher-lua"
)

func (vm *VM) openOS() {
	vm.library("os", functions{
		"time": vm.osTime, "date": vm.osDate, "execute": vm.execute, "clock": osClock, "tmpname": vm.tempName,
		"exit":     unsupported("os.exit cannot be used in a server; use ngx.exit"),
		"difftime": func(l *lua.LState) int { return push(l, integer(checkInt(l, 1)-optInt(l, 2, 0))) },
		"remove": func(l *lua.LState) int {
			return pushFileResult(l, removeFile(vm.writePath(checkText(l, 1))), checkText(l, 1))
		},
		"rename": func(l *lua.LState) int {
			return pushFileResult(l, renameFile(vm.writePath(checkText(l, 1)), vm.writePath(checkText(l, 2))),
				checkText(l, 1))
		},
		"getenv": func(l *lua.LState) int {
			if value, ok := os.LookupEnv(checkText(l, 1)); ok {
				return push(l, lua.LString(value))
			}
			return push(l, lua.LNil)
		},
		"setlocale": func(l *lua.LState) int {
			if name := optText(l, 1, ""); name != "" && name != "C" && name != "POSIX" {
				return push(l, lua.LNil)
			}
			return push(l, lua.LString("C"))
		},
	})
}

// describeFailure returns what C's strerror and errno would be.
func describeFailure(err error) (message string, code int) {
	errno, ok := errors.AsType[syscall.Errno](err)
	if !ok {
		return err.Error(), 0
	}
	message = errno.Error()
	return string(upper(message[0])) + message[1:], int(errno)
}

// pushFileResult returns true, or nil, a message about the file if one is named, and a code.
func pushFileResult(l *lua.LState, err error, file string) int {
	if err == nil {
		return push(l, lua.LTrue)
	}
	message, code := describeFailure(err)
	if file != "" {
		message = file + ": " + message
	}
	return push(l, lua.LNil, lua.LString(message), integer(code))
}

func osClock(l *lua.LState) int {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on wrong arguments
	return push(l, lua.LNumber(time.Duration(usage.Utime.Nano()+usage.Stime.Nano()).Seconds()))
}

func (vm *VM) tempName(l *lua.LState) int {
	var dir string
	if vm.Confine != nil {
		dir = vm.Confine("/")
	}
	file, err := createTemp(dir)
	if err != nil || file.Close() != nil {
		fail(l, "unable to generate a unique filename")
	}
	return push(l, lua.LString(file.Name()))
}

package luavm

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	lua "github.com/yuin/gopher-lua"
	"golang.org/x/sys/unix"

	"github.com/edge/edge/internal/base/disk"
)

const maxDirectoryNames = 1 << 20

var fileTypes = map[uint32]string{
	unix.S_IFREG: "file", unix.S_IFDIR: "directory", unix.S_IFLNK: "link", unix.S_IFSOCK: "socket",
	unix.S_IFIFO: "named pipe", unix.S_IFCHR: "char device", unix.S_IFBLK: "block device",
}

// OpenLFS makes LuaFileSystem's module, and the global of its name. Paths are resolved as io's are.
func (vm *VM) OpenLFS() *lua.LTable {
	members := functions{
		"attributes":        func(l *lua.LState) int { return vm.attributes(l, unix.Stat) },
		"symlinkattributes": func(l *lua.LState) int { return vm.attributes(l, unix.Lstat) },
		"dir":               vm.listDirectory,
		"touch":             vm.touch,
		"rmdir":             func(l *lua.LState) int { return vm.changePath(l, unix.Rmdir) },
		"mkdir": func(l *lua.LState) int {
			return vm.changePath(l, func(path string) error { return unix.Mkdir(path, 0o775) })
		},
		"currentdir": func(l *lua.LState) int {
			path, err := filepath.Abs(vm.Path("."))
			if err != nil {
				return pushFileResult(l, err, "")
			}
			return push(l, lua.LString(path))
		},
	}
	for _, name := range []string{"chdir", "link", "lock", "lock_dir", "setmode", "unlock"} {
		members[name] = unsupported("lfs." + name + " is not supported by edge")
	}
	module := vm.library("lfs", members)
	SetField(module, "_VERSION", lua.LString("LuaFileSystem 1.8.0"))
	return module
}

func (vm *VM) changePath(l *lua.LState, change func(path string) error) int {
	path := vm.writePath(checkText(l, 1))
	return pushFileResult(l, disk.Do(path, filePatience, func() error { return change(path) }), "")
}

func (vm *VM) touch(l *lua.LState) int {
	accessed := vm.Now()
	if !isNil(l.Get(2)) {
		accessed = time.Unix(int64(checkNumber(l, 2)), 0)
	}
	modified := accessed
	if !isNil(l.Get(3)) {
		modified = time.Unix(int64(checkNumber(l, 3)), 0)
	}
	return vm.changePath(l, func(path string) error { return os.Chtimes(path, accessed, modified) })
}

func (vm *VM) attributes(l *lua.LState, stat func(string, *unix.Stat_t) error) int {
	name := checkText(l, 1)
	path := vm.readPath(name)
	all, err := disk.Call(path, filePatience, func() (*lua.LTable, error) { return readAttributes(path, stat) }, nil)
	if err != nil {
		message, code := describeFailure(err)
		return push(l, lua.LNil, lua.LString("cannot obtain information from file '"+name+"': "+message), integer(code))
	}
	switch wanted := l.Get(2).(type) {
	case lua.LString:
		attribute := Field(all, string(wanted))
		if isNil(attribute) && wanted != "target" {
			fail(l, "invalid attribute name '%s'", wanted)
		}
		return push(l, attribute)
	case *lua.LTable:
		addAll(wanted, all)
		return push(l, wanted)
	}
	return push(l, all)
}

func readAttributes(path string, stat func(string, *unix.Stat_t) error) (*lua.LTable, error) {
	var s unix.Stat_t
	if err := stat(path, &s); err != nil {
		return nil, err
	}
	mode := fs.FileMode(s.Mode)
	all := newRecord("mode", fileTypes[uint32(mode&unix.S_IFMT)], "permissions", mode.Perm().String()[1:],
		"dev", lua.LNumber(s.Dev), "ino", lua.LNumber(s.Ino), "nlink", lua.LNumber(s.Nlink),
		"uid", lua.LNumber(s.Uid), "gid", lua.LNumber(s.Gid), "rdev", lua.LNumber(s.Rdev),
		"access", lua.LNumber(s.Atim.Sec), "modification", lua.LNumber(s.Mtim.Sec), "change", lua.LNumber(s.Ctim.Sec),
		"size", lua.LNumber(s.Size), "blocks", lua.LNumber(s.Blocks), "blksize", lua.LNumber(s.Blksize))
	if mode&unix.S_IFMT != unix.S_IFLNK {
		return all, nil
	}
	target, err := os.Readlink(path)
	SetField(all, "target", lua.LString(target))
	return all, err
}

// listDirectory reads every name at once, so that a loop that is left early keeps no file open.
func (vm *VM) listDirectory(l *lua.LState) int {
	name := checkText(l, 1)
	path := vm.readPath(name)
	names, err := disk.Call(path, filePatience, func() ([]string, error) { return readNames(path) }, nil)
	if err != nil {
		message, _ := describeFailure(err)
		fail(l, "cannot open %s: %s", name, message)
	}
	closed := false
	directory := SetFuncs(l, NewTable(0, 2), functions{
		"next": func(l *lua.LState) int {
			if closed {
				badArgument(l, 1, "closed directory")
			}
			closed = len(names) == 0
			if closed {
				return 0
			}
			first := names[0]
			names = names[1:]
			return push(l, lua.LString(first))
		},
		"close": func(*lua.LState) int {
			closed = true
			return 0
		},
	})
	return push(l, Field(directory, "next"), directory)
}

func readNames(path string) ([]string, error) {
	directory, err := disk.OpenFile(path, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer directory.Close()
	names, err := directory.Readdirnames(maxDirectoryNames + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	} else if len(names) > maxDirectoryNames {
		return nil, errors.New("the directory has too many files")
	}
	return append([]string{".", ".."}, names...), nil
}

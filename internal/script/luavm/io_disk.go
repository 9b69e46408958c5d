package luavm

import (
	"os"
	"syscall"

	"github.com/edge/edge/internal/base/disk"
)

// A call to a file holds the VM, so one that hangs is given up. A command's pipe has a deadline instead.
const filePatience = disk.Usual

func closeLate(f *os.File) { _ = f.Close() }

func openOnDisk(path string, flags int) (*os.File, error) {
	return disk.Call(path, filePatience, func() (*os.File, error) {
		return disk.OpenFile(path, flags|syscall.O_NONBLOCK, 0o666) // or a named pipe would wait for its other end
	}, closeLate)
}

// createTemp takes "" for the system's directory.
func createTemp(dir string) (*os.File, error) {
	path := disk.TempName(dir, "lua_", "")
	return disk.Call(path, filePatience, func() (*os.File, error) { return disk.CreateFile(path) }, closeLate)
}

func removeFile(path string) error {
	return disk.Do(path, filePatience, func() error { return os.Remove(path) })
}

func renameFile(from, to string) error {
	return disk.Do(from, filePatience, func() error { return os.Rename(from, to) })
}

// callFile runs call, which may outlast it, and so must use no memory of its caller's.
func callFile[T any](f *file, call func() (T, error)) (T, error) {
	if f.command != nil {
		return call()
	}
	return disk.Call(f.Name(), filePatience, call, nil)
}

func (f *file) Read(p []byte) (int, error) {
	buffer := make([]byte, len(p))
	n, err := callFile(f, func() (int, error) { return f.File.Read(buffer) })
	return copy(p, buffer[:n]), err
}

func (f *file) WriteString(text string) (int, error) {
	if f.File == nil {
		return 0, os.ErrInvalid
	}
	return callFile(f, func() (int, error) { return f.File.WriteString(text) })
}

func (f *file) Seek(offset int64, whence int) (int64, error) {
	if f.File == nil {
		return 0, os.ErrInvalid
	}
	return callFile(f, func() (int64, error) { return f.File.Seek(offset, whence) })
}

func (f *file) Close() error {
	_, err := callFile(f, func() (struct{}, error) { return struct{}{}, f.File.Close() })
	return err
}

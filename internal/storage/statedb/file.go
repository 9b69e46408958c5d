package statedb

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/edge/edge/internal/base/disk"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

const maxFileSize = 64 << 10

// filesDir has the small files. It can be the server's user's even where state_path is not.
func (s *Store) filesDir() string { return filepath.Join(s.dir, "edge.totals") }

// NeedFiles says, while a configuration loads, that it will call WriteFile.
func (s *Store) NeedFiles(c plugin.Config) {
	modapi.ConfigOf(c).WritesDirectory(modapi.Directory{Path: s.filesDir(), Files: fileNames, Exclusive: true})
}

// StartFiles fails unless WriteFile has somewhere to write. It belongs in [plugin.Config.OnStart].
func (s *Store) StartFiles() error {
	if err := s.makeDir(); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := os.Mkdir(s.filesDir(), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := unix.Access(s.filesDir(), unix.W_OK|unix.X_OK); err != nil {
		return &fs.PathError{Op: "write", Path: s.filesDir(), Err: err}
	}
	return errors.Join(syncDir(s.dir), syncDir(filepath.Dir(s.dir)))
}

// ReadFile reads a small file that is kept beside the store. The store need not be open.
func (s *Store) ReadFile(name string) ([]byte, error) {
	path := filepath.Join(s.filesDir(), name)
	return disk.Call(path, commitPatience, func() ([]byte, error) { return readFile(path) }, nil)
}

func readFile(path string) ([]byte, error) {
	file, err := openNoLink(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxFileSize))
}

// WriteFile replaces such a file, wholly or not at all, and returns once that is durable.
func (s *Store) WriteFile(name string, content []byte) error {
	content = bytes.Clone(content)
	return disk.Do(filepath.Join(s.filesDir(), name), commitPatience, func() error { return s.writeFile(name, content) })
}

func (s *Store) writeFile(name string, content []byte) error {
	file, err := os.CreateTemp(s.filesDir(), name+".new*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = file.Write(content)
	if err == nil && !s.noSync {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), filepath.Join(s.filesDir(), name)); err != nil || s.noSync {
		return err
	}
	return syncDir(s.filesDir())
}

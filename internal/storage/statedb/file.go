package statedb

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

const maxFileSize = 64 << 10

// ReadFile reads a small file beside the store's own. The store need not be open.
func (s *Store) ReadFile(name string) ([]byte, error) {
	file, err := openNoLink(filepath.Join(s.dir, name), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxFileSize))
}

// WriteFile replaces such a file, wholly or not at all, and returns once that is durable.
func (s *Store) WriteFile(name string, content []byte) error {
	file, err := os.CreateTemp(s.dir, name+".new*")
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
	if err := os.Rename(file.Name(), filepath.Join(s.dir, name)); err != nil || s.noSync {
		return err
	}
	return syncDir(s.dir)
}

// Package logfile appends to logs that can be reopened after rotation.
package logfile

import (
	"io"
	"os"
	"path/filepath"
	"sync"
)

// File is a log. Until it is opened, and once it is closed, writes go to its fallback.
type File struct {
	Path     string
	Fallback io.Writer

	mu   sync.RWMutex
	file *os.File
}

// Open opens the path anew. If that fails, the file opened before stays in use.
func (f *File) Open() error {
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(f.Path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	return f.replace(file)
}

// Close closes the file.
func (f *File) Close() error { return f.replace(nil) }

func (f *File) replace(file *os.File) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	old := f.file
	if f.file = file; old == nil {
		return nil
	}
	return old.Close()
}

func (f *File) Write(lines []byte) (int, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.file == nil {
		return f.Fallback.Write(lines)
	}
	return f.file.Write(lines)
}

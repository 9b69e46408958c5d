// Package logfile writes logs: to files that can be reopened after rotation, and to syslog.
package logfile

import (
	"io"
	"os"
	"path/filepath"
	"sync"
)

// Append is how a log is opened.
const Append = os.O_WRONLY | os.O_APPEND | os.O_CREATE

// File is a log. Until it is opened, and once it is closed, writes go to its fallback.
type File struct {
	Path     string
	Fallback io.Writer
	Opener   func(path string, flag int) (*os.File, error)

	mu   sync.RWMutex
	file *os.File
}

// Open opens the path anew. If that fails, the file opened before stays in use.
func (f *File) Open() error {
	_ = os.MkdirAll(filepath.Dir(f.Path), 0o755) // opening says what is wrong
	file, err := f.Opener(f.Path, Append)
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

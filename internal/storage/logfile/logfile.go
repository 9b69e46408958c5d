// Package logfile writes logs: to files that can be reopened after rotation, and to syslog.
package logfile

import (
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// Append is how a log is opened.
const Append = os.O_WRONLY | os.O_APPEND | os.O_CREATE

// In a storm of more than burstLines in burstWindow, lines are gathered for up to burstFlushDelay and written together.
const (
	burstLines, burstWindow = 500, 250 * time.Millisecond
	burstFlushDelay         = 2 * time.Millisecond
	burstBufferSize         = 64 << 10
)

// File is a log. Until it is opened, and once it is closed, writes go to its fallback.
type File struct {
	Path     string
	Fallback io.Writer
	Opener   func(path string, flag int) (*os.File, error)

	mu          sync.Mutex
	file        *os.File
	windowStart time.Time // the span in which lines are counted
	count       int
	gathered    []byte
	timer       *time.Timer
	failure     error // of a write that nobody waited for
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
	f.flush()
	old := f.file
	f.file = file
	if old == nil {
		return nil
	}
	return old.Close()
}

// Write may report the failure of lines that were gathered before.
func (f *File) Write(lines []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.file == nil:
		return f.Fallback.Write(lines)
	case len(f.gathered) > 0:
	case f.inBurst():
		f.timer = time.AfterFunc(burstFlushDelay, func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.flush()
		})
	default:
		return f.file.Write(lines)
	}
	f.gathered = append(f.gathered, lines...)
	if len(f.gathered) >= burstBufferSize {
		f.flush()
	}
	err := f.failure
	f.failure = nil
	return len(lines), err
}

func (f *File) inBurst() bool {
	if now := time.Now(); now.Sub(f.windowStart) > burstWindow {
		f.windowStart = now
		f.count = 0
	}
	f.count++
	return f.count > burstLines
}

func (f *File) flush() {
	if len(f.gathered) > 0 {
		f.timer.Stop()
		_, f.failure = f.file.Write(f.gathered)
		f.gathered = f.gathered[:0]
	}
}

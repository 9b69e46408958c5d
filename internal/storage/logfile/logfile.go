// Package logfile writes logs.
//
// A [File] can be reopened after rotation, and batches its writes during a burst. A [Buffer] holds lines back, for
// that and for access_log's buffer=. A [Syslog] sends lines to a server without making a request wait.
package logfile

import (
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// Append is how a log is opened.
const Append = os.O_WRONLY | os.O_APPEND | os.O_CREATE

// More than burstLines within burstWindow is a burst, in which a system call for each line would cost too much.
const (
	burstLines      = 500
	burstWindow     = 250 * time.Millisecond
	burstFlushDelay = 2 * time.Millisecond
	burstBufferSize = 64 << 10
)

// File is a log. Until it is opened, and once it is closed, writes go to its fallback.
type File struct {
	Path     string
	Fallback io.Writer
	Opener   func(path string, flag int) (*os.File, error)

	flushErr atomic.Pointer[error] // for the next Write to report

	mu          sync.Mutex
	file        *os.File
	buffer      *Buffer // in front of file
	windowStart time.Time
	count       int // of lines since windowStart
}

// Open opens the path anew. If that fails, the file opened before stays in use.
func (f *File) Open() error {
	file, err := f.Opener(f.Path, Append)
	if err != nil {
		return err
	}
	return f.replace(file)
}

// Close closes the file.
func (f *File) Close() error { return f.replace(nil) }

func (f *File) replace(file *os.File) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.file != nil {
		f.buffer.Flush()
		err = f.file.Close()
	}
	f.file = file
	f.buffer = &Buffer{
		Out:       file,
		Size:      burstBufferSize,
		Delay:     burstFlushDelay,
		AfterFunc: func(d time.Duration, flush func()) func() bool { return time.AfterFunc(d, flush).Stop },
		OnError:   func(err error) { f.flushErr.Store(&err) },
	}
	return err
}

// Write may report the failure of lines that were held back before.
func (f *File) Write(lines []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.file == nil {
		return f.Fallback.Write(lines)
	}
	if f.buffer.isEmpty() && !f.inBurst() {
		return f.file.Write(lines)
	}
	n, err := f.buffer.Write(lines)
	if earlier := f.flushErr.Swap(nil); earlier != nil {
		err = *earlier
	}
	return n, err
}

// inBurst counts a line.
func (f *File) inBurst() bool {
	if now := time.Now(); now.Sub(f.windowStart) > burstWindow {
		f.windowStart = now
		f.count = 0
	}
	f.count++
	return f.count > burstLines
}

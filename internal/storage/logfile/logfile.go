// Package logfile writes logs, and lets none that blocks hold up a request, a reload or a stop.
//
// Every log has a [Queue] in front of it. A [File] can be reopened after rotation, a [Syslog] sends datagrams, and
// [NamedFiles] is for a path with variables. A [Buffer] holds lines back, for access_log's buffer=.
package logfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/base/disk"
)

// Append is how a log is opened.
const Append = os.O_WRONLY | os.O_APPEND | os.O_CREATE

// reopenWait is how long a reload or a reopen waits for a log that is open already.
const reopenWait = 250 * time.Millisecond

// LineWriter is a log that counts the lines that it loses, and so must be told how many are in compressed data.
type LineWriter interface {
	WriteLines(data []byte, lines int)
}

// WriteLines writes data, which stands for so many lines, to any log.
func WriteLines(out io.Writer, data []byte, lines int) {
	if counting, ok := out.(LineWriter); ok {
		counting.WriteLines(data, lines)
	} else {
		_, _ = out.Write(data) // a simulation's or a test's, which cannot fail
	}
}

// File is a log. Until it is opened, and once it is closed, writes go to its fallback.
type File struct {
	Path     string
	Fallback io.Writer
	Opener   func(path string, flag int) (*os.File, error)
	// Report is told of lost lines.
	Report func(message string)

	open   atomic.Pointer[openFile]
	mu     sync.Mutex // for replacing it
	closed bool
}

type openFile struct {
	*Queue
	file *os.File
	info fs.FileInfo
}

// Open opens the path anew. If that fails, the file opened before stays in use. If it blocks, as for a pipe without a
// reader, that file stays until it returns.
func (f *File) Open() error {
	disk.Separate(f.Path)
	isOpen := f.open.Load() != nil
	patience := disk.Usual
	if isOpen {
		patience = reopenWait
	}
	next, err := disk.Call(f.Path, patience, f.openPath, f.replace)
	switch {
	case err == nil:
		f.replace(next)
	case errors.Is(err, disk.ErrHung) && isOpen:
		f.Report("the log " + f.Path + " is blocked, and cannot be reopened yet")
		return nil
	case errors.Is(err, disk.ErrHung):
		return &fs.PathError{Op: "open", Path: f.Path, Err: err}
	}
	return err
}

// OpenPatiently is Open for a start, which like nginx's waits for a pipe's reader.
func (f *File) OpenPatiently() error {
	next, err := f.openPath()
	if err == nil {
		f.replace(next)
	}
	return err
}

func (f *File) openPath() (*openFile, error) {
	file, err := f.Opener(f.Path, Append)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	q := NewStream(f.Path, file)
	if info.Mode().IsRegular() {
		q.piece = filePiece
	}
	q.ReportTo(f.Report)
	return &openFile{q, file, info}, nil
}

func (f *File) replace(next *openFile) {
	f.mu.Lock()
	defer f.mu.Unlock()
	old := f.open.Load()
	switch {
	case f.closed:
		next.release()
	case old == nil:
		f.open.Store(next)
	case os.SameFile(old.info, next.info): // a second queue would only block too
		next.release()
		old.drain(maxWait, maxWait)
	default:
		old.passTo(next.Queue)
		f.open.Store(next)
		old.release()
	}
}

func (o *openFile) release() { o.afterLastWrite(func() { _ = o.file.Close() }) }

// Close writes what waits, unless the log is blocked, and closes the file.
func (f *File) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	if old := f.open.Load(); old != nil {
		old.End(f.Fallback)
		f.open.Store(nil)
		old.release()
	}
	return nil
}

// Write never fails: the file reports what is lost.
func (f *File) Write(lines []byte) (int, error) {
	f.WriteLines(lines, CountLines(lines))
	return len(lines), nil
}

// WriteLines implements [LineWriter].
func (f *File) WriteLines(data []byte, lines int) {
	if open := f.open.Load(); open != nil {
		open.WriteLines(data, lines)
	} else {
		WriteLines(f.Fallback, data, lines)
	}
}

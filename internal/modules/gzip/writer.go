package gzip

import (
	"os"
	"sync"

	"github.com/klauspost/compress/gzip"

	"github.com/edge/edge/internal/wire"
	"github.com/edge/edge/plugin"
)

// streams holds idle compressors by level: each is about a megabyte.
var streams [gzip.BestCompression + 1]sync.Pool

type writer struct {
	next   plugin.BodyWriter
	stream *gzip.Writer // nil once closed
	level  int
}

func newWriter(next plugin.BodyWriter, level int) *writer {
	stream, _ := streams[level].Get().(*gzip.Writer)
	if stream == nil {
		stream, _ = gzip.NewWriterLevel(nil, level) // the level was checked at load
	}
	stream.Reset(next)
	return &writer{next, stream, level}
}

func (w *writer) Write(p []byte) (int, error) {
	if w.stream == nil {
		return 0, os.ErrClosed
	}
	return w.stream.Write(p)
}

func (w *writer) WriteFile(f *os.File, offset, length int64) error {
	return wire.CopyFile(w, f, offset, length)
}

func (w *writer) Flush() error {
	if w.stream != nil {
		_ = w.stream.Flush() // its only failures are next's
	}
	return w.next.Flush()
}

func (w *writer) Close() error {
	if w.stream != nil {
		_ = w.stream.Close() // likewise
		w.stream.Reset(nil)
		streams[w.level].Put(w.stream)
		w.stream = nil
	}
	return w.next.Close()
}

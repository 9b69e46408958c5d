package gzip

import (
	"io"
	"os"
	"strconv"
	"sync"

	"github.com/klauspost/compress/gzip"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// streams holds idle compressors by level: each is about a megabyte.
var streams [gzip.BestCompression + 1]sync.Pool

type writer struct {
	next   plugin.BodyWriter
	stream *gzip.Writer // nil once closed
	level  int
	size   *size
}

// size is a response's bytes before and after compression. It passes the latter on.
type size struct {
	next          io.Writer
	before, after int
}

var sizes = plugin.NewLocal[size]()

func (s *size) Write(p []byte) (int, error) {
	s.after += len(p)
	return s.next.Write(p)
}

func ratio(r plugin.Request) []byte {
	const framing = 18 // gzip's header and checksum
	if s := sizes.Get(r); s.after > framing {
		return strconv.AppendFloat(r.Alloc(8), float64(s.before)/float64(s.after), 'f', 2, 64)
	}
	return nil
}

func newWriter(next plugin.BodyWriter, level int, size *size) *writer {
	stream, _ := streams[level].Get().(*gzip.Writer)
	if stream == nil {
		stream, _ = gzip.NewWriterLevel(nil, level) // the level was checked at load
	}
	size.next = next
	stream.Reset(size)
	return &writer{next, stream, level, size}
}

func (w *writer) Write(p []byte) (int, error) {
	if w.stream == nil {
		return 0, os.ErrClosed
	}
	w.size.before += len(p)
	return w.stream.Write(p)
}

func (w *writer) WriteFile(f *os.File, offset, length int64) error {
	return httpmsg.CopyFile(w, f, offset, length)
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

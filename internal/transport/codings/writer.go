package codings

import (
	"bytes"
	"io"
	"os"
	"sync"

	"github.com/edge/edge/internal/base/disk"
	"github.com/edge/edge/plugin"
)

const (
	// WindowSize is the most that is compressed at a time.
	WindowSize = 48 << 10
	// maxHistory is what a block can refer back to, if another response has had its encoder meanwhile.
	maxHistory = 16 << 10
)

var (
	windows = sync.Pool{New: func() any { return new([WindowSize]byte) }}
	outputs = sync.Pool{New: func() any { return new(bytes.Buffer) }}
)

// Compressor is the format of one body.
type Compressor interface {
	// Compress appends a block to out, so that all of it can be decoded. history is the bytes before it. Only
	// the final block may be empty.
	Compress(out *bytes.Buffer, history, block []byte, final bool)
}

// Writer compresses a body block by block. Between two blocks it holds only its window.
type Writer struct {
	next   plugin.BodyWriter
	format Compressor
	size   *Size
	err    error

	window          *[WindowSize]byte // the end of what has been compressed, and then what is pending
	history, filled int
}

// NewWriter returns a writer that counts into size.
func NewWriter(next plugin.BodyWriter, format Compressor, size *Size) *Writer {
	*size = Size{}
	return &Writer{next: next, format: format, size: size, window: windows.Get().(*[WindowSize]byte)}
}

// room returns the free part of the window, which is not empty unless the writer has failed.
func (w *Writer) room() []byte {
	if w.err == nil && w.filled == WindowSize {
		w.sendBlock(false)
	}
	if w.err != nil {
		return nil
	}
	return w.window[w.filled:]
}

func (w *Writer) Write(p []byte) (written int, err error) {
	for written < len(p) && w.err == nil {
		n := copy(w.room(), p[written:])
		w.filled += n
		written += n
	}
	return written, w.err
}

// WriteFile implements [plugin.BodyWriter].
func (w *Writer) WriteFile(f *os.File, offset, length int64) error {
	file := disk.Section(f, offset, length)
	for length > 0 && w.err == nil {
		room := w.room()
		n, err := io.ReadFull(file, room[:min(int64(len(room)), length)])
		w.filled += n
		length -= int64(n)
		if err != nil {
			w.err = err
		}
	}
	return w.err
}

func (w *Writer) sendBlock(final bool) {
	out := outputs.Get().(*bytes.Buffer)
	defer outputs.Put(out)
	out.Reset()
	w.format.Compress(out, w.window[:w.history], w.window[w.history:w.filled], final)
	w.size.Before += w.filled - w.history
	if !final {
		w.history = copy(w.window[:], w.window[max(w.filled-maxHistory, 0):w.filled])
		w.filled = w.history
	}
	w.size.After += out.Len()
	_, w.err = w.next.Write(out.Bytes())
}

// Flush implements [plugin.BodyWriter].
func (w *Writer) Flush() error {
	if w.err == nil && w.filled > w.history {
		w.sendBlock(false)
	}
	return w.next.Flush()
}

// Close fails if any of the body is missing, so that the client does not take the rest for the whole.
func (w *Writer) Close() error {
	if w.window == nil {
		return w.next.Close()
	}
	if w.err == nil {
		w.sendBlock(true)
	}
	failure := w.err
	w.releaseWindow()
	if failure != nil {
		return failure
	}
	return w.next.Close()
}

// releaseWindow ends the writing.
func (w *Writer) releaseWindow() {
	windows.Put(w.window)
	w.window = nil
	w.err = os.ErrClosed
}

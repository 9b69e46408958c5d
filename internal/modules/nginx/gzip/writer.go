package gzip

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"os"
	"strconv"
	"sync"

	"github.com/edge/edge/internal/base/disk"
	"github.com/edge/edge/plugin"
)

const (
	windowSize = 48 << 10
	// maxHistory is what a block can refer back to, if another response has had its deflater meanwhile.
	maxHistory = 16 << 10
)

var (
	windows = sync.Pool{New: func() any { return new([windowSize]byte) }}
	outputs = sync.Pool{New: func() any { return new(bytes.Buffer) }}
)

// streamHeader has no name and no time, and says Unix, as nginx's does.
const streamHeader = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03"

// writer compresses a body block by block. Between two blocks it holds only its window.
type writer struct {
	next  plugin.BodyWriter
	level int
	size  *size
	sum   uint32
	err   error

	window          *[windowSize]byte // the end of what has been compressed, and then what is pending
	history, filled int
}

// size is a response's bytes before and after compression.
type size struct{ before, after int }

var sizes = plugin.NewLocal[size]()

func ratio(r plugin.Request) []byte {
	const framing = 18 // gzip's header and checksum
	if s := sizes.Get(r); s.after > framing {
		return strconv.AppendFloat(r.Alloc(8), float64(s.before)/float64(s.after), 'f', 2, 64)
	}
	return nil
}

func newWriter(next plugin.BodyWriter, level int, counts *size) *writer {
	*counts = size{}
	return &writer{next: next, level: level, size: counts, window: windows.Get().(*[windowSize]byte)}
}

// room returns the free part of the window, which is not empty unless the writer has failed.
func (w *writer) room() []byte {
	if w.err == nil && w.filled == windowSize {
		w.sendBlock(false)
	}
	if w.err != nil {
		return nil
	}
	return w.window[w.filled:]
}

func (w *writer) Write(p []byte) (written int, err error) {
	for written < len(p) && w.err == nil {
		n := copy(w.room(), p[written:])
		w.filled += n
		written += n
	}
	return written, w.err
}

func (w *writer) WriteFile(f *os.File, offset, length int64) error {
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

func (w *writer) sendBlock(final bool) {
	out := outputs.Get().(*bytes.Buffer)
	defer outputs.Put(out)
	out.Reset()
	if w.size.after == 0 {
		out.WriteString(streamHeader)
	}
	w.sum = crc32.Update(w.sum, crc32.IEEETable, w.window[w.history:w.filled])
	w.deflate(out, final)
	if final {
		trailer := binary.LittleEndian.AppendUint32(out.AvailableBuffer(), w.sum)
		out.Write(binary.LittleEndian.AppendUint32(trailer, uint32(w.size.before)))
	} else {
		w.history = copy(w.window[:], w.window[max(w.filled-maxHistory, 0):w.filled])
		w.filled = w.history
	}
	w.size.after += out.Len()
	_, w.err = w.next.Write(out.Bytes())
}

func (w *writer) Flush() error {
	if w.err == nil && w.filled > w.history {
		w.sendBlock(false)
	}
	return w.next.Flush()
}

// Close fails if any of the body is missing, so that the client does not take the rest for the whole.
func (w *writer) Close() error {
	if w.window == nil {
		return w.next.Close()
	}
	if w.err == nil {
		w.sendBlock(true)
	}
	windows.Put(w.window)
	w.window = nil
	failure := w.err
	w.err = os.ErrClosed
	if failure != nil {
		return failure
	}
	return w.next.Close()
}

package httpmsg

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/edge/edge/internal/base/disk"
	"github.com/edge/edge/internal/transport/sockets"
	"github.com/edge/edge/plugin"
)

// BufferSize holds the largest response that is sent with a single copy and write.
const BufferSize = 68 << 10

// Buffer is pooled working memory.
type Buffer [BufferSize]byte

var buffers = sync.Pool{New: func() any { return new(Buffer) }}

// NewBuffer borrows a buffer, whose content is arbitrary.
func NewBuffer() *Buffer { return buffers.Get().(*Buffer) }

// Release gives the buffer back.
func (b *Buffer) Release() { buffers.Put(b) }

// Copy is io.Copy on a pooled buffer.
func Copy(dst io.Writer, src io.Reader) (int64, error) {
	buffer := NewBuffer()
	defer buffer.Release()
	return io.CopyBuffer(dst, src, buffer[:])
}

// CopyFile writes a part of f to dst, and fails if the file is shorter.
func CopyFile(dst io.Writer, f *os.File, offset, length int64) error {
	n, err := Copy(dst, disk.Section(f, offset, length))
	if err == nil && n < length {
		return io.ErrUnexpectedEOF
	}
	return err
}

// IsTimeout reports whether err is a deadline's.
func IsTimeout(err error) bool { return err != nil && errors.Is(err, os.ErrDeadlineExceeded) }

// Write writes all of p. Like nginx's timeouts, timeout bounds a stall and not the whole write.
func Write(conn net.Conn, p []byte, clock plugin.Clock, timeout time.Duration) (written int, err error) {
	if writer, ok := conn.(sockets.TryWriter); ok {
		written = writer.TryWrite(p)
		if written == len(p) {
			return written, nil
		}
	}
	for {
		_ = conn.SetWriteDeadline(clock.Now().Add(timeout)) // the write reports a closed connection
		// TLS cannot go on after a timeout, so no one write may be long.
		n, err := conn.Write(p[written:min(written+BufferSize, len(p))])
		written += n
		if written == len(p) || err != nil && (n == 0 || !IsTimeout(err)) {
			return written, err
		}
	}
}

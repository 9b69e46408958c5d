package httpmsg

import (
	"bytes"
	"cmp"
	"errors"
	"strconv"

	"github.com/edge/edge/plugin"
)

// LastChunk ends a chunked body that has no trailer.
const LastChunk = "0\r\n\r\n"

var errBadChunk = errors.New("invalid chunked body")

// AppendChunkSize appends the line that starts a chunk.
func AppendChunkSize(dst []byte, size int64) []byte {
	return append(strconv.AppendInt(dst, size, 16), "\r\n"...)
}

// chunkState is the state of a chunked body. net/http's reader would hide both counts.
type chunkState struct {
	remaining int64 // of the current chunk
	framing   int64
	trailer   []plugin.Field
}

// ChunkRemaining is the bytes that the current chunk has announced, and that have not been read.
func (b *Body) ChunkRemaining() int64 { return b.chunks.remaining }

// Framing is the bytes read so far that were not content.
func (b *Body) Framing() int64 { return b.chunks.framing }

func (b *Body) readChunks(p []byte) (n int, err error) {
	for err == nil && !b.Done() && n < len(p) && (n == 0 || b.nextHasArrived()) {
		if b.chunks.remaining == 0 {
			err = b.nextChunk()
			continue
		}
		var more int
		more, err = b.source.Read(p[n:][:min(int64(len(p)-n), b.chunks.remaining)])
		n += more
		b.chunks.remaining -= int64(more)
	}
	return n, err
}

// nextHasArrived reports whether reading on would not block. A chunk in hand must not wait for the next.
func (b *Body) nextHasArrived() bool {
	if b.chunks.remaining > 0 {
		return b.source.Buffered() > 0
	}
	_, arrived := b.afterNextSize()
	return arrived
}

// afterNextSize returns what is buffered after the next chunk's size, and whether all that nextChunk reads is there.
func (b *Body) afterNextSize() (rest []byte, arrived bool) {
	rest, _ = b.source.Peek(b.source.Buffered())
	if b.chunks.framing > 0 {
		_, rest, _ = bytes.Cut(rest, []byte("\n"))
	}
	end := bytes.IndexByte(rest, '\n')
	if end < 0 {
		return nil, false
	}
	isLast := bytes.IndexAny(bytes.TrimLeft(rest, "0"), "; \t\r\n") == 0
	return rest[end+1:], !isLast || bytes.Contains(rest, []byte("\n\r\n")) || bytes.Contains(rest, []byte("\n\n"))
}

func (b *Body) nextChunk() error {
	if b.chunks.framing > 0 {
		if end, err := b.chunkLine(); err != nil || len(end) > 0 {
			return cmp.Or(err, errBadChunk)
		}
	}
	line, err := b.chunkLine()
	if err != nil {
		return err
	}
	if end := bytes.IndexAny(line, "; \t"); end >= 0 {
		line = line[:end]
	}
	size, err := strconv.ParseUint(string(line), 16, 63)
	if err != nil {
		return errBadChunk
	}
	b.chunks.remaining = int64(size)
	if size == 0 {
		return b.readTrailer()
	}
	return nil
}

// chunkLine refuses a bare CR or LF, on which a proxy in front might cut the message elsewhere.
func (b *Body) chunkLine() ([]byte, error) {
	line, err := b.source.ReadSlice('\n')
	b.chunks.framing += int64(len(line))
	if err != nil {
		return nil, err
	}
	if len(line) < len("\r\n") || bytes.IndexByte(line, '\r') != len(line)-len("\r\n") {
		return nil, errBadChunk
	}
	return line[:len(line)-len("\r\n")], nil
}

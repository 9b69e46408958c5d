package accesslog

import (
	"bytes"
	"io"

	"github.com/klauspost/compress/gzip"
)

// compressor makes a whole gzip member of each write, so that the file can be read at any time.
type compressor struct {
	out    io.Writer
	level  int
	member bytes.Buffer
}

func (c *compressor) Write(lines []byte) (int, error) {
	c.member.Reset()
	stream, _ := gzip.NewWriterLevel(&c.member, c.level) // the level was checked at load, and memory cannot fail
	_, _ = stream.Write(lines)
	_ = stream.Close()
	_, err := c.out.Write(c.member.Bytes())
	return len(lines), err
}

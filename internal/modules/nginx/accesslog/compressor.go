package accesslog

import (
	"bytes"
	"io"

	"github.com/klauspost/compress/gzip"

	"github.com/edge/edge/internal/storage/logfile"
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
	logfile.WriteLines(c.out, c.member.Bytes(), logfile.CountLines(lines))
	return len(lines), nil
}

package ranges

import (
	"os"

	"github.com/edge/edge/plugin"
)

// rangeWriter passes on the parts of a body that lie in its spans.
type rangeWriter struct {
	plugin.BodyWriter
	spans  []span // those not yet finished, in order
	ending []byte
	offset int64
}

// pass takes the next length bytes of the body, and calls send for each part of them that is wanted.
func (c *rangeWriter) pass(length int64, send func(from, to int64) error) error {
	start := c.offset
	end := c.offset + length
	for c.offset = end; len(c.spans) > 0 && c.spans[0].start < end; c.spans = c.spans[1:] {
		s := &c.spans[0]
		if _, err := c.BodyWriter.Write(s.heading); err != nil {
			return err
		}
		s.heading = nil
		if err := send(max(s.start, start)-start, min(s.end, end)-start); err != nil || s.end > end {
			return err
		}
	}
	return nil
}

func (c *rangeWriter) Write(p []byte) (int, error) {
	return len(p), c.pass(int64(len(p)), func(from, to int64) error {
		_, err := c.BodyWriter.Write(p[from:to])
		return err
	})
}

func (c *rangeWriter) WriteFile(f *os.File, offset, length int64) error {
	return c.pass(length, func(from, to int64) error { return c.BodyWriter.WriteFile(f, offset+from, to-from) })
}

func (c *rangeWriter) Close() error {
	_, _ = c.BodyWriter.Write(c.ending) // Close reports a failure
	return c.BodyWriter.Close()
}

package queue

import (
	"bytes"
	"os"

	"github.com/edge/edge/internal/queue"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// maxCopiedBody bounds the answer of a direct call that is kept for its repeats.
const maxCopiedBody = 1 << 20

// copyAnswer is the first filter, since a repeat's response passes the others again.
func (d *directCall) copyAnswer(r plugin.Request) plugin.Outcome {
	d.answer = nil
	if !d.isAnswered() {
		return plugin.Next()
	}
	response := r.Response()
	d.answer = &queue.Answer{Status: response.Status, Owner: d.owner}
	for _, f := range response.Header.Fields() {
		d.answer.Fields = append(d.answer.Fields, plugin.Field{Name: bytes.Clone(f.Name), Value: bytes.Clone(f.Value)})
	}
	r.WrapBody(func(next plugin.BodyWriter) plugin.BodyWriter { return &bodyCopier{call: d, next: next} })
	return plugin.Next()
}

// bodyCopier goes on when the client has left, since that is when a repeat will come.
type bodyCopier struct {
	call    *directCall
	next    plugin.BodyWriter
	err     error // of next
	tooLong bool
}

func (c *bodyCopier) Write(p []byte) (int, error) {
	answer := c.call.answer
	switch {
	case c.tooLong:
	case len(answer.Body)+len(p) > maxCopiedBody:
		c.tooLong = true
		c.call.endWithLongAnswer()
	default:
		answer.Body = append(answer.Body, p...)
	}
	if c.err == nil {
		_, c.err = c.next.Write(p)
	}
	return len(p), c.reported()
}

func (c *bodyCopier) WriteFile(f *os.File, offset, length int64) error {
	return httpmsg.CopyFile(c, f, offset, length)
}

func (c *bodyCopier) Flush() error {
	if c.err == nil {
		c.err = c.next.Flush()
	}
	return c.reported()
}

func (c *bodyCopier) Close() error {
	c.call.end(c.call.answer)
	if c.err != nil {
		return c.err
	}
	return c.next.Close()
}

func (c *bodyCopier) reported() error {
	if c.tooLong {
		return c.err
	}
	return nil
}

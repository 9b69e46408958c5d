package middleware

import (
	"bytes"
	"io"
	"net"
	"os"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/edge/edge/internal/text/uri"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// fastClient is the [httpmsg.Client] of a fasthttp request. It buffers a
// short response, and turns one that is long or is flushed into a stream.
type fastClient struct {
	ctx      *fasthttp.RequestCtx // nil once fasthttp has it back
	answered chan struct{}

	body     io.Reader
	length   int64 // of the response
	bodyless bool
	buffered []byte
	stream   *io.PipeWriter
	traffic  httpmsg.Traffic
}

func (c *fastClient) releaseCtx() {
	if c.ctx != nil {
		c.ctx = nil
		close(c.answered)
	}
}

func (c *fastClient) ReadBody(p []byte, _ time.Duration) (int, error) {
	if c.ctx == nil {
		return 0, net.ErrClosed
	}
	if c.body == nil {
		c.body = c.ctx.RequestBodyStream()
		if c.body == nil {
			c.body = bytes.NewReader(c.ctx.Request.Body())
		}
	}
	n, err := c.body.Read(p)
	c.traffic.Received += int64(n)
	return n, err
}

func (c *fastClient) WriteHead(head *plugin.Response, how httpmsg.SendOptions) {
	c.bodyless = how.HeadOnly || httpmsg.Bodyless(head.Status)
	c.length = head.Length
	if c.ctx == nil {
		return
	}
	out := &c.ctx.Response.Header
	out.SetStatusCode(head.Status)
	out.SetNoDefaultContentType(true)
	for _, f := range head.Header.Fields() {
		if !isFraming(f.Name) {
			out.AddBytesKV(uri.FieldName.Append(nil, f.Name), uri.FieldValue.Append(nil, f.Value))
			c.traffic.Sent += int64(len(f.Name) + len(f.Value))
		}
	}
	if how.HeadOnly && head.Length >= 0 {
		out.SetContentLength(int(head.Length))
	}
	if how.KeepAlive == 0 && !c.ctx.Hijacked() {
		out.SetConnectionClose()
	}
}

func (c *fastClient) Write(p []byte) (n int, err error) {
	switch {
	case c.bodyless || len(p) == 0:
		return len(p), nil
	case c.stream != nil:
		n, err = c.stream.Write(p)
	case len(c.buffered)+len(p) <= httpmsg.BufferSize:
		c.buffered = append(c.buffered, p...)
		n = len(p)
	default:
		if err := c.Flush(); err != nil {
			return 0, err
		}
		return c.Write(p)
	}
	c.traffic.Sent += int64(n)
	c.traffic.BodySent += int64(n)
	return n, err
}

func (c *fastClient) WriteFile(f *os.File, offset, length int64) error {
	return httpmsg.CopyFile(c, f, offset, length)
}

func (c *fastClient) Flush() (err error) {
	if c.stream != nil || c.bodyless {
		return nil
	}
	if c.ctx == nil {
		return net.ErrClosed
	}
	var source *io.PipeReader
	source, c.stream = io.Pipe()
	c.ctx.Response.ImmediateHeaderFlush = true
	c.ctx.SetBodyStream(source, int(c.length)) // fasthttp closes it, however the response ends
	c.releaseCtx()
	if len(c.buffered) > 0 {
		_, err = c.stream.Write(c.buffered)
	}
	return err
}

func (c *fastClient) Close() error {
	if c.traffic.BodySent < c.length && !c.bodyless {
		c.Abort()
		return io.ErrUnexpectedEOF
	}
	if c.stream != nil {
		return c.stream.Close()
	}
	if c.ctx != nil {
		c.ctx.Response.SetBodyRaw(c.buffered)
		c.releaseCtx()
	}
	return nil
}

func (c *fastClient) Abort() {
	if c.stream != nil {
		c.stream.CloseWithError(net.ErrClosed)
	} else if c.ctx != nil {
		c.ctx.HijackSetNoResponse(true)
		c.ctx.Hijack(func(net.Conn) {})
		c.releaseCtx()
	}
}

// Watch never calls, since fasthttp does not say when a client leaves.
func (c *fastClient) Watch(func()) {}

func (c *fastClient) Traffic() httpmsg.Traffic      { return c.traffic }
func (c *fastClient) Hijack() (io.Reader, net.Conn) { return nil, nil }

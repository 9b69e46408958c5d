package upstream

import (
	"errors"
	"io"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// Codec is a protocol in which a call is sent and answered: [FastCGI] or [UWSGI]. A nil one is HTTP/1.
type Codec interface {
	// scheme names it in the error log.
	scheme(secure bool) string
	// appendHead appends all that comes before the body, appendBody a piece of that, and appendEnd what follows it.
	appendHead(dst []byte, c *Call) ([]byte, error)
	appendBody(dst []byte, c *Call, piece []byte) []byte
	appendEnd(dst []byte, c *Call) []byte
	// readHead reads up to the response's body, once the call has a buffer.
	readHead(c *Call) error
	// atEnd reports whether the connection stands exactly at the end of a response.
	atEnd(c *Call) bool
}

// codec returns that of the call's connection. A mock speaks only HTTP.
func (c *Call) codec() Codec {
	if c.Policy.Codec == nil || c.conn.mock != nil {
		return http1{}
	}
	return c.Policy.Codec
}

type http1 struct{}

func (http1) scheme(secure bool) string {
	if secure {
		return "https"
	}
	return "http"
}

func (http1) appendHead(dst []byte, c *Call) ([]byte, error) { return append(dst, c.Head...), nil }

func (http1) appendBody(dst []byte, c *Call, piece []byte) []byte {
	if !c.Chunked || len(piece) == 0 {
		return append(dst, piece...)
	}
	dst = httpmsg.AppendChunkSize(dst, int64(len(piece)))
	return append(append(dst, piece...), "\r\n"...)
}

func (http1) appendEnd(dst []byte, c *Call) []byte {
	switch {
	case !c.Chunked:
		return dst
	case c.StreamTrailer == nil:
		return append(dst, httpmsg.LastChunk...)
	}
	return httpmsg.AppendLastChunk(dst, c.StreamTrailer())
}

// Trailer is that of a response whose body has just been read to its end.
func (c *Call) Trailer() []plugin.Field { return c.body.Trailer() }

func (http1) readHead(c *Call) error { return c.readHTTPHead(c.frameBody) }

func (http1) atEnd(c *Call) bool { return c.body.Done() && !c.Buffered() }

// bodyPiece is the most of a body that goes out in one write.
const bodyPiece = 64 << 10

// send writes the request. A stored body's first piece goes out with the head.
func (c *Call) send() error {
	codec := c.codec()
	body := c.Stream
	if c.Body != nil {
		body = io.NewSectionReader(c.Body, 0, c.Body.Size())
	}
	if body == nil && codec == (http1{}) {
		return c.write(c.Head)
	}
	out := httpmsg.NewBuffer()
	defer out.Release()
	pending, err := codec.appendHead(out[:0], c)
	if err != nil {
		return c.tooLong(err)
	}
	if body == nil {
		return c.write(codec.appendEnd(pending, c))
	}
	if c.mayBeAnsweredEarly() {
		c.beginUpload()
		defer c.endUpload()
	}
	in := httpmsg.NewBuffer()
	defer in.Release()
	for mayWait := c.Stream != nil; ; mayWait = true {
		if mayWait {
			if err := c.write(pending); err != nil {
				return err
			}
			pending = out[:0]
		}
		n, err := body.Read(in[:bodyPiece])
		if err != nil && !errors.Is(err, io.EOF) {
			return c.bodyFailure(err)
		}
		pending = codec.appendBody(pending, c, in[:n])
		if err == nil {
			continue
		}
		pending = codec.appendEnd(pending, c)
		if len(pending) == 0 {
			return nil
		}
		return c.write(pending)
	}
}

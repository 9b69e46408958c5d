package harness

import (
	"io"
	"net"
	"os"
	"time"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// Client is a [httpmsg.Client] that sends no body, and only counts the one that it gets.
type Client struct{ received int64 }

// ReadBody implements [httpmsg.Client], as do the methods that follow.
func (*Client) ReadBody([]byte, time.Duration) (int, error) { return 0, io.EOF }

// WriteHead ignores the head.
func (*Client) WriteHead(*plugin.Response, httpmsg.SendOptions) {}

func (c *Client) Write(p []byte) (int, error) {
	c.received += int64(len(p))
	return len(p), nil
}

// WriteFile does not read the file.
func (c *Client) WriteFile(_ *os.File, _, length int64) error {
	c.received += length
	return nil
}

// Traffic counts the body alone.
func (c *Client) Traffic() httpmsg.Traffic {
	return httpmsg.Traffic{Sent: c.received, BodySent: c.received}
}

// Flush does nothing.
func (*Client) Flush() error { return nil }

// Close does nothing.
func (*Client) Close() error { return nil }

// Abort does nothing.
func (*Client) Abort() {}

// Watch does nothing, since this client stays.
func (*Client) Watch(func()) {}

// Hijack has no connection to give.
func (*Client) Hijack() (io.Reader, net.Conn) { return nil, nil }

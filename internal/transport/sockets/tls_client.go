package sockets

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
)

// TLSClient is the client's side of a TLS connection. Unlike a plain [tls.Conn], it can tell whether
// TLS holds input that nobody has read, which a pool must know before it reuses the connection.
type TLSClient struct {
	*tls.Conn
	transport recordTracker
}

var _ IdleChecker = (*TLSClient)(nil)

// NewTLSClient prepares for a handshake on socket.
func NewTLSClient(socket net.Conn, config *tls.Config) *TLSClient {
	c := &TLSClient{transport: recordTracker{Conn: socket}}
	c.Conn = tls.Client(&c.transport, config)
	return c
}

// IsIdle implements [IdleChecker]. Besides the socket, it checks what TLS has taken from it and Read has not
// returned: data, a part of a record, or the peer's close_notify. That may consume input, so after false, close c.
func (c *TLSClient) IsIdle(askKernel bool) bool {
	if c.transport.midRecord() {
		return false
	}
	// crypto/tls does not show its buffers, so read from them with the socket cut off.
	c.transport.probing = true
	n, err := c.Read(c.transport.scratch[:])
	c.transport.probing = false
	return n == 0 && errors.Is(err, os.ErrDeadlineExceeded) && isIdle(c.transport.Conn, askKernel)
}

// A TLS record starts with its type, its version, and two bytes of length.
const (
	recordHeaderSize   = 5
	recordLengthOffset = 3
)

// recordTracker follows the boundaries of the TLS records that are read through it.
type recordTracker struct {
	net.Conn
	probing    bool // Read fails, and leaves the socket alone
	scratch    [1]byte
	headerRead int // bytes of the current record's header
	bodyLeft   int
}

func (t *recordTracker) midRecord() bool { return t.headerRead > 0 }

func (t *recordTracker) Read(p []byte) (int, error) {
	if t.probing {
		return 0, os.ErrDeadlineExceeded // the one error that TLS recovers from
	}
	n, err := t.Conn.Read(p)
	t.advance(p[:n])
	return n, err
}

func (t *recordTracker) advance(input []byte) {
	for len(input) > 0 {
		step := 1
		if t.headerRead == recordHeaderSize {
			step = min(t.bodyLeft, len(input))
			t.bodyLeft -= step
		} else {
			if t.headerRead >= recordLengthOffset {
				t.bodyLeft = t.bodyLeft<<8 | int(input[0])
			}
			t.headerRead++
		}
		if t.headerRead == recordHeaderSize && t.bodyLeft == 0 {
			t.headerRead = 0
		}
		input = input[step:]
	}
}

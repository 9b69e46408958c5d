package sockets

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync/atomic"
)

// prefixedConn is a connection with some bytes put back.
type prefixedConn struct {
	net.Conn
	prefix []byte
}

func (c *prefixedConn) Read(p []byte) (int, error) {
	if len(c.prefix) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.prefix)
	c.prefix = c.prefix[n:]
	if len(c.prefix) == 0 {
		c.prefix = nil
	}
	return n, nil
}

// serverTransport is a socket as TLS sees it.
type serverTransport struct {
	prefixedConn
	probing  bool        // Read leaves the socket alone
	closing  atomic.Bool // Write does not wait
	gatherer gatherer
}

func (t *serverTransport) Read(p []byte) (int, error) {
	if t.probing && t.prefix == nil {
		return 0, os.ErrDeadlineExceeded // the one error that TLS recovers from
	}
	return t.prefixedConn.Read(p)
}

func (t *serverTransport) Write(p []byte) (int, error) {
	if t.closing.Load() {
		return t.gatherer.tryWrite(t.Conn, p)
	}
	return t.gatherer.write(t.Conn, p)
}

// TLSServer is the server's side of a TLS connection. It can be parked if its socket can.
type TLSServer struct {
	*tls.Conn
	transport serverTransport
	peeked    [1]byte
	hasPeeked bool
	reset     atomic.Bool
}

var (
	_ Parker       = (*TLSServer)(nil)
	_ HalfCloser   = (*TLSServer)(nil)
	_ LingerSetter = (*TLSServer)(nil)
	_ sharded      = (*TLSServer)(nil)
)

// NewTLSServer prepares for a handshake on socket, from which prefix has already been read.
func NewTLSServer(socket net.Conn, prefix []byte, config *tls.Config) *TLSServer {
	s := &TLSServer{transport: serverTransport{prefixedConn: prefixedConn{socket, prefix}}}
	s.Conn = tls.Server(&s.transport, config)
	return s
}

func (s *TLSServer) shard() int { return ShardOf(s.transport.Conn) }

func (s *TLSServer) Read(p []byte) (int, error) {
	if s.hasPeeked && len(p) > 0 {
		p[0] = s.peeked[0]
		s.hasPeeked = false
		return 1, nil
	}
	return s.Conn.Read(p)
}

// Park implements [Parker]. TLS may hold a request that epoll knows nothing of, so it first tries to read a byte
// from TLS's buffers alone.
func (s *TLSServer) Park(resume func()) bool {
	socket, ok := s.transport.Conn.(Parker)
	if !ok || s.hasPeeked {
		return false
	}
	s.transport.probing = true
	n, err := s.Conn.Read(s.peeked[:])
	s.transport.probing = false
	s.hasPeeked = n > 0
	return n == 0 && errors.Is(err, os.ErrDeadlineExceeded) && socket.Park(resume)
}

// SetLinger with 0 has Close reset the connection, so that what was sent cannot be taken for complete.
func (s *TLSServer) SetLinger(seconds int) error {
	s.reset.Store(seconds == 0)
	if socket, ok := s.transport.Conn.(LingerSetter); ok {
		return socket.SetLinger(seconds)
	}
	return nil
}

// Close sends close_notify only if that takes no waiting.
func (s *TLSServer) Close() error {
	s.transport.closing.Store(true)
	if s.reset.Load() {
		return s.transport.Close()
	}
	return s.Conn.Close()
}

package edge

import (
	"bufio"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/pires/go-proxyproto"

	"github.com/edge/edge/internal/http2"
	"github.com/edge/edge/plugin"
)

// start works out which protocol the connection speaks, and serves that.
func (c *connection) start() {
	hosts := c.hosts()
	if !hosts.ssl && !hosts.proxyProtocol && !hosts.http2 && !hosts.fallback.http2 {
		c.startHTTP1(c.socket)
		return
	}
	go func() {
		handedOver := false
		defer func() {
			if cause := recover(); !handedOver {
				c.Ended(cause)
			}
		}()
		switch socket, isHTTP2, err := c.handshake(hosts); {
		case err != nil:
			c.server.Logf(plugin.Info, "%v while opening a connection, client: %s", err, c.remote.Addr())
		case isHTTP2:
			c.serveHTTP2(socket, hosts.fallback)
		default:
			handedOver = true
			c.startHTTP1(socket)
		}
	}()
}

func (c *connection) startHTTP1(socket net.Conn) {
	conn := c.server.http1.NewConn(socket, c)
	c.http1.Store(conn)
	conn.Start()
}

func (c *connection) serveHTTP2(socket net.Conn, h *host) {
	conn := http2.NewConn(socket, http2.Settings{
		HeadTimeout: h.headLimits.Timeout, IdleTimeout: max(h.settings.keepAlive.idle, time.Second), SendTimeout: h.settings.sendTimeout,
		MaxHead: h.headLimits.MaxHead, MaxStreams: http2Streams.Get(h.block),
	}, c.server.options.Clock, c.Serve)
	c.http2.Store(conn)
	conn.Serve()
}

const tlsHandshakeRecord = 0x16

func (c *connection) handshake(hosts *hosts) (socket net.Conn, isHTTP2 bool, err error) {
	_ = c.socket.SetDeadline(c.opened.Add(hosts.fallback.headLimits.Timeout))
	defer func() { _ = c.socket.SetDeadline(time.Time{}) }()
	in := bufio.NewReaderSize(c.socket, 1<<10)
	if hosts.proxyProtocol {
		header, err := proxyproto.Read(in)
		if err != nil {
			return nil, false, err
		}
		if from, to, ok := header.TCPAddrs(); ok {
			c.relayedFrom, c.relayedTo = addrPort(from), addrPort(to)
		}
	}
	first, err := in.Peek(1)
	if err != nil {
		return nil, false, err
	}
	if !hosts.ssl || first[0] != tlsHandshakeRecord {
		start, _ := in.Peek(len("PRI ")) // no HTTP/1 request is shorter
		isHTTP2 = !hosts.ssl && (hosts.http2 || hosts.fallback.http2) && string(start) == http2.Preface[:len("PRI ")]
		return unread(c.socket, in), isHTTP2, nil
	}
	secure := tls.Server(unread(c.socket, in), &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) { return hosts.tlsFor(hello.ServerName) },
	})
	if err := secure.Handshake(); err != nil {
		return nil, false, err
	}
	state := secure.ConnectionState()
	c.tls = &state
	return secure, state.NegotiatedProtocol == "h2", nil
}

// rewound is a connection with some bytes put back. It can still be parked and half-closed.
type rewound struct {
	net.Conn
	pending []byte
}

func unread(conn net.Conn, in *bufio.Reader) net.Conn {
	pending, _ := in.Peek(in.Buffered())
	return &rewound{conn, pending}
}

func (c *rewound) Read(p []byte) (int, error) {
	if len(c.pending) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.pending)
	if c.pending = c.pending[n:]; len(c.pending) == 0 {
		c.pending = nil
	}
	return n, nil
}

func (c *rewound) Park(resume func()) bool {
	socket, ok := c.Conn.(interface{ Park(func()) bool })
	return ok && len(c.pending) == 0 && socket.Park(resume)
}

func (c *rewound) CloseWrite() error {
	if socket, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return socket.CloseWrite()
	}
	return errors.ErrUnsupported
}

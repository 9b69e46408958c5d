package edge

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"time"

	"github.com/pires/go-proxyproto"

	"github.com/edge/edge/internal/transport/http1"
	"github.com/edge/edge/internal/transport/http2"
	"github.com/edge/edge/internal/transport/sockets"
	"github.com/edge/edge/plugin"
)

// start works out which protocol the connection speaks, and serves that. Plain HTTP/1 needs no handshake, and so no
// goroutine.
func (c *connection) start() {
	hosts := c.hosts()
	if !hosts.ssl && !hosts.proxyProtocol && !hosts.http2 && !hosts.defaultHost.http2 {
		c.startHTTP1(c.socket, nil)
		return
	}
	go func() {
		handedOver := false
		defer func() {
			cause := recover()
			if !handedOver {
				c.Ended(cause)
			}
		}()
		prefix, err := c.handshake(hosts)
		switch {
		case err != nil:
			level := plugin.Info
			if errors.Is(err, errProxyHeader) {
				level = plugin.Error
			}
			c.server.Logf(level, "%v while opening a connection, client: %s", err, c.remote.Addr())
		case c.secure != nil && c.tls.NegotiatedProtocol == "h2":
			handedOver = true
			c.startHTTP2(c.secure, nil, hosts.findName(c.tls.ServerName))
		case c.secure != nil:
			handedOver = true
			c.startHTTP1(c.secure, nil)
		case !hosts.ssl && hosts.takeForHTTP2(prefix):
			handedOver = true
			c.startHTTP2(c.socket, prefix, hosts.defaultHost)
		default:
			handedOver = true
			c.startHTTP1(c.socket, prefix)
		}
	}()
}

// takeForHTTP2 judges the first bytes of a connection without TLS. Where listen says http2, nginx speaks nothing else,
// and answers a wrong preface with a GOAWAY. So there, only what may be a request of HTTP/1 is taken for one.
func (hs *hosts) takeForHTTP2(prefix []byte) bool {
	if bytes.HasPrefix(prefix, []byte(http2Start)) {
		return hs.http2 || hs.defaultHost.http2
	}
	line, _, whole := bytes.Cut(bytes.TrimLeft(prefix, "\r\n"), []byte("\n"))
	return hs.http2 && whole && !bytes.Contains(line, []byte(" HTTP/"))
}

func (c *connection) startHTTP1(socket net.Conn, prefix []byte) {
	conn := c.server.http1.NewConn(socket, prefix, c)
	c.http1.Store(conn)
	conn.Start()
}

func (c *connection) startHTTP2(wire net.Conn, prefix []byte, h *host) {
	settings := http2.Settings{
		HeadTimeout: h.headLimits.Timeout,
		IdleTimeout: max(h.settings.keepAlive.idle, time.Second),
		SendTimeout: h.settings.sendTimeout,
		MaxField:    h.headLimits.MaxLine,
		MaxHead:     h.headLimits.MaxHead,
		MaxStreams:  http2Streams.Get(h.block),
		Memory:      c.server.options.Memory,
	}
	conn := c.server.http2.NewConn(c.socket, wire, prefix, settings, c)
	c.http2.Store(conn)
	conn.Start()
}

// LogHTTP2 implements [http2.Handler].
func (c *connection) LogHTTP2(level plugin.Level, message string) {
	c.server.Logf(level, "%s while processing HTTP/2 connection, client: %s", message, c.remote.Addr())
}

const (
	tlsHandshakeRecord = 0x16
	http2Start         = "PRI " // no HTTP/1 request is shorter
)

var errProxyHeader = errors.New("broken header in the PROXY protocol")

// handshake reads the PROXY protocol's header and sets TLS up, where the address has them.
// Without TLS, it returns the first bytes of the request.
func (c *connection) handshake(hosts *hosts) (prefix []byte, err error) {
	_ = c.socket.SetDeadline(c.opened.Add(hosts.defaultHost.headLimits.Timeout))
	defer func() { _ = c.socket.SetDeadline(time.Time{}) }()
	in := bufio.NewReaderSize(c.socket, http1.MaxPrefix)
	if _, err := in.Peek(1); err != nil {
		return nil, err // such as a balancer's check of the port
	}
	c.greeted.Store(true)
	if hosts.proxyProtocol {
		header, err := proxyproto.Read(in)
		if err != nil {
			return nil, errProxyHeader
		}
		if from, to, ok := header.TCPAddrs(); ok && header.Command.IsProxy() {
			c.proxySource = addrPort(from)
			c.proxyDestination = addrPort(to)
		}
	}
	prefix, err = in.Peek(len(http2Start))
	if err != nil && (len(prefix) == 0 || !errors.Is(err, io.EOF)) {
		return nil, err
	}
	prefix, _ = in.Peek(in.Buffered())
	if !hosts.ssl || prefix[0] != tlsHandshakeRecord {
		return prefix, nil
	}
	secure := sockets.NewTLSServer(c.socket, prefix, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			return c.configureTLS(hosts, hello)
		},
	})
	if err := secure.Handshake(); err != nil {
		return nil, err
	}
	secure.Shrink() // over HTTP/1 only here, since a busy connection would allocate for each long head
	state := secure.ConnectionState()
	c.secure = secure
	c.tls.ConnectionState = state
	return nil, nil
}

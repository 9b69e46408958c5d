// Package http2 serves HTTP/2 with net/http. A [Conn] is one connection, whose TLS and ALPN the runtime has already
// dealt with. Each of its streams reaches the runtime as a [nethttp.Stream], on a goroutine of its own.
package http2

import (
	"context"
	"log"
	"math"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/base/headroom"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/internal/transport/nethttp"
	"github.com/edge/edge/plugin"
)

// Settings bound one connection.
type Settings struct {
	HeadTimeout, IdleTimeout, SendTimeout time.Duration
	MaxHead, MaxStreams                   int
	// Memory may be nil.
	Memory *headroom.Gauge
	// LogError gets the errors that end the connection, such as a client's breach of the protocol.
	LogError func(message string)
}

// Conn is one connection. It has an http.Server to itself, which is how net/http takes settings and a graceful stop.
type Conn struct {
	server   http.Server
	listener oneConnListener
	paced    pacedConn
	draining sync.Once
	idle     atomic.Bool

	mu       sync.Mutex
	ended    bool // no more requests may start
	requests sync.WaitGroup
}

// maxFrame is the least that the protocol allows. A connection keeps a buffer for the largest frame that it has read.
const maxFrame = 16 << 10

// connectionWindow has room for the window of every stream, so that a body that waits to be read blocks no other.
// One more covers the updates that net/http holds back.
func connectionWindow(streams int) int {
	return int(min(int64(streams+1)*httpmsg.StreamWindow, math.MaxInt32))
}

// NewConn prepares to serve socket, whose TLS, if any, is already set up.
func NewConn(socket net.Conn, settings Settings, clock plugin.Clock, serve func(*httpmsg.Head, httpmsg.Client)) *Conn {
	c := &Conn{paced: pacedConn{Conn: socket, memory: settings.Memory, clock: clock}}
	c.listener.socket = &notifyingConn{Conn: &c.paced, closed: make(chan struct{})}
	c.server = http.Server{
		ReadHeaderTimeout:            settings.HeadTimeout,
		IdleTimeout:                  settings.IdleTimeout,
		MaxHeaderBytes:               settings.MaxHead,
		Protocols:                    new(http.Protocols),
		ErrorLog:                     log.New(errorLog(settings.LogError), "", 0),
		DisableGeneralOptionsHandler: true,
		ConnState:                    func(_ net.Conn, state http.ConnState) { c.idle.Store(state == http.StateIdle) },
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams:          settings.MaxStreams,
			WriteByteTimeout:              settings.SendTimeout,
			MaxReadFrameSize:              maxFrame,
			MaxReceiveBufferPerStream:     httpmsg.StreamWindow,
			MaxReceiveBufferPerConnection: connectionWindow(settings.MaxStreams),
		},
		Handler: http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
			c.paced.handlers.Add(1)
			defer c.paced.handlers.Add(-1)
			nethttp.NewStream(out, in, in.RequestURI, clock).Run(c.startRequest, serve)
		}),
	}
	c.server.Protocols.SetUnencryptedHTTP2(true)
	return c
}

// Serve returns when the connection and its requests have ended.
func (c *Conn) Serve() {
	_ = c.server.Serve(&c.listener)
	if c.listener.taken {
		<-c.listener.socket.closed // net/http serves it on another goroutine
	}
	c.mu.Lock()
	c.ended = true
	c.mu.Unlock()
	c.requests.Wait()
}

// startRequest runs serve on a goroutine that Serve waits for. net/http does not wait for its handlers, so
// one may get here after the connection has closed. Its request is dropped: nobody is left to answer.
func (c *Conn) startRequest(serve func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended {
		panic(http.ErrAbortHandler)
	}
	c.requests.Go(serve)
}

// Idle reports whether no stream is open.
func (c *Conn) Idle() bool { return c.idle.Load() }

// Drain tells the client to make no more requests, and closes the connection after those in progress.
func (c *Conn) Drain() {
	c.draining.Do(func() { go func() { _ = c.server.Shutdown(context.Background()) }() })
}

// errorLog takes net/http's log, which writes one message at a time.
type errorLog func(message string)

func (l errorLog) Write(line []byte) (int, error) {
	l(strings.TrimSuffix(string(line), "\n"))
	return len(line), nil
}

// notifyingConn tells when net/http has finished with the socket.
type notifyingConn struct {
	net.Conn
	once   sync.Once
	closed chan struct{}
}

func (c *notifyingConn) Close() error {
	defer c.once.Do(func() { close(c.closed) })
	return c.Conn.Close()
}

// oneConnListener gives net/http its one connection, and then ends its accept loop.
type oneConnListener struct {
	socket *notifyingConn
	taken  bool
}

func (l *oneConnListener) Accept() (net.Conn, error) {
	if l.taken {
		return nil, net.ErrClosed
	}
	l.taken = true
	return l.socket, nil
}

func (l *oneConnListener) Close() error   { return nil }
func (l *oneConnListener) Addr() net.Addr { return l.socket.LocalAddr() }

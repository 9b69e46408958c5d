package upstream

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/edge/edge/internal/transport/sockets"
	"github.com/edge/edge/plugin"
)

// manualClock is real time plus what a test has skipped.
type manualClock struct{ skipped atomic.Int64 }

func (c *manualClock) Now() time.Time { return time.Now().Add(time.Duration(c.skipped.Load())) }

func (c *manualClock) AfterFunc(d time.Duration, f func()) func() bool {
	return time.AfterFunc(d, f).Stop
}

func (c *manualClock) skip(d time.Duration) { c.skipped.Add(int64(d)) }

// loopbackDialer opens the sockets that a real server would.
type loopbackDialer struct{ plugin.Dialer }

func (loopbackDialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return sockets.Dial(ctx, network, address)
}

type testCaller struct{ *testing.T }

func (c testCaller) Logf(_ plugin.Level, format string, args ...any) { c.T.Logf(format, args...) }

// originConn is a connection as a test's origin has it. What is written to it is held until flush, so that
// several writes, and several TLS records, arrive together.
type originConn struct {
	net.Conn // with TLS, if any
	socket   *heldWriter
}

type heldWriter struct {
	net.Conn
	holding bool
	held    []byte
}

func (w *heldWriter) Write(p []byte) (int, error) {
	if !w.holding {
		return w.Conn.Write(p)
	}
	w.held = append(w.held, p...)
	return len(p), nil
}

// flush sends what is held, but for its last keep bytes.
func (c originConn) flush(keep int) {
	cut := len(c.socket.held) - keep
	_, _ = c.socket.Conn.Write(c.socket.held[:cut])
	c.socket.held = c.socket.held[cut:]
}

func (c originConn) respond(body string) {
	_, _ = fmt.Fprintf(c, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
}

// testOrigin is a server on loopback whose handler writes raw bytes.
type testOrigin struct {
	server   Server
	security Security
	accepted atomic.Int64
}

func startOrigin(t *testing.T, secure bool, handle func(originConn, *http.Request)) *testOrigin {
	l, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	o := &testOrigin{server: DefaultServer}
	o.server.Address = l.Addr().String()
	var config *tls.Config
	if secure {
		config = &tls.Config{Certificates: []tls.Certificate{selfSigned(t)}}
		o.security.TLS = &TLS{Config: &tls.Config{}}
	}
	go func() {
		for {
			socket, err := l.Accept()
			if err != nil {
				return
			}
			o.accepted.Add(1)
			go serveOrigin(socket, config, handle)
		}
	}()
	return o
}

func serveOrigin(socket net.Conn, config *tls.Config, handle func(originConn, *http.Request)) {
	defer socket.Close()
	c := originConn{socket: &heldWriter{Conn: socket}}
	c.Conn = c.socket
	if config != nil {
		c.Conn = tls.Server(c.socket, config)
	}
	in := bufio.NewReader(c)
	for {
		r, err := http.ReadRequest(in)
		if err != nil {
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
		c.socket.holding = true
		handle(c, r)
	}
}

func selfSigned(t *testing.T) tls.Certificate {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}
}

var keepEight = KeepAlive{Idle: 8, Requests: 1000, Timeout: time.Hour, Lifetime: 24 * time.Hour}

func newTestGroup(t *testing.T, keep KeepAlive, servers ...Server) (*Group, *manualClock) {
	clock := new(manualClock)
	g := NewGroup("origin", servers, Balancer{}, keep, clock, loopbackDialer{})
	t.Cleanup(g.Close)
	return g, clock
}

func newTestCall(t *testing.T, security Security, method, target string) *Call {
	return &Call{Request: Request{
		Policy:   &Policy{ConnectTimeout: time.Minute, SendTimeout: time.Minute, ReadTimeout: time.Minute},
		Security: security,
		Method:   method,
		Head:     []byte(method + " " + target + " HTTP/1.1\r\nHost: a\r\n\r\n"),
		Caller:   testCaller{t},
	}}
}

// fetch makes a call, and returns its status and body, such as "200 /a".
func fetch(g *Group, c *Call) string {
	defer c.Release()
	if o := c.Do(g); !o.IsNext() {
		return fmt.Sprint(o.Status)
	}
	body, err := io.ReadAll(c)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%d %s", c.Status, body)
}

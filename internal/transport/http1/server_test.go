package http1

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/internal/transport/sockets"
	"github.com/edge/edge/plugin"
)

// testTimeout bounds each wait for something that must happen.
const testTimeout = 30 * time.Second

type systemClock struct{}

func (systemClock) Now() time.Time { return time.Now() }

func (systemClock) AfterFunc(d time.Duration, f func()) func() bool { return time.AfterFunc(d, f).Stop }

type serveFunc func(*httpmsg.Head, httpmsg.Client)

// testServer is a [Server] with one worker pool, on the sockets that a real server has.
type testServer struct {
	*Server
	t        *testing.T
	listener net.Listener
	serve    serveFunc
	limits   Limits
	dialing  sync.Mutex // so that each dial accepts its own connection
}

func newTestServer(t *testing.T, serve serveFunc) *testServer {
	listener, err := sockets.Listen("tcp4", "127.0.0.1:0", 0, sockets.Options{})
	if err != nil {
		t.Fatal(err)
	}
	s := &testServer{
		Server:   newServer(systemClock{}, 1),
		t:        t,
		listener: listener,
		serve:    serve,
		limits:   Limits{Timeout: time.Hour, MaxLine: 64 << 10, MaxHead: 256 << 10},
	}
	t.Cleanup(func() {
		_ = listener.Close()
		s.Close()
	})
	return s
}

// testConn is both ends of a connection: the client's socket, and the server's [Handler].
type testConn struct {
	server *testServer
	client net.Conn
	in     *bufio.Reader

	socket   net.Conn
	conn     *Conn
	ended    chan any // what Ended was given
	detached chan struct{}
}

// dial returns a connection that is not served yet.
func (s *testServer) dial() *testConn {
	s.dialing.Lock()
	defer s.dialing.Unlock()
	client, err := net.Dial("tcp4", s.listener.Addr().String())
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = client.Close() })
	_ = client.SetDeadline(time.Now().Add(testTimeout))
	socket, err := s.listener.Accept()
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = socket.Close() })
	return &testConn{
		server:   s,
		client:   client,
		in:       bufio.NewReader(client),
		socket:   socket,
		ended:    make(chan any, 1),
		detached: make(chan struct{}, 1),
	}
}

func (s *testServer) connect() *testConn {
	c := s.dial()
	c.start(nil)
	return c
}

func (c *testConn) start(prefix []byte) {
	c.conn = c.server.NewConn(c.socket, prefix, c)
	c.conn.Start()
}

func (c *testConn) Limits() Limits                                  { return c.server.limits }
func (c *testConn) LimitsOf([]byte) Limits                          { return c.server.limits }
func (c *testConn) Serve(head *httpmsg.Head, client httpmsg.Client) { c.server.serve(head, client) }
func (c *testConn) Detached()                                       { c.detached <- struct{}{} }

func (c *testConn) Ended(panicked any) {
	_ = c.socket.Close()
	c.ended <- panicked
}

func (c *testConn) send(text string) { _, _ = io.WriteString(c.client, text) }

// receive returns the next response's status and body, such as "200 /a", or the error in reading it.
func (c *testConn) receive() string {
	response, err := http.ReadResponse(c.in, nil)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%d %s", response.StatusCode, body)
}

func (c *testConn) want(response string) {
	c.server.t.Helper()
	if got := c.receive(); got != response {
		c.server.t.Errorf("got %.200q, want %.200q", got, response)
	}
}

func (c *testConn) wantEcho(target string) {
	c.server.t.Helper()
	c.send(get(target))
	c.want("200 " + target)
}

func get(target string, fields ...string) string {
	lines := append([]string{"GET " + target + " HTTP/1.1", "Host: a"}, fields...)
	return strings.Join(lines, "\r\n") + "\r\n\r\n"
}

func respond(client httpmsg.Client, status int, body string, keepAlive time.Duration) {
	head := &plugin.Response{Status: status, Length: int64(len(body))}
	client.WriteHead(head, httpmsg.SendOptions{SendTimeout: testTimeout, KeepAlive: keepAlive})
	_, _ = io.WriteString(client, body)
	_ = client.Close()
}

// echoTarget answers with the request's target, or with its refusal.
func echoTarget(head *httpmsg.Head, client httpmsg.Client) {
	if head.Refusal != 0 {
		respond(client, head.Refusal, "refused", time.Hour)
		return
	}
	respond(client, http.StatusOK, string(head.Target), time.Hour)
}

type bodyReader struct{ client httpmsg.Client }

func (b bodyReader) Read(p []byte) (int, error) { return b.client.ReadBody(p, testTimeout) }

func await[T any](t *testing.T, what string, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(testTimeout):
		t.Fatalf("timed out waiting for %s", what)
	}
	return value
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(testTimeout); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func (s *testServer) idleWorkers() int { return s.shards.For(nil).Idle() }

func okOfLength(length int) *plugin.Response {
	return &plugin.Response{Status: http.StatusOK, Length: int64(length)}
}

package http1

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/edge/edge/internal/transport/httpmsg"
)

// These tests pin what headFeeder assumes of fasthttp, and fasthttp does not document.

// scriptedConn gives fasthttp one head for each read, and records what fasthttp does.
type scriptedConn struct {
	headFeeder // for the methods that do nothing
	heads      []string
	events     []string
}

func (c *scriptedConn) Read(p []byte) (int, error) {
	c.events = append(c.events, fmt.Sprint("read ", len(p)))
	if len(c.heads) == 0 {
		return 0, io.EOF
	}
	head := c.heads[0]
	c.heads = c.heads[1:]
	return copy(p, head), nil
}

func TestFasthttpRulesOnEachHeadBeforeItReadsAgain(t *testing.T) {
	const read = "read 2048" // the whole buffer, so that any head of its size class fits
	for name, c := range map[string]struct {
		head string
		want []string
	}{
		"no body":      {get("/"), []string{read, "parsed", read}},
		"a length":     {get("/", "Content-Length: 5"), []string{read, "parsed", read}},
		"chunks":       {get("/", "Transfer-Encoding: chunked"), []string{read, "parsed", read}},
		"100-continue": {get("/", "Content-Length: 5", "Expect: 100-continue"), []string{read, "parsed", read}},
		"a form": {
			get("/", "Content-Length: 5", "Content-Type: multipart/form-data; boundary=b"),
			[]string{read, "parsed", read},
		},
		"a close":    {get("/", "Connection: close"), []string{read, "parsed"}},
		"a bad name": {get("/", "A(: 1"), []string{read, "rejected"}},
	} {
		conn := &scriptedConn{heads: []string{c.head}}
		server := newFasthttpServer(smallestBuffer)
		server.Handler = func(*fasthttp.RequestCtx) { conn.events = append(conn.events, "parsed") }
		server.ErrorHandler = func(*fasthttp.RequestCtx, error) { conn.events = append(conn.events, "rejected") }
		_ = server.ServeConn(conn)
		if !slices.Equal(conn.events, c.want) {
			t.Errorf("%s: got %q, want %q", name, conn.events, c.want)
		}
	}
}

func TestFasthttpDecidesWhetherTheConnectionIsKept(t *testing.T) {
	s := newTestServer(t, func(_ *httpmsg.Head, client httpmsg.Client) {
		respond(client, http.StatusOK, fmt.Sprint(client.Traffic().KeptAlive), time.Hour)
	})
	for head, want := range map[string]bool{
		get("/"):                                           true,
		get("/", "Connection: close"):                      false,
		get("/", "connection: Close"):                      false,
		"GET / HTTP/1.0\r\n\r\n":                           false,
		"GET / HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n": true,
	} {
		c := s.connect()
		c.send(head)
		if got := c.receive(); got != fmt.Sprint("200 ", want) {
			t.Errorf("%q: got %s, want %v", head, got, want)
		}
	}
}

func TestNginxHasTheLastWordOnAHead(t *testing.T) {
	s := newTestServer(t, echoTarget)
	for head, want := range map[string]string{
		// fasthttp refuses these.
		"GET / HTTP/1.1\nHost: a\n\n":         "200 /",
		"GET  /  HTTP/1.1\r\nHost: a\r\n\r\n": "200 /",
		get("/", "A(: 1"):                     "200 /",
		get("/", "No-Colon"):                  "200 /",
		// It accepts these.
		get("/", "Content-Length: 1", "Transfer-Encoding: chunked"): "400 refused",
		get("/", "Transfer-Encoding: identity"):                     "501 refused",
		get("/", "A: 1", " folded"):                                 "400 refused",
		get("/", "Authorization: a", "Authorization: b"):            "400 refused",
		// Only its check stops these.
		get("/", "A: 1\x002"): "400 refused",
		get("/", "A: 1\r2"):   "400 refused",
		get("/", "A\x01: 1"):  "400 refused",
		get("/", "A\t: 1"):    "400 refused",
		get("/\x01"):          "400 refused",
	} {
		c := s.connect()
		c.send(head)
		if got := c.receive(); got != want {
			t.Errorf("%q: got %s, want %s", head, got, want)
		}
	}
}

func TestHeadsOfEverySizeClassShareAConnection(t *testing.T) {
	s := newTestServer(t, echoTarget)
	s.limits.MaxLine = s.limits.MaxHead
	c := s.connect()
	for boundary := smallestBuffer; boundary < s.limits.MaxHead; boundary *= 2 {
		for _, size := range []int{boundary - 1, boundary, boundary + 1, 100} {
			target := fmt.Sprint("/", size)
			c.send(get(target, "P: "+strings.Repeat("p", size-len(get(target, "P: ")))))
			c.want("200 " + target)
		}
	}
}

func TestContinueIsSentOnlyWhenTheBodyIsRead(t *testing.T) {
	s := newTestServer(t, func(head *httpmsg.Head, client httpmsg.Client) {
		if string(head.Target) == "/refuse" {
			respond(client, http.StatusForbidden, "no", time.Hour)
			return
		}
		body, _ := io.ReadAll(bodyReader{client})
		respond(client, http.StatusOK, string(body), time.Hour)
	})
	c := s.connect()
	c.send(get("/read", "Content-Length: 4", "Expect: 100-continue"))
	c.want("100 ")
	c.send("body")
	c.want("200 body")
	c.send(get("/refuse", "Content-Length: 4", "Expect: 100-continue"))
	c.want("403 no")
	c.want(io.ErrUnexpectedEOF.Error())
}

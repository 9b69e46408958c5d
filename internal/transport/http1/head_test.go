package http1

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/transport/httpmsg"
)

func TestTheClientSaysWhetherTheConnectionIsKept(t *testing.T) {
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
		// Both refuse these.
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

func TestHeadsOfEverySizeShareAConnection(t *testing.T) {
	s := newTestServer(t, echoTarget)
	s.limits.MaxLine = s.limits.MaxHead
	c := s.connect()
	for boundary := readBuffer / 2; boundary < s.limits.MaxHead; boundary *= 2 {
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

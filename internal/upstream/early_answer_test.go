package upstream

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const (
	uploadSize = 32 << 20 // more than a socket's buffers hold
	tooLarge   = "HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\nno"
	interim    = "HTTP/1.1 100 Continue\r\n\r\n"
)

func newUpload(t *testing.T, security Security, streamed bool) *Call {
	c := newTestCall(t, security, "POST", "/")
	c.Head = fmt.Appendf(nil, "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n", uploadSize)
	body := io.NewSectionReader(bytes.NewReader(make([]byte, uploadSize)), 0, uploadSize)
	if streamed {
		c.Stream = body
	} else {
		c.Body = body
	}
	return c
}

// answerEarly writes first once it has the head. If there is a rest, it then reads the body, and ends with its size.
func answerEarly(t *testing.T, nc net.Conn, first, rest string) {
	r, err := http.ReadRequest(bufio.NewReader(nc))
	if err != nil {
		t.Error(err)
		return
	}
	_, _ = io.WriteString(nc, first)
	if rest != "" {
		n, _ := io.Copy(io.Discard, r.Body)
		_, _ = fmt.Fprint(nc, rest, n)
	}
	<-t.Context().Done()
}

func startEarlyOrigin(t *testing.T, secure bool, first, rest string) (Server, Security) {
	l, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	var security Security
	if secure {
		l = tls.NewListener(l, &tls.Config{Certificates: []tls.Certificate{selfSigned(t)}})
		security.TLS = &TLS{Config: &tls.Config{ClientSessionCache: tls.NewLRUClientSessionCache(1)}}
	}
	go func() {
		if nc, err := l.Accept(); err == nil {
			defer nc.Close()
			answerEarly(t, nc, first, rest)
		}
	}()
	server := DefaultServer
	server.Address = l.Addr().String()
	return server, security
}

func TestOnlyARefusalEndsAnUpload(t *testing.T) {
	const accepted = "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n"
	whole := fmt.Sprint("200 =", uploadSize)
	for _, c := range []struct{ name, first, rest, want string }{
		{"a refusal", tooLarge, "", "413 no"},
		{"a refusal after 100", interim + tooLarge, "", "413 no"},
		{"no early answer", "", accepted + "\r\n=", whole},
		{"100", interim, accepted + "\r\n=", whole},
		{"200", accepted + "\r\n", "=", whole},
		{"a part of a long head", accepted + "A: " + strings.Repeat("a", 2*readBuffer), "\r\n\r\n=", whole},
	} {
		for _, mode := range []struct{ secure, streamed bool }{{}, {secure: true}, {streamed: true}} {
			t.Run(fmt.Sprintf("%s, %+v", c.name, mode), func(t *testing.T) {
				server, security := startEarlyOrigin(t, mode.secure, c.first, c.rest)
				g, _ := newTestGroup(t, keepEight, server)
				call := newUpload(t, security, mode.streamed)
				if got := fetch(g, call); got != c.want {
					t.Fatalf("got %q, want %q", got, c.want)
				}
				isWhole := c.want == whole
				attempt := call.Attempts[0]
				if !call.Sent || attempt.Status != call.Status || (attempt.Sent > uploadSize) != isWhole {
					t.Errorf("sent %v, and recorded %+v", call.Sent, attempt)
				}
				kept := g.pools.take(0, call.tried[0], security, time.Now(), false)
				if kept != nil {
					_ = kept.Close()
				}
				if (kept != nil) != isWhole {
					t.Errorf("the connection is kept: %v", kept != nil)
				}
			})
		}
	}
}

type pipeDialer struct {
	loopbackDialer
	end net.Conn
}

func (d pipeDialer) DialContext(context.Context, string, string) (net.Conn, error) { return d.end, nil }

func TestARefusalOfAnUploadTakesNoTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		go answerEarly(t, far, tooLarge, "")
		server := DefaultServer
		server.Address = "127.0.0.1:80"
		g := NewGroup("origin", []Server{server}, Balancer{}, keepEight, new(manualClock), pipeDialer{end: near})
		defer g.Close()
		began := time.Now()
		if got := fetch(g, newUpload(t, Security{}, false)); got != "413 no" || time.Since(began) > 0 {
			t.Errorf("got %q after %v", got, time.Since(began))
		}
	})
}

package upstream

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/edge/edge/internal/transport/sockets"
)

// Whatever an origin sends beyond its response would be read as the next client's response.
func TestAConnectionWithStrayBytesIsNotReused(t *testing.T) {
	for _, c := range []struct {
		name, method string
		first        func(originConn)
		wantConns    int64
	}{
		{"nothing stray", "GET", func(c originConn) {
			c.respond("first")
			c.flush(0)
		}, 1},
		{"a body after HEAD", "HEAD", func(c originConn) {
			_, _ = io.WriteString(c, "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n")
			_, _ = io.WriteString(c, "first")
			c.flush(0)
		}, 2},
		{"a second response", "GET", func(c originConn) {
			c.respond("first")
			c.respond("stray")
			c.flush(0)
		}, 2},
		{"a part of a second response", "GET", func(c originConn) {
			c.respond("first")
			c.respond("stray")
			c.flush(1)
		}, 2},
		{"one byte of a second response", "GET", func(c originConn) {
			c.respond("first")
			end := len(c.socket.held)
			c.respond("stray")
			c.flush(len(c.socket.held) - end - 1)
		}, 2},
	} {
		for _, secure := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, TLS %v", c.name, secure), func(t *testing.T) {
				origin := startOrigin(t, secure, func(nc originConn, r *http.Request) {
					if r.URL.Path == "/first" {
						c.first(nc)
						return
					}
					nc.respond("own")
					nc.flush(0)
				})
				g, _ := newTestGroup(t, keepEight, origin.server)
				fetch(g, newTestCall(t, origin.security, c.method, "/first"))
				got := fetch(g, newTestCall(t, origin.security, "GET", "/next"))
				if got != "200 own" || origin.accepted.Load() != c.wantConns {
					t.Errorf("got %q on connection %d, want its own on %d", got, origin.accepted.Load(), c.wantConns)
				}
			})
		}
	}
}

func TestBytesThatArriveWhileIdleEndTheConnection(t *testing.T) {
	for _, secure := range []bool{false, true} {
		idle := make(chan originConn, 2)
		origin := startOrigin(t, secure, func(nc originConn, r *http.Request) {
			nc.respond(r.URL.Path)
			nc.flush(0)
			idle <- nc
		})
		g, clock := newTestGroup(t, keepEight, origin.server)
		fetch(g, newTestCall(t, origin.security, "GET", "/first"))
		nc := <-idle
		nc.respond("stray")
		nc.flush(0)
		clock.skip(sockets.TrustPollerFor)
		if got := fetch(g, newTestCall(t, origin.security, "GET", "/next")); got != "200 /next" {
			t.Errorf("TLS %v: got %q", secure, got)
		}
	}
}

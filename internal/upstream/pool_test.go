package upstream

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edge/edge/internal/transport/sockets"
)

// fakeSocket records what a pool does with it.
type fakeSocket struct {
	net.Conn
	closes      atomic.Int32
	hasStray    bool
	askedKernel bool
}

func (s *fakeSocket) Close() error {
	s.closes.Add(1)
	return nil
}

func (s *fakeSocket) IsIdle(askKernel bool) bool {
	s.askedKernel = askKernel
	return !s.hasStray
}

func newFakeConn(to *peer, security Security) *conn {
	socket := new(fakeSocket)
	return &conn{Conn: socket, socket: socket, peer: to, security: security, opened: time.Now()}
}

func fakeOf(c *conn) *fakeSocket { return c.socket.(*fakeSocket) }

// poolModel is the pool's rules, written the slow and obvious way.
type poolModel struct {
	KeepAlive
	idle      []*conn // oldest first
	idleSince map[*conn]time.Time
	closed    map[*conn]bool
}

func (m *poolModel) put(c *conn) {
	if c.requests >= m.Requests || time.Since(c.opened) > m.Lifetime {
		m.closed[c] = true
		return
	}
	m.idle = append(m.idle, c)
	m.idleSince[c] = time.Now()
	if len(m.idle) > m.Idle {
		m.closed[m.idle[0]] = true
		m.idle = m.idle[1:]
	}
}

func (m *poolModel) take(to *peer, security Security) *conn {
	for i, c := range slices.Backward(slices.Clone(m.idle)) {
		if c.peer != to || c.security != security {
			continue
		}
		m.idle = slices.Delete(m.idle, i, i+1)
		if !fakeOf(c).hasStray {
			return c
		}
		m.closed[c] = true
	}
	return nil
}

func (m *poolModel) expire() {
	for len(m.idle) > 0 && time.Since(m.idleSince[m.idle[0]]) >= m.Timeout {
		m.closed[m.idle[0]] = true
		m.idle = m.idle[1:]
	}
}

func TestThePoolFollowsItsModel(t *testing.T) {
	reuses := 0
	for seed := range uint64(100) {
		synctest.Test(t, func(t *testing.T) { reuses += comparePoolWithModel(t, seed) })
	}
	if reuses < 1000 {
		t.Errorf("only %d connections were reused, so the runs show little", reuses)
	}
}

func comparePoolWithModel(t *testing.T, seed uint64) (reuses int) {
	random := rand.New(rand.NewPCG(seed, 1))
	keep := KeepAlive{
		Idle:     1 + random.IntN(8),
		Requests: 1 + random.IntN(10),
		Timeout:  time.Duration(1+random.IntN(20)) * time.Second,
		Lifetime: time.Duration(1+random.IntN(90)) * time.Second,
	}
	p := &pool{KeepAlive: keep, clock: new(manualClock)}
	model := &poolModel{KeepAlive: keep, idleSince: map[*conn]time.Time{}, closed: map[*conn]bool{}}
	peers := []*peer{{}, {}}
	securities := []Security{{}, {TLS: &TLS{}, Name: "a"}}
	var all, inUse []*conn
	for step := range 400 {
		switch action := random.IntN(10); {
		case action < 4:
			to := peers[random.IntN(2)]
			security := securities[random.IntN(2)]
			c := p.take(to, security, time.Now(), false)
			if want := model.take(to, security); c != want {
				t.Fatalf("seed %d, step %d: took %p, want %p", seed, step, c, want)
			}
			if c == nil {
				c = newFakeConn(to, security)
				all = append(all, c)
			} else {
				reuses++
			}
			c.requests++
			inUse = append(inUse, c)
		case action < 8 && len(inUse) > 0:
			i := random.IntN(len(inUse))
			p.put(inUse[i], time.Now())
			model.put(inUse[i])
			inUse = slices.Delete(inUse, i, i+1)
		case action == 8 && len(model.idle) > 0:
			fakeOf(model.idle[random.IntN(len(model.idle))]).hasStray = true
		default:
			time.Sleep(time.Duration(random.IntN(4)) * time.Second)
			synctest.Wait()
			model.expire()
		}
		for _, c := range all {
			if closes := fakeOf(c).closes.Load(); closes > 1 || (closes == 1) != model.closed[c] {
				t.Fatalf("seed %d, step %d: %d closes, want closed: %v", seed, step, closes, model.closed[c])
			}
		}
	}
	p.close()
	for _, c := range inUse {
		p.put(c, time.Now())
	}
	for _, c := range all {
		if closes := fakeOf(c).closes.Load(); closes != 1 {
			t.Fatalf("seed %d: a connection of a closed pool has had %d closes", seed, closes)
		}
	}
	return reuses
}

func TestWhenThePoolAsksTheKernel(t *testing.T) {
	for _, c := range []struct {
		idleFor      time.Duration
		cannotResend bool
		want         bool
	}{
		{0, false, false},
		{sockets.TrustPollerFor - 1, false, false},
		{sockets.TrustPollerFor, false, true},
		{0, true, true},
	} {
		p := &pool{KeepAlive: keepEight, clock: new(manualClock)}
		pooled := newFakeConn(new(peer), Security{})
		now := time.Now()
		p.put(pooled, now)
		taken := p.take(pooled.peer, Security{}, now.Add(c.idleFor), c.cannotResend)
		if taken != pooled || fakeOf(pooled).askedKernel != c.want {
			t.Errorf("%+v: taken: %v, asked: %v", c, taken != nil, fakeOf(pooled).askedKernel)
		}
		p.close()
	}
}

func TestWhichResponsesLeaveAConnectionReusable(t *testing.T) {
	const ok = "HTTP/1.1 200 OK\r\n"
	for _, c := range []struct {
		name, response string
		unread, reused bool
	}{
		{name: "a length", response: ok + "Content-Length: 2\r\n\r\nhi", reused: true},
		{name: "chunks", response: ok + "Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nT: 1\r\n\r\n", reused: true},
		{name: "an interim head", response: "HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 204 None\r\n\r\n", reused: true},
		{name: "HTTP/1.0, kept", response: "HTTP/1.0 204 None\r\nConnection: keep-alive\r\n\r\n", reused: true},
		{name: "HTTP/1.0", response: "HTTP/1.0 204 None\r\n\r\n"},
		{name: "a close", response: "HTTP/1.1 204 None\r\nConnection: a, Close\r\n\r\n"},
		{name: "both framings", response: ok + "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"},
		{name: "two lengths", response: ok + "Content-Length: 0\r\nContent-Length: 2\r\n\r\n"},
		{name: "a broken chunk", response: ok + "Transfer-Encoding: chunked\r\n\r\nz\r\n"},
		{name: "a body that is not read", response: ok + "Content-Length: 2\r\n\r\nhi", unread: true},
		{name: "a body that is still to come", response: ok + "Content-Length: 2\r\n\r\n", unread: true},
	} {
		origin := startOrigin(t, false, func(conn originConn, r *http.Request) {
			if r.URL.Path == "/first" {
				_, _ = io.WriteString(conn, c.response)
			} else {
				conn.respond("own")
			}
			conn.flush(0)
		})
		g, _ := newTestGroup(t, keepEight, origin.server)
		if first := newTestCall(t, origin.security, "GET", "/first"); c.unread {
			first.Do(g)
			first.Release()
		} else {
			fetch(g, first)
		}
		got := fetch(g, newTestCall(t, origin.security, "GET", "/next"))
		if reused := origin.accepted.Load() == 1; got != "200 own" || reused != c.reused {
			t.Errorf("after %s: got %q, reused: %v", c.name, got, reused)
		}
	}
}

// A server may close a kept connection just as a request arrives on it, and nobody can tell whether it acted.
func TestWhichRequestsAreResentAfterAKeptConnectionCloses(t *testing.T) {
	for _, c := range []struct {
		name, method string
		prepare      func(*Call)
		beforeClose  string // what the origin sends
		resent       bool
	}{
		{name: "a read", method: "GET", resent: true},
		{name: "an idempotent write", method: "PUT", resent: true},
		{name: "a POST", method: "POST"},
		{name: "a PATCH", method: "PATCH"},
		{
			name: "a POST with non_idempotent", method: "POST", resent: true,
			prepare: func(c *Call) { c.Policy.RetryOn = OnNonIdempotent },
		},
		{name: "a streamed body", method: "PUT", prepare: func(c *Call) { c.Stream = strings.NewReader("") }},
		{name: "a read whose response has begun", method: "GET", beforeClose: "HTTP/1.1 2"},
	} {
		var arrivals atomic.Int32
		origin := startOrigin(t, false, func(conn originConn, r *http.Request) {
			if r.URL.Path == "/second" && arrivals.Add(1) == 1 {
				_, _ = io.WriteString(conn, c.beforeClose)
				conn.flush(0)
				_ = conn.Close()
				return
			}
			conn.respond("ok")
			conn.flush(0)
		})
		g, _ := newTestGroup(t, keepEight, origin.server)
		fetch(g, newTestCall(t, origin.security, "GET", "/first"))
		call := newTestCall(t, origin.security, c.method, "/second")
		if c.prepare != nil {
			c.prepare(call)
		}
		want := "502, sent 1 times"
		if c.resent {
			want = "200 ok, sent 2 times"
		}
		if got := fmt.Sprint(fetch(g, call), ", sent ", arrivals.Load(), " times"); got != want {
			t.Errorf("%s: got %s, want %s", c.name, got, want)
		}
	}
}

func TestConcurrentCallsGetTheirOwnResponses(t *testing.T) {
	for _, secure := range []bool{false, true} {
		origin := startOrigin(t, secure, func(conn originConn, r *http.Request) {
			conn.respond(r.URL.Path)
			if r.URL.RawQuery == "stray" {
				conn.respond("stray")
			}
			conn.flush(0)
			if r.URL.RawQuery == "close" {
				_ = conn.socket.Close()
			}
		})
		keep := KeepAlive{Idle: 4, Requests: 20, Timeout: time.Hour, Lifetime: time.Hour}
		g, _ := newTestGroup(t, keep, origin.server)
		const clients, calls = 8, 50
		var all sync.WaitGroup
		for seed := range uint64(clients) {
			all.Go(func() {
				random := rand.New(rand.NewPCG(seed, 2))
				for i := range calls {
					path := fmt.Sprintf("/%d/%d", seed, i)
					query := []string{"?stray", "?close", "", "", "", "", "", ""}[random.IntN(8)]
					if got := fetch(g, newTestCall(t, origin.security, "GET", path+query)); got != "200 "+path {
						t.Errorf("TLS %v: %s got %q", secure, path, got)
					}
				}
			})
		}
		all.Wait()
		if origin.accepted.Load() == clients*calls || g.inflight() != 0 {
			t.Errorf("TLS %v: %d connections, %d calls left in flight", secure, origin.accepted.Load(), g.inflight())
		}
	}
}

package http1

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/internal/transport/workers"
)

// goroutinesIn counts the goroutines that are inside each of some functions.
func goroutinesIn(functions ...string) (counts []int) {
	buffer := make([]byte, 16<<20)
	stacks := string(buffer[:runtime.Stack(buffer, true)])
	for _, function := range functions {
		counts = append(counts, strings.Count(stacks, function+"("))
	}
	return counts
}

func noWorkerIsBusy() bool {
	counts := goroutinesIn("http1.(*worker).run", "workers.(*Worker[...]).Take")
	return counts[0] == counts[1]
}

func TestAnIdleConnectionHoldsNoWorker(t *testing.T) {
	s := newTestServer(t, echoTarget)
	var conns []*testConn
	for range 50 {
		conns = append(conns, s.connect())
	}
	if conns[0].conn.parker == nil {
		t.Skip("sockets cannot be parked on this system")
	}
	for round := range 2 {
		for i, c := range conns {
			c.wantEcho(fmt.Sprintf("/%d/%d", round, i))
		}
		eventually(t, "all connections are parked", noWorkerIsBusy)
	}
}

func TestAnIdleConnectionEnds(t *testing.T) {
	for name, c := range map[string]struct {
		keepAlive time.Duration
		event     func(*testConn)
	}{
		"at its timeout":         {10 * time.Millisecond, func(*testConn) {}},
		"when its client closes": {time.Hour, func(c *testConn) { _ = c.client.Close() }},
		"on CloseIfIdle": {time.Hour, func(c *testConn) {
			eventually(c.server.t, "it is idle", c.conn.Idle)
			c.conn.CloseIfIdle()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			conn := newTestServer(t, func(_ *httpmsg.Head, client httpmsg.Client) {
				respond(client, http.StatusOK, "/", c.keepAlive)
			}).connect()
			conn.wantEcho("/")
			c.event(conn)
			if cause := await(t, "its end", conn.ended); cause != nil {
				t.Errorf("it ended with a panic: %v", cause)
			}
		})
	}
}

func TestAHeadThatIsTooSlowIsRefused(t *testing.T) {
	s := newTestServer(t, echoTarget)
	s.limits.Timeout = 10 * time.Millisecond
	c := s.dial()
	c.start([]byte("GET / HTTP/1.1\r\nHo"))
	c.want("408 refused")
}

func TestAPrefixIsReadBeforeTheSocket(t *testing.T) {
	text := get("/first") + get("/second")
	s := newTestServer(t, echoTarget)
	for _, cut := range []int{1, len(get("/first")), len(text) - 1, len(text)} {
		c := s.dial()
		c.start([]byte(text[:cut]))
		c.send(text[cut:])
		c.want("200 /first")
		c.want("200 /second")
		c.wantEcho("/third")
	}
}

func TestARequestThatWaitsHoldsUpNoOther(t *testing.T) {
	const clients = workers.MaxIdle + 20
	arrived := make(chan struct{}, clients)
	release := make(chan struct{})
	s := newTestServer(t, func(head *httpmsg.Head, client httpmsg.Client) {
		arrived <- struct{}{}
		<-release
		echoTarget(head, client)
	})
	var conns []*testConn
	for i := range clients {
		c := s.connect()
		c.send(get(fmt.Sprint("/", i), "Connection: close"))
		conns = append(conns, c)
	}
	for range clients {
		await(t, "all requests to be served at once", arrived)
	}
	close(release)
	for i, c := range conns {
		c.want(fmt.Sprint("200 /", i))
	}
	eventually(t, "the surplus workers have ended", func() bool {
		return s.idleWorkers() == workers.MaxIdle && goroutinesIn("http1.(*worker).run")[0] == workers.MaxIdle
	})
	s.Close()
	eventually(t, "all workers have ended", func() bool { return goroutinesIn("http1.(*worker).run")[0] == 0 })
}

func TestAPanicEndsOnlyItsConnection(t *testing.T) {
	s := newTestServer(t, func(head *httpmsg.Head, client httpmsg.Client) {
		if string(head.Target) == "/panic" {
			panic("on purpose")
		}
		echoTarget(head, client)
	})
	other := s.connect()
	for range 3 {
		c := s.connect()
		c.send(get("/panic"))
		if cause := await(t, "its end", c.ended); cause != "on purpose" {
			t.Errorf("it ended with %v", cause)
		}
		other.wantEcho("/other")
	}
}

// A worker's buffers pass from one connection to the next, so this is where one client could get another's bytes.
func TestEachClientGetsItsOwnResponsesInOrder(t *testing.T) {
	s := newTestServer(t, func(head *httpmsg.Head, client httpmsg.Client) {
		action := string(head.Header.Get("Action"))
		if strings.Contains(action, "watch") {
			client.Watch(func() {})
		}
		if strings.Contains(action, "wait") {
			time.Sleep(100 * time.Microsecond)
		}
		var body []byte
		if strings.Contains(action, "read") {
			body, _ = io.ReadAll(bodyReader{client})
		}
		respond(client, http.StatusOK, string(head.Target)+string(body), time.Hour)
	})
	var clients sync.WaitGroup
	for seed := range uint64(24) {
		c := s.connect()
		random := rand.New(rand.NewPCG(seed, 1))
		clients.Go(func() {
			for round := 0; round < 30 && !t.Failed(); round++ {
				var text string
				var wants []string
				for i := range 1 + random.IntN(3) {
					request, want := randomRequest(random, fmt.Sprintf("/%d/%d/%d", seed, round, i))
					text += request
					wants = append(wants, want)
				}
				for text != "" {
					cut := 1 + random.IntN(len(text))
					c.send(text[:cut])
					text = text[cut:]
				}
				for _, want := range wants {
					c.want(want)
				}
			}
		})
	}
	clients.Wait()
}

func randomRequest(random *rand.Rand, target string) (request, want string) {
	action := []string{"none", "wait", "read", "watch wait", "watch read", "watch wait read"}[random.IntN(6)]
	padding := "Padding: " + strings.Repeat("p", []int{1, 1, 3000, 9000}[random.IntN(4)])
	body := strings.Repeat(target, random.IntN(3)*random.IntN(300))
	framing := fmt.Sprint("Content-Length: ", len(body))
	framed := body
	if body != "" && random.IntN(2) == 0 {
		framing = "Transfer-Encoding: chunked"
		framed = fmt.Sprintf("%x\r\n%s\r\n%s", len(body), body, httpmsg.LastChunk)
	}
	want = "200 " + target
	if strings.Contains(action, "read") {
		want += body
	}
	return get(target, "Action: "+action, padding, framing) + framed, want
}

func TestWatchNoticesAClientThatLeaves(t *testing.T) {
	for name, request := range map[string]string{
		"without a body":            get("/"),
		"after its body is read":    get("/", "Content-Length: 4") + "body",
		"after a pipelined request": get("/") + get("/next"),
	} {
		t.Run(name, func(t *testing.T) {
			watching := make(chan struct{}, 1)
			gone := make(chan struct{})
			c := newTestServer(t, func(_ *httpmsg.Head, client httpmsg.Client) {
				client.Watch(func() { close(gone) })
				_, _ = io.ReadAll(bodyReader{client})
				watching <- struct{}{}
				<-gone
				client.Abort()
			}).connect()
			c.send(request)
			await(t, "the request", watching)
			_ = c.client.Close()
			await(t, "the notice", gone)
			await(t, "the connection's end", c.ended)
		})
	}
}

func TestWatchKeepsWhatItReadsAhead(t *testing.T) {
	watching := make(chan struct{})
	sent := make(chan struct{})
	c := newTestServer(t, func(head *httpmsg.Head, client httpmsg.Client) {
		if string(head.Target) == "/first" {
			client.Watch(func() { t.Error("a client that is still there was reported gone") })
			close(watching)
			<-sent
		}
		echoTarget(head, client)
	}).connect()
	c.send(get("/first"))
	await(t, "the request", watching)
	c.send(get("/second", "Padding: "+strings.Repeat("p", 2*readBuffer)))
	close(sent)
	c.want("200 /first")
	c.want("200 /second")
}

func TestDetachLeavesAnIdleConnectionOpen(t *testing.T) {
	c := newTestServer(t, echoTarget).connect()
	for range 3 {
		eventually(t, "it is idle", c.conn.Idle)
		c.conn.Detach()
		await(t, "the detachment", c.detached)
		c.start(nil)
		c.wantEcho("/")
	}
}

func TestDetachAndCloseIfIdleSpareARequestInProgress(t *testing.T) {
	arrived := make(chan struct{}, 2)
	release := make(chan struct{})
	c := newTestServer(t, func(head *httpmsg.Head, client httpmsg.Client) {
		arrived <- struct{}{}
		<-release
		echoTarget(head, client)
	}).connect()
	c.send(get("/first"))
	await(t, "the request", arrived)
	c.conn.Detach()
	c.conn.CloseIfIdle()
	close(release)
	c.want("200 /first")
	c.wantEcho("/second")
	if len(c.detached) > 0 {
		t.Error("it was detached")
	}
}

// Whichever comes first, the request is served: on the same Conn, or by whoever takes the socket over.
func TestDetachLosesNoRequest(t *testing.T) {
	c := newTestServer(t, echoTarget).connect()
	done := make(chan struct{})
	go func() {
		defer close(done)
		random := rand.New(rand.NewPCG(1, 2))
		for i := 0; i < 500 && !t.Failed(); i++ {
			c.wantEcho(fmt.Sprint("/", i))
			time.Sleep(time.Duration(random.IntN(2)*random.IntN(50)) * time.Microsecond)
		}
	}()
	for detachments := 0; ; runtime.Gosched() {
		select {
		case <-c.detached:
			detachments++
			c.start(nil)
		case <-done:
			if detachments == 0 {
				t.Error("it was never detached")
			}
			return
		default:
			c.conn.Detach()
		}
	}
}

var keepAlive = httpmsg.SendOptions{SendTimeout: testTimeout, KeepAlive: time.Hour}

func TestAResponseNeverRunsPastItsLength(t *testing.T) {
	c := newTestServer(t, func(head *httpmsg.Head, client httpmsg.Client) {
		client.WriteHead(okOfLength(len(head.Target)), keepAlive)
		_, _ = client.Write(head.Target)
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
		_ = client.Close()
	}).connect()
	c.wantEcho("/first")
	c.wantEcho("/second")
}

func TestAnAbortedResponseCannotPassForWhole(t *testing.T) {
	for _, c := range []struct {
		version string
		length  int
	}{{"1.1", 10}, {"1.1", -1}, {"1.0", -1}} {
		conn := newTestServer(t, func(_ *httpmsg.Head, client httpmsg.Client) {
			client.WriteHead(okOfLength(c.length), keepAlive)
			_, _ = io.WriteString(client, "part")
			client.Abort()
		}).connect()
		conn.send("GET / HTTP/" + c.version + "\r\nHost: a\r\n\r\n")
		response, err := http.ReadResponse(conn.in, nil)
		if err == nil {
			_, err = io.ReadAll(response.Body)
			_ = response.Body.Close()
		}
		if err == nil || httpmsg.IsTimeout(err) || errors.Is(err, io.EOF) {
			t.Errorf("HTTP/%s, length %d: the client got %v", c.version, c.length, err)
		}
	}
}

package edgetest

import (
	"bufio"
	"cmp"
	"io"
	"net"
	"net/http"
	"net/textproto"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/valyala/fasthttp"
)

// Request is one request, on a connection of its own.
type Request struct {
	Line   string // such as "GET /"
	Header []string
	Body   string
	Raw    string // in place of those three

	From    string        // 127.0.0.1 by default
	Port    string        // 80 by default
	Timeout time.Duration // for each read; a minute by default
}

func (r Request) text() string {
	if r.Raw != "" {
		return r.Raw
	}
	lines := append([]string{r.Line + " HTTP/1.1"}, r.Header...)
	if !slices.ContainsFunc(r.Header, func(line string) bool {
		return strings.HasPrefix(strings.ToLower(line), "host:")
	}) {
		lines = slices.Insert(lines, 1, "Host: shop.test")
	}
	if r.Body != "" {
		lines = append(lines, "Content-Length: "+strconv.Itoa(len(r.Body)))
	}
	return strings.Join(lines, "\r\n") + "\r\n\r\n" + r.Body
}

// Reply is a response. Its Status is 0 if it did not arrive whole.
type Reply struct {
	t       testing.TB
	Status  int
	Header  http.Header // as sent, framing included
	Body    string
	Trailer http.Header
	Took    time.Duration
}

// Get sends a GET with those header lines.
func (w *World) Get(target string, header ...string) Reply {
	return w.Do(Request{Line: "GET " + target, Header: header})
}

// Post sends a POST.
func (w *World) Post(target, body string) Reply {
	return w.Do(Request{Line: "POST " + target, Body: body})
}

// Dial connects to the server's port 80, until the test ends.
func (w *World) Dial() net.Conn {
	w.Helper()
	conn, err := w.Network.DialContext(w.Context(), "tcp", "127.0.0.1:80")
	w.Must(err)
	w.Cleanup(func() { _ = conn.Close() })
	return conn
}

// Do sends a request. Any goroutine may call it.
func (w *World) Do(r Request) Reply {
	began := time.Now()
	reply := Reply{t: w.TB}
	conn, err := w.Network.DialFrom(w.Context(), cmp.Or(r.From, "127.0.0.1"), "127.0.0.1:"+cmp.Or(r.Port, "80"))
	if err == nil {
		defer conn.Close()
		go func() { _, _ = io.WriteString(conn, r.text()) }()
		reply.read(timeoutConn{conn, cmp.Or(r.Timeout, time.Minute)}, strings.HasPrefix(r.text(), "HEAD "))
	}
	reply.Took = time.Since(began)
	return reply
}

// Together calls f n times at once, and returns the replies in order.
func Together(n int, f func(i int) Reply) []Reply {
	replies := make([]Reply, n)
	var all sync.WaitGroup
	for i := range replies {
		all.Go(func() { replies[i] = f(i) })
	}
	all.Wait()
	return replies
}

type timeoutConn struct {
	net.Conn
	timeout time.Duration
}

func (p timeoutConn) Read(data []byte) (int, error) {
	_ = p.SetReadDeadline(time.Now().Add(p.timeout))
	return p.Conn.Read(data)
}

func (r *Reply) read(from io.Reader, headOnly bool) {
	request := &http.Request{Method: http.MethodGet}
	if headOnly {
		request.Method = http.MethodHead
	}
	var seen strings.Builder
	in := bufio.NewReader(io.TeeReader(from, &seen))
	for {
		start := seen.Len() - in.Buffered()
		response, err := http.ReadResponse(in, request)
		if err != nil {
			return
		}
		if response.StatusCode == http.StatusContinue {
			continue
		}
		body, err := io.ReadAll(response.Body)
		if err == nil && len(body) > 0 && response.Header.Get("Content-Encoding") == "gzip" {
			body, err = fasthttp.AppendGunzipBytes(nil, body)
		}
		_ = response.Body.Close()
		if err == nil {
			// net/http takes the fields that frame the body out of its own copy.
			_, fields, _ := strings.Cut(seen.String()[start:], "\n")
			header, _ := textproto.NewReader(bufio.NewReader(strings.NewReader(fields))).ReadMIMEHeader()
			r.Header = http.Header(header)
			r.Status = response.StatusCode
			r.Body = string(body)
			r.Trailer = response.Trailer
		}
		return
	}
}

// Want checks the status and, if it is given, the body.
func (r Reply) Want(status int, body ...string) Reply {
	r.t.Helper()
	if r.Status != status || len(body) > 0 && r.Body != body[0] {
		r.t.Errorf("got %d %.300q, want %d %.300q", r.Status, r.Body, status, body)
	}
	return r
}

// With checks all the values of a header; "" wants it absent.
func (r Reply) With(name, value string) Reply {
	r.t.Helper()
	if got := strings.Join(r.Header.Values(name), ", "); got != value {
		r.t.Errorf("got %s %q, want %q", name, got, value)
	}
	return r
}

// After checks how long the request took, which is exact on fake time.
func (r Reply) After(took time.Duration) Reply {
	r.t.Helper()
	if r.Took != took {
		r.t.Errorf("it took %v, want %v", r.Took, took)
	}
	return r
}

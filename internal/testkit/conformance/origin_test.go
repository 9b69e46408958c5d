package conformance

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/textproto"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
)

// script is how an origin answers. By default that is 200, with its name and its count of requests.
type script struct {
	Down    bool
	Delay   float64
	Raw     *[]any // texts to send and seconds to wait, and then it closes
	Status  int
	Headers *[]string
	Body    *string
	Times   int
}

type receivedRequest struct {
	line, body string
	header     http.Header
}

type origin struct {
	world *edgetest.World
	name  string
	port  string

	mu       sync.Mutex
	script   script
	listener net.Listener
	conns    []net.Conn
	received []receivedRequest
}

func newOrigin(w *edgetest.World, name, port string) *origin {
	o := &origin{world: w, name: name, port: port}
	o.setScript(script{})
	w.Cleanup(func() { o.setScript(script{Down: true}) })
	return o
}

func (o *origin) requests() []receivedRequest {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.received)
}

func (o *origin) connections() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.conns)
}

func (o *origin) setScript(s script) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.script = s
	switch {
	case s.Down && o.listener != nil:
		_ = o.listener.Close()
		o.listener = nil
		for _, conn := range o.conns {
			_ = conn.Close()
		}
	case !s.Down && o.listener == nil:
		o.listener = o.world.Listen(o.port)
		go o.accept(o.listener)
	}
}

func (o *origin) accept(l net.Listener) {
	for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
		o.mu.Lock()
		o.conns = append(o.conns, conn)
		o.mu.Unlock()
		go func(conn net.Conn) {
			defer conn.Close()
			for in := bufio.NewReader(conn); o.answer(in, conn); {
				continue
			}
		}(conn)
	}
}

func readRequest(in *bufio.Reader) (request receivedRequest, version string, err error) {
	text := textproto.NewReader(in)
	line, err := text.ReadLine()
	if err != nil {
		return request, "", err
	}
	fields, err := text.ReadMIMEHeader()
	if err != nil {
		return request, "", err
	}
	length, _ := strconv.ParseInt(fields.Get("Content-Length"), 10, 64)
	source := io.LimitReader(in, length)
	if fields.Get("Transfer-Encoding") == "chunked" {
		source = httputil.NewChunkedReader(in)
		defer func() { _, _ = text.ReadLine() }()
	}
	body, err := io.ReadAll(source)
	space := strings.LastIndexByte(line, ' ')
	return receivedRequest{line[:space], string(body), http.Header(fields)}, line[space+1:], err
}

func (o *origin) answer(in *bufio.Reader, out io.Writer) (again bool) {
	request, version, err := readRequest(in)
	if err != nil {
		return false
	}
	o.mu.Lock()
	o.received = append(o.received, request)
	s := o.script
	body := fmt.Sprint(o.name, len(o.received))
	o.mu.Unlock()

	time.Sleep(seconds(s.Delay))
	if s.Raw != nil {
		for _, piece := range *s.Raw {
			if text, ok := piece.(string); ok {
				_, _ = io.WriteString(out, text)
			} else {
				pause, _ := strconv.ParseFloat(fmt.Sprint(piece), 64)
				time.Sleep(seconds(pause))
			}
		}
		return false
	}
	status := cmp.Or(s.Status, http.StatusOK)
	body = strings.Repeat(*cmp.Or(s.Body, &body), max(s.Times, 1))
	head := append([]string{fmt.Sprintf("HTTP/1.1 %d Scripted", status)},
		*cmp.Or(s.Headers, &[]string{"Content-Type: text/plain"})...)
	bodyless := status == http.StatusNoContent || status == http.StatusNotModified
	if !bodyless {
		head = append(head, fmt.Sprint("Content-Length: ", len(body)))
	}
	if bodyless || strings.HasPrefix(request.line, "HEAD ") {
		body = ""
	}
	again = version == "HTTP/1.1" && request.header.Get("Connection") != "close"
	if !again {
		head = append(head, "Connection: close")
	}
	_, err = io.WriteString(out, strings.Join(head, "\r\n")+"\r\n\r\n"+body)
	return again && err == nil
}

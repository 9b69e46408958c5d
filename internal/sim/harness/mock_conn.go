package harness

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"syscall"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/sim"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// mockConn is the far end of a connection.
type mockConn struct {
	mocks    *Mocks
	to       Target
	request  plugin.Request
	received []byte
}

func (p *mockConn) SetRequest(r plugin.Request) { p.request = r }

// maxPeers bounds the connections that are remembered, to be closed when their server goes down.
const maxPeers = 100_000

func (p *mockConn) Receive(c *sim.Conn, data []byte) {
	s := p.mocks
	s.mu.Lock()
	b, isSet := s.find(p.to)
	if s.peers == nil || len(s.peers) == maxPeers {
		s.peers = map[*mockConn]*sim.Conn{}
	}
	s.peers[p] = c
	s.mu.Unlock()
	p.received = append(p.received, data...)
	if b.Redis != nil || bytes.HasPrefix(p.received, []byte("*")) {
		p.answerCommands(c, b)
		return
	}
	call, err := p.readCall()
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return
	} else if err != nil {
		c.Reply(0, nil, syscall.ECONNRESET)
		return
	}
	a := b.MockResponse
	if b.HTTP != nil {
		a = b.HTTP(call)
	}
	if s.Called != nil {
		s.Called(p.request, call, a)
	}
	if listener := s.ownListener(p.to); listener != nil && !isSet {
		go func() { s.Simulation.serveOwnRequest(listener, call).reply(c, call) }()
	} else {
		a.reply(c, call)
	}
}

func (p *mockConn) readCall() (*Call, error) {
	if !bytes.Contains(p.received, []byte("\r\n\r\n")) {
		return nil, io.ErrUnexpectedEOF
	}
	r, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(p.received)))
	if err != nil {
		return nil, err
	}
	if r.ContentLength > int64(len(p.received)) ||
		r.ContentLength < 0 && !bytes.HasSuffix(p.received, []byte(httpmsg.LastChunk)) {
		return nil, io.ErrUnexpectedEOF
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	p.received = nil
	r.Header.Set("Host", r.Host)
	return &Call{
		Target: p.to, Method: r.Method, URI: r.RequestURI, Header: r.Header, Body: body, At: p.mocks.clock.Now(),
	}, nil
}

func (w *Simulation) serveOwnRequest(listener *edge.VirtualListener, call *Call) MockResponse {
	head := &httpmsg.Head{Method: call.Method, Target: []byte(call.URI), Protocol: "HTTP/1.1"}
	for name, values := range call.Header {
		for _, value := range values {
			head.Header.Add(name, []byte(value))
		}
	}
	var req Request
	if len(call.Body) > 0 {
		req.Body = call.Body
	}
	v := w.newRequestClient(head, req)
	v.serve(listener, netip.AddrFrom4([4]byte{127, 0, 0, 1}), head)
	if v.response.Truncated {
		return MockResponse{Fault: Reset}
	}
	return MockResponse{Status: v.response.Status, Header: v.response.Header, Body: string(v.response.Body)}
}

func (p *mockConn) answerCommands(c *sim.Conn, b Behaviour) {
	for len(p.received) > 0 {
		command, rest, err := cutCommand(p.received)
		switch {
		case errors.Is(err, io.ErrUnexpectedEOF) || b.Fault == Hang || b.Fault == Unreachable:
			return
		case err != nil || b.Redis == nil:
			c.Reply(0, nil, syscall.ECONNRESET)
			return
		}
		p.received = rest
		c.Reply(b.Delay, b.Redis(command), nil)
	}
}

// cutCommand takes an array of strings in Redis's protocol from the start of data.
func cutCommand(data []byte) (command []string, rest []byte, err error) {
	number := func(kind string) (n int) {
		line, after, whole := bytes.Cut(data, []byte("\r\n"))
		data = after
		if !whole {
			err = io.ErrUnexpectedEOF
		} else {
			n, err = strconv.Atoi(strings.TrimPrefix(string(line), kind))
			if n < 0 {
				err = strconv.ErrRange
			}
		}
		return n
	}
	for words := number("*"); err == nil && len(command) < words; {
		length := number("$")
		if err == nil && len(data)-2 < length {
			err = io.ErrUnexpectedEOF
		} else if err == nil {
			command = append(command, string(data[:length]))
			data = data[length+2:]
		}
	}
	return command, data, err
}

package rehearsal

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
	"github.com/edge/edge/internal/wire"
	"github.com/edge/edge/plugin"
)

// standIn is the far end of a connection.
type standIn struct {
	script   *Script
	to       Target
	carrying plugin.Request
	received []byte
}

func (p *standIn) SetRequest(r plugin.Request) { p.carrying = r }

// mostPeers bounds the connections that are remembered, to be closed when their server goes down.
const mostPeers = 100_000

func (p *standIn) Receive(c *sim.Conn, data []byte) {
	s := p.script
	s.mu.Lock()
	b, isSet := s.find(p.to)
	if s.peers == nil || len(s.peers) == mostPeers {
		s.peers = map[*standIn]*sim.Conn{}
	}
	s.peers[p] = c
	s.mu.Unlock()
	if p.received = append(p.received, data...); b.Redis != nil || bytes.HasPrefix(p.received, []byte("*")) {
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
	a := b.Answer
	if b.HTTP != nil {
		a = b.HTTP(call)
	}
	if s.Called != nil {
		s.Called(p.carrying, call, a)
	}
	if door := s.ownDoor(p.to); door != nil && !isSet {
		go func() { s.World.serveItself(door, call).reply(c, call) }()
	} else {
		a.reply(c, call)
	}
}

func (p *standIn) readCall() (*Call, error) {
	if !bytes.Contains(p.received, []byte("\r\n\r\n")) {
		return nil, io.ErrUnexpectedEOF
	}
	r, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(p.received)))
	if err != nil {
		return nil, err
	}
	if r.ContentLength > int64(len(p.received)) || r.ContentLength < 0 && !bytes.HasSuffix(p.received, []byte(wire.LastChunk)) {
		return nil, io.ErrUnexpectedEOF
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	p.received = nil
	r.Header.Set("Host", r.Host)
	return &Call{Target: p.to, Method: r.Method, URI: r.RequestURI, Header: r.Header, Body: body, At: p.script.clock.Now()}, nil
}

func (w *World) serveItself(door *edge.VirtualListener, call *Call) Answer {
	head := &wire.Head{Method: call.Method, Target: []byte(call.URI), Protocol: "HTTP/1.1"}
	for name, values := range call.Header {
		for _, value := range values {
			head.Header.Add(name, []byte(value))
		}
	}
	var req Request
	if len(call.Body) > 0 {
		req.Body = call.Body
	}
	v := w.newVisitor(head, req)
	if v.visit(door, netip.AddrFrom4([4]byte{127, 0, 0, 1}), head); v.response.Cut {
		return Answer{Fault: Reset}
	}
	return Answer{Status: v.response.Status, Header: v.response.Header, Body: string(v.response.Body)}
}

func (p *standIn) answerCommands(c *sim.Conn, b Behaviour) {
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
		if data = after; !whole {
			err = io.ErrUnexpectedEOF
		} else if n, err = strconv.Atoi(strings.TrimPrefix(string(line), kind)); n < 0 {
			err = strconv.ErrRange
		}
		return n
	}
	for words := number("*"); err == nil && len(command) < words; {
		length := number("$")
		if err == nil && len(data)-2 < length {
			err = io.ErrUnexpectedEOF
		} else if err == nil {
			command, data = append(command, string(data[:length])), data[length+2:]
		}
	}
	return command, data, err
}

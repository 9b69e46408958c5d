package cosocket

import (
	"errors"
	"io"
	"net"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/wire"
	"github.com/edge/edge/plugin"
)

var errAborted = errors.New("client aborted")

// lent is whether a request has given out each of its sockets.
var lent = plugin.NewLocal[struct{ body, raw bool }]()

// HasBodySocket reports whether a script has taken the socket that reads the body of r.
func HasBodySocket(r plugin.Request) bool { return lent.Get(r).body }

func (n *network) requestSocket(l *lua.LState) int {
	if l.GetTop() > 1 {
		l.RaiseError("expecting zero arguments, but got %d", l.GetTop())
	}
	raw, class, open := l.ToBool(1), n.bodyClass, bodyLink
	if raw {
		class, open = n.rawClass, n.rawLink
	}
	object, s := n.newSocket(l, class)
	r := n.Script().Request()
	switch {
	case r == nil:
		l.RaiseError("API disabled in the context of ngx.timer")
	case r.IsSubrequest():
		l.RaiseError("attempt to read the request body in a subrequest")
	}
	k, problem := open(l, r)
	if k == nil {
		return bind.Fail(l, problem)
	}
	s.own()
	k.clock, k.chunk = n.clock, s.settings.bufferSize
	s.link, s.borrowed = k, true
	return bind.Push(l, object)
}

func bodyLink(_ *lua.LState, r plugin.Request) (k *link, problem string) {
	body := r.StreamBody()
	switch {
	case r.Header().Get("Transfer-Encoding") != nil:
		return nil, "chunked request bodies not supported yet"
	case body == nil || r.Body() != nil || lent.Get(r).body:
		return nil, "request body already exists"
	case r.BodyLength() == 0:
		return nil, "no body"
	}
	lent.Get(r).body = true
	return &link{source: requestBody{body}}, ""
}

type requestBody struct{ io.Reader }

func (b requestBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if errors.Is(err, io.ErrUnexpectedEOF) && !wire.IsTimeout(err) {
		err = errAborted
	}
	return n, err
}

func (n *network) rawLink(l *lua.LState, r plugin.Request) (k *link, problem string) {
	if lent.Get(r).raw {
		return nil, "duplicate call"
	}
	var source io.Reader
	var conn net.Conn
	var err error
	script := n.Script()
	n.WaitOnRequest(l, func() {
		if err = script.TakeOver(); err == nil {
			source, conn = r.Hijack()
		}
	})
	switch {
	case err != nil:
		return nil, describe(err)
	case conn == nil:
		return nil, "http v2 not supported yet"
	}
	lent.Get(r).raw = true
	return &link{conn: conn, source: source}, ""
}

package cosocket

import (
	"errors"
	"io"
	"net"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

var errAborted = errors.New("client aborted")

// takenSockets is whether a request has given out each of its sockets.
var takenSockets = plugin.NewLocal[struct{ body, raw bool }]()

// HasBodySocket reports whether a script has taken the socket that reads the body of r.
func HasBodySocket(r plugin.Request) bool { return takenSockets.Get(r).body }

func (n *network) requestSocket(l *lua.LState) int {
	if l.GetTop() > 1 {
		l.RaiseError("expecting zero arguments, but got %d", l.GetTop())
	}
	raw := l.ToBool(1)
	class := n.bodyClass
	open := bodyConn
	if raw {
		class = n.rawClass
		open = n.rawConn
	}
	object, s := n.newSocket(l, class)
	r := n.Script().Request()
	switch {
	case r == nil:
		l.RaiseError("API disabled in the context of ngx.timer")
	case r.IsSubrequest():
		l.RaiseError("attempt to read the request body in a subrequest")
	}
	cn, problem := open(l, r)
	if cn == nil {
		return bind.Fail(l, problem)
	}
	s.setOwner()
	cn.clock = n.clock
	cn.chunk = s.settings.bufferSize
	s.conn = cn
	s.isDownstream = true
	return bind.Push(l, object)
}

func bodyConn(_ *lua.LState, r plugin.Request) (cn *conn, problem string) {
	body := r.StreamBody()
	switch {
	case r.Header().Get("Transfer-Encoding") != nil:
		return nil, "chunked request bodies not supported yet"
	case body == nil || r.Body() != nil || takenSockets.Get(r).body:
		return nil, "request body already exists"
	case r.BodyLength() == 0:
		return nil, "no body"
	}
	takenSockets.Get(r).body = true
	return &conn{source: requestBody{body}}, ""
}

type requestBody struct{ io.Reader }

func (b requestBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if errors.Is(err, io.ErrUnexpectedEOF) && !httpmsg.IsTimeout(err) {
		err = errAborted
	}
	return n, err
}

func (n *network) rawConn(l *lua.LState, r plugin.Request) (cn *conn, problem string) {
	if takenSockets.Get(r).raw {
		return nil, "duplicate call"
	}
	var source io.Reader
	var netConn net.Conn
	var err error
	script := n.Script()
	n.WaitOnRequest(l, func() {
		err = script.TakeOver()
		if err == nil {
			source, netConn = r.Hijack()
		}
	})
	switch {
	case err != nil:
		return nil, describe(err)
	case netConn == nil:
		return nil, "http v2 not supported yet"
	}
	takenSockets.Get(r).raw = true
	return &conn{netConn: netConn, source: source}, ""
}

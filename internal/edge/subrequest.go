package edge

import (
	"context"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/edge/edge/internal/wire"
	"github.com/edge/edge/plugin"
)

var logSubrequest = plugin.Flag("log_subrequest", "off", "Writes subrequests to the access log too.")

func (r *request) IsSubrequest() bool { return r.parentMethod != "" }

func (r *request) Subrequest(s plugin.Subrequest) {
	sub := r.fork(s)
	if s.Before != nil {
		s.Before(sub)
	}
	if !s.Background {
		sub.serveInside(s)
		return
	}
	if r.children == nil {
		r.children = new(sync.WaitGroup)
	}
	r.children.Go(func() { sub.serveInside(s) })
}

// fork copies the lists that either side may change, and shares the bytes, which neither does.
func (r *request) fork(s plugin.Subrequest) *request {
	head := &wire.Head{Line: r.head.Line, Method: s.Method, Protocol: r.head.Protocol, Start: r.head.Start}
	for _, field := range r.Header().Fields() {
		if s.WithBody || !wire.IsAny(field.Name, "Content-Length", "Transfer-Encoding") {
			head.Header.Append(field)
		}
	}
	client := &sink{}
	if !s.Background {
		client.parent = r
	}
	sub := newRequest(r.connection, r.config, head, client)
	if sub.parentMethod = r.parentMethod; sub.parentMethod == "" {
		sub.parentMethod = r.method
	}
	sub.number, sub.clientAddr, sub.hostName, sub.host, sub.at = r.number, r.clientAddr, r.hostName, r.host, r.at
	sub.target, sub.uri, sub.args, sub.uriChanged, sub.rewritten = r.target, r.uri, r.args, r.uriChanged, r.rewritten
	// Sharing the count of redirects bounds subrequests inside subrequests.
	sub.internal, sub.redirects, sub.captures = r.internal, r.redirects, captures{r.captures.subject, slices.Clone(r.captures.groups)}
	if s.WithBody && r.body != nil {
		sub.body, sub.bodyLength, sub.bodyTaken = r.Body(), r.bodyLength, true
	}
	for slot, v := range r.values[:r.config.variables.slots] {
		if v.stamp == r.stamp {
			sub.values[slot] = value{v.text, sub.stamp}
		}
	}
	return sub
}

func (r *request) serveInside(s plugin.Subrequest) {
	defer r.release()
	func() {
		defer r.answerPanic()
		if s.URI == nil {
			r.finish(r.content())
		} else {
			r.Redirect(s.URI, s.Args)
		}
	}()
	if s.After != nil {
		defer r.logPanic()
		s.After(r)
	}
	if logSubrequest.Get(r.at) {
		r.log()
	}
}

// sink is the client of a subrequest.
type sink struct {
	discard
	parent *request // nil in the background, where nobody waits
}

func (*sink) ReadBody([]byte, time.Duration) (int, error) { return 0, io.EOF }
func (*sink) WriteHead(*plugin.Response, wire.Delivery)   {}
func (*sink) Hijack() (io.Reader, net.Conn)               { return nil, nil }
func (*sink) Abort()                                      {}
func (*sink) Traffic() wire.Traffic                       { return wire.Traffic{} }

func (s *sink) Watch(gone func()) {
	if s.parent != nil {
		context.AfterFunc(s.parent.Context(), gone)
	}
}

package edge

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/base/priority"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// The bounds on the subrequests of one client's request: at one time, and inside each other.
const (
	maxSubrequests = 1000
	maxNesting     = 50
)

var logSubrequest = plugin.Flag("log_subrequest", "off", "Writes subrequests to the access log too.")

func (r *request) IsSubrequest() bool { return r.parentMethod != "" }

func (r *request) HasSubrequests() bool { return r.subrequests != nil }

func (r *request) pageless() bool {
	client, ok := r.client.(*sink)
	return ok && client.pageless
}

func (r *request) Subrequest(s plugin.Subrequest) {
	sub := r.fork(s)
	if s.Before != nil {
		s.Before(sub)
	}
	if !s.Background {
		after := s.After
		if s.Variables == plugin.Shared {
			s.After = func(done plugin.Request) {
				r.copyValues(sub, bytes.Clone)
				modapi.ScriptUseOf(r).Merge(modapi.ScriptUseOf(sub))
				if after != nil {
					after(done)
				}
			}
		}
		sub.serveSubrequest(s)
		return
	}
	if r.children == nil {
		r.children = new(sync.WaitGroup)
	}
	r.children.Go(func() { sub.serveSubrequest(s) })
}

// fork copies the lists that either side may change, and shares the bytes, which neither does.
func (r *request) fork(s plugin.Subrequest) *request {
	head := &httpmsg.Head{Line: r.head.Line, Method: s.Method, Protocol: r.head.Protocol, Start: r.head.Start}
	for _, field := range r.Header().Fields() {
		if s.WithBody || !httpmsg.IsAny(field.Name, "Content-Length", "Transfer-Encoding") {
			head.Header.Append(field)
		}
	}
	client := &sink{output: cmp.Or(s.Output, io.Discard), pageless: s.Pageless}
	if s.Context != nil {
		client.context = func() context.Context { return s.Context }
	} else if !s.Background {
		client.context = r.Context
	}
	if r.subrequests == nil {
		r.subrequests = new(atomic.Int32)
	}
	sub := newRequest(r.connection, r.config, head, client)
	sub.noteSent(&r.sent)
	sub.parentMethod = r.parentMethod
	if sub.parentMethod == "" {
		sub.parentMethod = r.method
	}
	sub.number = r.number
	sub.clientAddr = r.clientAddr
	sub.hostName = r.hostName
	sub.host = r.host
	sub.at = r.at
	sub.target = r.target
	sub.uri = r.uri
	sub.args = r.args
	sub.uriChanged = r.uriChanged
	sub.rewritten = r.rewritten
	sub.subrequests = r.subrequests
	sub.nesting = r.nesting + 1
	sub.captures = r.captures
	sub.internal = r.internal
	if s.WithBody && r.body != nil {
		sub.body = r.Body()
		sub.bodyLength = r.bodyLength
		sub.bodyTaken = true
	}
	if s.Variables != plugin.Unshared {
		sub.copyValues(r, func(text []byte) []byte { return text })
	}
	// A guard must not stop a critical request by way of its subrequest, such as auth_request's.
	if r.record.HasPriority && r.record.Priority == priority.Critical {
		sub.record.Priority = priority.Critical
		sub.record.HasPriority = true
	}
	for i, used := range r.used {
		if parent, ok := r.slots[i].(bequeather); ok && used {
			parent.Bequeath(sub)
		}
	}
	return sub
}

// bequeather is a [plugin.Local] that fills in its copy in a subrequest.
type bequeather interface{ Bequeath(plugin.Request) }

func (r *request) copyValues(from *request, keep func([]byte) []byte) {
	for slot, v := range from.values[:r.config.variables.slots] {
		if v.stamp == from.stamp {
			r.values[slot] = value{keep(v.text), r.stamp, v.assigned}
		}
	}
}

func (r *request) serveSubrequest(s plugin.Subrequest) {
	defer r.release()
	func() {
		defer r.finish()
		defer r.answerPanic()
		defer r.subrequests.Add(-1)
		switch {
		case r.subrequests.Add(1) > maxSubrequests || r.nesting > maxNesting:
			r.Logf(plugin.Error, "subrequests cycle while processing %q", s.URI)
			r.sendBuiltinPage(http.StatusInternalServerError)
		case s.URI == nil:
			r.respond(r.content())
		default:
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
	output   io.Writer
	pageless bool
	context  func() context.Context // nil if nobody waits
}

func (s *sink) Write(p []byte) (int, error) { return s.output.Write(p) }

func (s *sink) WriteFile(f *os.File, offset, length int64) error {
	if s.output == io.Discard {
		return nil
	}
	if parent, ok := s.output.(plugin.BodyWriter); ok {
		return parent.WriteFile(f, offset, length)
	}
	return httpmsg.CopyFile(s, f, offset, length)
}

func (s *sink) Flush() error {
	if parent, ok := s.output.(plugin.BodyWriter); ok {
		return parent.Flush()
	}
	return nil
}

func (*sink) ReadBody([]byte, time.Duration) (int, error)     { return 0, io.EOF }
func (*sink) WriteHead(*plugin.Response, httpmsg.SendOptions) {}
func (*sink) Hijack() (io.Reader, net.Conn)                   { return nil, nil }
func (*sink) Abort()                                          {}
func (*sink) Traffic() httpmsg.Traffic                        { return httpmsg.Traffic{} }

func (s *sink) Watch(gone func()) {
	if s.context != nil {
		context.AfterFunc(s.context(), gone)
	}
}

package nethttp

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// NewStream reads the head of in, with target as its path and query.
func NewStream(out http.ResponseWriter, in *http.Request, target string, clock plugin.Clock) *Stream {
	s := &Stream{out: out, in: in, control: http.NewResponseController(out), clock: clock, ended: make(chan bool, 1)}
	s.request = s.head(target)
	return s
}

// Run is called by a handler, and returns when the response has ended. serve runs on a
// goroutine of its own, because a request may work on after its response.
func (s *Stream) Run(serve func(*httpmsg.Head, httpmsg.Client)) {
	go func() {
		defer s.Abort()
		serve(s.request, s)
	}()
	if whole := <-s.ended; !whole {
		panic(http.ErrAbortHandler)
	}
}

// Trailer is what Close sends after the body.
func (s *Stream) Trailer() *plugin.Header { return &s.request.Trailer }

func (s *Stream) head(target string) *httpmsg.Head {
	in := s.in
	spell := func(name string) string { return name }
	if in.ProtoMajor >= 2 {
		spell = strings.ToLower
	}
	head := &httpmsg.Head{
		Line:     []byte(in.Method + " " + target + " " + in.Proto),
		Method:   in.Method,
		Target:   []byte(target),
		Protocol: in.Proto,
		Length:   in.ContentLength,
		Start:    s.clock.Now(),
	}
	if in.Host != "" || in.ProtoAtLeast(1, 1) {
		head.Header.Add(spell("Host"), []byte(in.Host))
	}
	for _, name := range slices.Sorted(maps.Keys(in.Header)) {
		for _, value := range in.Header[name] {
			if name != "Host" {
				head.Header.Add(spell(name), []byte(value))
				s.traffic.Received += int64(len(name) + len(value))
			}
		}
	}
	head.Validate()
	return head
}

package edgetest

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// Shop is an origin whose response is the number of the call, such as "#3". [Shop.SetResponse] says how it answers,
// unless the query does: delay=TIME before the header, tail=TIME within the body, status=CODE, and any other
// NAME=VALUE for a header. It works on when its caller has left.
type Shop struct {
	mu            sync.Mutex
	status        int
	delay         time.Duration
	calls         []Call
	busy, maxBusy int
}

// Call is one request that a [Shop] got.
type Call struct {
	At     time.Time
	Target string
	Header http.Header
}

// Shop starts a shop on a port.
func (w *World) Shop(port string) *Shop {
	s := &Shop{status: http.StatusOK}
	w.Origin(port, s.serve)
	return s
}

func (s *Shop) serve(out http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.calls = append(s.calls, Call{time.Now(), r.RequestURI, r.Header})
	s.busy++
	s.maxBusy = max(s.maxBusy, s.busy)
	number := len(s.calls)
	status := s.status
	delay := s.delay
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.busy--
	}()

	_, _ = io.Copy(io.Discard, r.Body)
	query := r.URL.Query()
	ownDelay, _ := time.ParseDuration(query.Get("delay"))
	tail, _ := time.ParseDuration(query.Get("tail"))
	ownStatus, _ := strconv.Atoi(query.Get("status"))
	for name, values := range query {
		if name != "delay" && name != "tail" && name != "status" {
			out.Header().Set(name, values[0])
		}
	}
	time.Sleep(cmp.Or(ownDelay, delay))
	out.WriteHeader(cmp.Or(ownStatus, status))
	_, _ = io.WriteString(out, "#")
	if tail > 0 {
		for range 4 {
			_ = http.NewResponseController(out).Flush()
			time.Sleep(tail / 4)
			_, _ = io.WriteString(out, ".")
		}
	}
	_, _ = fmt.Fprint(out, number)
}

// SetResponse sets the status of the answers from now on, and how long they take.
func (s *Shop) SetResponse(status int, delay time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status = status
	s.delay = delay
}

// Calls returns the requests so far.
func (s *Shop) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls[:len(s.calls):len(s.calls)]
}

// MaxConcurrent is the highest number of requests that it has worked on at one time.
func (s *Shop) MaxConcurrent() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.maxBusy
}

// WantCalls fails the test unless the shop has had n requests.
func (w *World) WantCalls(s *Shop, n int) {
	w.Helper()
	if got := len(s.Calls()); got != n {
		w.Errorf("the origin has had %d calls, want %d", got, n)
	}
}

// Later sends a GET in the background, and lets it get as far as it can in a millisecond.
// The function that it returns waits for the reply.
func (w *World) Later(target string, header ...string) func() Reply {
	reply := make(chan Reply, 1)
	go func() { reply <- w.Get(target, header...) }()
	time.Sleep(time.Millisecond)
	return func() Reply { return <-reply }
}

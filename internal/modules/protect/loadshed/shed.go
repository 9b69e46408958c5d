package loadshed

import (
	"context"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/base/priority"
	"github.com/edge/edge/internal/guard"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

// requestState is a request's part in the counts.
type requestState struct {
	checked  bool          // once is enough: its error page or fallback must not be shed in turn
	counter  *atomic.Int64 // of the requests in progress, while it is one of them
	found    int64         // how many there were before it
	throttle *guard.CPUThrottle
}

var requestStates = plugin.NewLocal[requestState]()

func (v *requestState) Release() {
	if v.counter != nil {
		v.counter.Add(-1)
	}
	if v.throttle != nil {
		v.throttle.Ended()
	}
	*v = requestState{}
}

func (m *monitor) arrive(r plugin.Request) plugin.Outcome {
	v := requestStates.Get(r)
	v.found = m.inProgress.Add(1) - 1
	v.counter = &m.inProgress
	r.ReleaseEarly(v)
	return plugin.Next()
}

type shedder struct {
	*limits
	monitor *monitor
	rule    modapi.Rule
	open    plugin.Var
}

func (s *shedder) handle(r plugin.Request) plugin.Outcome {
	v := requestStates.Get(r)
	if v.checked || !s.rule.Holds(r, nil) {
		return plugin.Next()
	}
	short := s.shortage(r, v)
	if short != "" {
		v.Release()
	}
	v.checked = true
	switch short {
	case "":
		v.throttle = s.throttle
		return plugin.Next()
	case "cpu":
		s.monitor.pause()
	case "memory", "files", "connections":
		modapi.RequestOf(r).EndKeepAlive()
	}
	s.monitor.report(short)
	return refusal(short)
}

func refusal(resource string) plugin.Outcome {
	return plugin.Outcome{
		Status: http.StatusServiceUnavailable, Reason: plugin.ReasonResource, Rule: resource, RetryAfter: time.Second,
	}
}

// shortage names the resource for lack of which r is refused, if any.
func (s *shedder) shortage(r plugin.Request, v *requestState) string {
	var name string
	var most float64
	weigh := func(resource string, used, limit float64) {
		if limit > 0 && used/limit > most {
			name = resource
			most = used / limit
		}
	}
	weigh("memory", s.monitor.memory.load(), s.memory)
	weigh("files", s.monitor.files.load(), s.files)
	weigh("requests", float64(v.found), float64(s.requests))
	if s.connections > 0 {
		open, _ := strconv.Atoi(string(s.open.Get(r)))
		weigh("connections", float64(open-1), float64(s.connections))
	}
	// Finding the priority means matching the User-Agent, so it waits until it matters.
	if guard.ShedShare(priority.Crawler, most) == 0 && (s.throttle == nil || !s.throttle.Pacing()) {
		return ""
	}
	level := modapi.PriorityOf(r)
	switch {
	case rand.Float64() < guard.ShedShare(level, most):
		return name
	case s.throttle != nil && !s.throttle.Admit(s.monitor.config.Clock().Now(), level):
		return "cpu"
	}
	return ""
}

const (
	refusalPause = 50 * time.Millisecond
	maxPaused    = 1024
)

// pause holds a refusal back. Otherwise a few clients who retry at once would spend the processor on refusals.
func (m *monitor) pause() {
	defer m.paused.Add(-1)
	if m.paused.Add(1) <= maxPaused {
		plugin.Sleep(context.Background(), m.config.Clock(), refusalPause)
	}
}

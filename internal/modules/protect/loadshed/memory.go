package loadshed

import (
	"net/http"
	"sync/atomic"

	"github.com/edge/edge/internal/base/headroom"
	"github.com/edge/edge/internal/base/priority"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// What a request reserves: its stack and buffers, and those of a response that has to wait for its client.
const (
	requestCost       = 96 << 10
	largeResponseCost = 384 << 10
	largeResponse     = 32 << 10
)

// A refusal takes memory too, for as long as its client takes to read it. So only maxPages at once get
// their fallback or error page, and only maxRefusals at once get any answer.
const (
	maxPages    = 64
	maxRefusals = 1024
)

// memoryGuard keeps the process within its allowance of memory. It needs no directive.
type memoryGuard struct {
	gauge   *headroom.Gauge
	monitor *monitor
}

// memoryState is what one request holds.
type memoryState struct {
	headroom.Reservation
	judged   bool
	refusals *atomic.Int64 // while it is one of them
}

var memoryStates = plugin.NewLocal[memoryState]()

func (v *memoryState) Release() {
	v.Reservation.Release()
	if v.refusals != nil {
		v.refusals.Add(-1)
	}
	*v = memoryState{}
}

func buildMemoryGuard(b plugin.Block, chain plugin.Chain) {
	gauge := modapi.ConfigOf(b.Config()).Memory()
	if gauge == nil || modapi.IsExempt(b) {
		return
	}
	m := monitorOf(b.Config())
	m.keepGauges()
	g := &memoryGuard{gauge: gauge, monitor: m}
	chain.Use(plugin.Limit, g.admitRequest)
	chain.Use(plugin.Filter, g.admitResponse)
}

func (g *memoryGuard) admitRequest(r plugin.Request) plugin.Outcome {
	g.gauge.Sample()
	buffered := bufferedBody(r)
	if buffered == 0 && !g.gauge.Short() || r.IsSubrequest() {
		return plugin.Next()
	}
	v := memoryStates.Get(r)
	if v.judged || isPastAdmission(r) {
		return plugin.Next()
	}
	v.judged = true
	if g.gauge.Short() && !g.gauge.Admit(&v.Reservation, modapi.PriorityOf(r), requestCost) {
		return g.refuse(r, v)
	}
	g.gauge.Hold(&v.Reservation, buffered)
	return plugin.Next()
}

// bufferedBody is how much of its body an HTTP/2 client may send before anything reads it. Over HTTP/1,
// that waits in the kernel.
func bufferedBody(r plugin.Request) int64 {
	length := r.BodyLength()
	switch {
	case length == 0 || r.Protocol() != "HTTP/2.0":
		return 0
	case length < 0:
		return httpmsg.StreamWindow
	}
	return min(length, httpmsg.StreamWindow)
}

// admitResponse judges a read again when its response turns out to be large. Calls that wait cost little, and an
// upstream may answer them all at once. A write has taken effect by now, so its client must learn the result.
//
// Over HTTP/2 a client can hold up a small response too, so one that has met no limit, as from "return", is judged.
func (g *memoryGuard) admitResponse(r plugin.Request) plugin.Outcome {
	length := r.Response().Length
	large := length < 0 || length > largeResponse
	if !large && (length == 0 || !g.gauge.Short() || r.Protocol() != "HTTP/2.0") {
		return plugin.Next()
	}
	g.gauge.Sample()
	if !g.gauge.Short() || r.IsSubrequest() || r.SentMethod() == http.MethodHead {
		return plugin.Next()
	}
	v := memoryStates.Get(r)
	if v.refusals != nil || v.judged && !large {
		return plugin.Next()
	}
	cost := int64(largeResponseCost)
	if length >= 0 {
		cost = min(cost, requestCost+length)
	}
	// It gives way to no new request, since the work for it has been done.
	level := max(modapi.PriorityOf(r), priority.High)
	if !modapi.IsRead(r) {
		level = priority.Critical
	}
	if g.gauge.Admit(&v.Reservation, level, cost) || level == priority.Critical {
		return plugin.Next()
	}
	return g.refuse(r, v)
}

func (g *memoryGuard) refuse(r plugin.Request, v *memoryState) plugin.Outcome {
	g.monitor.reportMemory(g.gauge)
	modapi.RequestOf(r).EndKeepAlive()
	v.Reservation.Release()
	o := refusal("memory")
	v.refusals = &g.monitor.refusals
	atOnce := v.refusals.Add(1)
	if atOnce > maxPages || g.gauge.Full() {
		modapi.RequestOf(r).SendNoPage()
	}
	if atOnce > maxRefusals {
		o.Status = plugin.StatusClose
	}
	return o
}

package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/valyala/fasthttp"
)

// cost is a distribution of the work in a request, with a mean of 1.
type cost struct {
	name string
	p99  float64
	draw func(*rand.Rand) float64
}

func (c cost) String() string { return c.name }

var (
	// One request in ten takes 21 times as long as the others.
	mixedCost = cost{"mixed", 7, func(r *rand.Rand) float64 { return []float64{7, 1. / 3}[min(r.IntN(10), 1)] }}

	costs = []cost{
		{"constant", 1, func(*rand.Rand) float64 { return 1 }},
		{"varied", 1.49, func(r *rand.Rand) float64 { return 0.5 + r.Float64() }},
		mixedCost,
		{"heavy", 6.2, func(r *rand.Rand) float64 { return math.Exp(r.NormFloat64() - 0.5) }},
	}
)

// shape describes an origin.
type shape struct {
	workers int
	service time.Duration
	cost    cost
	thrash  bool // holding twice its workers makes each request take half as long again
}

func (s shape) String() string {
	return fmt.Sprintf("%d workers at %v a request (%s)", s.workers, s.service, s.cost)
}

// capacity is in requests a second.
func (s shape) capacity() float64 { return float64(s.workers) / s.service.Seconds() }

func (s shape) p99() time.Duration { return time.Duration(s.cost.p99 * float64(s.service)) }

func (s shape) timeout() time.Duration { return max(time.Second, 10*s.p99()).Round(time.Millisecond) }

type fault uint8

const (
	healthy fault = iota
	hangs
	answers500
)

const freshPage = "fresh"

// origin has workers that sleep, and a queue that goes on serving requests whose clients have left.
type origin struct {
	listener net.Listener

	mu       sync.Mutex
	shape    shape
	fault    fault
	busy     int
	queue    []*job
	arrivals []arrival
}

type job struct {
	cost float64
	came time.Time
	done chan struct{}
}

// arrival is a request that reached the origin.
type arrival struct {
	at      time.Time
	cost    float64
	crawler bool
}

func startOrigin(s shape) (*origin, error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	o := &origin{listener: listener, shape: s}
	go func() { _ = (&fasthttp.Server{Handler: o.serve, Logger: nullLogger{}}).Serve(listener) }()
	return o, nil
}

// nullLogger drops the complaints about clients that left, which are expected.
type nullLogger struct{}

func (nullLogger) Printf(string, ...any) {}

// stop returns what reached the origin.
func (o *origin) stop() []arrival {
	_ = o.listener.Close()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.queue = nil
	return o.arrivals
}

func (o *origin) become(workers int, f fault) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.shape.workers = workers
	o.fault = f
	o.work(time.Now())
}

func (o *origin) serve(ctx *fasthttp.RequestCtx) {
	cost, err := strconv.ParseFloat(string(ctx.Request.Header.Peek(costHeader)), 64)
	if err != nil {
		cost = 1
	}
	now := time.Now()
	j := &job{cost, now, make(chan struct{})}
	o.mu.Lock()
	o.arrivals = append(o.arrivals, arrival{now, cost, string(ctx.UserAgent()) == crawlerAgent})
	fault := o.fault
	timeout := o.shape.timeout()
	if fault == healthy {
		o.queue = append(o.queue, j)
		o.work(now)
	}
	o.mu.Unlock()
	if fault == answers500 {
		ctx.SetStatusCode(fasthttp.StatusInternalServerError)
		return
	}
	select {
	case <-j.done:
		ctx.Response.Header.Set(fasthttp.HeaderCacheControl, "max-age="+strconv.Itoa(int(hotLifetime.Seconds())))
		ctx.SetBodyString(freshPage)
	case <-time.After(3 * timeout):
		// Nobody is waiting any more. The work stays in the queue, but the socket is needed.
		ctx.SetStatusCode(fasthttp.StatusGatewayTimeout)
		ctx.SetConnectionClose()
	}
}

// work starts jobs as of now. For a worker that comes free, that is when it
// was due to, so that late timers do not take from the origin's capacity.
func (o *origin) work(now time.Time) {
	for len(o.queue) > 0 && o.busy < o.shape.workers {
		j := o.queue[0]
		took := j.cost * float64(o.shape.service)
		if o.shape.thrash {
			took *= 1 + max(float64(o.busy+len(o.queue))/float64(o.shape.workers)-1, 0)/2
		}
		o.queue = o.queue[1:]
		o.busy++
		due := later(now, j.came).Add(time.Duration(took))
		time.AfterFunc(time.Until(due), func() {
			close(j.done)
			o.mu.Lock()
			defer o.mu.Unlock()
			o.busy--
			o.work(due)
		})
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

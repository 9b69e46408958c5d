package main

import (
	"context"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	shopperAgent = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0 Safari/537.36"
	crawlerAgent = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
	costHeader   = "Drill-Cost"
)

type clientKind uint8

const (
	shopper clientKind = iota
	buyer
	crawler
)

// answer is what a client had by its timeout.
type answer uint8

const (
	nothing  answer = iota
	refusal         // any status but 200
	degraded        // a page, but not the origin's
	fresh
)

// request is a request and what came of it.
type request struct {
	kind   clientKind
	path   string
	cost   float64
	sent   time.Duration // since the start of the run
	late   time.Duration // after that, when it really went
	took   time.Duration
	answer answer
}

// clients send requests at random times whatever happens to earlier ones, as a crowd does.
type clients struct {
	nodes    []*fasthttp.HostClient
	random   *rand.Rand
	timeout  time.Duration
	start    time.Time
	requests []*request
	open     sync.WaitGroup
}

func newClients(ports []int, timeout time.Duration) *clients {
	c := &clients{random: rand.New(rand.NewPCG(*seed, 0)), timeout: timeout, start: time.Now()}
	for _, port := range ports {
		c.nodes = append(c.nodes, &fasthttp.HostClient{
			Addr: "127.0.0.1:" + strconv.Itoa(port), Dial: dial, MaxConns: 1 << 16, MaxIdemponentCallAttempts: 1,
		})
	}
	return c
}

// dial makes connections that leave no port in TIME_WAIT: a surge would use them all up.
func dial(address string) (net.Conn, error) {
	conn, err := net.DialTimeout("tcp4", address, time.Second)
	if err != nil {
		return nil, err
	}
	return conn, conn.(*net.TCPConn).SetLinger(0)
}

// offer sends rate requests a second during s.
func (c *clients) offer(ctx context.Context, s span, rate float64, next func(*rand.Rand) request) {
	for at := s.from; ctx.Err() == nil; {
		at += time.Duration(c.random.ExpFloat64() / rate * float64(time.Second))
		time.Sleep(min(at, s.to) - time.Since(c.start))
		if at >= s.to {
			return
		}
		c.send(next(c.random), at)
	}
}

// send counts from when the request was due, so a generator that falls behind flatters nobody.
func (c *clients) send(v request, due time.Duration) {
	v.sent = due
	node := c.nodes[c.random.IntN(len(c.nodes))]
	c.requests = append(c.requests, &v)
	c.open.Go(func() {
		httpRequest := fasthttp.AcquireRequest()
		response := fasthttp.AcquireResponse()
		defer fasthttp.ReleaseRequest(httpRequest)
		defer fasthttp.ReleaseResponse(response)
		httpRequest.SetRequestURI("http://shop" + v.path)
		httpRequest.Header.Set(costHeader, strconv.FormatFloat(v.cost, 'f', 4, 64))
		httpRequest.Header.SetUserAgent(shopperAgent)
		httpRequest.Header.Set("Accept", "text/html")
		if v.kind == crawler {
			httpRequest.Header.SetUserAgent(crawlerAgent)
		}
		v.late = time.Since(c.start) - due
		err := node.DoDeadline(httpRequest, response, c.start.Add(due+c.timeout))
		v.took = time.Since(c.start) - due
		switch {
		case err != nil:
		case response.StatusCode() != fasthttp.StatusOK:
			v.answer = refusal
		case string(response.Body()) != freshPage:
			v.answer = degraded
		default:
			v.answer = fresh
		}
	})
}

// finish waits for the open requests, and returns them all.
func (c *clients) finish() []*request {
	c.open.Wait()
	for _, node := range c.nodes {
		node.CloseIdleConnections()
	}
	return c.requests
}

package main

import (
	"encoding/base64"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/valyala/fasthttp"
)

const requestTimeout = 10 * time.Second

// response is what became of one request. Its status is 0 if none came.
type response struct {
	status int
	sent   time.Time
	took   time.Duration // by the node's own clock, so without the load generator's delays
	at     time.Time
}

type responses []response

func (n *node) get(target string) response { return n.do(http.MethodGet, target, "") }

func (n *node) do(method, target, json string) (a response) {
	request := fasthttp.AcquireRequest()
	httpResponse := fasthttp.AcquireResponse()
	defer fasthttp.ReleaseRequest(request)
	defer fasthttp.ReleaseResponse(httpResponse)
	request.SetRequestURI("http://" + n.client.Addr + target)
	request.Header.SetMethod(method)
	if json != "" {
		request.Header.SetContentType("application/json")
		request.Header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
		request.SetBodyString(json)
	}
	a.sent = time.Now()
	if n.client.DoTimeout(request, httpResponse, requestTimeout) == nil {
		a.status = httpResponse.StatusCode()
		a.took, _ = time.ParseDuration(string(httpResponse.Header.Peek("X-Took")) + "s")
	}
	a.at = time.Now()
	return a
}

// uneven is the node that gets each request of ten.
var uneven = []int{0, 0, 1, 0, 0, 2, 0, 0, 1, 0}

// offer sends requests at a rate, whether or not the earlier ones have been answered.
// The answers are in order of arrival.
func (f *fleet) offer(target string, perSecond int, length time.Duration) responses {
	all := make(responses, int(length.Seconds()*float64(perSecond)))
	var clients sync.WaitGroup
	start := time.Now()
	for i := 0; i < len(all) && f.ctx.Err() == nil; i++ {
		time.Sleep(time.Until(start.Add(time.Duration(i) * time.Second / time.Duration(perSecond))))
		clients.Go(func() { all[i] = f.nodes[uneven[i%len(uneven)]].get(target) })
	}
	clients.Wait()
	slices.SortFunc(all, func(a, b response) int { return a.at.Compare(b.at) })
	return all
}

func (all responses) where(holds func(response) bool) responses {
	return slices.DeleteFunc(slices.Clone(all), func(a response) bool { return !holds(a) })
}

func (all responses) passed() responses {
	return all.where(func(a response) bool { return a.status == http.StatusOK })
}

// failed counts those that were neither let through nor refused by a limit.
func (all responses) failed() int {
	return len(all.where(func(a response) bool {
		return a.status != http.StatusOK && a.status != http.StatusTooManyRequests
	}))
}

func (all responses) sentBetween(from, until time.Time) responses {
	return all.where(func(a response) bool { return !a.sent.Before(from) && a.sent.Before(until) })
}

func (all responses) slowest() (took time.Duration) {
	for _, a := range all {
		took = max(took, a.took)
	}
	return took
}

// untilAll returns how long it takes until every node has given a status.
func (f *fleet) untilAll(target string, status int) time.Duration {
	start := time.Now()
	for _, n := range f.nodes {
		for n.get(target).status != status && time.Since(start) < requestTimeout {
			time.Sleep(2 * time.Millisecond)
		}
	}
	return time.Since(start).Round(time.Millisecond)
}

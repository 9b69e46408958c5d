package main

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

var (
	page = strings.Repeat("0123456789abcdef", 1024)
	busy = strings.Repeat("busy", 512)
)

const originsAnswer = "from the origin"

// workload is one request, and the answer that it must get.
type workload struct {
	name   string
	target string
	token  string
	keys   int // if not 0, a number up to this is appended to the target

	status int
	body   string // "" is any
	cache  string
}

var workloads = []workload{
	{name: "limit_req refuses", target: "/refuse", status: http.StatusServiceUnavailable},
	{name: "limit_req, 100,000 keys, proxy", target: "/keys?user=u", keys: 100_000, status: http.StatusOK, body: originsAnswer},
	{name: "Lua policy refuses", target: "/policy?item=sku-42", token: "forged", status: http.StatusForbidden},
	{name: "Lua policy, proxy", target: "/policy?item=sku-42", token: "valid", status: http.StatusOK, body: originsAnswer},
	{name: "Lua, a Redis EVAL", target: "/redis?item=sku-42", status: http.StatusOK, body: "counted"},
	{name: "Lua, a hash of 1,000 steps", target: "/compute", token: "valid", status: http.StatusOK, body: "311569"},
	{name: "16 KB cache hit", target: "/cached", status: http.StatusOK, body: page, cache: "HIT"},
	{name: "16 KB static file", target: "/page.html", status: http.StatusOK, body: page},
	{name: "fallback page, origin down", target: "/down", status: http.StatusOK, body: busy},
}

// check asks three times, and judges the last answer: the first fills the cache or uses up the limit.
func (w workload) check(port int) error {
	var problem error
	for range 3 {
		problem = w.ask(port)
	}
	return problem
}

func (w workload) url(port int) string { return fmt.Sprintf("http://127.0.0.1:%d%s", port, w.target) }

func (w workload) ask(port int) error {
	request, err := http.NewRequest(http.MethodGet, w.url(port), nil)
	if err != nil {
		return err
	}
	request.Header.Set("X-Token", w.token)
	request.Close = true
	response, err := (&http.Client{Transport: &http.Transport{}, Timeout: 5 * time.Second}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != w.status || w.body != "" && string(body) != w.body || response.Header.Get("X-Cache") != w.cache {
		return fmt.Errorf("wrong answer: %s, X-Cache %q, %.40q", response.Status, response.Header.Get("X-Cache"), body)
	}
	return nil
}

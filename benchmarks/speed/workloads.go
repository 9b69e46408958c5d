package main

import (
	"net/http"
	"slices"
	"strings"
)

// workload is one kind of request, and the answer that it must get.
type workload struct {
	name string

	target     string // a # stands for the key
	keys       int    // how many different requests there are; 0 is one
	browser    bool   // each key has a browser's header, and cookies of its own
	token      string
	form       string // a body to post
	reconnects bool

	status  int
	body    string // "" is any
	cache   string
	gzipped bool

	setting
}

// setting is what a workload changes in the server.
type setting struct {
	tls, http2, logged, twoCores bool
	resumes                      bool // TLS sessions; else each connection is a new shopper's
	guarded, metrics             bool
	// alone compares edge with itself: on one core in place of two, or else without the guards or metrics.
	alone bool
}

var (
	browsing = workload{
		target: "/products/#?ref=home", keys: 10_000, browser: true, status: http.StatusOK, body: product,
	}
	browsingCached = workload{
		target: "/category/#", keys: 100, browser: true, status: http.StatusOK, body: page, cache: "HIT",
	}
	shopping = workload{target: "/shop/products/#", keys: 50_000, browser: true, status: http.StatusOK, body: product}
)

func (w workload) as(name string, s setting) workload {
	w.name = name
	w.setting = s
	return w
}

func (w workload) reconnecting() workload {
	w.reconnects = true
	return w
}

func (w workload) forPeer() workload {
	if w.alone {
		w.setting = setting{alone: true, logged: w.logged, guarded: w.guarded && w.twoCores}
	}
	return w
}

// headline lists the workloads that count toward the geometric mean.
var headline = []workload{
	browsing.as("browser, HTTP/2, proxied", setting{tls: true, http2: true, logged: true}),
	browsingCached.as("browser, HTTP/2, cache hit", setting{tls: true, http2: true, logged: true}),
	browsing.as("browser, HTTP/1.1, proxied", setting{tls: true, logged: true}),
	browsing.reconnecting().as("browser, new connections", setting{tls: true, logged: true}),
	browsing.as("browser, no TLS, two cores", setting{twoCores: true, logged: true}),
	{
		name: "firewall of nine regexes", target: "/firewall/search/#?q=red+winter+jacket&sort=price&page=2",
		keys: 10_000, browser: true, status: http.StatusOK, body: product,
	},
	{
		name: "Lua policy refuses", target: "/policy?item=sku-#", keys: 1000, browser: true, token: "forged",
		status: http.StatusForbidden,
	},
	{
		name: "Lua policy, proxied", target: "/policy?item=sku-#", keys: 1000, browser: true, token: "valid",
		status: http.StatusOK, body: product,
	},
	{name: "limit_req refuses", target: "/refuse", status: http.StatusServiceUnavailable},
	{
		name: "limit_req, 100,000 keys, proxied", target: "/keys?user=u#", keys: 100_000, status: http.StatusOK,
		body: product,
	},
	{name: "16 KB cache hit", target: "/cached", status: http.StatusOK, body: page, cache: "HIT"},
	{name: "16 KB static file", target: "/page.html", status: http.StatusOK, body: page},
}

var others = []workload{
	browsing.reconnecting().as("browser, resumed connections", setting{tls: true, logged: true, resumes: true}),
	{
		name: "16 KB cache hit, gzip", target: "/compressed", browser: true, status: http.StatusOK, body: page,
		cache: "HIT", gzipped: true,
	},
	{
		name: "19 regexes on a 4 KB form", target: "/review", browser: true, form: review, status: http.StatusOK,
		body: product,
	},
	{name: "Lua, a hash of 1,000 steps", target: "/compute", token: "valid", status: http.StatusOK, body: "311569"},
	{name: "Lua, a Redis EVAL", target: "/redis?item=sku-42", status: http.StatusOK, body: "counted"},
	{name: "error page, origin down", target: "/down", status: http.StatusOK, body: busy},
	{name: "FastCGI, 2 KB of PHP, Unix socket", target: "/unix.php?p=1", status: http.StatusOK, body: busy},
	{name: "FastCGI, 2 KB of PHP, TCP", target: "/tcp.php?p=1", status: http.StatusOK, body: busy},
	browsing.as("edge on one core ÷ on two", setting{alone: true, twoCores: true, logged: true}),
	shopping.as("edge alone ÷ with adaptive and breaker", setting{alone: true, guarded: true}),
	shopping.as("edge on one core ÷ on two, guarded", setting{alone: true, twoCores: true, guarded: true}),
	shopping.as("edge alone ÷ with metrics", setting{alone: true, metrics: true}),
}

// fill completes the configuration.
func (s setting) fill(config string) string {
	choose := func(condition bool, yes, no string) string {
		if condition {
			return yes
		}
		return no
	}
	return strings.NewReplacer(
		"@LISTEN@", choose(s.tls, "ssl", "")+choose(s.http2, " http2", "")+choose(s.twoCores, " reuseport", ""),
		"@ACCESS_LOG@", choose(s.logged, "access.log combined buffer=64k flush=1s", "off"),
		"@TICKETS@", choose(s.resumes, "on", "off"),
		"@WORKERS@", choose(s.twoCores, "2", "1"),
		"@GUARDS@", choose(s.guarded, "adaptive; breaker;", ""),
		"@METRICS@", choose(s.metrics, "location /metrics { metrics; }", ""),
	).Replace(config)
}

// cores returns those of the server and of the load, as taskset lists them.
func (s setting) cores() (server, load string) {
	if s.twoCores {
		return serverCore + "," + loadCore, serverCore + "," + loadCore
	}
	return serverCore, loadCore
}

// chosen returns the workloads that -only asks for.
func chosen(workloads []workload) []workload {
	return slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool {
		named := func(part string) bool { return strings.Contains(w.name, part) }
		return !slices.ContainsFunc(strings.Split(*only, "|"), named)
	})
}

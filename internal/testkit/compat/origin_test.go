package compat

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// largePage is too large for a cache's memory level.
var largePage = strings.Repeat("a line of a large page\n", 3000)

// origin is the shop behind a node. Its pages say which version of edge fetched them.
type origin struct {
	version string // "old" or "new"

	mu      sync.Mutex
	orders  []order
	hanging int
}

// order is a request that a queue delivered.
type order struct{ id, body, idempotencyKey string }

// ServeHTTP answers with the status in the argument that its version names, such as old=403. The default is 200.
func (o *origin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	status, _ := strconv.Atoi(cmp.Or(query.Get(o.version), "200"))
	text := fmt.Sprint(o.version, " ", r.URL.Path)
	switch {
	case query.Has("hang"):
		o.hang(r)
	case r.URL.Path == "/queue":
		o.record(r)
		w.Header().Set("X-Order", query.Get("id"))
		w.Header().Set("X-Internal", "hidden by the location that enqueued the request")
	case r.URL.Path == "/page/large":
		text += largePage
	case r.URL.Path == "/page/vary":
		w.Header().Set("Vary", "Accept-Language")
		text += " " + r.Header.Get("Accept-Language")
	}
	w.Header().Set("X-Fetched-By", o.version)
	w.WriteHeader(status)
	_, _ = io.WriteString(w, text)
}

func (o *origin) hang(r *http.Request) {
	o.mu.Lock()
	o.hanging++
	o.mu.Unlock()
	<-r.Context().Done()
}

func (o *origin) isHanging() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.hanging > 0
}

func (o *origin) record(r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.orders = append(o.orders, order{r.URL.Query().Get("id"), string(body), r.Header.Get("Idempotency-Key")})
}

func (o *origin) delivered() []order {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.orders)
}

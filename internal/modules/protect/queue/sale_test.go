package queue_test

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/internal/storage/redis"
	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/internal/testkit/redistest"
	"github.com/edge/edge/plugin"
)

const locations = `location / { enqueue q; } location = /result { queue_result q; }`

// sale is a server with the zone q, and its origin. That answers with the body that it got, and with the status in
// ?status= or else its mood.
type sale struct {
	*edgetest.World
	*origin
	store  *redistest.Server // nil for the embedded one
	loaded func() plugin.Config
}

type origin struct {
	mu         sync.Mutex
	calls      []call
	mood       int
	hold       chan struct{} // keeps calls to /hold waiting
	busy, most int
}

type call struct {
	*http.Request
	body   string
	status int
	at     time.Time
}

func (o *origin) serve(out http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	own, _ := strconv.Atoi(r.URL.Query().Get("status"))
	o.mu.Lock()
	status := cmp.Or(o.mood, own, http.StatusOK)
	o.calls = append(o.calls, call{r, string(body), status, time.Now()})
	o.busy = o.busy + 1
	o.most = max(o.most, o.busy)
	o.mu.Unlock()
	delay, _ := time.ParseDuration(r.URL.Query().Get("delay"))
	time.Sleep(delay)
	if r.URL.Path == "/hold" {
		<-o.hold
	}
	o.mu.Lock()
	o.busy--
	o.mu.Unlock()
	out.Header().Set("Location", "http://shop/orders/1")
	out.Header().Set("Cache-Control", "public, max-age=60")
	out.Header().Set("X-Internal", "1")
	for _, name := range []string{"Set-Cookie", "Retry-After"} {
		out.Header()[name] = r.URL.Query()[name]
	}
	if r.URL.Path == "/drop" {
		panic(http.ErrAbortHandler)
	}
	out.WriteHeader(status)
	_, _ = out.Write(body)
}

func (o *origin) setMood(status int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.mood = status
}

func (o *origin) seen() []call {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.calls)
}

func (o *origin) mostAtOnce() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.most
}

// served lists the bodies that got a 200.
func (o *origin) served() string {
	var bodies []string
	for _, c := range o.seen() {
		if c.status == http.StatusOK {
			bodies = append(bodies, c.body)
		}
	}
	return strings.Join(bodies, " ")
}

func newSale(w *edgetest.World, store *redistest.Server) *sale {
	s := &sale{redistest.Reach(w), &origin{hold: make(chan struct{})}, store, w.Loaded()}
	hold := s.hold
	w.Cleanup(func() { close(hold) })
	return s
}

// embedded runs test on fake time.
func embedded(t *testing.T, test func(*sale)) {
	t.Helper()
	edgetest.Run(t, func(w *edgetest.World) { test(newSale(w, nil)) })
}

func onBothStores(t *testing.T, test func(*sale)) {
	t.Helper()
	t.Parallel()
	t.Run("embedded", func(t *testing.T) { embedded(t, test) })
	t.Run("redis", func(t *testing.T) {
		store := redistest.Start(t)
		test(newSale(edgetest.New(t), store))
	})
}

// configure takes the zone's parameters, the upstream's guards, and more for http. STORE stands for the parameter that
// names the store.
func (s *sale) configure(zone, guards, http, server string) {
	http = "upstream shop { server 127.0.0.1:81; " + guards + " } queue_zone q upstream=shop " + zone +
		" STORE; " + http
	if s.store == nil {
		s.Configure(strings.ReplaceAll(http, "STORE", ""), server)
	} else {
		s.Configure("store r "+s.store.URL()+" timeout=5s;"+strings.ReplaceAll(http, "STORE", "store=r"), server)
	}
}

func (s *sale) start(zone, guards, http, server string) {
	s.Helper()
	s.configure(zone, guards, http, server)
	s.boot()
}

func (s *sale) boot() {
	s.Helper()
	s.Boot()
	if s.store != nil {
		s.until("the store is up", redis.Stores.All(s.loaded())["r"].Healthy)
	}
}

func (s *sale) open() { s.Origin("81", s.serve) }

func (s *sale) queue() registry.Queue { return registry.Queues.All(s.loaded())["q"] }

func (s *sale) status() registry.QueueStatus {
	s.Helper()
	status, err := s.queue().Status(s.Context())
	s.Must(err)
	return status
}

func (s *sale) until(what string, holds func() bool) {
	s.Helper()
	redistest.Eventually(s.TB, what, holds)
}

func (s *sale) untilCalls(n int) {
	s.Helper()
	s.until("the origin has had its calls", func() bool { return len(s.seen()) >= n })
}

type progress struct {
	Ticket, State, Result string
	Position              int
}

func (s *sale) read(r edgetest.Reply) (p progress) {
	s.Helper()
	s.Must(json.Unmarshal([]byte(r.Want(http.StatusAccepted).Body), &p))
	return p
}

func (s *sale) post(target, body string, header ...string) edgetest.Reply {
	return s.Do(edgetest.Request{Line: "POST " + target, Body: body, Header: header})
}

func (s *sale) order(target, body string, header ...string) progress {
	s.Helper()
	return s.read(s.post(target, body, header...))
}

func (s *sale) result(p progress, header ...string) edgetest.Reply {
	return s.Get(p.Result+"&wait=30s", header...)
}

func (s *sale) want(what string, got, want any) {
	s.Helper()
	if got != want {
		s.Errorf("%s: got %v, want %v", what, got, want)
	}
}

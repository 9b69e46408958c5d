package queue_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/internal/testkit/redistest"
)

const (
	unitsOnSale = 80
	shoppers    = 120
	callTimeout = 200 * time.Millisecond
)

// erraticShop honours Idempotency-Key, and otherwise fails in every way, before or after it places an order.
type erraticShop struct {
	mu       sync.Mutex
	random   *rand.Rand
	well     bool
	wastes   bool              // it also fails without placing the order, which costs a unit, and could hide an oversale
	placed   map[string]string // the body of each order, by its key
	answered map[string]bool   // the bodies that were placed or rejected
}

// decide returns a status, or 0 to break the connection.
func (e *erraticShop) decide(key, body string) (status int, delay time.Duration, retryLater bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	pick := func(statuses ...int) int { return statuses[e.random.IntN(len(statuses))] }
	roll := e.random.IntN(10)
	if e.well {
		roll = 9
	}
	_, repeated := e.placed[key]
	switch {
	case roll < 2:
		return pick(307, 308, 408, 429, 503), 0, true
	case roll < 3 && (repeated || e.wastes):
		return pick(0, 500, 502, 503), 0, false
	}
	e.answered[body] = true
	if repeated {
		return pick(200, 409, 422), 0, false
	}
	if roll < 4 {
		return 422, 0, false
	}
	e.placed[key] = body
	switch {
	case roll < 5:
		return 200, 2 * callTimeout, false
	case roll < 7:
		return pick(0, 500, 503, 504), 0, false
	}
	return pick(200, 201, 303), time.Duration(e.random.IntN(20)) * time.Millisecond, false
}

func (e *erraticShop) serve(out http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil || r.Method != http.MethodPost {
		return
	}
	status, delay, retryLater := e.decide(r.Header.Get("Idempotency-Key"), string(body))
	time.Sleep(delay)
	if status == 0 {
		panic(http.ErrAbortHandler)
	}
	if retryLater {
		out.Header().Set("Retry-After", "1")
	}
	out.WriteHeader(status)
}

// promise is a ticket that a shopper was given.
type promise struct {
	result, body, cookie string
	askedAt              time.Time
}

// turmoil is a sale on one or more nodes, during which anything may happen.
type turmoil struct {
	nodes []*sale
	shop  *erraticShop

	mu       sync.Mutex
	promises []promise
	lostAt   time.Time // when the store last lost its data
}

func (u *turmoil) configure(s *sale, idle string) {
	s.configure("key=$arg_line parallel=2 tries=5", "", `limit_zone pace:1m token rate=60r/s capacity=4;
		limit_zone stock:1m total max=`+strconv.Itoa(unitsOnSale)+idle+" STORE;",
		`proxy_read_timeout `+callTimeout.String()+`; limit stock;
		location = /queued { enqueue q; }
		location = /direct {
			limit pace; proxy_pass http://shop; error_page 500 /sorry;
			fallback @later; fallback_on limit error timeout http_502 http_503 http_504 non_idempotent;
		}
		location = /sorry { limit off; return 200 sorry; }`+later)
}

// shopper orders once, and sends that up to four times, to any node, without always waiting for the answer.
func (u *turmoil) shopper(id int, random *rand.Rand) {
	body := "order-" + strconv.Itoa(id)
	cookie := "Cookie: session=" + strconv.Itoa(id)
	line := "POST " + []string{"/queued", "/direct", "/direct"}[random.IntN(3)] + "?line=" + strconv.Itoa(id%8)
	kind := []string{"Idempotency-Key: 1", "Idempotency-Key: 1", "Accept: text/html", "Accept: */*"}[random.IntN(4)]
	if strings.HasPrefix(kind, "Idempotency-Key") {
		body = "keyed-" + body
	}
	time.Sleep(time.Duration(random.IntN(4000)) * time.Millisecond)
	for range 1 + random.IntN(4) {
		askedAt := time.Now()
		reply := u.nodes[random.IntN(len(u.nodes))].Do(edgetest.Request{
			Line: line, Body: body, Header: []string{cookie, kind},
			Timeout: []time.Duration{5 * time.Millisecond, time.Minute, time.Minute}[random.IntN(3)],
		})
		if at := reply.Header.Get("Location"); at != "" && (reply.Status == 202 || reply.Status == 303) {
			u.mu.Lock()
			u.promises = append(u.promises, promise{at, body, cookie, askedAt})
			u.mu.Unlock()
		}
		time.Sleep(time.Duration(random.IntN(400)) * time.Millisecond)
	}
}

func (u *turmoil) disturb(random *rand.Rand, losesData bool) {
	for step := range 12 {
		time.Sleep(time.Duration(random.IntN(600)) * time.Millisecond)
		s := u.nodes[random.IntN(len(u.nodes))]
		switch event := random.IntN(5); {
		case losesData && step == 6:
			s.store.Command("flushall")
			u.lostAt = time.Now()
		case event == 0:
			s.Stop()
			s.boot()
		case event == 1 && s.store != nil:
			s.store.Restart() // from its append-only file
		default:
			u.configure(s, []string{"", " idle=1d"}[random.IntN(2)])
			s.Must(s.Server.Reload())
		}
	}
}

func sellThroughTurmoil(seed uint64, losesData bool, nodes ...*sale) (sold int) {
	shop := &erraticShop{
		random: rand.New(rand.NewPCG(seed, 0)), wastes: seed%3 == 2, placed: map[string]string{},
		answered: map[string]bool{},
	}
	u := &turmoil{nodes: nodes, shop: shop}
	for _, s := range nodes {
		s.Origin("81", shop.serve)
		u.configure(s, "")
		s.boot()
	}
	var all sync.WaitGroup
	for id := range shoppers {
		all.Go(func() { u.shopper(id, rand.New(rand.NewPCG(seed, uint64(2+id)))) })
	}
	u.disturb(rand.New(rand.NewPCG(seed, 1)), losesData)
	all.Wait()
	shop.mu.Lock()
	shop.well = true
	shop.mu.Unlock()
	s := nodes[0]
	s.until("the queue is empty", func() bool {
		status, err := s.queue().Status(s.Context())
		return err == nil && status.Depth == 0
	})
	// Whatever has come back in error is sold now.
	for i := range unitsOnSale + 1 {
		s.post("/direct?line=late", "late-"+strconv.Itoa(i))
		time.Sleep(20 * time.Millisecond)
	}
	s.until("the late orders are delivered", func() bool { return s.status().Depth == 0 })
	u.wantPromisesKept()

	shop.mu.Lock()
	defer shop.mu.Unlock()
	if len(shop.placed) > unitsOnSale {
		s.Errorf("the shop has %d orders for %d units", len(shop.placed), unitsOnSale)
	}
	seen := map[string]bool{}
	for _, body := range shop.placed {
		if seen[body] && strings.HasPrefix(body, "keyed-") {
			s.Errorf("%s was placed twice", body)
		}
		seen[body] = true
	}
	return len(shop.placed)
}

func (u *turmoil) wantPromisesKept() {
	s := u.nodes[0]
	s.want("some orders were queued", len(u.promises) > 0, true)
	for _, p := range u.promises {
		if p.askedAt.Before(u.lostAt) {
			continue
		}
		state := s.Get(p.result, p.cookie).Header.Get("Edge-Queue")
		u.shop.mu.Lock()
		answered := u.shop.answered[p.body]
		u.shop.mu.Unlock()
		if state != "parked" && (state != "done" || !answered) {
			s.Errorf("%s is %q; the shop has answered it: %v", p.body, state, answered)
		}
	}
}

func TestNoTurmoilOversellsOrLosesAnOrder(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("on disk ", seed), func(t *testing.T) {
			embedded(t, func(s *sale) {
				if sold := sellThroughTurmoil(seed, false, s); sold < unitsOnSale*3/4 {
					t.Errorf("only %d of %d units were sold", sold, unitsOnSale)
				}
			})
		})
	}
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("in Redis ", seed), func(t *testing.T) {
			t.Parallel()
			store := redistest.Start(t, "appendonly yes", "appendfsync always")
			sellThroughTurmoil(seed, seed%2 == 1, newSale(edgetest.New(t), store), newSale(edgetest.New(t), store))
		})
	}
}

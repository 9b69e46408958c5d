package queue_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/internal/storage/statedb"
	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/internal/testkit/redistest"
)

// backlog is a queue whose shop is closed until deliver is called.
type backlog struct {
	*edgetest.World
	queue func() registry.Queue

	mu     sync.Mutex
	orders map[string]bool // that the shop has
}

func newBacklog(w *edgetest.World, store, zone string, orders, size int) *backlog {
	loaded := w.Loaded()
	w.Start(store+"upstream shop { server 127.0.0.1:81 max_fails=0; } queue_zone q upstream=shop "+zone+";",
		"location / { enqueue q; }")
	b := &backlog{World: w, orders: map[string]bool{}}
	b.queue = func() registry.Queue { return registry.Queues.All(loaded())["q"] }
	b.queue().Pause(true)
	b.until("the store", func(registry.QueueStatus) bool { return true })
	for i := range orders {
		w.Post("/", strings.Repeat(fmt.Sprintf("order-%04d;", i), size)).Want(202)
	}
	return b
}

func (b *backlog) until(what string, holds func(registry.QueueStatus) bool) {
	b.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		s, err := b.queue().Status(b.Context())
		if err == nil && holds(s) {
			return
		}
		if time.Now().After(deadline) {
			b.Fatalf("gave up waiting for %s: %+v, %v", what, s, err)
		}
	}
}

// deliver checks that each order reaches the shop or is parked, and that the operator can drop those that are.
func (b *backlog) deliver(orders int) (parked int) {
	b.Helper()
	b.Origin("81", func(_ http.ResponseWriter, r *http.Request) {
		var body bytes.Buffer
		_, _ = body.ReadFrom(r.Body)
		first, _, _ := strings.Cut(body.String(), ";")
		if strings.ReplaceAll(body.String(), first+";", "") != "" {
			b.Errorf("the shop got a damaged %s", first)
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		b.orders[first] = true
	})
	b.queue().Pause(false)
	b.until("an empty line", func(s registry.QueueStatus) bool { return s.Depth == 0 })
	letters, err := b.queue().Parked(b.Context(), 100)
	b.Must(err)
	dropped, err := b.queue().Drop(b.Context(), registry.Selection{})
	b.Must(err)
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.orders)+len(letters) != orders || dropped != len(letters) {
		b.Errorf("%d orders were delivered, %d parked and %d dropped", len(b.orders), len(letters), dropped)
	}
	for _, letter := range letters {
		b.WantLogged("parks request " + letter.ID)
	}
	return len(letters)
}

// zeroPages destroys the pages of edge.db that hold a text.
func (b *backlog) zeroPages(text string) {
	b.Stop()
	stored, err := os.ReadFile(b.Path("state/edge.db"))
	b.Must(err)
	for at := 0; at < len(stored); at += os.Getpagesize() {
		if page := stored[at : at+os.Getpagesize()]; bytes.Contains(page, []byte(text)) {
			clear(page)
		}
	}
	b.Write("state/edge.db", string(stored))
	b.Boot()
}

func TestOrdersOnADestroyedPageAreParked(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		b := newBacklog(w, "", "", 40, os.Getpagesize()/40)
		b.zeroPages("order-0020;")
		if parked := b.deliver(40); parked == 0 || parked > 3 {
			w.Errorf("%d orders were parked", parked)
		}
	})
}

func TestDamagedRecordsDoNotBlockTheirLine(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		b := newBacklog(w, "", "", 5, 10)
		w.Stop()
		disk := statedb.New(w.Path("state"))
		w.Must(disk.Open())
		w.Must(disk.Update("queue q", func(table statedb.Table) error {
			key := func(kind, id byte) []byte { return []byte{kind, 0, 0, 0, 0, 0, 0, 0, id} }
			w.Must(table.Put(key('r', 1), bytes.Replace(table.Get(key('r', 1)), []byte("order"), []byte("other"), 1)))
			w.Must(table.Delete(key('r', 2)))
			w.Must(table.Put(key('t', 3), []byte("noise")))
			return table.Delete(key('t', 4))
		}).Wait())
		w.Must(disk.Close())
		w.Boot()
		if parked := b.deliver(5); parked != 2 {
			w.Errorf("%d orders were parked", parked)
		}
	})
}

func TestDamagedCardsDoNotBlockTheirLine(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	b := newBacklog(redistest.Reach(edgetest.New(t)), "store r "+server.URL()+" timeout=20s;", "store=r", 7, 10)
	cards := strings.Fields(server.Command("keys", "*:card:*"))
	server.Command("del", cards[0])
	server.Command("set", cards[1], "noise")
	server.Command("hdel", cards[2], "request")
	server.Command("hset", cards[3], "request", "noise")
	server.Command("hset", cards[4], "state", "noise", "turn", "noise")
	if parked := b.deliver(7); parked != 4 {
		t.Errorf("%d orders were parked", parked)
	}
}

func TestAHungStoreTakesNoOrderAndSellsNothingTwice(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		shop := w.Shop("81")
		loaded := w.Loaded()
		w.Start("upstream shop { server 127.0.0.1:81; } queue_zone q upstream=shop; limit_zone stock:1m total max=2;",
			`location /queue { enqueue q; } location /buy { limit stock status=410; proxy_pass http://shop; }`)
		w.Post("/buy", "").Want(200)
		hung := make(chan struct{})
		statedb.Of(loaded()).Update("any", func(statedb.Table) error {
			<-hung
			return nil
		})
		synctest.Wait()
		replies := edgetest.Together(2, func(i int) edgetest.Reply { return w.Post([]string{"/buy", "/queue"}[i], "") })
		for _, reply := range replies {
			reply.Want(503).After(5 * time.Second)
		}
		w.Post("/buy", "").Want(503).After(0)
		w.Post("/queue", "").Want(503).After(0)
		close(hung)
		time.Sleep(time.Minute)
		w.WantCalls(shop, 1)

		w.Stop()
		w.Boot()
		w.Post("/buy", "").Want(200)
		w.Post("/buy", "").Want(410)
		w.Post("/queue", "").Want(202)
	})
}

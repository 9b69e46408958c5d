package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
)

// crash kills processes under load. With Redis there are three nodes, and the
// victim is the one that delivers, any of them, or Redis itself.
func crash(s *environment, shared bool) (err error) {
	var book orderBook
	var redis *server
	var leader atomic.Int64
	nodes := make([]*server, 1)
	zone := "queue_zone orders upstream=shop key=$arg_sku;"
	if shared {
		redis, zone, err = s.redis()
		if err != nil {
			return err
		}
		nodes = make([]*server, 3)
		zone += "queue_zone orders upstream=shop key=$arg_sku store=r;"
	}
	for i := range nodes {
		origin, err := s.origin(func(call *fasthttp.RequestCtx) {
			id, _ := strconv.Atoi(string(call.PostBody()))
			book.deliver(id, string(call.Request.Header.Peek("Idempotency-Key")))
			leader.Store(int64(i))
			time.Sleep(time.Millisecond)
		})
		if err != nil {
			return err
		}
		nodes[i], err = s.edge(origin, zone, "")
		if err != nil {
			return err
		}
	}

	var over atomic.Bool
	var load sync.WaitGroup
	load.Go(func() { s.runClients(32, func(client int) bool { return book.shop(nodes, client, &over) }) })
	random := rand.New(rand.NewPCG(*seed, 0))
	victims := map[string]int{}
	for i := 0; i < *kills && err == nil; i++ {
		role := "delivering node"
		victim := random.IntN(4)
		if !shared || victim == 0 {
			before := book.calls()
			s.until(func() bool { return book.calls() > before+1 })
		}
		time.Sleep(time.Duration(50+random.IntN(400)) * time.Millisecond)
		switch {
		case !shared || victim == 0:
			err = nodes[leader.Load()].crash()
		case victim == 1:
			role = "Redis"
			err = redis.crash()
		default:
			role = "any node"
			err = nodes[random.IntN(len(nodes))].crash()
		}
		victims[role]++
		err = errors.Join(err, s.ctx.Err())
	}
	over.Store(true)
	load.Wait()
	s.until(func() bool { return book.undelivered() == 0 })
	fmt.Println("killed:", victims)
	return errors.Join(err, book.audit())
}

const products = 16

// order is one request. Its moments are ticks of the book.
type order struct {
	sku            int
	sent, accepted int // the latter is 0 if it never got its 202
	key            string
	deliveries     int
}

// orderBook is what the clients and the origin saw.
type orderBook struct {
	mu          sync.Mutex
	tick        int
	orders      []*order
	delivered   []*order
	changedKeys int
}

// shop places one order. Half of the clients bring a key, and repeat the order until they get a ticket.
func (b *orderBook) shop(nodes []*server, client int, over *atomic.Bool) bool {
	b.mu.Lock()
	b.tick++
	o := &order{sku: client % products, sent: b.tick}
	id := strconv.Itoa(len(b.orders))
	key := ""
	if client >= products {
		key = "order-" + id
	}
	b.orders = append(b.orders, o)
	o.key = key
	b.mu.Unlock()
	for again := true; again; again = key != "" && o.accepted == 0 && !over.Load() {
		status, _ := nodes[rand.IntN(len(nodes))].send("/?sku="+strconv.Itoa(o.sku), id, key)
		if status == http.StatusAccepted {
			b.mu.Lock()
			b.tick++
			o.accepted = b.tick
			b.mu.Unlock()
		}
		time.Sleep(20 * time.Millisecond)
	}
	return !over.Load()
}

func (b *orderBook) deliver(id int, key string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	o := b.orders[id]
	if key == "" || o.key != "" && o.key != key {
		b.changedKeys++
	}
	b.delivered = append(b.delivered, o)
	o.key = key
	o.deliveries++
}

func (b *orderBook) calls() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.delivered)
}

func (b *orderBook) undelivered() (n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, o := range b.orders {
		if o.accepted > 0 && o.deliveries == 0 {
			n++
		}
	}
	return n
}

// audit counts a call as out of order, even a repeat, if an order that was sent after its 202 came before it.
func (b *orderBook) audit() error {
	lost := b.undelivered()
	b.mu.Lock()
	defer b.mu.Unlock()
	var accepted, repeats, disordered int
	for _, o := range b.orders {
		accepted += min(o.accepted, 1)
		repeats += max(o.deliveries-1, 0)
	}
	var latest [products]int
	for _, o := range b.delivered {
		latest[o.sku] = max(latest[o.sku], o.sent)
		if o.accepted > 0 && o.accepted < latest[o.sku] {
			disordered++
		}
	}
	fmt.Printf("%d orders got a 202: %d were lost, %d calls came out of order, %d were repeats, %d had another key\n",
		accepted, lost, disordered, repeats, b.changedKeys)
	if accepted == 0 || lost+disordered+b.changedKeys > 0 {
		return errors.New("a promise is broken")
	}
	return nil
}

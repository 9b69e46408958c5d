package queue_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/internal/testkit/edgetest"
)

const writeBehind = `location = /result { queue_result q; }
	location / { limit stock; fallback @later; fallback_on non_idempotent; proxy_pass http://shop; }
	location @later { enqueue q; }`

func TestStockFollowsTheOrder(t *testing.T) {
	onBothStores(t, func(s *sale) {
		s.start("size=1", "", "limit_zone stock:1m total max=2 STORE;", "limit stock;"+locations)
		rejected := s.order("/?status=409", "1", "Idempotency-Key: k")
		s.order("/?status=409", "1", "Idempotency-Key: k")
		s.post("/", "refused").Want(503)
		s.post("/", "refused").Want(503)
		s.Stop()
		s.open()
		s.boot()
		s.result(rejected).Want(409)
		s.result(s.order("/", "2")).Want(200)
		last := s.order("/", "3", "Idempotency-Key: last")
		s.result(last).Want(200)
		s.post("/", "4").Want(429)
		s.want("a repeat after the last unit", s.order("/", "3", "Idempotency-Key: last").Ticket, last.Ticket)
		s.want("the orders", s.served(), "2 3")
	})
}

func TestRejectedStockComesBackThoughNobodyAsks(t *testing.T) {
	onBothStores(t, func(s *sale) {
		s.open()
		s.start("", "", "limit_zone stock:1m total max=1 STORE;", "limit stock;"+locations)
		s.order("/?status=422", "1")
		s.until("the unit is for sale again", func() bool { return s.post("/", "2").Status == 202 })
	})
}

func TestFallbackCarriesTheKeyOfTheDirectCall(t *testing.T) {
	for _, zone := range []string{"", "client=$remote_addr"} {
		for _, header := range []string{"Accept: */*", "Idempotency-Key: k"} {
			embedded(t, func(s *sale) {
				s.open()
				s.setMood(503)
				s.start(zone, "", "limit_zone stock:1m total max=2;", writeBehind)
				p := s.read(s.post("/", "1", header).With("Edge-Fallback", "@later; reason=http_503"))
				s.setMood(0)
				s.result(p).Want(200, "1")
				calls := s.seen()
				direct := calls[0].Header.Get("Idempotency-Key")
				s.want("it has a key", direct != "", true)
				s.want("the queued key", calls[len(calls)-1].Header.Get("Idempotency-Key"), direct)
				if header[0] == 'I' {
					s.want("a repeat, with the shop well", s.order("/", "1", header).Ticket, p.Ticket)
				}
				s.post("/", "2").Want(200)
				s.post("/", "3").Want(429)
			})
		}
	}
}

func TestRefusedFallbackTakesNoStock(t *testing.T) {
	onBothStores(t, func(s *sale) {
		s.start("size=1", "", "limit_zone stock:1m total max=2 STORE;", writeBehind)
		p := s.order("/", "1")
		s.post("/", "refused").Want(503)
		s.open()
		s.result(p).Want(200)
		s.post("/", "2").Want(200)
		s.post("/", "3").Want(429)
	})
}

func TestOperatorRetriesAndDrops(t *testing.T) {
	onBothStores(t, func(s *sale) {
		s.open()
		s.setMood(401)
		s.start("key=$arg_sku", "", "limit_zone stock:1m total max=2 STORE;", "limit stock;"+locations)
		a := s.order("/buy?sku=a&card=secret", "a")
		b := s.order("/buy?sku=b", "b")
		s.until("both are parked", func() bool { return s.status().Parked == 2 })
		s.post("/", "c").Want(429)
		parked, err := s.queue().Parked(s.Context(), 9)
		s.Must(err)
		first := parked[0]
		if first.Key != "a" { // they came in one millisecond
			first = parked[1]
		}
		s.want("the first", first, registry.ParkedRequest{
			ID: first.ID, Key: "a", Method: "POST", Path: "/buy", Enqueued: first.Enqueued, Tries: 1, Cause: "401",
		})

		s.setMood(0)
		s.moved(1)(s.queue().Retry(s.Context(), registry.Selection{ID: first.ID}))
		s.result(a).Want(200, "a")
		s.moved(0)(s.queue().Drop(s.Context(), registry.Selection{Key: "a"}))
		s.moved(1)(s.queue().Drop(s.Context(), registry.Selection{}))
		s.result(b).Want(410).With("Edge-Queue", "dropped")
		s.result(s.order("/", "c")).Want(200)
	})
}

func TestDropOfTheWaitingLeavesThoseInDelivery(t *testing.T) {
	onBothStores(t, func(s *sale) {
		s.open()
		s.start("key=$arg_sku", "", "", locations)
		for _, sku := range "aaaabbbcc" {
			s.order("/hold?sku="+string(sku), "x")
		}
		s.untilCalls(3)
		time.Sleep(5 * time.Millisecond)
		status := s.status()
		s.want("the status", [4]int64{
			status.Depth, status.Keys, int64(status.InFlight), int64(min(status.Age, 1)),
		}, [4]int64{9, 3, 3, 1})
		s.moved(2)(s.queue().Drop(s.Context(), registry.Selection{Key: "b", Waiting: true}))
		s.moved(0)(s.queue().Drop(s.Context(), registry.Selection{Key: "bb", Waiting: true}))
		s.moved(4)(s.queue().Drop(s.Context(), registry.Selection{Waiting: true}))
		s.want("the depth", s.status().Depth, int64(3))
	})
}

func (s *sale) moved(want int) func(int, error) {
	return func(n int, err error) {
		s.Helper()
		s.Must(err)
		s.want("the requests moved", n, want)
	}
}

func TestShedOrderStillPassesItsAccessRulesAndTakesStock(t *testing.T) {
	embedded(t, func(s *sale) {
		s.start("", "", "limit_zone once:1m fixed max=1 window=1h; limit_zone stock:1m total max=2;", `
			location / { limit once; limit stock; deny 127.0.0.2; fallback @later; fallback_on limit error;
			proxy_pass http://shop; }
			location @later { enqueue q; }`)
		s.order("/", "1")
		s.Do(edgetest.Request{Line: "POST /", From: "127.0.0.2"}).Want(429)
		s.order("/", "2")
		s.post("/", "3").Want(429)
		s.want("the depth", s.status().Depth, int64(2))
	})
}

func TestDropEmptiesLongAndManyLines(t *testing.T) {
	embedded(t, func(s *sale) {
		s.start("key=$arg_sku", "", "", locations)
		s.queue().Pause(true)
		edgetest.Together(900, func(i int) edgetest.Reply { return s.post("/?sku="+strconv.Itoa(max(i, 600)), "x") })
		s.moved(900)(s.queue().Drop(s.Context(), registry.Selection{Waiting: true}))
		s.want("the keys", s.status().Keys, int64(0))
	})
}

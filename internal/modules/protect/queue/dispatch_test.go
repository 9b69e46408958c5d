package queue_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
)

func TestKeysTakeTurnsAndKeepTheirOrder(t *testing.T) {
	onBothStores(t, func(s *sale) {
		s.open()
		s.start("key=$arg_sku", "bulkhead max=1;", "", locations)
		s.queue().Pause(true)
		var last progress
		for _, name := range strings.Fields("b1 b2 c1 c2 a1 a2 a3 a4") {
			last = s.order("/?sku="+name[:1], name)
		}
		s.want("the calls while paused", len(s.seen()), 0)
		s.queue().Pause(false)
		s.result(last).Want(200)
		s.untilCalls(8)
		s.want("the first round", s.served()[:8], "a1 b1 c1")
		latest := map[byte]byte{'a': '0', 'b': '0', 'c': '0'}
		for _, c := range s.seen() {
			latest[c.body[0]]++
			s.want("the next of "+c.body[:1], c.body[1], latest[c.body[0]])
		}
	})
}

func TestParallelBoundsTheCallsOfAKey(t *testing.T) {
	embedded(t, func(s *sale) {
		s.open()
		s.start("parallel=3", "", "", locations)
		var last progress
		for range 9 {
			last = s.order("/?delay=1s", "x")
		}
		s.result(last).Want(200).After(3 * time.Second)
		s.want("the most at once", s.mostAtOnce(), 3)
	})
}

func TestManyKeysAreDeliveredTogetherWithinABound(t *testing.T) {
	embedded(t, func(s *sale) {
		s.open()
		s.start("key=$arg_sku", "", "", locations)
		edgetest.Together(600, func(i int) edgetest.Reply {
			return s.post("/?delay=1s&sku="+strconv.Itoa(i), "x").Want(202)
		})
		time.Sleep(3*time.Second + time.Millisecond)
		s.want("the depth", s.status().Depth, int64(0))
		s.want("the most at once", s.mostAtOnce(), 256)
	})
}

func TestRetriesBackOffAndCarryOneKey(t *testing.T) {
	embedded(t, func(s *sale) {
		s.open()
		s.setMood(503)
		s.start("", "", "", locations)
		p := s.order("/", "x")
		s.untilCalls(7)
		s.setMood(0)
		s.result(p).Want(200)
		var gaps []time.Duration
		for i, c := range s.seen()[1:] {
			gaps = append(gaps, c.at.Sub(s.seen()[i].at))
			s.want("the key", c.Header.Get("Idempotency-Key"), s.seen()[0].Header.Get("Idempotency-Key"))
		}
		s.want("the gaps", fmt.Sprint(gaps), "[100ms 200ms 400ms 800ms 1.6s 2s 2s]")
	})
}

func TestOutageUsesNoTries(t *testing.T) {
	for _, status := range []int{0, 429, 500, 502, 503, 504} {
		for _, zone := range []string{"", "key=$arg_sku", "parallel=2"} {
			embedded(t, func(s *sale) {
				s.setMood(status)
				if status != 0 {
					s.open()
				}
				s.start("tries=2 "+zone, "", "", locations)
				for i := range 6 {
					s.order("/?sku="+strconv.Itoa(i%2), strconv.Itoa(i))
				}
				time.Sleep(2 * time.Minute)
				s.setMood(0)
				if status == 0 {
					s.open()
				}
				time.Sleep(5 * time.Second)
				s.want(fmt.Sprint("the orders served after ", status, zone), len(strings.Fields(s.served())), 6)
				if zone == "" {
					s.want("their order", s.served(), "0 1 2 3 4 5")
				}
			})
		}
	}
}

func TestOutageOfManyKeysIsProbedGently(t *testing.T) {
	embedded(t, func(s *sale) {
		s.open()
		s.setMood(503)
		s.start("key=$arg_sku", "", "", locations)
		edgetest.Together(300, func(i int) edgetest.Reply { return s.post("/?sku="+strconv.Itoa(i), "x") })
		time.Sleep(time.Second)
		before := len(s.seen())
		time.Sleep(10 * time.Second)
		s.want("at most ten calls a second", len(s.seen())-before <= 101, true)
		s.setMood(0)
		time.Sleep(2200 * time.Millisecond)
		s.want("the depth", s.status().Depth, int64(0))
	})
}

func TestPoisonIsParkedOnceTheUpstreamIsSeenToWork(t *testing.T) {
	for name, prove := range map[string]func(*sale){
		"by another key":      func(s *sale) { s.order("/?sku=b", "good") },
		"by the next in line": func(s *sale) { s.order("/?sku=a", "good") },
		"by live traffic": func(s *sale) {
			for range 50 {
				s.Get("/live").Want(200)
				time.Sleep(100 * time.Millisecond)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			embedded(t, func(s *sale) {
				s.open()
				s.start("key=$arg_sku tries=4", "", "", "location /live { proxy_pass http://shop; }"+locations)
				poison := s.order("/buy?sku=a&status=500", "poison")
				time.Sleep(time.Minute)
				s.want("the state of a lone failure", s.read(s.Get(poison.Result)).State, "queued")
				prove(s)
				time.Sleep(10 * time.Second)
				s.want("its state", s.read(s.Get(poison.Result)).State, "parked")
				s.want("the depth", s.status().Depth, int64(0))
				s.WantLogged(`queue "q" parks request`)
			})
		})
	}
}

func TestPoisonGetsExactlyItsTries(t *testing.T) {
	embedded(t, func(s *sale) {
		s.open()
		s.start("key=$arg_sku tries=3", "", "", locations)
		s.order("/?sku=a&status=503", "poison")
		for range 100 {
			s.order("/?sku=b", "good")
			time.Sleep(20 * time.Millisecond)
		}
		s.want("the failed calls", len(s.seen())-100, 3)
		s.want("the parked", s.status().Parked, int64(1))
	})
}

func TestRunOfPoisonDoesNotBlockItsKey(t *testing.T) {
	embedded(t, func(s *sale) {
		s.open()
		s.start("tries=2", "", "", locations)
		for range 3 {
			s.order("/?status=500", "poison")
		}
		for i := range 5 {
			s.order("/", strconv.Itoa(i))
		}
		time.Sleep(time.Minute)
		s.want("the orders", s.served(), "0 1 2 3 4")
		s.want("the parked", s.status().Parked, int64(3))
	})
}

func TestUpstreamsLimitSetsThePace(t *testing.T) {
	for _, algorithm := range []string{"leaky rate=10r/s capacity=1000", "token rate=10r/s capacity=1"} {
		embedded(t, func(s *sale) {
			s.open()
			s.start("key=$arg_sku tries=1", "limit bank;", "limit_zone bank:1m "+algorithm+";",
				"location /pay { priority critical; proxy_pass http://shop; }"+locations)
			edgetest.Together(40, func(i int) edgetest.Reply { return s.post("/?sku="+strconv.Itoa(i%20), "x") })
			time.Sleep(2050 * time.Millisecond)
			s.want("the calls", len(s.seen()), 21)
			if algorithm[0] == 'l' {
				s.want("a live call waits for one delivery at most",
					s.Get("/pay").Want(200).Took <= 150*time.Millisecond, true)
			}
			time.Sleep(2 * time.Second)
			s.want("the depth", s.status().Depth, int64(0))
		})
	}
}

func TestBacklogLeavesRoomForCriticalTraffic(t *testing.T) {
	for guards, most := range map[string]time.Duration{
		"bulkhead max=4;": 0, "bulkhead max=4 queue=2 wait=5s;": 500 * time.Millisecond,
	} {
		embedded(t, func(s *sale) {
			s.open()
			s.start("parallel=100", guards, "",
				"location /pay { priority critical; proxy_pass http://shop; }"+locations)
			edgetest.Together(30, func(int) edgetest.Reply { return s.post("/?delay=1s", "x") })
			time.Sleep(1500 * time.Millisecond)
			s.Get("/pay").Want(200).After(most)
			time.Sleep(9 * time.Second)
			s.want("the depth", s.status().Depth, int64(0))
			s.want("the most at once", s.mostAtOnce(), 4)
		})
	}
}

func TestOpenBreakerHoldsDeliveries(t *testing.T) {
	embedded(t, func(s *sale) {
		s.open()
		s.setMood(502)
		s.start("tries=1", "breaker min=2 open=1m probes=1;", "", locations)
		p := s.order("/", "x")
		time.Sleep(50 * time.Second)
		s.want("the calls", len(s.seen()), 2)
		s.setMood(0)
		s.result(p).Want(200)
	})
}

func TestReloadNeitherRepeatsNorAwaitsACall(t *testing.T) {
	onBothStores(t, func(s *sale) {
		s.open()
		s.start("key=$arg_sku", "", "", locations)
		held := s.order("/hold?sku=a", "a1")
		behind := s.order("/?sku=a", "a2")
		s.untilCalls(1)
		waiter := s.Later(behind.Result + "&wait=30s")
		s.configure("key=$arg_sku", "", "", `location ~ ^/$ { enqueue q; } location = /result { queue_result q; }`)
		for range 3 {
			s.Must(s.Server.Reload())
		}
		s.result(s.order("/?sku=b", "b1")).Want(200)
		s.hold <- struct{}{}
		s.result(held).Want(200, "a1")
		waiter().Want(200, "a2")
		s.want("the orders", s.served(), "a1 b1 a2")
	})
}

func TestBacklogOutlivesARestartAndTheZonesRemoval(t *testing.T) {
	onBothStores(t, func(s *sale) {
		s.start("", "", "", locations)
		s.order("/", "1")
		p := s.order("/", "2", "Idempotency-Key: k")
		s.Configure("", "")
		s.Must(s.Server.Reload())
		s.until("the log tells", func() bool {
			return strings.Contains(s.Logged(), `queue "q" stops here with 2 requests`)
		})
		s.Stop()
		s.open()
		s.start("", "", "", locations)
		s.want("a repeat", s.order("/", "2", "Idempotency-Key: k").Ticket, p.Ticket)
		s.result(p).Want(200)
		s.want("the orders", s.served(), "1 2")
	})
}

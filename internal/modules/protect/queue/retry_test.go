package queue_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/internal/testkit/redistest"
)

func TestABacklogOutlastsAnswersThatProcessNothing(t *testing.T) {
	for _, status := range []int{307, 308, 404, 408, 421, 425} {
		for _, zone := range []string{"", "key=$arg_sku"} {
			t.Run(strconv.Itoa(status)+zone, func(t *testing.T) {
				embedded(t, func(s *sale) {
					s.start(zone, "", "", "location /live { proxy_pass http://shop; }"+locations)
					for i := range 6 {
						s.order("/?sku="+strconv.Itoa(i), strconv.Itoa(i))
					}
					s.setMood(status)
					s.open()
					time.Sleep(20 * time.Second)
					for range 60 {
						s.Get("/live")
						time.Sleep(time.Second + time.Millisecond)
					}
					s.WantLogged("got " + strconv.Itoa(status))
					s.setMood(0)
					time.Sleep(5 * time.Second)
					s.want("the orders", len(strings.Fields(s.served())), 6)
					if zone == "" {
						s.want("their order", s.served(), "0 1 2 3 4 5")
					}
				})
			})
		}
	}
}

func TestA404IsAResultWhenItIsTheOrdersOwn(t *testing.T) {
	embedded(t, func(s *sale) {
		s.open()
		s.start("", "", twoUnits, "location /buy { limit stock; enqueue q; }"+locations)
		s.result(s.order("/buy?status=404", "alone")).Want(404, "alone").After(3280 * time.Millisecond)
		s.queue().Pause(true)
		var gone []progress
		for range 4 {
			gone = append(gone, s.order("/?status=404", "gone"))
			s.order("/", "good")
		}
		s.queue().Pause(false)
		time.Sleep(2 * time.Second)
		s.want("the depth", s.status().Depth, int64(0))
		for _, p := range gone {
			s.result(p).Want(404, "gone")
		}
		s.order("/buy", "1")
		s.order("/buy", "2")
	})
}

func TestNoOrderEndsOnA404FromOneServerOfTwo(t *testing.T) {
	embedded(t, func(s *sale) {
		s.open()
		s.Origin("82", http.NotFound)
		s.start("key=$arg_sku", "server 127.0.0.1:82;", "", locations)
		for i := range 40 {
			s.order("/?sku="+strconv.Itoa(i%2), "x")
		}
		time.Sleep(time.Minute)
		s.want("the orders", len(strings.Fields(s.served())), 40)
	})
}

func TestAPoisonOrderIsParkedAfterAnOutageHasUsedEverybodysTries(t *testing.T) {
	embedded(t, func(s *sale) {
		s.open()
		s.setMood(502)
		s.start("tries=2", "", "", locations)
		s.order("/?status=500", "bad")
		good := s.order("/", "good")
		time.Sleep(time.Minute)
		s.setMood(0)
		s.result(good).Want(200)
	})
}

func TestAMissingRouteParksItsOrdersInTheEnd(t *testing.T) {
	embedded(t, func(s *sale) {
		s.open()
		s.start("", "", "", locations)
		for range 100 {
			s.order("/?status=404", "gone")
		}
		last := s.order("/", "good")
		time.Sleep(5*time.Minute - time.Second)
		s.want("the depth", s.status().Depth, int64(101))
		s.result(last).Want(200)
		s.want("the parked", s.status().Parked, int64(100))
	})
}

func TestAnOrderThatTheShopCannotAnswerIsParkedOnAQuietSite(t *testing.T) {
	for _, target := range []string{"/drop", "/?delay=5s", "/?status=502", "/?status=504", "/?status=308"} {
		for _, guards := range []string{"", "breaker min=3 window=1m;"} {
			t.Run(target+guards, func(t *testing.T) {
				embedded(t, func(s *sale) {
					s.open()
					s.start("", guards, "", "proxy_read_timeout 1s;"+locations)
					bad := s.order(target, "")
					good := s.order("/", "good")
					time.Sleep(30 * time.Minute)
					s.Get(good.Result).Want(200, "good")
					s.want("the bad one", s.read(s.Get(bad.Result)).State, "parked")
				})
			})
		}
	}
}

func TestDoubtAboutADeliveryOutlastsARestart(t *testing.T) {
	for first, left := range map[string]int{"/?delay=0s": 1, "/?Retry-After=1": 2} {
		t.Run(first, func(t *testing.T) {
			onBothStores(t, func(s *sale) {
				s.open()
				s.setMood(503)
				s.start("", "", twoUnits, "limit stock;"+locations)
				p := s.order(first, "x")
				s.untilCalls(1)
				s.queue().Pause(true)
				s.until("the call has ended", func() bool { return s.status().InFlight == 0 })
				s.Stop()
				s.setMood(409)
				s.boot()
				s.result(p).Want(409)
				s.wantLeft(left)
			})
		})
	}
}

func TestAQueueWorksWithoutChannels(t *testing.T) {
	t.Parallel()
	s := newSale(edgetest.New(t), redistest.Start(t))
	s.store.Command("acl", "setuser", "default", "resetchannels")
	s.open()
	s.start("", "", twoUnits, "limit stock;"+locations)
	s.result(s.order("/", "1")).Want(200)
	s.wantLeft(1)
}

func TestAScriptThatFailsAfterItsWritesKeepsTheStock(t *testing.T) {
	t.Parallel()
	s := newSale(edgetest.New(t), redistest.Start(t))
	s.start("", "", "limit_zone stock:1m total max=1;", "limit stock;"+locations)
	s.store.Command("acl", "setuser", "default", "-del", "-xrange")
	s.post("/", "1", key).Want(503)
	s.store.Command("acl", "setuser", "default", "+@all")
	s.open()
	s.untilCalls(1)
	s.post("/", "2").Want(429)
}

package queue_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
)

// shedding refuses every request before the room and the stock have seen it.
const (
	shut     = "limit_zone shut:1m fixed max=1 window=1h;"
	shedding = "limit shut cost=2; proxy_pass http://shop;"
	later    = "location @later { enqueue q; } location = /result { queue_result q; }"
)

var detours = map[string]struct{ method, by string }{
	"a write's fallback": {"POST", "fallback_on limit; fallback @later;"},
	"a read's fallback":  {"GET", "fallback_on limit; fallback @later;"},
	"an error page":      {"POST", "error_page 429 = @later;"},
}

// onEachDetour starts a shop whose orders all reach the queue by a detour. The rule stands in the location, and then
// in the server.
func onEachDetour(t *testing.T, zone, rule string, test func(s *sale, order func(header ...string) edgetest.Reply)) {
	for name, d := range detours {
		for level, rules := range map[string][2]string{"location": {"", rule}, "server": {rule, ""}} {
			t.Run(name+" in a "+level, func(t *testing.T) {
				embedded(t, func(s *sale) {
					s.start("", "", shut+zone, rules[0]+later+"location / {"+rules[1]+shedding+d.by+"}")
					test(s, func(header ...string) edgetest.Reply {
						return s.Do(edgetest.Request{Line: d.method + " /", Header: header})
					})
				})
			})
		}
	}
}

func TestNoDetourGetsRoundTheStock(t *testing.T) {
	onEachDetour(t, "limit_zone stock:1m total max=2;", "limit stock;",
		func(s *sale, order func(...string) edgetest.Reply) {
			order().Want(202)
			order().Want(202)
			order().Want(429)
			s.want("the depth", s.status().Depth, int64(2))
		})
}

func TestNoDetourGetsRoundTheRoom(t *testing.T) {
	onEachDetour(t, "waiting_room_zone sale active=1;", "waiting_room sale;",
		func(s *sale, order func(...string) edgetest.Reply) {
			cookie, _, _ := strings.Cut(order().Want(202).Header.Get("Set-Cookie"), ";")
			order().Want(503).With("Refresh", "1")
			order("Cookie: " + cookie).Want(202)
			s.want("the depth", s.status().Depth, int64(2))
		})
}

func TestDetourMeetsNoRoomThatItsLocationLacks(t *testing.T) {
	embedded(t, func(s *sale) {
		const detour = shedding + "fallback_on limit; fallback @later;"
		s.start("", "", shut+"waiting_room_zone sale active=1;", "waiting_room sale;"+later+
			"location / {"+detour+"} location /pay { priority critical;"+detour+
			"} location /open { waiting_room off;"+detour+"}")
		s.post("/", "takes the seat").Want(202)
		s.post("/", "waits").Want(503)
		s.post("/pay", "1").Want(202)
		s.post("/open", "2").Want(202)
	})
}

func TestOrderThatIsNotStoredTakesNoStock(t *testing.T) {
	embedded(t, func(s *sale) {
		s.start("size=$arg_size", "", "limit_zone stock:1m total max=1;", "limit stock;"+locations)
		s.Do(edgetest.Request{
			Raw: "POST /?size=1 HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nhalf", Timeout: time.Second,
		}).Want(0)
		time.Sleep(time.Second)
		s.post("/?size=many", "1").Want(500)
		s.order("/?size=1", "2")
	})
}

func TestRejectionAfterAnUnansweredCallKeepsTheStock(t *testing.T) {
	for name, server := range map[string]string{"direct": writeBehind, "queued": "limit stock;" + locations} {
		t.Run(name, func(t *testing.T) {
			embedded(t, func(s *sale) {
				first := make(chan struct{}, 1)
				s.Origin("81", func(out http.ResponseWriter, _ *http.Request) {
					select {
					case first <- struct{}{}:
						time.Sleep(3 * time.Second) // and places the order
					default:
						out.WriteHeader(http.StatusUnprocessableEntity)
					}
				})
				s.start("", "", "limit_zone stock:1m total max=1;", "proxy_read_timeout 1s;"+server)
				s.result(s.order("/", "1")).Want(422)
				time.Sleep(5 * time.Second)
				s.post("/", "2").Want(429)
			})
		})
	}
}

func TestWholeBodyIsQueued(t *testing.T) {
	for name, server := range map[string]string{
		"unbuffered":   "proxy_request_buffering off;" + locations,
		"limit_except": "location / { limit_except GET { allow all; } enqueue q; } location = /result { queue_result q; }",
		"if":           "location / { if ($uri) { set $a 1; } enqueue q; } location = /result { queue_result q; }",
	} {
		t.Run(name, func(t *testing.T) {
			embedded(t, func(s *sale) {
				s.open()
				s.setMood(503)
				s.start("", "", "limit_zone stock:1m total max=1;", server)
				body := strings.Repeat("order", 20000)
				p := s.order("/", body)
				s.setMood(0)
				s.want("the length", len(s.result(p).Want(200).Body), len(body))
			})
		})
	}
}

package queue_test

import (
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/modules/protect/queue"
	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/internal/testkit/redistest"
)

const twoUnits = "limit_zone stock:1m total max=2 STORE;"

// wantLeft sells the rest of the stock.
func (s *sale) wantLeft(units int) {
	s.Helper()
	s.setMood(0)
	sold := 0
	for sold <= units && s.post("/", "rest").Status != 429 {
		sold++
	}
	s.want("the units left", sold, units)
}

func TestARepeatOfADirectOrderGetsItsAnswer(t *testing.T) {
	for status, left := range map[string]int{"201": 1, "204": 1, "303": 1, "409": 2} {
		t.Run(status, func(t *testing.T) {
			onBothStores(t, func(s *sale) {
				s.open()
				s.start("", "", twoUnits,
					"add_header X-Added 1 always; gzip on; gzip_types *; gzip_min_length 1;"+writeBehind)
				target := "/?Set-Cookie=a%3D1&status=" + status
				const sender = "Authorization: Bearer ann"
				first := s.post(target, "x", key, sender, "Accept-Encoding: gzip")
				s.Stop()
				s.boot()
				s.post(target, "x", key, sender).Want(first.Status, strings.Repeat("x", min(len(first.Body), 1))).
					With("Set-Cookie", "a=1").With("X-Added", "1").With("Edge-Queue", "done")
				s.want("the calls", len(s.seen()), 1)
				s.wantLeft(left)
			})
		})
	}
}

func TestADirectOrderInDoubtIsSentAgainOnItsOwnUnit(t *testing.T) {
	onBothStores(t, func(s *sale) {
		s.open()
		s.start("", "", twoUnits, writeBehind)
		for _, status := range []int{500, 409, 429, 500, 200} {
			s.setMood(status)
			s.post("/", "x", key, "Cookie: session=a").Want(status)
		}
		s.post("/", "x", key, "Cookie: session=a").Want(200, "x")
		s.want("the calls", len(s.seen()), 5)
		s.want("their keys", s.keysSent(), 1)
		s.wantLeft(1)
	})
}

func TestAnOrderInDoubtKeepsItsUnitWhenItsRepeatIsQueuedAndRejected(t *testing.T) {
	onBothStores(t, func(s *sale) {
		s.open()
		s.start("", "", twoUnits, writeBehind)
		s.setMood(500)
		s.post("/", "x", key).Want(500)
		s.setMood(503)
		p := s.order("/", "x", key)
		s.setMood(422)
		s.result(p).Want(422)
		s.wantLeft(1)
	})
}

func TestARepeatOfAnOrderThatWasTurnedAwayTakesStockAgain(t *testing.T) {
	onBothStores(t, func(s *sale) {
		s.open()
		s.start("", "", twoUnits, writeBehind)
		s.setMood(429)
		s.post("/", "x", key).Want(429)
		s.wantLeft(2)
		s.post("/", "x", key).Want(429)
		s.want("the orders", s.served(), "rest rest")
	})
}

func TestARepeatWaitsForTheCallOfAClientThatLeft(t *testing.T) {
	embedded(t, func(s *sale) {
		s.open()
		s.start("", "", twoUnits, writeBehind)
		const target = "/?delay=30s"
		s.Do(edgetest.Request{Line: "POST " + target, Body: "x", Header: []string{key}, Timeout: time.Second}).Want(0)
		s.post(target, "x", key).Want(409).With("Retry-After", "1").After(20 * time.Second)
		s.post(target, "x", key).Want(200, "x").After(9 * time.Second)
		s.want("the calls", len(s.seen()), 1)
		s.wantLeft(1)
	})
}

func TestARepeatOnAnotherNodeWaitsForTheFirstCall(t *testing.T) {
	t.Parallel()
	shared := redistest.Start(t)
	a := newSale(edgetest.New(t), shared)
	b := newSale(edgetest.New(t), shared)
	b.origin = a.origin
	for _, s := range []*sale{a, b} {
		s.open()
		s.start("", "", twoUnits, writeBehind)
	}
	const longerThanALease = "/?delay=5s"
	for _, reply := range edgetest.Together(2, func(i int) edgetest.Reply {
		return []*sale{a, b}[i].post(longerThanALease, "x", key)
	}) {
		reply.Want(200, "x")
	}
	a.want("the calls", len(a.seen()), 1)
	a.wantLeft(1)
}

func TestADirectFormIsOneOrderOnlyIfItTakesStock(t *testing.T) {
	embedded(t, func(s *sale) {
		s.open()
		s.start("", "", twoUnits, writeBehind+"location /cart { fallback @later; proxy_pass http://shop; }")
		for _, target := range []string{"/cart", "/cart", "/", "/"} {
			s.submit("", target, "Cookie: session=a").Want(200, "sku=tv")
		}
		s.want("the calls", len(s.seen()), 3)
		time.Sleep(5 * time.Second)
		s.submit("", "/", "Cookie: session=a").Want(200)
		s.wantLeft(0)
	})
}

func TestAPageMayBearAnOrdersKey(t *testing.T) {
	embedded(t, func(s *sale) {
		s.open()
		s.start("", "", "", "fallback @later; location / { proxy_pass http://shop; }"+later)
		s.post("/", "x", key).Want(200)
		s.Get("/status", key).Want(200)
		s.Get("/status", key).Want(200)
		s.want("the calls", len(s.seen()), 3)
	})
}

func TestALongDirectAnswerIsRepeatedWithoutItsBody(t *testing.T) {
	embedded(t, func(s *sale) {
		s.open()
		s.start("", "", twoUnits, "client_max_body_size 2m;"+writeBehind)
		body := strings.Repeat("x", 1<<20+1)
		s.want("the first's length", len(s.post("/?status=201", body, key).Body), len(body))
		s.post("/?status=201", body, key).Want(201, "")
	})
}

func TestAnOrderGoesDirectlyWhileTheQueuesStoreIsAway(t *testing.T) {
	t.Parallel()
	s := newSale(edgetest.New(t), redistest.Start(t))
	s.open()
	s.start("", "", "limit_zone stock:1m total max=2;", writeBehind)
	s.store.Kill()
	s.post("/", "x", key).Want(200, "x")
	s.wantLeft(1)
}

func TestARepeatIsKnownOnEveryWayToTheShop(t *testing.T) {
	for name, location := range map[string]string{
		"without a queue":               "proxy_pass http://shop;",
		"by error_page":                 "proxy_pass http://shop; error_page 502 = @later;",
		"by try_files":                  "try_files /none @shop;",
		"by try_files, without a queue": "try_files /none @plain;",
	} {
		t.Run(name, func(t *testing.T) {
			onBothStores(t, func(s *sale) {
				s.open()
				s.start("", "", twoUnits, "location / { limit stock; "+location+` }
location @shop { proxy_pass http://shop; fallback @later; } location @plain { proxy_pass http://shop; }`+later)
				s.post("/", "ann", key, "Cookie: session=ann").Want(200)
				s.post("/", "other", key, "Cookie: session=ann").Want(422)
				for range 3 {
					s.post("/", "bob", key, "Cookie: session=bob").Want(200, "bob")
				}
				s.want("the orders", s.served(), "ann bob")
				s.wantLeft(0)
			})
		})
	}
}

func TestWithoutAQueueEachCallInDoubtHasItsOwnUnit(t *testing.T) {
	embedded(t, func(s *sale) {
		s.open()
		s.Start("limit_zone stock:1m total max=2;", "location / { limit stock; proxy_pass http://127.0.0.1:81; }")
		s.post("/?status=500", "x", key, "Cookie: session=a").Want(500)
		s.post("/?status=500", "x", key, "Cookie: session=a").Want(500)
		s.post("/?status=500", "x", key, "Cookie: session=a").Want(429)
		s.want("the key", s.seen()[1].Header.Get("Idempotency-Key"), "k")
	})
}

func TestWithoutAQueueOnlyASendersOwnWriteIsARepeat(t *testing.T) {
	const sender = "Authorization: Bearer app"
	for name, c := range map[string]struct {
		limit, line   string
		first, second string
	}{
		"another buyer":  {"stock", "POST /", sender + "\r\nX-Buyer: ann", sender + "\r\nX-Buyer: bob"},
		"no credentials": {"all", "POST /", "DNT: 1", "DNT: 1"},
		"only a product": {"all", "POST /", "X-Buyer: tv", "X-Buyer: tv"},
		"a dry run":      {"all dry_run", "POST /", sender, sender},
		"a read":         {"all", "GET /", sender, sender},
		"a subrequest":   {"all", "POST /cart", sender, sender},
	} {
		t.Run(name, func(t *testing.T) {
			embedded(t, func(s *sale) {
				s.open()
				s.Start("limit_zone stock:1m key=$http_x_buyer total max=1; limit_zone all:1m total max=9;",
					"location / { limit "+c.limit+`; proxy_pass http://127.0.0.1:81; }
location /cart { content_by_lua_block { ngx.exit(ngx.location.capture("/", { method = ngx.HTTP_POST }).status) } }`)
				for _, header := range []string{c.first, c.second} {
					s.Do(edgetest.Request{Line: c.line, Header: []string{key, header}}).Want(200)
				}
				s.want("the calls", len(s.seen()), 2)
			})
		})
	}
}

func TestARepeatIsKnownBehindTryFilesWhereThereIsNoQueueZone(t *testing.T) {
	embedded(t, func(s *sale) {
		s.open()
		s.Start("limit_zone stock:1m total max=1;",
			"location @shop { proxy_pass http://127.0.0.1:81; } location / { limit stock; try_files /none @shop; }")
		s.post("/", "x", key, "Cookie: session=a").Want(200, "x")
		s.post("/", "x", key, "Cookie: session=a").Want(200, "x")
	})
}

func TestARepeatForAnotherProductPaysForThat(t *testing.T) {
	embedded(t, func(s *sale) {
		s.open()
		s.start("", "", "limit_zone stock:1m key=$http_x_sku total max=1;", writeBehind)
		s.post("/", "x", "X-Sku: phone").Want(200)
		s.setMood(500)
		s.post("/", "x", key, "X-Sku: tv").Want(500)
		s.setMood(0)
		s.post("/", "x", key, "X-Sku: phone").Want(429)
		s.post("/", "x", key, "X-Sku: tv").Want(200)
	})
}

func TestARepeatMayHaveTheSessionThatTheAnswerSet(t *testing.T) {
	for _, kind := range []string{key, "Accept: text/html"} {
		embedded(t, func(s *sale) {
			s.open()
			s.start("", "", twoUnits, writeBehind)
			for _, session := range []string{"old", "new", "old"} {
				s.post("/?Set-Cookie=session%3Dnew", "x", kind, "Cookie: session="+session).Want(200, "x")
			}
			s.want("the calls", len(s.seen()), 1)
		})
	}
}

func TestARepeatWithoutCredentialsGetsNoSession(t *testing.T) {
	embedded(t, func(s *sale) {
		s.open()
		s.start("", "", twoUnits, writeBehind)
		s.post("/?Set-Cookie=session%3Dann", "x", key).With("Set-Cookie", "session=ann")
		s.post("/?Set-Cookie=session%3Dann", "x", key).Want(200, "x").With("Set-Cookie", "")
	})
}

func TestDirectRecordsHaveABound(t *testing.T) {
	embedded(t, func(s *sale) {
		s.open()
		s.start("keep=1m", "", "", "location / { fallback @later; proxy_pass http://shop; }"+later)
		queue.FillRecords(s.loaded(), "q")
		s.post("/", "the last", key+"0").Want(200)
		for _, want := range []string{"", "done"} {
			s.post("/", "x", key)
			s.post("/", "x", key).Want(200).With("Edge-Queue", want)
			time.Sleep(time.Minute)
		}
		s.WantLogged("has 256 MB of direct orders")
	})
}

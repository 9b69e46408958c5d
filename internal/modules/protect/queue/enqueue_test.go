package queue_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/testkit/edgetest"
)

func TestTicketLeadsToTheAnswer(t *testing.T) {
	onBothStores(t, func(s *sale) {
		s.start("", "", "",
			`expires 1h; proxy_hide_header X-Internal; proxy_set_header X-Real-IP $remote_addr;`+locations)
		first := s.order("/buy?status=201&a=%20", "one", "Cookie: s=1", "X-Real-IP: forged", "Accept-Encoding: br")
		second := s.order("/buy", "two")
		s.want("the second", second, progress{second.Ticket, "queued", "/result?ticket=" + second.Ticket, 2})
		s.want("its position", s.read(s.Get(second.Result).With("Edge-Queue", "queued")).Position, 2)

		s.open()
		s.result(first, "Cookie: s=1").Want(201, "one").With("Edge-Queue", "done").With("Cache-Control", "no-store").
			With("Expires", "").
			With("X-Internal", "").With("Location", "http://shop.test/orders/1")
		s.result(second).Want(200, "two")
		sent := s.seen()[0]
		s.want("the call", sent.Method+" "+sent.Host+sent.RequestURI, "POST shop/buy?status=201&a=%20")
		s.want("its header", sent.Header.Get("Cookie")+sent.Header.Get("X-Real-IP")+sent.Header.Get("Accept-Encoding"),
			"s=1127.0.0.1")
		for _, ticket := range []string{"", "1", strings.Repeat("A", 22), first.Ticket + "A"} {
			s.Get("/result?wait=9s&ticket="+ticket).Want(404).With("Edge-Queue", "unknown")
		}
		s.Get(first.Result + "&wait=soon").Want(400)
	})
}

func TestSizeCountsThoseInDelivery(t *testing.T) {
	onBothStores(t, func(s *sale) {
		s.open()
		s.start("key=$arg_sku size=$room max=3", "", `map $arg_sku $room { a 2; b 2; bad x; }`, locations)
		first := s.order("/hold?sku=a", "1")
		s.untilCalls(1)
		s.order("/?sku=a", "2")
		s.post("/?sku=a", "3").Want(503).With("Retry-After", "1")
		s.post("/?sku=unknown", "4").Want(503)
		s.post("/?sku=bad", "5").Want(500)
		s.post("/?sku="+strings.Repeat("x", 1025), "6").Want(400)
		s.order("/hold?sku=b", "7")
		s.post("/?sku=b", "8").Want(503)
		s.untilCalls(2)
		s.hold <- struct{}{}
		s.hold <- struct{}{}
		s.result(first).Want(200)
		s.order("/?sku=a", "9")
	})
}

func TestRepeatsGetTheSameTicket(t *testing.T) {
	onBothStores(t, func(s *sale) {
		s.open()
		s.start("size=1", "", "", locations)
		replies := edgetest.Together(8, func(int) edgetest.Reply { return s.post("/hold", "x", "Idempotency-Key: k") })
		first := s.read(replies[0])
		for _, reply := range replies {
			s.want("the ticket", s.read(reply).Ticket, first.Ticket)
		}
		s.hold <- struct{}{}
		s.result(first).Want(200)
		s.want("a late repeat", s.order("/hold", "x", "idempotency-key: k"),
			progress{first.Ticket, "done", first.Result, 0})
		s.want("the calls", len(s.seen()), 1)
		s.want("the key", s.seen()[0].Header.Get("Idempotency-Key"), "k")
	})
}

func TestKeysArePrivateToEachClient(t *testing.T) {
	onBothStores(t, func(s *sale) {
		s.open()
		s.start("client=$cookie_u", "", "", "proxy_pass_request_headers off;"+locations)
		ann := s.order("/", "ann", "Cookie: u=a", "Idempotency-Key: bc")
		s.want("her repeat", s.order("/", "ann", "Cookie: u=a", "Idempotency-Key: bc").Ticket, ann.Ticket)
		s.result(s.order("/", "bob", "Cookie: u=b", "Idempotency-Key: bc"), "Cookie: u=b").Want(200, "bob")
		s.result(s.order("/", "abe", "Cookie: u=ab", "Idempotency-Key: c"), "Cookie: u=ab").Want(200, "abe")
		keys := map[string]bool{"": true, "bc": true, "c": true}
		for _, c := range s.seen() {
			keys[c.Header.Get("Idempotency-Key")] = true
		}
		s.want("the different hashes", len(keys)-3, 3)
	})
}

func TestWaitEndsWithTheAnswerOrItsTime(t *testing.T) {
	embedded(t, func(s *sale) {
		s.open()
		s.start("keep=10m", "", "", "proxy_read_timeout 1h;"+locations)
		p := s.order("/?delay=90500ms", "x")
		s.Get(p.Result + "&wait=20s").Want(202).After(20 * time.Second)
		s.Do(edgetest.Request{Line: "GET " + p.Result + "&wait=1h", Timeout: time.Hour}).Want(202).After(time.Minute)
		s.result(p).Want(200, "x").After(10500 * time.Millisecond)
		time.Sleep(10*time.Minute - time.Second)
		s.Get(p.Result).Want(200)
		time.Sleep(time.Second)
		s.Get(p.Result).Want(404)
	})
}

func TestBrowserGetsAPageThatFollowsItsTicket(t *testing.T) {
	embedded(t, func(s *sale) {
		s.start("", "", "", locations+`location /far { enqueue q result=https://pay.test/r; }`)
		page := s.post("/", "x", "Accept: text/html,*/*").Want(303).With("Content-Type", "text/html; charset=utf-8")
		at := page.Header.Get("Location")
		s.want("it refreshes", strings.Contains(page.Body, `content="1; url=`+at+`&amp;wait=4s"`), true)
		page = s.Get(at, "Accept: text/html", "Accept-Language: zh-CN").Want(202)
		s.want("it is in Chinese", strings.Contains(page.Body, `排队位置 <strong id="position">1<`), true)
		s.want("it refreshes again", strings.Contains(page.Body, `url=`+strings.TrimPrefix(at, "/result")), true)
		far := s.order("/far", "x")
		s.want("result=", far.Result, "https://pay.test/r?ticket="+far.Ticket)
	})
}

func TestResultInheritsNoRefusal(t *testing.T) {
	embedded(t, func(s *sale) {
		s.open()
		s.start("", "", "limit_zone once:1m fixed max=1 window=1h;", "limit once;"+locations)
		p := s.order("/", "x")
		s.post("/", "x").Want(429)
		s.result(p).Want(200)
	})
}

func TestOversizedBodyIsNotQueued(t *testing.T) {
	onBothStores(t, func(s *sale) {
		s.open()
		s.start("", "", "", "client_max_body_size 100k; location /any { client_max_body_size 0; enqueue q; }"+locations)
		fits := strings.Repeat("\x00\xff", 50<<10)
		s.post("/", fits+"x").Want(413)
		s.Do(edgetest.Request{
			Raw: "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n19001\r\n" + fits + "x\r\n0\r\n\r\n",
		}).Want(413)
		s.post("/any", strings.Repeat("x", 8<<20+1)).Want(413)
		s.want("the depth", s.status().Depth, int64(0))
		s.result(s.order("/", fits)).Want(200, fits)
		s.want("the calls", len(s.seen()), 1)
	})
}

func TestStoredRequestsAreForTheServerAlone(t *testing.T) {
	embedded(t, func(s *sale) {
		s.start("", "", "", locations)
		file, err := os.Stat(s.Path("state/edge.db"))
		s.Must(err)
		s.want("the mode", file.Mode(), os.FileMode(0o600))
	})
}

func TestLuaEnqueues(t *testing.T) {
	embedded(t, func(s *sale) {
		s.open()
		s.start("", "", "limit_zone stock:1m total max=1;", `location = /result { queue_result q; }
			location /content { content_by_lua_block { require("edge").enqueue("q"); ngx.say("not reached") } }
			location /access { limit stock; access_by_lua_block { require("edge").enqueue("q") } proxy_pass http://shop; }
			location /denied { rewrite_by_lua_block { require("edge").enqueue("q") } deny all; error_page 403 /page; }
			location /page { echo sorry; }
			location /typo { content_by_lua_block { require("edge").enqueue("p") } }`)
		s.result(s.order("/content", "1")).Want(200, "1")
		p := s.order("/access", "2", "Idempotency-Key: k")
		s.result(p).Want(200, "2")
		s.post("/access", "3").Want(429)
		s.want("a repeat", s.order("/access", "2", "Idempotency-Key: k").Ticket, p.Ticket)
		s.post("/denied", "4").Want(403, "sorry\n")
		s.post("/typo", "5").Want(500)
		s.WantLogged(`unknown queue zone "p"`)
		s.want("the orders", s.served(), "1 2")
	})
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"queue_zone q;":                                             "needs upstream=",
		"queue_zone upstream=shop;":                                 "name must come first",
		"queue_zone q upstream=shpo;":                               `unknown upstream "shpo"`,
		"queue_zone q upstream=shop store=r;":                       `unknown store "r"`,
		"queue_zone q upstream=shop size=many;":                     "size=",
		"queue_zone q upstream=shop parallel=0;":                    "between 1 and 1024",
		"queue_zone q upstream=shop keep=0;":                        "more than 0",
		"queue_zone q upstream=shop client=me;":                     "needs a variable",
		"queue_zone q upstream=shop; queue_zone q upstream=shop;":   "duplicate",
		"server { location / { enqueue q; } }":                      `unknown queue zone "q"`,
		"server { location / { enqueue q result=/r?ticket=$x; } } ": "without a query",
	} {
		w := edgetest.New(t)
		w.Configure("upstream shop { server 127.0.0.1:81; }"+text, "")
		_, err := edge.Check(w.Options)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "nginx.conf:2") {
			t.Errorf("%s: got %v, want %q and the line", text, err, want)
		}
	}
}

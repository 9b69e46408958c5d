package queue_test

import (
	"crypto/sha256"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/queue"
	"github.com/edge/edge/internal/storage/statedb"
	"github.com/edge/edge/internal/testkit/edgetest"
)

const key = "Idempotency-Key: k"

func (s *sale) keysSent() int {
	keys := map[string]bool{}
	for _, c := range s.seen() {
		keys[c.Header.Get("Idempotency-Key")] = true
	}
	return len(keys)
}

func TestAKeyBelongsToItsSendersCredentials(t *testing.T) {
	senders := []string{
		"Accept: */*", "Cookie: session=ann", "Cookie: session=bob", "Cookie: lang=en; u=1", "Cookie: lang=en; u=2",
		"Authorization: Bearer ann", "Authorization: Bearer bob", "X-API-Key: ann", "X-API-Key: bob",
		"Authorization: Bearer app\r\nX-User-Token: ann", "Authorization: Bearer app\r\nX-User-Token: bob",
		"X-User-Token: ann", "X-User-Token: bob", "Cookie: sid=1; u=ann", "Cookie: sid=1; u=bob",
		"Cookie: session=s; auth=ann", "Cookie: session=s; auth=bob",
		"Cookie: session_tz=America/New_York; u=ann", "Cookie: session_tz=America/New_York; u=bob",
	}
	for _, zone := range []string{"", "client=$cookie_absent", "client=$host:$cookie_absent"} {
		t.Run(zone, func(t *testing.T) {
			onBothStores(t, func(s *sale) {
				s.open()
				s.start(zone, "", "", locations)
				for _, sender := range senders {
					p := s.order("/", "x", key, sender)
					s.result(p, sender).Want(200)
					s.want("a repeat by "+sender, s.order("/", "x", key, sender).Ticket, p.Ticket)
				}
				s.want("the orders", len(s.seen()), len(senders))
				s.want("the keys that the shop got", s.keysSent(), len(senders))
			})
		})
	}
}

func TestCookiesThatAreNoCredentialsMayChangeBetweenRepeats(t *testing.T) {
	embedded(t, func(s *sale) {
		s.start("", "", "", locations)
		for before, after := range map[string]string{
			"u=1; lang=en; _ga=1":                  "lang=en; _ga=2; u=1",
			"PHPSESSID=0123456789abcdef; viewed=1": "PHPSESSID=0123456789abcdef; viewed=1,2",
		} {
			s.want(after, s.order("/", "x", key, "Cookie: "+after).Ticket,
				s.order("/", "x", key, "Cookie: "+before).Ticket)
		}
		s.order("/", "x", key, "Authorization: Bearer a", "Cookie: viewed=1", "X-Captcha-Token: 1")
		s.order("/", "x", key, "Authorization: Bearer a", "Cookie: viewed=1.2", "X-Captcha-Token: 2")
		s.order("/", "x", key, "Cookie: has_session=1; u=ann")
		s.order("/", "x", key, "Cookie: has_session=1; u=bob")
		s.want("the depth", s.status().Depth, int64(5))
	})
}

func TestCredentialsCountThoughAPolicyRemovesThem(t *testing.T) {
	embedded(t, func(s *sale) {
		s.open()
		s.start("", "", "", `location = /result { queue_result q; }
			location / { rewrite_by_lua_block { ngx.req.clear_header("Authorization") } enqueue q; }`)
		ann := s.order("/", "x", key, "Authorization: Bearer ann")
		s.want("Bob gets Ann's ticket", s.order("/", "x", key, "Authorization: Bearer bob").Ticket == ann.Ticket, false)
		s.result(ann).Want(403)
		s.result(ann, "Authorization: Bearer ann").Want(200)
	})
}

func TestAKeyWithAnotherRequestIsRefused(t *testing.T) {
	for name, server := range map[string]string{"queued": "limit stock;" + locations, "direct": writeBehind} {
		t.Run(name, func(t *testing.T) {
			onBothStores(t, func(s *sale) {
				s.open()
				s.start("", "", "limit_zone stock:1m total max=2 STORE;", server)
				s.post("/a?b", "c", key)
				s.post("/a?b", "other", key).Want(422).Has("another request")
				s.post("/a?other", "c", key).Want(422)
				s.post("/other?b", "c", key).Want(422)
				s.Do(edgetest.Request{Line: "DELETE /a?b", Body: "c", Header: []string{key}}).Want(422)
				s.want("the second unit is left", s.post("/", "last").Status < 300, true)
				s.until("both are delivered", func() bool { return s.served() == "c last" })
			})
		})
	}
}

func TestAMultipartBodyIsTheSameUnderAnotherBoundary(t *testing.T) {
	embedded(t, func(s *sale) {
		s.start("", "", "", locations)
		send := func(boundary, sku string) edgetest.Reply {
			body := "--B\r\nContent-Disposition: form-data; name=\"sku\"\r\n\r\n" + sku + "\r\n--B--\r\n"
			return s.post("/", strings.ReplaceAll(body, "B", boundary), key,
				"Content-Type: multipart/form-data; boundary="+boundary)
		}
		s.want("the ticket", s.read(send("one", "tv")).Ticket, s.read(send("two", "tv")).Ticket)
		send("one", "phone").Want(422)
	})
}

func TestAllRepeatsForTheLastUnitGetIt(t *testing.T) {
	for want, server := range map[int]string{202: "limit stock;" + locations, 200: writeBehind} {
		t.Run("", func(t *testing.T) {
			onBothStores(t, func(s *sale) {
				s.open()
				s.start("", "", "limit_zone stock:1m total max=1 STORE;", server)
				for _, reply := range edgetest.Together(8, func(int) edgetest.Reply { return s.post("/", "x", key) }) {
					reply.Want(want)
				}
				s.untilCalls(1)
				s.want("the orders", s.served(), "x")
			})
		})
	}
}

func (s *sale) submit(from, target string, header ...string) edgetest.Reply {
	header = append(header, "Accept: text/html,*/*", "Content-Type: application/x-www-form-urlencoded")
	return s.Do(edgetest.Request{Line: "POST " + target, Body: "sku=tv", From: from, Header: header})
}

func TestADoubleClickIsOneOrderAndALaterOneAnother(t *testing.T) {
	embedded(t, func(s *sale) {
		s.start("", "", "limit_zone stock:1m total max=2;", "limit stock;"+locations)
		click := func() string { return s.submit("", "/", "Cookie: session=a").Want(303).Header.Get("Location") }
		first := click()
		time.Sleep(time.Hour)
		s.want("while it waits", click(), first)
		s.open()
		s.Get(first+"&wait=30s", "Cookie: session=a").Want(200)
		time.Sleep(4 * time.Second)
		s.want("just after its delivery", click(), first)
		time.Sleep(time.Second)
		s.Get(click()+"&wait=30s", "Cookie: session=a").Want(200)
		s.want("the orders", s.keysSent(), 2)
	})
}

func TestTheSameFormFromTwoBrowsersIsTwoOrders(t *testing.T) {
	for name, c := range map[string]struct{ first, second, from string }{
		"without cookies":       {"DNT: 1", "DNT: 1", ""},
		"in two sessions":       {"Cookie: session=a", "Cookie: session=b", ""},
		"in two seats":          {"Cookie: lang=en; edge_room_s=a", "Cookie: lang=en; edge_room_s=b", ""},
		"with two visitor ids":  {"Cookie: a=1; _ga=1", "Cookie: a=1; _ga=2", ""},
		"with a language alone": {"Cookie: lang=en", "Cookie: lang=en", ""},
		"at two addresses":      {"Cookie: a=1", "Cookie: a=1", "127.0.0.2"},
		"with counters alone":   {"Cookie: s_cc=true", "Cookie: s_cc=true", ""},
	} {
		t.Run(name, func(t *testing.T) {
			embedded(t, func(s *sale) {
				s.start("client=$server_port", "", "", locations)
				s.submit("", "/", c.first).Want(303)
				s.submit(c.from, "/", c.second).Want(303)
				s.want("the depth", s.status().Depth, int64(2))
			})
		})
	}
}

func TestAGuestsDoubleClickIsOneOrder(t *testing.T) {
	embedded(t, func(s *sale) {
		s.start("", "", "", locations)
		for _, cookie := range []string{"Cookie: _ga=1", "Cookie: basket=7", "Cookie: edge_room_s=a"} {
			s.submit("", "/", cookie+"; _ga_X=1").Want(303)
			s.submit("", "/", cookie+"; _ga_X=2").Want(303)
		}
		s.want("the depth", s.status().Depth, int64(3))
	})
}

func TestOnlyAFormIsRedirected(t *testing.T) {
	embedded(t, func(s *sale) {
		s.start("", "", "", locations)
		s.submit("", "/", "Sec-Fetch-Mode: navigate").Want(303)
		s.submit("", "/", "Sec-Fetch-Mode: cors").Want(202)
		s.submit("", "/", "X-Requested-With: XMLHttpRequest").Want(202)
		s.post("/", "{}", "Accept: text/html, */*", "Content-Type: application/json").Want(202)
		s.Stop()
		s.start("", "", "", "location / { enqueue q; }")
		s.submit("", "/").Want(202).Has("We have your request")
	})
}

func TestAPreflightAndAHeadGoToTheShop(t *testing.T) {
	embedded(t, func(s *sale) {
		s.open()
		s.start("", "", "limit_zone one:1m key=$cookie_u total max=1;", "limit one; proxy_method POST;"+locations)
		preflight := edgetest.Request{
			Line:   "OPTIONS /?status=204",
			Header: []string{"Origin: https://a.test", "Access-Control-Request-Method: POST"},
		}
		s.Do(preflight).Want(204).With("Edge-Queue", "")
		s.Do(edgetest.Request{Line: "HEAD /", Header: []string{"Cookie: u=1"}}).Want(200)
		s.want("the methods", s.seen()[0].Method+s.seen()[1].Method, "OPTIONSHEAD")
		s.want("the requests queued", s.status().Enqueued, int64(0))
		s.order("/", "x", "Cookie: u=1")
	})
}

// Release 0.1.0 stored a key without its sender's credentials, and without a fingerprint.
func TestARepeatFindsTheOrderThatAReleaseStored(t *testing.T) {
	embedded(t, func(s *sale) {
		s.start("", "", "", locations)
		identity := sha256.Sum256([]byte("\x00k"))
		request := queue.Request{Head: []byte("POST / HTTP/1.0\r\n\r\n")}
		store := queue.NewEmbedded(statedb.Of(s.loaded()), "q", s.Options.Clock)
		stored, err := store.Put(queue.Entry{
			Identity: identity[:16], Request: request.Encode(),
		}, queue.Capacity{PerKey: 1, Zone: 1})
		s.Must(err)
		repeat := s.order("/", "x", key, "Cookie: session=ann")
		s.want("the ticket", repeat.Ticket, stored.Ticket.String())
		s.open()
		s.result(repeat).Want(200)
	})
}

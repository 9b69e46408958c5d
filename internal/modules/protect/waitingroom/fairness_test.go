package waitingroom_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/internal/testkit/redistest"
)

func newcomerAt(w *edgetest.World, address string) *visitor { return &visitor{w: w, from: address} }

// countInside asks n times, on each node in turn.
func countInside(n int, nodes [2]*edgetest.World, ask func(w *edgetest.World, i int) int) (count int) {
	for i := range n {
		if ask(nodes[i%2], i) == inside {
			count++
		}
	}
	return count
}

func TestAClientWithoutCookiesHoldsNoPlace(t *testing.T) {
	onEachStore(t, fixed("active=1"), func(a, b *edgetest.World) {
		newcomer(a).want(inside)
		for range 200 {
			newcomer(a).askOnce("/")
		}
		// Nor does one that only ever brings back its first cookie hold more than one.
		first := newcomer(a)
		first.askOnce("/")
		for range 20 {
			(&visitor{w: b, cookie: first.cookie}).askOnce("/")
		}
		newcomer(b).want(2)
	})
}

func TestAClientWithoutCookiesHasNoLot(t *testing.T) {
	onEachStore(t, func() string {
		return "active=1 per_address=3 opens=" + time.Now().Add(4*time.Second).Format(time.RFC3339)
	}, func(a, b *edgetest.World) {
		for range 50 {
			newcomer(a).askOnce("/")
		}
		var early []*visitor
		for range 10 {
			early = append(early, newcomer(b).want(0))
		}
		time.Sleep(4 * time.Second)
		newcomerAt(a, "192.0.2.1").want(3) // behind three lots, of which one is inside
		newcomer(a).want(0)
		for _, v := range early {
			v.ask("/")
		}
		newcomer(a).want(0)
		newcomerAt(a, "192.0.2.2").want(4)
	})
}

func TestASeatIsKeptOnlyForOneWhoReturnsTheCookie(t *testing.T) {
	onEachStore(t, fixed("active=3 session=14s"), func(a, b *edgetest.World) {
		newcomer(a).want(inside)
		newcomer(a).askOnce("/")
		slow := newcomer(b)
		slow.askOnce("/")
		waiters := []*visitor{newcomer(a).want(1), newcomer(b).want(2), newcomer(a).want(3)}
		time.Sleep(10500 * time.Millisecond)
		waiters[0].want(inside)
		waiters[1].want(inside)
		slow.want(1)
		time.Sleep(5 * time.Second) // the first seat comes free, and is the slow reader's
		waiters[2].want(1)
		slow.want(inside)
		waiters[2].want(1)
	})
}

func TestATrialEndsAfterARestartToo(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start("waiting_room_zone sale active=2;", shop)
		newcomer(w).want(inside)
		newcomer(w).askOnce("/")
		w.Stop()
		w.Boot()
		waiter := newcomer(w).want(1)
		time.Sleep(12 * time.Second)
		waiter.want(inside)
		newcomer(w).want(1)
	})
}

func TestOneAddressHasItsShare(t *testing.T) {
	onEachStore(t, fixed("active=1000"), func(a, b *edgetest.World) {
		nodes := [2]*edgetest.World{a, b}
		for _, format := range []string{"192.0.2.1%.0s", "2001:db8::%s"} {
			got := countInside(120, nodes, func(w *edgetest.World, i int) int {
				return newcomerAt(w, fmt.Sprintf(format, fmt.Sprint(i))).ask("/")
			})
			if got != 90 {
				a.Errorf("%s has %d seats", format, got)
			}
		}
		newcomerAt(a, "192.0.2.2").want(inside)
		newcomerAt(a, "2001:db8:0:1::1").want(inside)

		// One that keeps no cookies leaves room for its neighbours.
		countInside(120, nodes, func(w *edgetest.World, _ int) int { return newcomer(w).askOnce("/") })
		newcomer(a).want(inside)
	})
}

func TestACrowdBehindOneAddressComesInByTurns(t *testing.T) {
	onEachStore(t, fixed("active=10 per_address=2 session=2s"), func(a, b *edgetest.World) {
		newcomer(a).want(inside)
		newcomer(b).want(inside)
		third := newcomer(a).want(0)
		a.WantLogged("this address has its 2 places")
		time.Sleep(2500 * time.Millisecond)
		third.want(inside)
	})
}

func TestOneCookieAdmitsAFewClients(t *testing.T) {
	for zone, want := range map[string]int{"active=1": 7, "active=1 per_cookie=off": 40} {
		t.Run(zone, func(t *testing.T) {
			onEachStore(t, fixed(zone), func(a, b *edgetest.World) {
				owner := newcomer(a).want(inside)
				got := countInside(40, [2]*edgetest.World{a, b}, func(w *edgetest.World, i int) int {
					return (&visitor{w, owner.cookie, fmt.Sprint("192.0.2.", i)}).askOnce("/")
				})
				if got != want {
					a.Errorf("%d others came in", got)
				}
				owner.want(inside)
			})
		})
	}
}

func TestAPhoneMayKeepChangingNetworks(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start("waiting_room_zone sale active=1;", shop)
		phone := newcomer(w).want(inside)
		waiter := newcomer(w)
		for i := range 30 {
			waiter.want(1)
			phone.from = fmt.Sprint("192.0.2.", i)
			phone.want(inside)
			time.Sleep(time.Minute)
		}
	})
}

func TestTheSharesHoldWithoutRedis(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	a := fleet(t, server.URL()+" timeout=5s nodes=1", "active=100 per_address=6")[0]
	nodes := [2]*edgetest.World{a, a}
	owner := newcomerAt(a, "192.0.2.200").want(inside)
	server.Kill()
	if got := countInside(20, nodes, func(w *edgetest.World, _ int) int { return newcomer(w).askOnce("/") }); got != 4 {
		t.Errorf("one address without cookies has %d seats", got)
	}
	shared := 0
	for i := range 20 {
		v := &visitor{a, owner.cookie, fmt.Sprint("192.0.2.", i)}
		if v.askOnce("/") == inside && v.cookie == owner.cookie {
			shared++
		}
	}
	if shared != 7 {
		t.Errorf("%d others use one cookie", shared)
	}
}

func TestNoSharedCacheMayKeepTheCookie(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Shop("81")
		w.Start("waiting_room_zone sale active=9;", `waiting_room sale;
			location / { proxy_pass http://127.0.0.1:81; } location /own { expires 1h; echo in; }`)
		const public = "/?Cache-Control=public,max-age=60,s-maxage=600&CDN-Cache-Control=max-age=9&Surrogate-Control=a"
		first := w.Get(public).With("Cache-Control", "private, max-age=60").
			With("CDN-Cache-Control", "").With("Surrogate-Control", "")
		cookie, _, _ := strings.Cut(first.Header.Get("Set-Cookie"), ";")
		w.Get(public, "Cookie: "+cookie).With("Set-Cookie", "").With("Surrogate-Control", "a")
		w.Get("/").With("Cache-Control", "private")
		w.Get("/own").With("Cache-Control", "private, max-age=3600")
		w.Get("/?Cache-Control=private=%22a,b%22,no-store").With("Cache-Control", "private, no-store")
	})
}

func TestTheFirstPageHasTheCookieBroughtBack(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		origin := w.Shop("81")
		w.Start("waiting_room_zone sale active=1;", "location / { waiting_room sale; proxy_pass http://127.0.0.1:81; }")
		w.Get("/?edge_room=return").Want(204).With("Set-Cookie", "")
		page := w.Get("/", "Accept: text/html").Want(200).With("Link", "<?edge_room=return>; rel=preload; as=fetch")
		cookie, _, _ := strings.Cut(page.Header.Get("Set-Cookie"), ";")
		w.Get("/?edge_room=return", "Cookie: "+cookie).Want(204).With("Cache-Control", "no-store")
		time.Sleep(time.Minute)
		newcomer(w).want(1)
		w.WantCalls(origin, 1)
	})
}

func TestPreflightsAndWarmingTakeNoSeat(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		origin := w.Shop("81")
		w.Start("waiting_room_zone sale active=1;",
			w.Admin()+"location / { waiting_room sale; proxy_pass http://127.0.0.1:81; }")
		preflight := edgetest.Request{
			Line: "OPTIONS /cart", Header: []string{"Origin: https://shop.test", "Access-Control-Request-Method: PUT"},
		}
		for range 2 { // in an empty room, and in a full one
			w.Do(preflight).Want(200).With("Set-Cookie", "")
			w.API("root", "POST cache/warm", `{"urls": ["/a", "/b"]}`).Want(200)
			time.Sleep(time.Second)
			newcomer(w).askOnce("/")
		}
		w.WantCalls(origin, 7)

		w.Get("/", "User-Agent: edge-warm", "Edge-Warming: "+origin.Calls()[1].Header.Get("Edge-Warming")).Want(503)
		w.Do(edgetest.Request{Line: "OPTIONS /cart"}).Want(503)
		preflight.Body = "sku=1"
		w.Do(preflight).Want(503)
	})
}

func TestACrawlersNameLetsNoWritePass(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start("waiting_room_zone sale active=1;", shop)
		order := edgetest.Request{Line: "POST /buy", Header: []string{"User-Agent: Googlebot"}, Body: "x"}
		w.Do(order).Want(200)
		w.Do(order).Want(503)
	})
}

func TestAFleetsRoomNamesItsStore(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		const joined = "store main redis://127.0.0.1:1; fleet main; "
		w.Start(joined+"waiting_room_zone sale active=1 store=local;", shop)
		newcomer(w).want(inside)
		newcomer(w).want(1)
		w.Configure(joined+"waiting_room_zone sale active=1;", shop)
		if err := w.Server.Reload(); err == nil || !strings.Contains(err.Error(), "store=local") {
			t.Errorf("without store=, the reload gave %v", err)
		}
	})
}

func TestALoadBalancerOnAPrivateNetworkIsNotOneAddress(t *testing.T) {
	for from, second := range map[string]int{"10.0.0.1": 200, "192.0.2.1": 503} {
		edgetest.Run(t, func(w *edgetest.World) {
			w.Start("waiting_room_zone sale active=9 per_address=1;", shop)
			ask := func(forwarded string) edgetest.Reply {
				return w.Do(edgetest.Request{
					Line: "GET /", From: from, Header: []string{"X-Forwarded-For: " + forwarded},
				})
			}
			ask("198.51.100.1").Want(200)
			ask("198.51.100.9, 198.51.100.1").Want(503)
			ask("198.51.100.2").Want(second)
		})
	}
}

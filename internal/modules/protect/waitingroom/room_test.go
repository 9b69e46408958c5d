package waitingroom_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/internal/testkit/redistest"
)

// visitor is a browser with one cookie.
type visitor struct {
	w      *edgetest.World
	cookie string
	from   string // its address, for a server that trusts X-Real-IP
}

const inside = -1

// ask returns the visitor's position, or inside. Like a browser, it brings a new cookie back.
func (v *visitor) ask(target string) int {
	v.w.Helper()
	before := v.cookie
	position := v.askOnce(target)
	if v.cookie != before {
		position = v.askOnce(target)
	}
	return position
}

func (v *visitor) askOnce(target string) int {
	v.w.Helper()
	reply := v.w.Get(target, "Accept: application/json", "Cookie: a=b; "+v.cookie, "X-Real-IP: "+v.from)
	if set := reply.Header.Get("Set-Cookie"); set != "" {
		v.cookie, _, _ = strings.Cut(set, ";")
	}
	if reply.Status == 200 {
		return inside
	}
	var told struct{ Position *int }
	v.w.Must(json.Unmarshal([]byte(reply.Want(503).With("Cache-Control", "no-store").Body), &told))
	return *told.Position
}

func (v *visitor) want(position int) *visitor {
	v.w.Helper()
	if got := v.ask("/"); got != position {
		v.w.Fatalf("the visitor's position is %d, want %d", got, position)
	}
	return v
}

func newcomer(w *edgetest.World) *visitor { return &visitor{w: w} }

const shop = `set_real_ip_from 127.0.0.1; location / { waiting_room sale; echo in; }`

// onEachStore runs a story on the disk, on fake time, and on two nodes that share a Redis, on real time.
func onEachStore(t *testing.T, zone func() string, story func(a, b *edgetest.World)) {
	t.Parallel()
	t.Run("disk", func(t *testing.T) {
		edgetest.Run(t, func(w *edgetest.World) {
			w.Start("waiting_room_zone sale "+zone()+";", shop)
			story(w, w)
		})
	})
	for name, start := range map[string]func(testing.TB) string{
		"redis":   func(t testing.TB) string { return redistest.Start(t).URL() },
		"cluster": func(t testing.TB) string { return redistest.Cluster(t).URL },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			nodes := fleet(t, start(t)+" timeout=5s", zone())
			story(nodes[0], nodes[1])
		})
	}
}

func fleet(t *testing.T, store, zone string) (nodes [2]*edgetest.World) {
	for i := range nodes {
		nodes[i] = redistest.Reach(edgetest.New(t))
		nodes[i].Start(fmt.Sprintf("store main %s; waiting_room_zone sale %s store=main;", store, zone), shop)
	}
	// A place that is given before the store is reached would be a guest's.
	for _, node := range nodes {
		redistest.Eventually(t, "the store is reached", func() bool {
			logged := node.Logged()
			return strings.Count(logged, "is unavailable") <= strings.Count(logged, "is available")
		})
	}
	return nodes
}

func fixed(zone string) func() string { return func() string { return zone } }

func TestPositionsHoldAcrossNodesAndRestarts(t *testing.T) {
	onEachStore(t, fixed("active=2"), func(a, b *edgetest.World) {
		all := []*visitor{newcomer(a).want(inside), newcomer(b).want(inside), newcomer(a).want(1), newcomer(b).want(2)}
		for range 2 {
			for i, position := range []int{inside, inside, 1, 2} {
				all[i].w = a
				all[i].want(position).w = b
				all[i].want(position)
			}
			a.Stop()
			a.Boot()
		}
		newcomer(a).want(3)
	})
}

func TestFirstComeFirstServed(t *testing.T) {
	onEachStore(t, fixed("active=1 session=2s"), func(a, b *edgetest.World) {
		first := newcomer(a).want(inside)
		second := newcomer(b).want(1)
		third := newcomer(a).want(2)
		time.Sleep(2500 * time.Millisecond)
		third.want(1)
		second.want(inside)
		first.want(2) // its session has lapsed
	})
}

func TestEarlyComersAreShuffled(t *testing.T) {
	onEachStore(t, func() string {
		return "active=1 opens=" + time.Now().Add(5*time.Second).Format(time.RFC3339)
	}, func(a, b *edgetest.World) {
		var crowd []*visitor
		for range 12 {
			crowd = append(crowd, newcomer(a).want(0).want(0), newcomer(b).want(0))
		}
		time.Sleep(5 * time.Second)
		newcomer(a).want(len(crowd))
		var places []int
		for _, v := range crowd {
			places = append(places, max(v.ask("/"), 0))
		}
		if slices.IsSorted(places) {
			a.Error("the order of arrival was kept")
		}
		for i, place := range slices.Sorted(slices.Values(places)) {
			if place != i {
				a.Fatalf("the places are %v", places)
			}
		}
	})
}

func TestTheSeatOfOneWhoLeftIsPassedOn(t *testing.T) {
	onEachStore(t, fixed("active=1 session=1s"), func(a, b *edgetest.World) {
		newcomer(a).want(inside)
		left := newcomer(a)
		left.ask("/")
		for range 50 {
			newcomer(b).ask("/")
		}
		patient := newcomer(b)
		// All who left are passed over together, and not each after a wait of its own.
		for start := time.Now(); patient.ask("/") != inside; time.Sleep(500 * time.Millisecond) {
			if time.Since(start) > time.Minute {
				a.Fatal("the waiter was never called")
			}
		}
		before := left.cookie
		left.ask("/")
		if left.cookie == before {
			a.Error("one whose turn has passed kept the ticket")
		}
	})
}

func TestOtherCookiesAreNewcomers(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start("waiting_room_zone sale active=1; waiting_room_zone other active=1;",
			shop+"location /other { waiting_room other; echo in; }")
		admitted := newcomer(w).want(inside)
		elsewhere := newcomer(w)
		elsewhere.ask("/other")
		cookies := []string{
			"edge_room_sale=", "edge_room_sale=1", admitted.cookie + "A",
			strings.Replace(elsewhere.cookie, "other", "sale", 1),
		}
		for i := len("edge_room_sale="); i < len(admitted.cookie); i++ {
			forged := []byte(admitted.cookie)
			forged[i] = map[bool]byte{true: 'B', false: 'A'}[forged[i] == 'A']
			cookies = append(cookies, string(forged))
		}
		for i, cookie := range cookies {
			(&visitor{w: w, cookie: cookie}).want(i + 1)
		}
	})
}

func TestRequestsKeepASessionAlive(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start("waiting_room_zone sale active=1 session=1m;", shop)
		shopper := newcomer(w).want(inside)
		waiter := newcomer(w).want(1)
		for range 5 {
			time.Sleep(59 * time.Second)
			waiter.want(1)
			shopper.want(inside)
		}
		w.Must(w.Server.Reload())
		time.Sleep(59 * time.Second)
		waiter.want(1)
		time.Sleep(time.Second)
		waiter.want(inside)
	})
}

func TestWhoPassesTheRoom(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Write("html/index.html", "home")
		w.Write("html/busy.html", "busy")
		w.Start("waiting_room_zone sale active=1; limit_req_zone $server_port zone=z:1m rate=1r/m;", `
			waiting_room sale; error_page 503 /busy.html; fallback text=stale; expires 1h;
			add_header X-Why "$edge_reason $edge_rule $edge_room_position" always;
			location /pay { priority critical; echo paid; }
			location /buy { priority critical; waiting_room sale critical=stop; echo bought; }
			location /help { waiting_room off; echo help; }
			location /private { deny all; }
			location /limited { waiting_room off; limit_req zone=z; echo ok; }
			location /metrics { metrics; }`)
		w.Get("/private").Want(403).With("Set-Cookie", "")
		w.Get("/", "User-Agent: Googlebot/2.1").Want(200, "home").With("Set-Cookie", "")
		shopper := newcomer(w).want(inside) // once, though index redirects
		w.Get("/", "User-Agent: Googlebot/2.1").Want(503).With("Set-Cookie", "")
		for _, path := range []string{"/pay", "/help", "/limited", "/metrics"} {
			w.Get(path).Want(200).With("Set-Cookie", "")
		}
		w.Get("/limited").Want(503, "busy").With("Set-Cookie", "")
		w.Get("/buy").Want(503).With("X-Why", "waiting_room sale 1").With("Cache-Control", "no-store").
			With("Retry-After", "1")
		w.Get("/buy", "Cookie: "+shopper.cookie).Want(200, "bought\n")
	})
}

func TestOwnPage(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Write("html/wait.html", "{{position}} of {{{state}}} {{other}} {{lang}} {{minutes}} {{")
		w.Start("waiting_room_zone sale active=1;",
			"location / { waiting_room sale page=/wait.html; echo in; } location /b { waiting_room sale page=/gone.html; }")
		w.Get("/").Want(200)
		w.Get("/", "Accept-Language: zh-CN,zh;q=0.9").Want(503, "1 of {{{state}}} {{other}} zh-Hans 5 {{").
			With("Refresh", "1")
		if page := w.Get("/b").Want(503).Body; !strings.Contains(page, `id="position">1<`) {
			t.Errorf("without its file, the page is %s", page)
		}
		w.WantLogged("gone.html")
	})
}

func TestAutoAdmitsWhatTheGateBears(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Shop("81").SetResponse(200, 100*time.Millisecond)
		w.Start("upstream shop { server 127.0.0.1:81; bulkhead max=4 queue=100; } "+
			"waiting_room_zone sale active=auto upstream=shop session=20s per_address=off;",
			"location / { waiting_room sale; proxy_pass http://shop; }")
		for range 10 {
			newcomer(w).want(inside) // an idle upstream keeps nobody waiting
		}
		// Each visitor asks for a page every two seconds, so the 40 pages a second feed about 80.
		start := time.Now()
		last := edgetest.Together(250, func(i int) (reply edgetest.Reply) {
			v := newcomer(w)
			for time.Sleep(time.Duration(i) * 40 * time.Millisecond); time.Since(start) < 40*time.Second; time.Sleep(
				2 * time.Second) {
				reply = w.Get("/", "Cookie: "+v.cookie)
				if set := reply.Header.Get("Set-Cookie"); set != "" {
					v.cookie, _, _ = strings.Cut(set, ";")
				}
			}
			return reply
		})
		served := 0
		for _, reply := range last {
			if reply.Status == 200 {
				served++
			} else if reply.Header.Get("Refresh") == "" {
				t.Fatalf("a visitor inside got %d", reply.Status)
			}
		}
		if served < 60 || served > 125 {
			t.Errorf("%d visitors are inside", served)
		}
	})
}

func TestWithoutRedis(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	nodes := fleet(t, server.URL()+" timeout=5s nodes=2", "active=4")
	a := nodes[0]
	b := nodes[1]
	first := newcomer(a).want(inside)
	server.Kill()
	first.want(inside)
	guest := newcomer(a).want(inside)
	newcomer(a).want(0) // this node's share is taken
	guest.w = b
	guest.want(inside)

	server.Restart()
	for _, node := range nodes {
		redistest.Eventually(t, "the store is back", func() bool {
			return strings.Contains(node.Logged(), "is available")
		})
	}
	time.Sleep(5 * time.Second) // until the nodes report them again
	first.want(inside)
	guest.want(inside)
	newcomer(a).want(inside)
	newcomer(b).want(inside)
	newcomer(a).want(1)
}

func TestFailedReloadLeavesTheRoomItsStore(t *testing.T) {
	url := redistest.Start(t).URL()
	nodes := fleet(t, url+" timeout=5s", "active=1")
	a := nodes[0]
	b := nodes[1]
	newcomer(a).want(inside)
	a.Write("state", "a file, so that the total cannot start")
	a.Configure("store main "+url+"/1; waiting_room_zone sale active=1 store=main; limit_zone stock:1m total max=1;",
		shop)
	if a.Server.Reload() == nil {
		t.Fatal("the reload did not fail")
	}
	newcomer(b).want(1)
	newcomer(a).want(2)
}

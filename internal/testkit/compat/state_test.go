package compat

import (
	"context"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/internal/testkit/redistest"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

// fillIn puts in a fixture's configuration what differs from run to run.
func fillIn(conf, node, listenPort, originPort, redisPort string) string {
	return strings.NewReplacer(
		"@NODE@", node, "@LISTEN@", listenPort, "@ORIGIN@", originPort, "@REDIS@", redisPort,
	).Replace(conf)
}

// newNode is this version's server, on a copy of a release's files.
type newNode struct {
	client
	shop  *origin
	known clients
}

func readClients(t *testing.T, dir string) clients {
	return decode[clients](t, read(t, filepath.Join(dir, "clients.json")))
}

func startNewNode(w *edgetest.World, dir, redisPort string) *newNode {
	t := w.TB.(*testing.T)
	n := &newNode{shop: &origin{version: "new"}, known: readClients(t, dir)}
	n.client = client{t, func(ctx context.Context, network, _ string) (net.Conn, error) {
		return w.Network.DialContext(ctx, network, "127.0.0.1:80")
	}}
	w.Must(os.CopyFS(w.Path("."), os.DirFS(dir)))
	w.Write("nginx.conf", fillIn(read(t, w.Path("nginx.conf")), "new-node", "80", "81", redisPort))
	w.Write("users", edgetest.Users)
	w.Origin("81", n.shop.ServeHTTP)
	w.Boot()
	return n
}

func TestReleasedDiskStateOpens(t *testing.T) {
	forReleases(t, "disk", func(t *testing.T, dir string) {
		edgetest.Run(t, func(w *edgetest.World) {
			time.Sleep(time.Until(readClients(t, dir).Time) + time.Second)
			n := startNewNode(w, dir, "")
			n.checkScenario()
			n.wantPage("HIT", "old /page/large"+largePage, "/page/large")
		})
	})
}

func TestReleasedRedisStateOpens(t *testing.T) {
	forReleases(t, "redis", func(t *testing.T, dir string) {
		server := redistest.Start(t)
		loadRedis(t, server, read(t, filepath.Join(dir, "keys.txt")), time.Since(readClients(t, dir).Time))
		n := startNewNode(redistest.Reach(edgetest.New(t)), dir, server.Port)
		n.checkScenario()
		n.checkSharedLimits()
		n.wantText(n.admin("GET nodes", "").body, `"name":"old-node"`)
		n.eventually("the purge that the node missed is repeated", func() bool {
			return n.get(http.StatusOK, "/page/purged").body == "new /page/purged"
		})
	})
}

func (n *newNode) checkScenario() {
	n.checkAudit() // first, since the others add to it
	n.checkOverrides()
	n.checkStock()
	n.checkStoredOrders()
	n.checkDeliveries()
	n.checkRooms()
	n.checkCache()
}

func (n *newNode) wantText(text, part string) {
	n.Helper()
	if !strings.Contains(strings.Join(strings.Fields(text), ""), strings.ReplaceAll(part, " ", "")) {
		n.Errorf("%s is not in %.1000s", part, text)
	}
}

// wantLeft takes all that a limit has left, which must be so many requests.
func (n *newNode) wantLeft(requests int, target string) {
	n.Helper()
	for range requests {
		n.get(http.StatusOK, target)
	}
	n.get(http.StatusTooManyRequests, target)
}

func (n *newNode) checkAudit() {
	entries := readAudit(n.client)
	if len(entries) != len(n.known.Audit) || len(entries) == 0 {
		n.Fatalf("the audit log has %d entries, want %d", len(entries), len(n.known.Audit))
	}
	for i, old := range n.known.Audit {
		for field, want := range old {
			if got := entries[i][field]; !reflect.DeepEqual(got, want) {
				n.Errorf("audit entry %d has %s %v, want %v", i, field, got, want)
			}
		}
	}
}

func (n *newNode) checkOverrides() {
	n.wantText(n.get(http.StatusOK, "/switches").body, "1 1 0")
	switches := n.admin("GET switches", "").body
	n.wantText(switches, `"reason": "database failover"`)
	n.wantText(switches, `"until":`)
	n.wantLeft(2, "/buy?sku=gift")
	n.get(http.StatusServiceUnavailable, "/backup")
}

func (n *newNode) checkStock() {
	n.wantLeft(7, "/buy?sku=tv")
	n.get(http.StatusTooManyRequests, "/coupon?uid=carol")
	n.get(http.StatusOK, "/coupon?uid=ann")
	n.get(http.StatusOK, "/coupon?uid=bob")
}

// result waits for an order to end.
func (n *newNode) result(status int, id string) response {
	n.Helper()
	return n.get(status, "/order?wait=20s&ticket="+n.known.Tickets[id])
}

func (n *newNode) wantAnswer(status int, id, version string) {
	n.Helper()
	r := n.result(status, id)
	if r.body != version+" /queue" || r.header.Get("X-Order") != id || r.header.Get("X-Internal") != "" {
		n.Errorf("order %s has the answer %q, with %v", id, r.body, r.header)
	}
}

// checkStoredOrders looks at the queue while it is still paused.
func (n *newNode) checkStoredOrders() {
	n.wantAnswer(http.StatusCreated, "sold", "old")
	n.wantAnswer(http.StatusUnprocessableEntity, "rejected", "old")
	for id, want := range map[string]ticketBody{
		"first":    {State: "queued", Position: 1},
		"third":    {State: "queued", Position: 3},
		"to-retry": {State: "parked"},
	} {
		want.Ticket = n.known.Tickets[id]
		if got := decode[ticketBody](n.T, n.get(http.StatusAccepted, "/order?ticket="+want.Ticket).body); got != want {
			n.Errorf("order %s is %+v, want %+v", id, got, want)
		}
	}
	for _, id := range []string{"second", "to-drop", "sold"} {
		if got := enqueue(n.client, id, "").Ticket; got != n.known.Tickets[id] {
			n.Errorf("a repeat of order %s got the ticket %s, want %s", id, got, n.known.Tickets[id])
		}
	}
	parked := n.admin("GET queues/orders/parked", "").body
	n.wantText(parked, `"cause": "403"`)
	n.wantText(parked, `"cause": "401"`)
	n.wantLeft(4, "/buy?sku=phone")
}

// checkDeliveries begins with no phones left, so each that can be bought is the refund of an old receipt.
func (n *newNode) checkDeliveries() {
	type parkedRequest struct{ ID, Cause string }
	parked := decode[struct{ Parked []parkedRequest }](n.T, n.admin("GET queues/orders/parked", "").body).Parked
	for _, r := range parked {
		action := map[string]string{"403": "retry", "401": "drop"}[r.Cause]
		n.admin("POST queues/orders/"+action, `{"id": "`+r.ID+`"}`)
	}
	n.result(http.StatusGone, "to-drop")
	n.wantLeft(1, "/buy?sku=phone")

	n.admin("PUT queues/orders", `{"state": "running"}`)
	n.wantAnswer(http.StatusCreated, "first", "new")
	n.wantAnswer(http.StatusUnprocessableEntity, "second", "new")
	n.wantAnswer(http.StatusCreated, "third", "new")
	n.wantAnswer(http.StatusCreated, "to-retry", "new")
	n.wantLeft(1, "/buy?sku=phone")

	var ids []string
	for _, o := range n.shop.delivered() {
		ids = append(ids, o.id)
		oldKey, sentBefore := n.known.IdempotencyKeys[o.id]
		if o.body != "body of "+o.id || o.idempotencyKey == "" || sentBefore && o.idempotencyKey != oldKey {
			n.Errorf("the origin got %+v", o)
		}
	}
	if want := []string{"first", "second", "third", "to-retry"}; !slices.Equal(ids, want) {
		n.Errorf("the origin got the orders %v, want %v", ids, want)
	}
}

// visit fails if a visitor's cookie is replaced, which would mean that it no longer counts.
func (n *newNode) visit(status int, room, visitor string) response {
	n.Helper()
	r := n.get(status, room, "Cookie: "+n.known.Cookies[visitor])
	if cookie := r.header.Get("Set-Cookie"); cookie != "" {
		n.Errorf("%s got a new cookie, %s", visitor, cookie)
	}
	return r
}

func (n *newNode) checkRooms() {
	n.wantText(n.get(http.StatusServiceUnavailable, "/sale").body, `"position": 3,`)
	n.wantText(n.visit(http.StatusServiceUnavailable, "/sale", "dave").body, `"position": 2,`)
	n.wantText(n.visit(http.StatusServiceUnavailable, "/sale", "carol").body, `"position": 1,`)
	n.visit(http.StatusOK, "/sale", "ann")
	n.visit(http.StatusOK, "/sale", "bob")
	n.visit(http.StatusServiceUnavailable, "/launch", "erin")
	rooms := n.admin("GET rooms", "").body
	n.wantText(rooms, `"active": 2,`)
	n.wantText(rooms, `"waiting": 1,`) // erin

	n.admin("PUT rooms/sale", `{"active": 3}`)
	n.visit(http.StatusOK, "/sale", "carol")
	n.visit(http.StatusServiceUnavailable, "/sale", "dave")
}

func (n *newNode) wantPage(cacheStatus, body, target string, headers ...string) {
	n.Helper()
	r := n.get(http.StatusOK, target, headers...)
	version, _, _ := strings.Cut(body, " ")
	if r.body != body || r.header.Get("X-Cache") != cacheStatus || r.header.Get("X-Fetched-By") != version {
		n.Errorf("%s is %.50q with %v, want a %s of %.50q", target, r.body, r.header, cacheStatus, body)
	}
}

func (n *newNode) checkCache() {
	n.wantPage("HIT", "old /page/plain", "/page/plain")
	n.get(http.StatusNotFound, "/page/missing?old=404")
	n.wantPage("HIT", "old /page/vary zh", "/page/vary", "Accept-Language: zh")
	n.wantPage("HIT", "old /page/vary en", "/page/vary", "Accept-Language: en")
	n.wantPage("HIT", "old /page/sale/1", "/page/sale/1")

	n.admin("POST cache/purge", `{"prefix": "http://shop/page/sale/"}`)
	n.admin("POST cache/purge", `{"key": "http://shop/page/vary"}`)
	n.wantPage("MISS", "new /page/sale/1", "/page/sale/1")
	n.wantPage("MISS", "new /page/sale/2", "/page/sale/2")
	n.wantPage("MISS", "new /page/vary en", "/page/vary", "Accept-Language: en")
	n.wantPage("MISS", "new /page/vary zh", "/page/vary", "Accept-Language: zh")
	n.wantPage("HIT", "old /page/plain", "/page/plain")
}

func (n *newNode) checkSharedLimits() {
	n.get(http.StatusTooManyRequests, "/token?cost=50000")
	n.get(http.StatusOK, "/token?cost=10000")
	n.get(http.StatusTooManyRequests, "/leaky")
	n.wantLeft(1, "/fixed")
	n.wantLeft(1, "/sliding")
	for _, zone := range []string{"/fixed_distinct", "/sliding_distinct"} {
		n.get(http.StatusTooManyRequests, zone+"?uid=bob")
		n.get(http.StatusOK, zone+"?uid=ann")
	}
	n.get(http.StatusTooManyRequests, "/concurrent")
}

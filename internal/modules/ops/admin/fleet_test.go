package admin_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/edge/edge/internal/ops/api"
	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/internal/testkit/redistest"
)

func startNode(t *testing.T, url, name string) *fixture {
	w := redistest.Reach(edgetest.New(t))
	w.Shop("9001")
	w.Start(fmt.Sprintf("%s store main %s timeout=2s; store other redis://127.0.0.1:9009; fleet main name=%s;",
		shopHTTP, url, name), w.Admin()+shopServer)
	return w
}

func awaitSwitches(want string, nodes ...*fixture) {
	for _, w := range nodes {
		w.Helper()
		redistest.Eventually(w, "the switches are "+want, func() bool { return w.Get("/on").Body == want })
	}
}

func awaitBody(w *fixture, path string, texts ...string) {
	w.Helper()
	redistest.Eventually(w, fmt.Sprintf("%s has %q", path, texts), func() bool {
		body := w.Get(path, edgetest.Login("guest", edgetest.Password)).Body
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(body, text) })
	})
}

func awaitAuditLog(want []string, nodes ...*fixture) {
	for _, w := range nodes {
		w.Helper()
		redistest.Eventually(w, "the trail is whole", func() bool { return len(auditLog(w)) >= len(want) })
		wantAuditLog(w, want...)
	}
}

func TestFleetSharesOverridesAndTheAuditLog(t *testing.T) {
	for kind, url := range map[string]func(*testing.T) string{
		"server":  func(t *testing.T) string { return redistest.Start(t).URL() },
		"cluster": func(t *testing.T) string { return redistest.Cluster(t).URL },
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			url := url(t)
			a := startNode(t, url, "a")
			b := startNode(t, url, "b")
			c := startNode(t, url, "c")
			a.API("ops", "PATCH switches", `{"reviews": {"state": "on"}, "promo_b": {"state": "on"}}`).Want(200)
			awaitSwitches("101", a, b, c)
			b.API("root", "PUT switches/reviews", `{"state": "off", "for": "300ms", "reason": "try"}`).Want(200)
			awaitAuditLog([]string{
				"switch reviews auto expired; set by root", "root switch reviews off try", "ops switch reviews on",
				"ops switch promo_b on",
			}, a, b, c)
			awaitSwitches("001", a, b, c)

			c.API("root", "PUT limits/stock", `{"key": "7", "max": 2}`).Want(200)
			c.API("root", "PUT upstreams/shop/breaker", `{"state": "open"}`).Want(200)
			awaitBody(a, "/edge/api/upstreams", `"breaker":"open"`)
			awaitBody(a, "/edge/api/limits", `"key":"7","setting":"max","value":"2"`)
			awaitBody(a, "/metrics", `edge_store_nodes{store="main"} 3`, `edge_store_nodes{store="other"} 3`)
			var listed []string
			for _, n := range edgetest.Decode[api.Nodes](b.API("guest", "GET nodes", "")).Nodes {
				listed = append(listed, fmt.Sprint(n.Name, n.Self))
			}
			if fmt.Sprint(listed) != "[btrue afalse cfalse]" {
				t.Errorf("the nodes are %v", listed)
			}
		})
	}
}

func TestNodeThatWasAwayCatchesUp(t *testing.T) {
	t.Parallel()
	url := redistest.Start(t).URL()
	a := startNode(t, url, "a")
	b := startNode(t, url, "b")
	a.API("ops", "PUT switches/reviews", `{"state": "on"}`).Want(200)
	awaitSwitches("100", b)
	b.Get("/item").Want(200, "#1")
	b.Get("/buy?sku=1").Want(200)
	b.Stop()
	a.API("ops", "PATCH switches", `{"reviews": {"state": "auto"}, "promo_a": {"state": "on"}}`).Want(200)
	a.API("root", "POST cache/purge", `{"key": "/item"}`).Want(200)
	a.API("root", "PUT limits/stock", `{"reset": true}`).Want(200)

	b.Boot()
	awaitSwitches("010", b, a)
	redistest.Eventually(t, "the count is reset", func() bool { return b.Get("/buy?sku=1").Status == 200 })
	b.Get("/item").Want(200, "#4")
	awaitAuditLog(auditLog(a), b)

	// An action is repeated once, or each restart would sell the stock again.
	restart(b)
	a.API("ops", "PUT switches/promo_b", `{"state": "on"}`).Want(200)
	awaitAuditLog(auditLog(a), b)
	b.Get("/buy?sku=1").Want(429)
	awaitSwitches("011", startNode(t, url, "new"))
}

func TestFleetOutlivesItsRedis(t *testing.T) {
	for outage, steps := range map[string][2]func(*redistest.Server){
		"killed": {(*redistest.Server).Kill, (*redistest.Server).Restart},
		"frozen": {(*redistest.Server).Freeze, (*redistest.Server).Thaw},
	} {
		t.Run(outage, func(t *testing.T) {
			t.Parallel()
			redis := redistest.Start(t)
			a := startNode(t, redis.URL(), "a")
			b := startNode(t, redis.URL(), "b")
			a.API("ops", "PUT switches/reviews", `{"state": "on"}`).Want(200)
			awaitSwitches("100", b)
			awaitBody(b, "/metrics", `edge_store_nodes{store="main"} 2`)

			steps[0](redis)
			restart(b)
			b.Get("/on").Want(200, "100")
			b.Get("/metrics").Has(`edge_store_up{store="main"} 0`, `edge_store_nodes{store="main"} 2`)
			b.API("guest", "GET nodes", "").Want(200).Has("unreachable")
			a.API("ops", "PATCH switches", `{"promo_a": {"state": "on"}, "promo_b": {"state": "off"}}`).Want(200).
				Has("only this node")
			b.API("ops", "PUT switches/promo_b", `{"state": "on"}`).Want(200).Has("only this node")
			a.Get("/on").Want(200, "110")
			b.Get("/on").Want(200, "101")

			steps[1](redis)
			awaitSwitches("111", a, b, startNode(t, redis.URL(), "new"))
			awaitAuditLog([]string{
				"ops switch promo_b on", "ops switch promo_b off", "ops switch promo_a on", "ops switch reviews on",
			}, a, b)
		})
	}
}

func TestNodeWithoutAdminFollows(t *testing.T) {
	t.Parallel()
	url := redistest.Start(t).URL()
	a := startNode(t, url, "a")
	b := redistest.Reach(edgetest.New(t))
	b.Start(shopHTTP+"store main "+url+" timeout=2s; fleet main;", shopServer)
	a.API("ops", "PUT switches/reviews", `{"state": "on"}`).Want(200)
	awaitSwitches("100", b)
}

func TestFleetFollowsAFailover(t *testing.T) {
	t.Parallel()
	group := redistest.Sentinel(t)
	a := startNode(t, group.URL, "a")
	b := startNode(t, group.URL, "b")
	group.Servers[0].Kill()
	a.API("ops", "PUT switches/reviews", `{"state": "on"}`).Want(200)
	awaitSwitches("100", b)
	awaitAuditLog([]string{"ops switch reviews on"}, b)
}

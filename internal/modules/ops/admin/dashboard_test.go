package admin_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/edge/edge/internal/testkit/browsertest"
	"github.com/edge/edge/internal/testkit/edgetest"
)

func TestDashboard(t *testing.T) {
	t.Parallel()
	w := edgetest.New(t)
	withQueueAndRoom(w)
	w.Shop("9001")
	w.Start(shopHTTP, w.Admin()+shopServer+`location ~ \.(js|css|svg)$ { return 410; }`)
	tab := browsertest.Open(w)
	open := func(user string) {
		tab.Go("http://" + user + ":" + edgetest.Password + "@" + tab.Host + "/edge/")
		tab.Await("#status", user)
	}
	confirm := func(audit string) {
		t.Helper()
		tab.Click("dialog .primary")
		tab.Await("#audit tbody tr", audit)
	}
	const markup = "<img src=x onerror=alert(1)>"
	tab.Screen(1280, 900, "light")
	open("root")
	for range 3 {
		w.Get("/buy?sku=" + strings.ReplaceAll(markup, " ", "/"))
	}
	tab.Await("#keys", "<img/src=x")
	tab.Await("#reasons .legend", "limit")
	tab.Await("#upstreams", "breaker closed")
	tab.Await("#rooms", "2,500")

	tab.Click("[data-name=reviews] [value=on]")
	tab.Click("dialog [value=promo_b]")
	tab.Click("dialog [value='30m']")
	tab.Type("dialog [name=reason]", markup)
	confirm(markup)
	w.Get("/on").Want(200, "101")
	tab.Await("[data-name=reviews]", "Set by root, 30 min left")

	tab.Click("[data-name=shop] [value=open]")
	confirm("open")
	w.Get("/").Want(503)
	tab.Click("[data-name=orders] .actions button")
	tab.Await("dialog", "POST /order")
	tab.Type("dialog [name=id]", "2")
	confirm("retry 1 parked")
	tab.Click("[data-name=sale] .actions button:last-child")
	confirm("paused")
	tab.Click("[data-name=pages] button")
	tab.Type("dialog [name=key]", "/item/")
	tab.Click("dialog [value=prefix]")
	confirm("purge prefix")
	if errors := tab.Errors(); errors != nil {
		t.Errorf("the console has %q", errors)
	}

	tab.Click("#keys button")
	tab.Type("dialog [name=max]", "lots")
	tab.Click("dialog .primary")
	tab.Await("dialog .problem", "lots")
	tab.Eval(`document.querySelector("dialog [name=max]").value = 5`)
	confirm("max=5")

	colours := map[string]bool{}
	for scheme, width := range map[string]int64{"light": 1024, "dark": 360} {
		tab.Screen(width, 700, scheme)
		colours[tab.Eval("getComputedStyle(document.body).backgroundColor")] = true
		if tab.Eval("document.documentElement.scrollWidth > innerWidth") != "false" {
			t.Errorf("the page is wider than %d pixels", width)
		}
	}
	if len(colours) != 2 {
		t.Errorf("light and dark are both %v", colours)
	}
	for loaded := range strings.SplitSeq(tab.Eval(`performance.getEntriesByType("resource").map((r) => r.name)`), ",") {
		if u, err := url.Parse(loaded); err != nil || u.Host != tab.Host || !strings.HasPrefix(u.Path, "/edge/") {
			t.Errorf("the page has asked for %s", loaded)
		}
	}

	w.Stop()
	tab.Await("#alerts", "No answer from the node")
	w.Boot()
	tab.Await("#status", "live")

	tab = browsertest.Open(w)
	open("promo")
	got := tab.Eval(`[...document.querySelectorAll("main button:enabled")].flatMap((b) => ` +
		`b.closest("[data-name]")?.dataset.name ?? [])`)
	if got != "promo_a,promo_a,promo_a,promo_b,promo_b,promo_b" {
		t.Errorf("an operator of promo_* has buttons for %s", got)
	}
}

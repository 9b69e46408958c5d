package waitingroom_test

import (
	"os"
	"regexp"
	"testing"

	"github.com/edge/edge/internal/testkit/browsertest"
	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/internal/testkit/redistest"
)

func TestAVisitorWaitsAndLandsOnThePageFirstAskedFor(t *testing.T) {
	t.Parallel()
	w := edgetest.New(t)
	tab := browsertest.Open(w)
	w.Start("waiting_room_zone sale active=1 session=5m;", w.Admin()+`
		location / { waiting_room sale; default_type text/html; echo "you asked for $request_uri"; }`)
	newcomer(w).want(inside)
	newcomer(w).want(1)

	tab.Go("http://" + tab.Host + "/item/7?colour=red")
	tab.Await("#position", "2")
	tab.Await("h1", "您正在排队")
	w.API("root", "PUT rooms/sale", `{"active": 2}`).Want(200)
	tab.Await("#position", "1")
	w.API("root", "PUT rooms/sale", `{"active": 3}`).Want(200)
	tab.Await("body", "you asked for /item/7?colour=red")
}

func TestABrowserReturnsTheCookieByItself(t *testing.T) {
	t.Parallel()
	w := edgetest.New(t)
	tab := browsertest.Open(w)
	w.Start("waiting_room_zone sale active=1; log_format short '$status $request_uri $cookie_edge_room_sale.';", `
		access_log access.log short;
		location /item { waiting_room sale; default_type text/html; echo "the item"; }`)
	tab.Go("http://" + tab.Host + "/item/7?colour=red")
	tab.Await("body", "the item")
	returned := regexp.MustCompile(`204 /item/7\?edge_room=return \S{48}\.`)
	redistest.Eventually(t, "the cookie is back", func() bool {
		logged, _ := os.ReadFile(w.Path("access.log"))
		return returned.Match(logged)
	})
}

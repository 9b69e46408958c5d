package proxy_test

import (
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/internal/testkit/redistest"
)

// startSites starts a node with the default key.
func startSites(w *edgetest.World, outer, zone, server string) node {
	n := node{w, w.Shop("9000"), w.Loaded()}
	w.Start(outer+"proxy_cache_path cache keys_zone=pages:1m inactive=1d "+zone+";", server+`
		proxy_cache pages; proxy_cache_valid 10s; add_header X-Cache $upstream_cache_status;
		location / { proxy_pass http://127.0.0.1:9000; }`)
	return n
}

func (n node) getAt(host, target string, header ...string) edgetest.Reply {
	raw := "GET " + target + " HTTP/1.1\r\nHost: " + host + "\r\n"
	for _, line := range header {
		raw += line + "\r\n"
	}
	return n.Do(edgetest.Request{Raw: raw + "\r\n"})
}

func TestEntriesDifferByTheHostThatIsForwarded(t *testing.T) {
	for server, second := range map[string]string{
		"":                                 "#1",
		"proxy_set_header Host shop.test;": "#1",
		"proxy_set_header Host $host; proxy_cache_key $uri;": "#1",
		"proxy_set_header Host $host;":                       "#2",
		"proxy_set_header X-Forwarded-Host $http_host;":      "#2",
	} {
		edgetest.Run(t, func(w *edgetest.World) {
			n := startSites(w, "", "", server)
			for range 2 {
				n.getAt("uk.test", "/").Want(200, "#1")
				n.getAt("de.test", "/").Want(200, second)
			}
		})
	}
}

func TestAClientsForwardedHostShapesOnlyItsOwnEntry(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		n := startSites(w, "", "", "")
		n.Get("/", "X-Forwarded-Host: other.test").Want(200, "#1")
		n.Get("/").Want(200, "#2")
	})
}

func TestAPurgeReachesEveryHost(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		n := startSites(w, "", "", "proxy_set_header Host $host;")
		for _, host := range []string{"uk.test", "de.test"} {
			n.getAt(host, "/a?Vary=Accept", "Accept: a/a")
			n.getAt(host, "/a?Vary=Accept", "Accept: b/b")
			n.getAt(host, "/b/1")
			n.getAt(host, "/b")
		}
		n.Stop()
		n.Boot()
		n.purge("http://127.0.0.1:9000/a?Vary=Accept", false, 4)
		n.purge("http://127.0.0.1:9000/b", false, 2)
		n.purge("http://127.0.0.1:9000/b/", true, 2)
	})
}

func TestOneHostsWithdrawalLeavesTheOthers(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		n := startSites(w, "", "", "proxy_set_header Host $host; fallback stale empty;")
		n.getAt("uk.test", "/")
		n.getAt("uk.test.eu", "/")
		time.Sleep(time.Minute)
		n.SetResponse(404, 0)
		n.getAt("uk.test", "/").Want(404)
		n.getAt("unknown.test", "/").Want(404)
		n.SetResponse(503, 0)
		n.getAt("uk.test", "/").Want(204)
		n.getAt("uk.test.eu", "/").Want(200, "#2")
	})
}

func TestHostsStayApartInTheFleet(t *testing.T) {
	t.Parallel()
	store := "store shared " + redistest.Start(t).URL() + " timeout=1s;"
	var f fleet
	for range 2 {
		f = append(f,
			startSites(redistest.Reach(edgetest.New(t)), store, "store=shared", "proxy_set_header Host $host;"))
	}
	for _, n := range f {
		n.getAt("uk.test", "/").Want(200, "#1")
		n.getAt("de.test", "/").Want(200, "#2")
	}
	f.wantCalls(2)
	f[0].purge("http://127.0.0.1:9000/", false, 2)
	f[1].eventuallyHolds(0)
	f[1].getAt("de.test", "/").With("X-Cache", "MISS")
}

package zones_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/internal/testkit/redistest"
)

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func TestCountsOutlastEveryChangeOfIdleAndAMoveToAStore(t *testing.T) {
	for _, kind := range []string{"", " distinct=$arg_u"} {
		for _, how := range []string{"reload", "restart"} {
			t.Run(how+kind, func(t *testing.T) {
				t.Parallel()
				zone := "total max=8" + kind
				n := newNode(t, redistest.Start(t).URL(), zone)
				for _, more := range []string{
					" idle=1h", " idle=1h", "", " idle=1d", " store=s", " store=s idle=1h", " store=s",
				} {
					n.sell("tv", 1)
					if how == "reload" {
						n.Must(n.reload(zone + more))
					} else {
						n.restart(zone + more)
					}
				}
				n.wantLeft("tv", 1)
			})
		}
	}
}

func TestAMoveAddsUpTheNodesAndWaitsForTheStore(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	a := newNode(t, server.URL(), "total max=5")
	b := newNode(t, server.URL(), "total max=5")
	a.sell("tv", 1)
	b.sell("tv", 2)
	rejected := a.Later("/?k=pen&status=409&delay=500ms")
	a.sell("pen", 1)
	time.Sleep(100 * time.Millisecond)
	a.Must(a.reload(five))
	rejected().Want(409)
	redistest.Eventually(t, "the refund follows the count", func() bool {
		return strings.HasPrefix(server.Command("eval", `local n = 0
			for _, key in ipairs(redis.call("KEYS", "*:z:total:{*")) do n = n + redis.call("HGET", key, "n") end
			return n`, "0"), "2")
	})
	server.Command("save")
	server.Kill()
	b.Must(b.reload(five))
	b.Post("/?k=tv", "").Want(429)
	server.Restart()
	b.restart(five)
	b.wantLeft("tv", 2)
	a.wantLeft("pen", 4)
}

func TestATotalLeavesItsStoreOnlyByAReset(t *testing.T) {
	t.Parallel()
	const local = "total max=5"
	n := newNode(t, redistest.Start(t).URL(), five)
	n.sell("tv", 2)
	wantError(t, n.reload(local), `"edge ctl limit z --reset" first`)
	n.restart(local)
	n.wantLeft("tv", 0)
	n.WantLogged("put store= back")
	n.Must(n.reload(five))
	n.wantLeft("tv", 3)
	n.reset("")
	n.Must(n.reload(local))
	n.sell("tv", 1)
	n.Must(n.reload(five))
	n.wantLeft("tv", 4)
	n.restart(local)
	n.reset("")
	n.wantLeft("tv", 5)
}

func TestAChangedWindowHoldsInRedis(t *testing.T) {
	for _, zone := range []string{
		"fixed max=1 window=", "sliding max=1 window=", "fixed max=1 distinct=$arg_u window=",
		"sliding max=1 distinct=$arg_u window=", "total max=1 idle=", "total max=1 distinct=$arg_u idle=",
	} {
		t.Run(zone, func(t *testing.T) {
			t.Parallel()
			server := redistest.Start(t)
			n := newNode(t, server.URL(), zone+"5s store=s")
			redistest.Eventually(t, "the first setting is in force", func() bool {
				return server.Command("keys", "*:setting") != ""
			})
			n.Get("/?k=a&u=1").Want(200)
			n.Must(n.reload(zone + "1d store=s"))
			redistest.Eventually(t, "the key lasts a day, unasked", func() bool {
				return len(server.Command("ttl", countKeys(server)[0])) == len("86400")
			})
			n.Get("/?k=a&u=2").Want(429)
			n.Must(n.reload(zone + "100ms store=s"))
			redistest.Eventually(t, "the short one ends", func() bool { return n.Get("/?k=a&u=2").Status == 200 })
		})
	}
}

func TestASlowedBucketKeepsItsDebtInRedis(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	n := newNode(t, server.URL(), "token rate=10r/m capacity=1 store=s")
	n.Get("/?k=a").Want(200)
	n.Must(n.reload("token rate=1r/d capacity=1 store=s"))
	redistest.Eventually(t, "the key lasts a day", func() bool {
		return len(server.Command("ttl", countKeys(server)[0])) == len("86400")
	})
}

func TestAFleetsTotalNamesItsStoreOrIsLocal(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	w := redistest.Reach(edgetest.New(t))
	w.Shop("81")
	const zone = "; limit_zone z:1m total max=1"
	store := " " + server.URL() + " timeout=10s; fleet "
	w.Configure("store s"+store+"s"+zone+";", shop)
	_, err := edge.Check(w.Options)
	wantError(t, err, "store=local")
	for name, inRedis := range map[string]int{"s": 0, "local": 1} {
		server.Command("flushall")
		w.Options.Prefix = t.TempDir()
		w.Start("store "+name+store+name+zone+" store=local;", shop)
		w.Get("/").Want(200)
		w.Get("/").Want(429)
		w.Stop()
		if got := len(countKeys(server)); got != inRedis {
			t.Errorf("with a store named %s, Redis has %d counts", name, got)
		}
	}
}

func TestStateIsNotSilentlyLookedForElsewhere(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		const zone = "limit_zone z:1m total max=1;"
		w.Shop("81")
		w.Start(zone, shop)
		w.Get("/").Want(200)
		w.Configure("state_path other;"+zone, shop)
		wantError(t, w.Server.Reload(), "the new state_path has no edge.db")
		w.Stop()

		// The same command, with an absolute -c and no -p.
		home := w.Options.Prefix
		w.Configure(zone, shop)
		w.Options.File = w.Path("nginx.conf")
		w.Options.DefaultPrefix = true
		w.Options.Prefix = t.TempDir()
		_, err := edge.Start(w.Options)
		wantError(t, err, "give -p")
		w.Must(os.Rename(filepath.Join(home, "state"), w.Path("state")))
		w.Boot()
		w.Get("/").Want(429)
	})
}

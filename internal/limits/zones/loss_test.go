package zones_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/internal/storage/redis"
	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/internal/testkit/redistest"
	"github.com/edge/edge/plugin"
)

const shop = "location / { limit z; proxy_pass http://127.0.0.1:81; }"

// node is a server with the store "s" and the zone "z", whose key is the argument k.
type node struct {
	*edgetest.World
	url    string
	config func() plugin.Config
}

func newNode(t *testing.T, url, zone string) node {
	w := redistest.Reach(edgetest.New(t))
	n := node{w, url, w.Loaded()}
	w.Shop("81")
	n.restart(zone)
	return n
}

func (n node) configure(zone string) {
	n.Configure("store s "+n.url+" timeout=10s; limit_zone z:1m key=$arg_k "+zone+";",
		shop+"location = /gone { limit off; limit z status=410; proxy_pass http://127.0.0.1:81; }")
}

func (n node) restart(zone string) {
	n.Stop()
	n.configure(zone)
	n.Boot()
	n.awaitStore()
}

func (n node) reload(zone string) error {
	n.configure(zone)
	return n.Server.Reload()
}

func (n node) awaitStore() {
	redistest.Eventually(n.TB, "the store is well", redis.Stores.All(n.config())["s"].Healthy)
}

func (n node) reset(key string) {
	n.Helper()
	n.Must(registry.Zones.All(n.config())["z"].Reset(n.Context(), key))
}

// buy orders for a new buyer, and tries again for as long as it is told to.
func (n node) buy(key string) (sold bool) {
	redistest.Eventually(n.TB, "the answer is final", func() bool {
		reply := n.Post(fmt.Sprintf("/?k=%s&u=%d", key, time.Now().UnixNano()), "")
		sold = reply.Status == 200
		return reply.Header.Get("Retry-After") != "1"
	})
	return sold
}

// wantLeft buys all that there is of a key.
func (n node) wantLeft(key string, want int) {
	n.Helper()
	got := 0
	for got < 20 && n.buy(key) {
		got++
	}
	if got != want {
		n.Errorf("%d of %s were sold, want %d", got, key, want)
	}
}

func (n node) sell(key string, units int) {
	n.Helper()
	for range units {
		if !n.buy(key) {
			n.Fatalf("%s was refused", key)
		}
	}
}

func (n node) awaitLogged(text string) {
	redistest.Eventually(n.TB, "the log has "+text, func() bool { return strings.Contains(n.Logged(), text) })
}

func countKeys(server *redistest.Server) []string {
	return slices.DeleteFunc(strings.Fields(server.Command("keys", "edge:1:limit:z:*:{*}")),
		func(key string) bool { return strings.Contains(key, "index") })
}

const five = "total max=5 store=s"

func TestAnEmptiedStoreSellsNothingUntilItIsReset(t *testing.T) {
	for _, zone := range []string{five, five + " distinct=$arg_u", five + " idle=1h"} {
		t.Run(zone, func(t *testing.T) {
			t.Parallel()
			server := redistest.Start(t)
			a := newNode(t, server.URL(), zone)
			b := newNode(t, server.URL(), zone)
			a.sell("tv", 2)
			b.sell("pen", 1)
			a.Stop()
			server.Command("flushall")
			a.restart(zone)
			a.wantLeft("pen", 0) // which it never saw
			a.WantLogged(`"edge ctl limit z --reset"`)
			late := newNode(t, server.URL(), zone)
			late.wantLeft("tv", 0)

			b.reset("tv")
			late.wantLeft("tv", 5)
			a.wantLeft("pen", 0)
			server.Command("flushall")
			b.wantLeft("tv", 0)

			late.reset("")
			for i, n := range []node{a, b, late} {
				n.wantLeft(fmt.Sprint("key", i), 5)
			}
			late.wantLeft("pen", 5)
		})
	}
}

func TestAnIdleNodeReportsALossToOneThatKnowsNothing(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	a := newNode(t, server.URL(), five)
	a.sell("tv", 5)
	server.Restart()
	a.awaitLogged("has lost sales")
	newNode(t, server.URL(), five).wantLeft("tv", 0)
}

func TestASnapshotIsALossIfItLacksASale(t *testing.T) {
	for _, lacks := range []bool{true, false} {
		t.Run(fmt.Sprint(lacks), func(t *testing.T) {
			t.Parallel()
			server := redistest.Start(t)
			a := newNode(t, server.URL(), five)
			b := newNode(t, server.URL(), five)
			a.sell("tv", 1)
			b.sell("tv", 1)
			server.Command("save")
			want := 3
			if lacks {
				a.sell("tv", 3)
				want = 0
			}
			server.Restart()
			b.wantLeft("tv", want)
		})
	}
}

func TestAnEvictedKeyIsRefusedAlone(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	a := newNode(t, server.URL(), five)
	a.sell("tv", 4)
	server.Command("del", countKeys(server)[0])
	b := newNode(t, server.URL(), five)
	b.wantLeft("tv", 0)
	b.WantLogged(`"edge ctl limit z --key KEY --reset"`, "k=tv")
	b.wantLeft("pen", 5)
	a.reset("tv")
	b.wantLeft("tv", 5)
}

func TestAShardThatLosesItsDataSellsNothingAgain(t *testing.T) {
	t.Parallel()
	cluster := redistest.Cluster(t)
	n := newNode(t, cluster.URL, five)
	for _, shard := range cluster.Servers {
		for key := range 9 {
			n.Post(fmt.Sprintf("/?k=%d&status=409", key), "").Want(409)
			n.wantLeft(fmt.Sprint(key), 5)
		}
		shard.Command("flushall")
		for key := range 9 {
			n.wantLeft(fmt.Sprint(key), 0)
		}
		n.reset("3")
		n.wantLeft("3", 5)
		n.reset("")
	}
}

func TestWhatIsNoLossStopsNoSale(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	const zone = five + " idle=300ms"
	a := newNode(t, server.URL(), zone)
	b := newNode(t, server.URL(), zone)
	server.Command("flushall") // before any sale
	a.Post("/?k=tv&status=409", "").Want(409)
	if keys := countKeys(server); len(keys) > 0 {
		t.Errorf("a rejected order left %q", keys)
	}
	a.sell("tv", 5)
	redistest.Eventually(t, "Redis expires the key", func() bool { return len(countKeys(server)) == 0 })
	b.sell("tv", 5)
	b.reset("tv")
	a.sell("tv", 5)
	b.reset("")
	a.sell("tv", 5)
	if logged := a.Logged() + b.Logged(); strings.Contains(logged, "lost") {
		t.Error(logged)
	}
	server.Command("flushall")
	redistest.Eventually(t, "a loss is older than the idle time", func() bool { return a.buy("tv") })
}

func TestTheCountsOfTheFirstReleaseAreGuardedToo(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	const key = "edge:1:limit:z:total:{LHDhK3oGRvkiefQnx7OOcw}"
	server.Command("hset", key, "n", "5")
	n := newNode(t, server.URL(), five)
	redistest.Eventually(t, "the key is in the index", func() bool {
		return server.Command("exists", "edge:1:limit:z:total:setting") == "1"
	})
	server.Command("del", key)
	n.wantLeft("key", 0)
	server.Command("flushall")
	n.wantLeft("key", 0)
}

func TestAClaimFromBeforeAResetFreesNothing(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	n := newNode(t, server.URL(), five)
	rejected := n.Later("/?k=tv&status=409&delay=1s")
	redistest.Eventually(t, "it is charged", func() bool { return len(countKeys(server)) > 0 })
	server.Command("flushall")
	n.reset("tv")
	n.sell("tv", 5)
	rejected().Want(409)
	n.wantLeft("tv", 0)
}

func TestAScriptThatFailsHalfwaySellsNothingTwice(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	n := newNode(t, server.URL(), five)
	n.sell("tv", 1)
	server.Command("acl", "setuser", "default", "-persist")
	n.Post("/?k=tv", "").Want(429)
	server.Command("acl", "setuser", "default", "+persist")
	redistest.Eventually(t, "the unit is back", func() bool {
		return server.Command("hget", countKeys(server)[0], "n") == "1"
	})
	n.wantLeft("tv", 4)
}

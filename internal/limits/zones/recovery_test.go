package zones_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edge/edge/internal/limits/keys"
	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/internal/testkit/redistest"
)

const (
	theIndex = "edge:1:limit:z:total:index:*"
	theKey   = "edge:1:limit:z:total:{LHDhK3oGRvkiefQnx7OOcw}" // of "key"
)

func (n node) awaitSale(key string) {
	n.Helper()
	redistest.Eventually(n.TB, key+" is sold again", func() bool { return n.buy(key) })
}

func TestSellingResumesWhenTheDataIsBack(t *testing.T) {
	for _, zone := range []string{five, five + " distinct=$arg_u", five + " idle=1h"} {
		t.Run(zone, func(t *testing.T) {
			t.Parallel()
			server := redistest.Start(t)
			a := newNode(t, server.URL(), zone)
			a.sell("tv", 2)
			server.Command("swapdb", "0", "1")
			a.wantLeft("tv", 0)
			host, _ := os.Hostname()
			a.WantLogged(`the node on "` + host)
			a.restart(zone)
			late := newNode(t, server.URL(), zone)
			late.wantLeft("tv", 0)
			a.Stop()
			server.Command("flushdb")
			late.wantLeft("tv", 0) // it remembers the loss through another

			server.Command("swapdb", "0", "1")
			a.restart(zone)
			late.awaitSale("tv")
			a.wantLeft("tv", 2)
		})
	}
}

func TestAWrongPrefixOnOneNodeStopsNoOther(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	a := newNode(t, server.URL(), five)
	b := newNode(t, server.URL(), five)
	a.sell("tv", 1)
	typo := a
	typo.url += " prefix=typo"
	typo.restart(five)
	a.wantLeft("tv", 0)
	b.sell("tv", 1)
	a.restart(five)
	a.sell("tv", 1)
	b.wantLeft("tv", 2)
}

func TestAnOlderSnapshotIsNoLossOnceTheNewerIsBack(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	n := newNode(t, server.URL(), five)
	dump := filepath.Join(strings.Fields(server.Command("config", "get", "dir"))[1], "dump.rdb")
	n.sell("tv", 1)
	server.Command("save")
	n.Must(os.Rename(dump, dump+".older"))
	n.sell("tv", 1)
	server.Command("save")
	n.Must(os.Rename(dump, dump+".newer"))

	n.Must(os.Rename(dump+".older", dump))
	server.Restart()
	n.wantLeft("tv", 0)
	n.Must(os.Rename(dump+".newer", dump))
	server.Restart()
	n.awaitSale("tv")
	n.wantLeft("tv", 2)
}

func TestDataThatLacksALaterSaleIsStillLost(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	n := newNode(t, server.URL(), five)
	n.sell("tv", 1)
	server.Command("swapdb", "0", "1")
	n.reset("tv")
	n.sell("tv", 4)
	server.Command("swapdb", "0", "1")
	n.wantLeft("tv", 0)
}

func TestARefundWaitsForTheDataToComeBack(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	n := newNode(t, server.URL(), five)
	rejected := n.Later("/?k=key&status=409&delay=1s")
	redistest.Eventually(t, "it is charged", func() bool { return len(countKeys(server)) > 0 })
	server.Command("swapdb", "0", "1")
	rejected().Want(409)
	n.awaitLogged("has lost sales")
	server.Command("swapdb", "0", "1")
	redistest.Eventually(t, "it is given back", func() bool { return len(countKeys(server)) == 0 })
	n.wantLeft("key", 5)
}

func TestANodeFromAnotherSaleDestroysNothing(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	stale := newNode(t, server.URL(), five)
	stale.sell("tv", 1)
	stale.Stop()
	server.Command("flushall")
	a := newNode(t, server.URL(), five)
	a.sell("key", 1)
	a.sell("tv", 2)
	stale.restart(five)
	stale.wantLeft("tv", 0)
	a.wantLeft("tv", 0)

	stale.Stop()
	server.Command("hdel", server.Command("keys", theIndex+"}"), "doubt")
	a.awaitSale("tv")
	a.wantLeft("tv", 2)
	server.Command("del", theKey)
	a.wantLeft("key", 0) // so the index is whole
}

func TestALostKeyIsResetByItsDigest(t *testing.T) {
	for _, loss := range [][]string{{"del", theKey}, {"flushall"}} {
		t.Run(loss[0], func(t *testing.T) {
			t.Parallel()
			server := redistest.Start(t)
			a := newNode(t, server.URL(), five)
			b := newNode(t, server.URL(), five)
			a.sell("key", 2)
			b.sell("tv", 5)
			server.Command(loss...)
			b.wantLeft("key", 0)
			a.reset(keys.DigestOf([]byte("key")).String())
			b.wantLeft("key", 5)
			b.wantLeft("tv", 0)
		})
	}
}

func TestARefundByTheFirstReleaseIsNoLoss(t *testing.T) {
	for _, meanwhile := range []string{"nothing", "a rejected order", "a sale"} {
		t.Run(meanwhile, func(t *testing.T) {
			t.Parallel()
			server := redistest.Start(t)
			server.Command("hset", theKey, "n", "1", "rclaim", "1")
			n := newNode(t, server.URL(), five)
			redistest.Eventually(t, "the key has been visited", func() bool {
				return server.Command("exists", "edge:1:limit:z:total:setting") == "1"
			})
			want := 5
			switch meanwhile {
			case "a rejected order":
				n.Post("/?k=key&status=409", "").Want(409)
				redistest.Eventually(t, "it is back", func() bool { return server.Command("hget", theKey, "n") == "1" })
			case "a sale": // with which a refund would have left the key, so this is an eviction
				n.sell("key", 1)
				want = 0
			}
			server.Command("del", theKey)
			n.wantLeft("key", want)
		})
	}
}

func TestNothingIsSoldThatTheNodeCannotRemember(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	n := newNode(t, server.URL(), five)
	dir := filepath.Join(n.Options.Prefix, "state", "edge.totals")
	redistest.Eventually(t, "the directory is gone", func() bool { return os.RemoveAll(dir) == nil })
	if reply := n.Post("/?k=tv", ""); reply.Status == 200 {
		t.Error("it was sold")
	}
	n.WantLogged("under state_path")
	n.Must(os.Symlink("nowhere", dir))
	if err := n.reload(five); err == nil || !strings.Contains(err.Error(), "needs a state_path") {
		t.Errorf("a reload gave %v", err)
	}
	n.Must(os.Remove(dir))
	n.Must(os.Mkdir(dir, 0o700))
	redistest.Eventually(t, "the unit is back", func() bool { return len(countKeys(server)) == 0 })
	n.wantLeft("tv", 5)
}

func TestTheResetThatEndsALossSparesRecoveredKeys(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	n := newNode(t, server.URL(), five)
	zone := registry.Zones.All(n.config())["z"]
	awaitLoss := func(want registry.Loss) {
		t.Helper()
		redistest.Eventually(t, "the loss is "+string(want), func() bool { return zone.Loss() == want })
	}
	n.sell("tv", 1)
	n.sell("key", 1)
	server.Command("save")
	n.sell("tv", 1)
	server.Restart()
	awaitLoss(registry.AllLost)
	n.reset("key")
	n.sell("key", 3)
	awaitLoss(registry.RestLost)

	n.reset("")
	awaitLoss("")
	n.wantLeft("key", 2)
	n.wantLeft("tv", 5)
	server.Command("del", theKey)
	n.wantLeft("key", 0)
	awaitLoss(registry.SomeLost)
	n.reset("")
	awaitLoss("")
	n.wantLeft("key", 5)
}

func TestATotalThatCannotTellIsNotSoldOut(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	n := newNode(t, server.URL(), five)
	n.wantLeft("key", 5)
	n.Post("/gone?k=key", "").Want(410)
	for _, fail := range []func(){
		func() { server.Command("del", theKey) }, func() { server.Command("flushall") }, server.Kill,
	} {
		fail()
		for range 10 { // of which the node refuses the last by itself
			n.Post("/gone?k=key", "").Want(503)
		}
	}
}

func TestATotalWhoseDiskFailsIsNotSoldOut(t *testing.T) {
	t.Parallel()
	n := newNode(t, redistest.Start(t).URL(), "total max=5")
	n.sell("tv", 1)
	n.Must(os.Truncate(filepath.Join(n.Options.Prefix, "state", "edge.db"), 0))
	n.Post("/gone?k=tv", "")
	n.Post("/gone?k=tv", "").Want(503)
}

package limit_test

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/limits/zones"
	"github.com/edge/edge/internal/storage/redis"
	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/internal/testkit/redistest"
	"github.com/edge/edge/plugin"
)

const sharedZones = `
	limit_zone token:1m key=$arg_k token rate=1r/h capacity=6 store=s;
	limit_zone fixed:1m key=$arg_k fixed max=6 window=1h store=s;
	limit_zone sliding:1m key=$arg_k sliding max=6 window=1h distinct=$arg_u store=s;
	limit_zone total:1m key=$arg_k total max=6 store=s;
	limit_zone z:1m key=$arg_k total max=6 distinct=$arg_u store=s;
	limit_zone concurrent:1m concurrent max=1 store=s;
	limit_req_zone $arg_k zone=req:1m rate=1r/m store=s;
	limit_conn_zone $host zone=conn:1m store=s;`

const sharedLocations = `proxy_read_timeout 1m;
	location /token { limit token; try_files /page =500; }
	location /fixed { limit fixed; try_files /page =500; }
	location /sliding { limit sliding; try_files /page =500; }
	location /total { limit total; proxy_pass http://127.0.0.1:81; }
	location /buyers { limit z; try_files /page =500; }
	location /req { limit_req zone=req burst=5 nodelay; limit_req_status 429; try_files /page =500; }
	location /lua { content_by_lua_block { ngx.exit(require("edge").limit("token", "lua" .. ngx.var.arg_k) and 200 or 429) } }
	location /conn { limit_conn conn 1; proxy_pass http://127.0.0.1:81; }
	location /wait { limit concurrent wait=1m; proxy_pass http://127.0.0.1:81; }
	location /later { limit total cost=6; }`

var sharedPaths = []string{"/token", "/fixed", "/sliding", "/total", "/buyers", "/req", "/lua"}

type node struct {
	*edgetest.World
	shop     *edgetest.Shop
	config   func() plugin.Config
	receipts chan []byte
}

type fleet []node

func startFleet(t *testing.T, store string) (f fleet) {
	for range 3 {
		w := redistest.Reach(edgetest.New(t))
		n := node{w, w.Shop("81"), w.Loaded(), make(chan []byte, 1)}
		keepReceipts(w, n.receipts)
		startWithAdmin(w, "store s "+store+";"+sharedZones, sharedLocations)
		f = append(f, n)
	}
	f.awaitStore()
	return f
}

func (f fleet) awaitStore() {
	for _, n := range f {
		redistest.Eventually(n.TB, "the store is well", redis.Stores.All(n.config())["s"].Healthy)
	}
}

// wantEach sends twelve requests for a key to each limit, over all nodes.
func (f fleet) wantEach(key string, want func(path string) int) {
	f[0].Helper()
	for _, path := range sharedPaths {
		got := statuses(edgetest.Together(12, func(i int) edgetest.Reply {
			return f[i%3].Get(fmt.Sprintf("%s?k=%s&u=%d", path, key, i))
		}))
		if got[200] != want(path) || got[200]+got[429] != 12 {
			f[0].Errorf("%s, key %s: %v", path, key, got)
		}
	}
}

func six(string) int { return 6 }

func TestLimitsHoldAcrossACluster(t *testing.T) {
	t.Parallel()
	f := startFleet(t, redistest.Cluster(t).URL+" timeout=10s")
	for key := range 8 {
		f.wantEach(fmt.Sprint(key), six)
	}
	change(f[0].World, `{"reset": true}`).Want(200)
	for key := range 8 {
		f[0].Get(fmt.Sprintf("/buyers?k=%d&u=late", key)).Want(200)
	}
}

func TestCountsSurviveASentinelFailover(t *testing.T) {
	t.Parallel()
	group := redistest.Sentinel(t)
	f := startFleet(t, group.URL+" timeout=10s")
	f.wantEach("before", six)
	group.Servers[0].Command("set", "replicated", "yes")
	redistest.Eventually(t, "the replica has it all", func() bool {
		return group.Servers[1].Command("get", "replicated") == "yes"
	})
	group.Servers[0].Kill()
	for i, n := range f {
		redistest.Eventually(t, "stock is sold again", func() bool {
			return n.Get(fmt.Sprint("/total?k=", i)).Status == 200
		})
	}
	for _, path := range []string{"/token", "/fixed", "/sliding", "/total", "/buyers"} {
		f[0].Get(path + "?k=before&u=late").Want(429)
	}
	f.wantEach("after", six)
}

func TestLimitsHoldOverTLSWithAPassword(t *testing.T) {
	t.Parallel()
	issuer := httptest.NewTLSServer(nil)
	files := edgetest.New(t)
	issuer.Close()
	key, err := x509.MarshalPKCS8PrivateKey(issuer.TLS.Certificates[0].PrivateKey)
	files.Must(err)
	files.Write("cert", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw})))
	files.Write("key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	server := redistest.Start(t, "port 0", "tls-port @PORT@", "tls-auth-clients no",
		"tls-cert-file "+files.Path("cert"), "tls-key-file "+files.Path("key"),
		"user default off", "user edge on >sesame ~edge:* &edge:* +@all -@admin")
	startFleet(t, "rediss://edge:sesame@"+server.Address+" timeout=10s ca="+files.Path("cert")).wantEach("k", six)
}

func TestLimitsHoldWhileRedisIsFrozenOrDead(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	f := startFleet(t, server.URL()+" timeout=2s nodes=3")
	share := func(path string) int {
		if path == "/total" || path == "/buyers" {
			return 0
		}
		return 6
	}
	server.Freeze()
	f.wantEach("frozen", share)
	server.Thaw()
	f.awaitStore()
	f.wantEach("thawed", six)
	server.Kill()
	f.wantEach("dead", share)
	server.Restart()
	f.awaitStore()
	f.wantEach("back", share) // it is empty, so totals wait for an operator
}

func TestStockThatTimedOutInRedisComesBack(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	n := startFleet(t, server.URL()+" timeout=1s")[0]
	n.Get("/total?k=warm").Want(200)
	server.Freeze()
	n.Get("/later?k=a").Want(429).With("Retry-After", "1")
	server.Thaw()
	redistest.Eventually(t, "all of it can be bought", func() bool { return n.Get("/later?k=a").Status == 409 })
}

func TestRefundsAndPermitsAreSeenByOtherNodes(t *testing.T) {
	t.Parallel()
	f := startFleet(t, redistest.Start(t).URL()+" timeout=10s")
	f[0].Get("/total?k=a&status=403").Want(403)
	f[1].Get("/later?k=a").Want(409)
	f[2].Get("/total?k=a").Want(429)
	f[1].Stop()
	f[0].Must(zones.SettlerOf(f[0].config())(<-f[1].receipts, false))
	f[2].Get("/total?k=a").Want(200)

	for range 5 {
		f[0].Get("/conn").Want(200)
		f[2].Get("/conn").Want(200)
	}
	slow := f[0].Later("/conn?delay=3s")
	redistest.Eventually(t, "the call has begun", func() bool {
		calls := f[0].shop.Calls()
		return strings.Contains(calls[len(calls)-1].Target, "delay")
	})
	f[2].Get("/conn").Want(503)
	began := time.Now()
	edgetest.Together(10, func(i int) edgetest.Reply { return f[i%2*2].Get("/wait?delay=20ms").Want(200) })
	if took := time.Since(began); took < 200*time.Millisecond {
		t.Errorf("ten calls, one at a time, took only %v", took)
	}
	slow().Want(200)
}

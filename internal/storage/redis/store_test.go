package redis_test

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/storage/redis"
	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/internal/testkit/redistest"
	"github.com/edge/edge/plugin"
)

type node struct {
	*edgetest.World
	*redis.Store
}

func newNode(t *testing.T) *node {
	t.Parallel()
	n := &node{}
	n.World = redistest.Reach(
		edgetest.New(t, plugin.Module{Name: "spy", Build: func(b plugin.Block, _ plugin.Chain) error {
			n.Store = redis.Stores.All(b.Config())["s"]
			return nil
		}}))
	return n
}

func (n *node) start(arguments string) { n.Start("store s "+arguments+";", "") }

func (n *node) write() error {
	return n.Store.Do(func(ctx context.Context, c rueidis.Client) (err error) {
		for i := 0; i < 20 && err == nil; i++ {
			err = c.Do(ctx, c.B().Incr().Key(n.Prefix+strconv.Itoa(i)).Build()).Error()
		}
		return err
	})
}

func (n *node) recovers() {
	n.Helper()
	redistest.Eventually(n.TB, "the store takes writes", func() bool { return n.write() == nil })
}

func TestOnlyTheFirstCallWaitsForAnUnhealthyStore(t *testing.T) {
	n := newNode(t)
	server := redistest.Start(t)
	n.start(server.URL() + " timeout=300ms")
	for _, outage := range []struct{ begin, end func() }{{server.Freeze, server.Thaw}, {server.Kill, server.Restart}} {
		n.recovers()
		outage.begin()
		if n.write() == nil {
			t.Fatal("a write succeeded")
		}
		for range 50 {
			time.Sleep(10 * time.Millisecond)
			if !errors.Is(n.write(), redis.ErrUnavailable) {
				t.Fatal("a later call was tried")
			}
		}
		outage.end()
	}
	n.recovers()
	n.WantLogged(`store "s" is unavailable: no answer in 300ms`, `store "s" is available again`)
	if got := server.Command("exists", "edge:1:0"); got != "1" {
		t.Errorf("the key's name has changed: %s", got)
	}
}

func TestItStartsWithoutRedisAndKeepsItsConnThroughAReload(t *testing.T) {
	n := newNode(t)
	server := redistest.Start(t)
	server.Kill()
	n.start(server.URL() + " nodes=4 timeout=1s")
	if n.Healthy() || n.Nodes() != 4 {
		t.Errorf("healthy: %v, nodes: %d", n.Healthy(), n.Nodes())
	}
	server.Restart()
	n.recovers()
	n.SetNodes(7)
	n.Must(n.Server.Reload())
	if !n.Healthy() || n.Nodes() != 7 {
		t.Errorf("healthy: %v, nodes: %d", n.Healthy(), n.Nodes())
	}
	heard := make(chan string, 1000)
	go n.Subscribe(t.Context(), "news", func(message string) { heard <- message })
	server.Restart()
	redistest.Eventually(t, "a message arrives", func() bool {
		return server.Command("publish", "news", "sale") != "" && len(heard) > 0
	})
}

func TestAFailedReloadLeavesTheTimeoutOfProbes(t *testing.T) {
	n := newNode(t)
	server := redistest.Start(t)
	n.start(server.URL() + " timeout=1100ms")
	running := n.Store
	n.Write("state", "a file, so that the total cannot start")
	n.Configure("store s "+server.URL()+" timeout=1200ms; limit_zone stock:1m total max=1;", "")
	if n.Server.Reload() == nil {
		t.Fatal("the reload did not fail")
	}
	n.Store = running
	n.recovers()

	// The heartbeat notices the outage, and the probe that follows logs its own timeout.
	server.Freeze()
	redistest.Eventually(t, "a probe fails", func() bool { return strings.Contains(n.Logged(), "no answer in") })
	n.WantLogged("no answer in 1.1s")
}

func TestCluster(t *testing.T) {
	n := newNode(t)
	cluster := redistest.Cluster(t)
	n.start(cluster.URL + " timeout=300ms")
	n.recovers()
	cluster.Servers[1].Freeze()
	if n.write() == nil {
		t.Error("no key was on the frozen shard")
	}
	time.Sleep(time.Second)
	if n.Healthy() {
		t.Error("it is healthy with a shard frozen")
	}
	cluster.Servers[1].Thaw()
	n.recovers()
}

func TestSentinelFailover(t *testing.T) {
	n := newNode(t)
	group := redistest.Sentinel(t)
	n.start(group.URL + " timeout=300ms")
	n.recovers()
	group.Servers[0].Kill()
	n.recovers()
	if !strings.HasPrefix(group.Servers[1].Command("role"), "master") {
		t.Error("the replica is not the master")
	}
}

func TestTLSAndPasswords(t *testing.T) {
	n := newNode(t)
	issuer := httptest.NewTLSServer(nil)
	issuer.Close()
	key, err := x509.MarshalPKCS8PrivateKey(issuer.TLS.Certificates[0].PrivateKey)
	n.Must(err)
	n.Write("cert", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw})))
	n.Write("key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	n.Write("password", "\ufeffopen@sesame\r\n")
	server := redistest.Start(t, "port 0", "tls-port @PORT@", "tls-auth-clients no", "requirepass open@sesame",
		"tls-cert-file "+n.Path("cert"), "tls-key-file "+n.Path("key"))
	for arguments, complaint := range map[string]string{
		"rediss://:open%40sesame@" + server.Address + " ca=cert":         "",
		"rediss://" + server.Address + " ca=cert password_file=password": "",
		"rediss://:sesame@" + server.Address + " ca=cert":                "WRONGPASS",
		"rediss://:open%40sesame@" + server.Address:                      "unknown authority",
	} {
		n.start(arguments + " timeout=1s")
		if complaint == "" {
			n.recovers()
		}
		redistest.Eventually(t, "the log has "+complaint, func() bool {
			return strings.Contains(n.Logged(), complaint)
		})
		n.Stop()
	}
	if strings.Contains(n.Logged(), "sesame") {
		t.Error("the password is in the log")
	}
}

func TestWrongLinesNameTheCauseAndNoSecret(t *testing.T) {
	w := edgetest.New(t)
	for arguments, cause := range map[string]string{
		"s redis://:sesame/@a:1":          "invalid URL",
		"s http://:sesame@a":              "invalid URL",
		"s redis://a:1,b:2":               "invalid URL",
		"s redis://a?pass=sesame":         "may have only",
		"s redis://a password=sesame":     "one URL",
		"redis://:sesame@a timeout=1s":    "name must come",
		"s redis://a on_error=maybe":      "allow, deny, local",
		"s redis://a timeout=0":           "more than 0",
		"s redis://a ca=nginx.conf":       "rediss://",
		"s redis://a; store s redis://b ": "duplicate",
	} {
		w.Configure("store "+arguments+";", "")
		_, err := edge.Check(w.Options)
		if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%s: %v", arguments, err)
		}
	}
}

package compat

import (
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/internal/testkit/redistest"
)

func TestGenerateEncoded(t *testing.T) {
	if *release == "" {
		t.Skip("it needs -release and -binary")
	}
	dir := filepath.Join("testdata", *release, "encoded-disk")
	must(t, os.Mkdir(dir, 0o755))
	n := startOldNode(t, dir, "")
	n.sellEncoded(dir)
	must(t, n.process.Process.Signal(syscall.SIGQUIT))
	must(t, n.process.Wait())
	n.saveDirectory(dir, "state")

	dir = filepath.Join("testdata", *release, "encoded-redis")
	server := redistest.Start(t)
	startOldNode(t, dir, server.Port).sellEncoded(dir)
	write(t, filepath.Join(dir, "keys.txt"), dumpRedis(t, server))
}

// sellEncoded sells products of which there are 10, and one of two coupons.
func (n *oldNode) sellEncoded(dir string) {
	for sku, units := range map[string]int{
		"big+tv": 3, "big%20tv": 4, "caf%C3%A9": 9, "%74v": 6, "tv": 2, "a%3Ab": 10,
	} {
		for range units {
			n.get(http.StatusOK, "/buy?sku="+sku)
		}
	}
	n.get(http.StatusOK, "/coupon?uid=ann%40shop.test")
	n.admin("PUT limits/stock", `{"key": "a%3Ab", "max": 11}`)
	settle()
	n.saveClients(dir)
}

func (n *newNode) checkEncoded() {
	n.wantLeft(3, "/buy?sku=big+tv")
	n.wantLeft(1, "/buy?sku=caf%c3%a9")
	n.wantLeft(2, "/buy?sku=%74v")
	n.wantLeft(0, "/buy?sku=tv")
	n.wantLeft(1, "/buy?sku=a:b")
	n.get(http.StatusOK, "/coupon?uid=ann%40shop.test")
	n.get(http.StatusOK, "/coupon?uid=bob")
	n.wantLeft(0, "/coupon?uid=eve")
	n.get(http.StatusOK, "/coupon?uid=ann%40shop.test")
	n.admin("PUT limits/stock", `{"key": "big tv", "reset": true}`)
	n.wantLeft(10, "/buy?sku=big%20tv")
}

func TestCountsUnderEncodedKeysOnDiskStillCount(t *testing.T) {
	forReleases(t, "encoded-disk", func(t *testing.T, dir string) {
		edgetest.Run(t, func(w *edgetest.World) {
			time.Sleep(time.Until(readClients(t, dir).Time) + time.Second)
			startNewNode(w, dir, "").checkEncoded()
		})
	})
}

func TestCountsUnderEncodedKeysInRedisStillCount(t *testing.T) {
	forReleases(t, "encoded-redis", func(t *testing.T, dir string) {
		server := redistest.Start(t)
		loadRedis(t, server, read(t, filepath.Join(dir, "keys.txt")), time.Since(readClients(t, dir).Time))
		n := startNewNode(redistest.Reach(edgetest.New(t)), dir, server.Port)
		n.eventually("the fleet's overrides have come", func() bool { return len(readAudit(n.client)) > 0 })
		n.checkEncoded()
	})
}

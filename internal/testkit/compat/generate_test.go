package compat

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"text/template"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/internal/testkit/redistest"
)

var (
	release = flag.String("release", "", "write the fixtures of the release of that `name`")
	binary  = flag.String("binary", "", "the release's `program`")
	source  = flag.String("source", "", "the release's `checkout`")
)

func TestGenerate(t *testing.T) {
	if *release == "" {
		t.Skip("it needs -release, -binary and -source")
	}
	dir := filepath.Join("testdata", *release)
	must(t, os.Mkdir(dir, 0o755)) // fails if the release has its fixtures, which must never change
	t.Run("configs", func(t *testing.T) { copyConfigs(t, filepath.Join(dir, "configs")) })
	t.Run("disk", func(t *testing.T) { generateDisk(t, filepath.Join(dir, "disk")) })
	t.Run("redis", func(t *testing.T) { generateRedis(t, filepath.Join(dir, "redis")) })
}

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o644))
}

var nginxExample = regexp.MustCompile("(?s)```nginx\n(.*?)```")

// copyConfigs leaves out the example of a Go plugin, whose directives edge does not have.
func copyConfigs(t *testing.T, dir string) {
	each := func(patterns string, use func(name, text string)) {
		for pattern := range strings.FieldsSeq(patterns) {
			paths, _ := filepath.Glob(filepath.Join(*source, pattern))
			for _, path := range paths {
				name, _ := filepath.Rel(*source, path)
				use(name, read(t, path))
			}
		}
	}
	each("conf/*.conf conf/*/*.conf conf/mime.types lua/policies/*.lua", func(name, text string) {
		write(t, filepath.Join(dir, name), text)
	})
	// These name a user and a host that only their own systems have, and are installed beside mime.types.
	portable := strings.NewReplacer("user www-data;", "", "server shop:", "server localhost:")
	each("packaging/edge.conf examples/kubernetes/edge.conf", func(name, text string) {
		write(t, filepath.Join(dir, "conf", filepath.Base(filepath.Dir(name))+".conf"), portable.Replace(text))
	})
	each("README.md docs/*.md", func(name, text string) {
		page := strings.TrimSuffix(filepath.Base(name), ".md")
		for i, match := range nginxExample.FindAllStringSubmatch(text, -1) {
			write(t, filepath.Join(dir, "docs", fmt.Sprintf("%s-%d.conf", page, i+1)), "http {\n"+match[1]+"}\n")
		}
	})
}

// oldNode is a release's process.
type oldNode struct {
	client
	prefix  string
	process *exec.Cmd
	shop    *origin
	known   clients
}

// startOldNode writes the configuration to the fixture's dir, and runs it. redisPort is empty for a node without Redis.
func startOldNode(t *testing.T, dir, redisPort string) *oldNode {
	var conf strings.Builder
	settings := map[string]any{"Redis": false, "Store": ""}
	if redisPort != "" {
		settings = map[string]any{"Redis": true, "Store": " store=main"}
	}
	must(t, template.Must(template.ParseFiles("testdata/scenario.conf")).Execute(&conf, settings))
	write(t, filepath.Join(dir, "nginx.conf"), conf.String())

	n := &oldNode{prefix: t.TempDir(), shop: &origin{version: "old"}}
	n.known = clients{Tickets: map[string]string{}, IdempotencyKeys: map[string]string{}, Cookies: map[string]string{}}
	shop := httptest.NewServer(n.shop)
	t.Cleanup(shop.Close)
	unused, err := net.Listen("tcp4", "127.0.0.1:0")
	must(t, err)
	must(t, unused.Close())
	n.client = client{t, func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, unused.Addr().String())
	}}

	filled := fillIn(conf.String(), "old-node", portOf(unused), portOf(shop.Listener), redisPort)
	write(t, filepath.Join(n.prefix, "nginx.conf"), filled)
	write(t, filepath.Join(n.prefix, "users"), edgetest.Users)
	n.process = exec.CommandContext(t.Context(), *binary, "-p", n.prefix, "-c", "nginx.conf")
	n.process.Stderr = t.Output()
	must(t, n.process.Start())
	t.Cleanup(func() { _ = n.process.Wait() })
	n.eventually("the release listens", func() bool {
		_, err := n.do("GET /switches", "")
		return err == nil
	})
	return n
}

func portOf(l net.Listener) string {
	_, port, _ := net.SplitHostPort(l.Addr().String())
	return port
}

func (n *oldNode) playScenario() {
	sellStock(n.client)
	fillQueue(n.client, n.shop, &n.known)
	fillRooms(n.client, &n.known)
	setOverrides(n.client)
	fillCache(n.client)
}

func (n *oldNode) saveClients(dir string) {
	n.known.Audit = readAudit(n.client)
	n.known.Time = time.Now().UTC()
	text, err := json.MarshalIndent(n.known, "", "  ")
	must(n.T, err)
	write(n.T, filepath.Join(dir, "clients.json"), string(text)+"\n")
}

func (n *oldNode) saveDirectory(dir, name string) {
	must(n.T, os.CopyFS(filepath.Join(dir, name), os.DirFS(filepath.Join(n.prefix, name))))
}

// settle is long enough for a node's background work: saving a cursor, settling claims, sharing overrides.
func settle() { time.Sleep(2 * time.Second) }

func generateDisk(t *testing.T, dir string) {
	n := startOldNode(t, dir, "")
	n.playScenario()
	n.get(http.StatusOK, "/page/large")
	n.saveClients(dir)
	must(t, n.process.Process.Signal(syscall.SIGQUIT))
	must(t, n.process.Wait())
	n.saveDirectory(dir, "state")
	n.saveDirectory(dir, "cache")
}

func generateRedis(t *testing.T, dir string) {
	server := redistest.Start(t)
	n := startOldNode(t, dir, server.Port)

	// The cache directory is that of a node which stopped before a purge, and must learn of it from Redis.
	n.get(http.StatusOK, "/page/purged")
	settle()
	n.saveDirectory(dir, "cache")
	n.admin("POST cache/purge", `{"key": "http://shop/page/purged"}`)

	n.playScenario()
	chargeSharedLimits(n.client, n.shop)
	settle()
	n.saveClients(dir)
	write(t, filepath.Join(dir, "keys.txt"), dumpRedis(t, server))
}

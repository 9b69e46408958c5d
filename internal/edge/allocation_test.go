//go:build !race

// The race detector makes sync.Pool forget on purpose.

package edge_test

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/guard/usage"
	"github.com/edge/edge/internal/testkit/edgetest"
)

// anyPort is the machine's network, on a port that the system picks.
type anyPort struct {
	edge.SystemNetwork
	listener net.Listener
}

func (n *anyPort) Listen(edge.Address, int) (l net.Listener, err error) {
	n.listener, err = n.SystemNetwork.Listen(edge.Address{Network: "tcp4", Name: "127.0.0.1:0"}, 0)
	return n.listener, err
}

func TestRefusalsAndCacheHitsDoNotAllocate(t *testing.T) {
	origin := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(out, strings.Repeat("x", 16<<10)+"</html>\r\n")
	}))
	defer origin.Close()
	w := edgetest.New(t)
	network := &anyPort{}
	w.Options.Network = network
	w.Options.Clock = edge.SystemClock{}
	memory := usage.WatchMemory(false)
	defer memory.Stop()
	w.Options.Memory = memory.Gauge
	w.Start(`limit_req_zone $binary_remote_addr zone=old:1m rate=1r/m;
		limit_zone new:1m key=$remote_addr$arg_u token rate=1r/h capacity=1;
		limit_zone stock:1m key=$arg_u$cookie_id total max=0;
		proxy_cache_path cache keys_zone=pages:1m;`,
		`access_log access.log; error_log error.log info; keepalive_requests 100000; fallback stale empty;
		location /limit_req { limit_req zone=old; }
		location /limit { limit new; }
		location /stock { limit stock; }
		location /metrics { metrics; }
		location /gateway { proxy_pass `+origin.URL+`; proxy_cache pages; proxy_cache_valid 1h;
			proxy_cache_early_refresh on; proxy_set_header Cookie ""; proxy_set_header X-Lang $cookie_lang;
			proxy_set_header Authorization "Bearer $cookie_jwt"; more_set_input_headers "X-Site: uk";
			add_header X-Cache $upstream_cache_status$edge_personal; }
		location /hit { proxy_pass `+origin.URL+
			`; proxy_cache pages; proxy_cache_valid 1h; add_header X-Cache $upstream_cache_status; }`)
	conn, err := net.Dial("tcp", network.listener.Addr().String())
	w.Must(err)
	defer conn.Close()

	for path, want := range map[string]string{
		"/limit_req": " 503 ", "/limit": " 429 ", "/stock": " 429 ", "/hit": "X-Cache: HIT",
		"/gateway": "X-Cache: HIT1",
	} {
		cookie := map[string]string{"/stock": "Cookie: id=7\r\n", "/gateway": "Cookie: id=7\r\n"}[path]
		request := []byte("GET " + path + "?u=1 HTTP/1.1\r\nHost: shop.test\r\nUser-Agent: test\r\n" + cookie + "\r\n")
		reply := make([]byte, 0, 64<<10)
		ask := func() {
			_, _ = conn.Write(request)
			for reply = reply[:0]; !bytes.Contains(reply, []byte("</html>\r\n")) ||
				bytes.Contains(reply, []byte("chunked")) && !bytes.HasSuffix(reply, []byte("0\r\n\r\n")); {
				n, err := conn.Read(reply[len(reply):cap(reply)])
				reply = reply[:len(reply)+n]
				if err != nil {
					t.Fatal(err)
				}
			}
		}
		for range 10 {
			ask()
		}
		if n := testing.AllocsPerRun(1000, ask); n != 0 || !bytes.Contains(reply, []byte(want)) {
			t.Errorf("%s: %v allocations for %.300q", path, n, reply)
		}
	}
}

package edge_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/edge/edge/internal/testkit/browsertest"
	"github.com/edge/edge/internal/testkit/edgetest"
)

const browserPage = `<link rel="icon" href="data:,"><p id="result"></p><script>
onload = async () => {
	const post = async (path) => {
		const answer = await fetch(path, {method: "POST", body: new Uint8Array(6e6)});
		return await answer.text();
	};
	const images = [...document.images].filter((image) => image.naturalWidth == 7);
	const large = await (await fetch("/large")).arrayBuffer();
	const answers = await Promise.all(["/upload", "/early", "/upload"].map(post));
	const protocol = performance.getEntriesByType("navigation")[0].nextHopProtocol;
	result.innerText = [protocol, images.length, large.byteLength, ...answers].join(" ");
};
</script>`

func TestChromiumLoadsAndUploadsOverHTTP2(t *testing.T) {
	t.Parallel()
	w := edgetest.New(t)
	tab := browsertest.Open(w)
	writeCertificate(w, "shop.test")
	var images, hung strings.Builder
	for i := range 300 {
		fmt.Fprintf(&images, `<img src="/image.svg?%d">`, i)
		fmt.Fprintf(&hung, `new Image().src = "/hung?%d";`, i)
	}
	w.Write("html/page.html", browserPage+images.String())
	w.Write("html/left.html", `<link rel="icon" href="data:,"><script>onload = () => {`+hung.String()+
		`setTimeout(() => location = "/page.html", 200) }</script>`)
	w.Write("html/image.svg", `<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7">`+
		strings.Repeat(" ", 20_000)+"</svg>")
	w.Write("html/large", strings.Repeat("a", 5e6))
	w.Write("nginx.conf", `error_log stderr info; http { access_log off; server {
		listen 80 ssl; http2 on; ssl_certificate shop.test.pem; ssl_certificate_key shop.test.pem;
		types { text/html html; image/svg+xml svg; } root html; client_max_body_size 10m;
		location /hung { echo_sleep 2; }
		location /early { return 200 early; }
		location /upload { client_body_buffer_size 10m;
			content_by_lua_block { ngx.req.read_body() ngx.print(#ngx.req.get_body_data()) } }
	} }`)
	w.Boot()
	tab.Go("https://" + tab.Host + "/left.html")
	tab.Await("#result", "h2 300 5000000 6000000 early 6000000")
	if strings.Contains(w.Logged(), "HTTP/2 connection") {
		t.Errorf("the browser broke a rule:\n%s", w.Logged())
	}
}

// distantConn gives its reader what has arrived only halfway through every other millisecond.
type distantConn struct {
	net.Conn
	test context.Context
}

func (c distantConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	select {
	case <-time.After(untilNext(2*time.Millisecond) + time.Millisecond/2):
	case <-c.test.Done():
	}
	return n, err
}

func untilNext(step time.Duration) time.Duration {
	return time.Until(time.Now().Truncate(step).Add(step))
}

// A body that cannot be sent twice shows any request that a GOAWAY has turned away. Requests cross the GOAWAY on its
// way, but none starts at the instant when it is read: Go's client can then fail one that it has not even sent.
func TestKeepaliveRequestsLosesNoHTTP2Request(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start("", `http2 on; keepalive_requests 5;
			location / { echo_read_request_body; echo_sleep 0.003; echo -n $connection; }`)
		transport := w.HTTP2()
		dial := transport.DialContext
		transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			return distantConn{conn, w.Context()}, err
		}
		client := &http.Client{Transport: transport}
		var shoppers sync.WaitGroup
		var connections sync.Map
		for i := range 8 {
			shoppers.Go(func() {
				for range 20 {
					time.Sleep(untilNext(time.Duration(1+i) * time.Millisecond))
					body := io.MultiReader(strings.NewReader("order"))
					response, err := client.Post("http://shop.test/", "text/plain", body)
					if err != nil {
						t.Error(err)
						return
					}
					serial, err := io.ReadAll(response.Body)
					_ = response.Body.Close()
					if err != nil || response.StatusCode != http.StatusOK {
						t.Errorf("got %s, %v", response.Status, err)
					}
					connections.Store(string(serial), true)
				}
			})
		}
		shoppers.Wait()
		used := 0 // the client also opens some that it never uses
		for range connections.Range {
			used++
		}
		if used < 5 {
			t.Errorf("%d connections served all requests", used)
		}
	})
}

func TestAFirstLineOfNeitherProtocol(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		const invalid = "INVALID CONNECTION PREFACE\r\n\r\n"
		w.Start("server { listen 81 http2; return 200 plain; }", "http2 on;")
		w.Do(edgetest.Request{Raw: invalid}).Want(400)
		w.Do(edgetest.Request{Port: "81", Raw: "\r\nGET / HTTP/1.0\r\n\r\n"}).Want(200, "plain")
		w.Do(edgetest.Request{Port: "81", Line: "GET /" + strings.Repeat("a", 5000)}).Want(200, "plain")
		w.Do(edgetest.Request{Port: "81", Raw: "get / HTTP/1.0\r\n\r\n"}).Want(400)

		conn, err := w.Network.DialContext(context.Background(), "tcp", "127.0.0.1:81")
		w.Must(err)
		defer conn.Close()
		fmt.Fprint(conn, invalid)
		for framer := http2.NewFramer(nil, conn); ; {
			frame, err := framer.ReadFrame()
			w.Must(err)
			if goAway, ok := frame.(*http2.GoAwayFrame); ok && goAway.ErrCode == http2.ErrCodeProtocol {
				return
			}
		}
	})
}

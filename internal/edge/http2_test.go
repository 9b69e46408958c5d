package edge_test

import (
	"context"
	"fmt"
	"io"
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

// A body that cannot be sent twice shows any request that a GOAWAY has turned away.
func TestKeepaliveRequestsLosesNoHTTP2Request(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start("", `http2 on; keepalive_requests 5;
			location / { echo_read_request_body; echo_sleep 0.003; echo -n $connection; }`)
		client := &http.Client{Transport: w.HTTP2()}
		var shoppers sync.WaitGroup
		var connections sync.Map
		for i := range 8 {
			shoppers.Go(func() {
				time.Sleep(time.Duration(i) * time.Millisecond)
				for range 20 {
					body := io.MultiReader(strings.NewReader("order"))
					response, err := client.Post("http://shop.test/", "text/plain", body)
					if err != nil {
						t.Error(err)
						return
					}
					serial, _ := io.ReadAll(response.Body)
					_ = response.Body.Close()
					connections.Store(string(serial), true)
				}
			})
		}
		shoppers.Wait()
		if _, changed := connections.Load("5"); !changed {
			t.Error("the connections were not renewed")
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

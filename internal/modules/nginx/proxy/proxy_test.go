package proxy_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
)

const pooled = `upstream shop { server 127.0.0.1:9000; keepalive 2; keepalive_timeout 10s; }
	proxy_http_version 1.1; proxy_set_header Connection ""; proxy_cache_path cache keys_zone=pages:1m;`

// rawOrigin calls answer for each request, with the number of its connection, until that returns false.
func rawOrigin(w *edgetest.World, answer func(conn net.Conn, number int, r *http.Request) bool) {
	l := w.Listen("9000")
	go func() {
		for number := 1; ; number++ {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			go func(number int) {
				defer conn.Close()
				for in := bufio.NewReader(conn); ; {
					if r, err := http.ReadRequest(in); err != nil || !answer(conn, number, r) {
						return
					}
				}
			}(number)
		}
	}()
}

func TestBothDirectionsStream(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		heard := make(chan string, 2)
		rawOrigin(w, func(conn net.Conn, _ int, r *http.Request) bool {
			for piece := make([]byte, 3); ; {
				if _, err := io.ReadFull(r.Body, piece); err != nil {
					break
				}
				heard <- string(piece)
			}
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\nfirst")
			time.Sleep(time.Second)
			fmt.Fprint(conn, "last")
			return false
		})
		w.Start(pooled, "location / { proxy_request_buffering off; proxy_pass http://shop; }")
		client := w.Dial()
		began := time.Now()
		fmt.Fprint(client, "PUT / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n3\r\none\r\n")
		if got := <-heard; got != "one" {
			w.Errorf("the origin heard %q", got)
		}
		fmt.Fprint(client, "3\r\ntwo\r\n0\r\n\r\n")
		response, err := http.ReadResponse(bufio.NewReader(client), nil)
		w.Must(err)
		defer response.Body.Close()
		if _, err := io.ReadFull(response.Body, make([]byte, 5)); err != nil || time.Since(began) != 0 {
			w.Errorf("the first piece came after %v: %v", time.Since(began), err)
		}
		if rest, err := io.ReadAll(response.Body); string(rest) != "last" || err != nil || <-heard != "two" {
			w.Errorf("got %q, %v", rest, err)
		}
	})
}

func TestASlowReaderHoldsTheUpstreamOnlyWithoutBuffering(t *testing.T) {
	for buffering, wantFreed := range map[string]bool{"on": true, "off": false} {
		edgetest.Run(t, func(w *edgetest.World) {
			var freed atomic.Bool
			body := strings.Repeat("0123456789", 300_000)
			w.Origin("9000", func(out http.ResponseWriter, _ *http.Request) {
				fmt.Fprint(out, body)
				freed.Store(true)
			})
			w.Start(pooled, "location / { proxy_buffering "+buffering+"; proxy_pass http://shop; }")
			client := w.Dial()
			fmt.Fprint(client, "GET / HTTP/1.0\r\n\r\n")
			in := bufio.NewReader(client)
			_, _ = in.Peek(1)
			synctest.Wait()
			if freed.Load() != wantFreed {
				w.Errorf("buffering %s: the origin has finished: %v", buffering, freed.Load())
			}
			if text, _ := io.ReadAll(in); !strings.HasSuffix(string(text), "\r\n\r\n"+body) {
				w.Errorf("buffering %s: got %d bytes, which differ", buffering, len(text))
			}
		})
	}
}

func TestPooledConnections(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		var orders atomic.Int32
		rawOrigin(w, func(conn net.Conn, number int, r *http.Request) bool {
			_, _ = io.Copy(io.Discard, r.Body)
			if r.Method == http.MethodPost {
				orders.Add(1)
				return false
			}
			stray := map[string]string{"/stray": "HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\nX"}[r.URL.Path]
			fmt.Fprintf(conn, "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n%d%s",
				number, stray)
			return r.URL.Path != "/close"
		})
		w.Start(pooled, "location / { proxy_pass http://shop; }")
		for _, step := range []struct{ target, connection string }{
			{"/", "1"}, {"/stray", "1"}, {"/close", "2"}, {"/", "3"},
		} {
			w.Get(step.target).Want(200, step.connection)
		}
		time.Sleep(11 * time.Second)
		w.Get("/").Want(200, "4")
		w.Post("/", "order").Want(502)
		if orders.Load() != 1 {
			w.Errorf("the order was sent %d times", orders.Load())
		}
	})
}

func TestTimeoutsAndPermits(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Listen("9001") // never accepts
		rawOrigin(w, func(conn net.Conn, _ int, r *http.Request) bool {
			if r.URL.Path == "/ok" {
				fmt.Fprint(conn, "HTTP/1.1 204 No Content\r\n\r\n")
			} else {
				time.Sleep(time.Minute)
			}
			return false
		})
		w.Start("upstream one { server 127.0.0.1:9000 max_conns=1; } "+
			"proxy_connect_timeout 2s; proxy_send_timeout 3s; proxy_read_timeout 4s;",
			"location /connect { proxy_pass http://127.0.0.1:9001; } location / { proxy_pass http://one; }")
		w.Get("/connect").Want(504).After(2 * time.Second)
		w.Post("/", strings.Repeat("x", 500_000)).Want(504)
		w.Get("/").Want(504).After(4 * time.Second)
		w.Do(edgetest.Request{Line: "GET /", Timeout: time.Second}).Want(0)
		synctest.Wait()
		w.Get("/ok").Want(204)
		w.WantLogged("while connecting to", "while sending request to", "while reading response header from",
			"the client closed")
	})
}

func TestACrowdOnAnExpiredKeyMakesOneCall(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		var calls atomic.Int32
		w.Origin("9000", func(out http.ResponseWriter, _ *http.Request) {
			time.Sleep(time.Second)
			fmt.Fprint(out, calls.Add(1))
		})
		w.Start(pooled,
			"location / { proxy_cache pages; proxy_cache_valid 5s; proxy_cache_lock on; proxy_pass http://shop; }")
		for _, want := range []string{"1", "2"} {
			for _, reply := range edgetest.Together(50, func(int) edgetest.Reply { return w.Get("/") }) {
				reply.Want(200, want).After(time.Second)
			}
			time.Sleep(5 * time.Second)
		}
	})
}

func TestNoShopperGetsAnothersPage(t *testing.T) {
	for _, header := range []string{
		"Vary: Cookie", "Set-Cookie: a=1", "Cache-Control: max-age=60;Private", "Vary: Accept, *",
	} {
		edgetest.Run(t, func(w *edgetest.World) {
			w.Origin("9000", func(out http.ResponseWriter, r *http.Request) {
				time.Sleep(time.Millisecond)
				name, value, _ := strings.Cut(header, ": ")
				out.Header().Set(name, value)
				out.Header().Set("X-Accel-Expires", "60")
				fmt.Fprint(out, strings.Repeat(r.Header.Get("Cookie"), 1000))
			})
			w.Start(pooled,
				"location / { proxy_cache pages; proxy_cache_valid 1m; proxy_cache_lock on; proxy_pass http://shop; }")
			for range 3 {
				edgetest.Together(40, func(i int) edgetest.Reply {
					cookie := fmt.Sprint("user=", i%10)
					return w.Get("/", "Cookie: "+cookie).Want(200, strings.Repeat(cookie, 1000))
				})
			}
		})
	}
}

func TestARefusedResponseCanHaveAProxiedErrorPage(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Origin("9000", func(out http.ResponseWriter, r *http.Request) {
			fmt.Fprint(out, strings.Repeat(r.URL.Path, 50_000))
		})
		w.Start(pooled,
			`location / { proxy_cache pages; proxy_cache_valid 1m; error_page 412 /sorry; proxy_pass http://shop; }
			location /sorry { proxy_pass http://shop; }`)
		w.Get("/page", `If-Match: "other"`).Want(412, strings.Repeat("/sorry", 50_000))
		synctest.Wait()
		if strings.Contains(w.Logged(), "panic") {
			w.Error("it panicked")
		}
	})
}

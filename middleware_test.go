package edge_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/edge/edge"
	"github.com/edge/edge/internal/guard/usage"
)

const wrapping = `http { access_log off; gzip on; gzip_min_length 1000; gzip_types text/plain;
	set_real_ip_from 127.0.0.1; real_ip_header X-Real-IP; client_max_body_size 1k;
	server {
		location / { handler_pass; add_header X-Filtered yes; }
		location /denied { deny all; handler_pass; }
		location /old { rewrite ^ /new?b=2 break; handler_pass; }
		location /policy { access_by_lua_block { ngx.req.read_body() ngx.req.set_body_data("changed")
			ngx.req.set_header("X-User", "ann") } handler_pass; }
		location /vetted { auth_request /denied/not; handler_pass; }
		location = /denied/not { handler_pass; }
		location /fail { breaker min=2 open=1h; fallback text=spare; handler_pass; }
		location /panic { fallback text=spare; handler_pass; }
		location /drop { return 444; }
	}
}`

type outerKey struct{}

// application is what the handlers of both kinds do.
type application struct {
	failures atomic.Int32
	resume   chan struct{}
}

func (a *application) netHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/fail":
		a.failures.Add(1)
		http.Error(w, "down", http.StatusBadGateway)
	case "/panic":
		panic("oops")
	case "/large":
		fmt.Fprint(w, strings.Repeat("x", 200_000))
	case "/events":
		fmt.Fprintln(w, "first")
		w.(http.Flusher).Flush()
		<-a.resume
		fmt.Fprintln(w, "second")
	case "/socket":
		conn, _, _ := w.(http.Hijacker).Hijack()
		go func() {
			defer conn.Close()
			<-a.resume
			fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\n\r\nraw")
		}()
	default:
		body, err := io.ReadAll(r.Body)
		if err != nil {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		}
		client, _, _ := net.SplitHostPort(r.RemoteAddr)
		w.Header()["Set-Cookie"] = []string{"a=1", "b=2"}
		fmt.Fprintf(w, "%s %s %s [%s] [%s] %v",
			client, r.Method, r.RequestURI, r.Header.Get("X-User"), body, r.Context().Value(outerKey{}))
	}
}

func (a *application) fastHTTP(ctx *fasthttp.RequestCtx) {
	switch string(ctx.Path()) {
	case "/fail":
		a.failures.Add(1)
		ctx.Error("down", http.StatusBadGateway)
	case "/panic":
		panic("oops")
	case "/large":
		fmt.Fprint(ctx, strings.Repeat("x", 200_000))
	case "/events":
		ctx.SetBodyStreamWriter(func(w *bufio.Writer) {
			fmt.Fprintln(w, "first")
			_ = w.Flush()
			<-a.resume
			fmt.Fprintln(w, "second")
		})
	case "/socket":
		ctx.SetStatusCode(http.StatusSwitchingProtocols)
		ctx.Hijack(func(conn net.Conn) {
			<-a.resume
			fmt.Fprint(conn, "raw")
		})
	default:
		ctx.Response.Header.Add("Set-Cookie", "a=1")
		ctx.Response.Header.Add("Set-Cookie", "b=2")
		fmt.Fprintf(ctx, "%s %s %s [%s] [%s] %v",
			ctx.RemoteIP(), ctx.Method(), ctx.RequestURI(), ctx.Request.Header.Peek("X-User"), ctx.PostBody(),
			ctx.UserValue(outerKey{}))
	}
}

func optionsFor(t *testing.T, configuration string) edge.Options {
	options := edge.Options{Prefix: t.TempDir(), File: "edge.conf", ErrorLog: io.Discard}
	if err := os.WriteFile(filepath.Join(options.Prefix, options.File), []byte(configuration), 0o644); err != nil {
		t.Fatal(err)
	}
	return options
}

func TestMiddleware(t *testing.T) {
	for kind, serve := range map[string]func(*edge.Middleware, *application, net.Listener) error{
		"net/http": func(m *edge.Middleware, a *application, l net.Listener) error {
			wrapped := m.Wrap(http.HandlerFunc(a.netHTTP))
			return http.Serve(l, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("X-Outer", "yes")
				wrapped.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), outerKey{}, "outer")))
			}))
		},
		"fasthttp": func(m *edge.Middleware, a *application, l net.Listener) error {
			wrapped := m.WrapFastHTTP(a.fastHTTP)
			return fasthttp.Serve(l, func(ctx *fasthttp.RequestCtx) {
				ctx.Response.Header.Set("X-Outer", "yes")
				ctx.SetUserValue(outerKey{}, "outer")
				wrapped(ctx)
			})
		},
	} {
		t.Run(kind, func(t *testing.T) {
			m, err := edge.NewMiddleware(optionsFor(t, wrapping))
			if err != nil {
				t.Fatal(err)
			}
			l, err := net.Listen("tcp4", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			defer l.Close()
			a := &application{resume: make(chan struct{})}
			go func() { _ = serve(m, a, l) }()

			site := wrappedSite{t, l.Addr().String()}
			site.checkRequests()
			site.checkFailures(a)
			site.checkStreams(a)
			if err := m.Reload(); err != nil {
				t.Error(err)
			}
			site.want("GET /", "", "200 OK")
			if err := m.Shutdown(t.Context()); err != nil {
				t.Error(err)
			}
			site.want("GET /", "", "503 Service")
		})
	}
}

type wrappedSite struct {
	*testing.T
	address string
}

func (s wrappedSite) send(line, rest string) net.Conn {
	conn, err := net.Dial("tcp", s.address)
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	if !strings.Contains(rest, "\r\n\r\n") {
		rest += "\r\n"
	}
	fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: shop.test\r\nConnection: close\r\n%s", line, rest)
	return conn
}

func (s wrappedSite) want(line, rest string, texts ...string) string {
	s.Helper()
	answer, _ := io.ReadAll(s.send(line, rest))
	for _, text := range texts {
		if !strings.Contains(string(answer), text) {
			s.Errorf("%s: no %q in %.500q", line, text, answer)
		}
	}
	return string(answer)
}

func (s wrappedSite) checkRequests() {
	const order = "Content-Length: 5\r\n\r\norder"
	s.want("GET /a%2Fb?q=1", "", "127.0.0.1 GET /a%2Fb?q=1 [] [] outer",
		"X-Filtered: yes", "X-Outer: yes", "a=1\r\n", "b=2\r\n", "text/plain", "Content-Length: 36")
	s.want("GET /", "X-Real-IP: 192.0.2.7\r\n", "192.0.2.7 GET")
	s.want("POST /", order, "[order]")
	s.want("POST /", "Transfer-Encoding: chunked\r\n\r\n5\r\norder\r\n0\r\n\r\n", "[order]")
	s.want("POST /", "Transfer-Encoding: chunked\r\n\r\n800\r\n"+strings.Repeat("x", 0x800)+"\r\n0\r\n\r\n", "413 ")
	s.want("POST /policy", order, "[ann] [changed]")
	s.want("POST /vetted", order, "POST /vetted [] [order] outer")
	s.want("GET /old?a=1", "", "GET /new?b=2&a=1 ")
	s.want("GET /denied", "", "403 Forbidden", "X-Outer: yes")
	s.want("GET /x/../denied", "", "403 Forbidden")
	s.want("GET /denied/../x", "", "GET /x ")
	s.want("GET /large", "Accept-Encoding: gzip\r\n", "Content-Encoding: gzip")
	if answer := s.want("GET /large", ""); strings.Count(answer, "x") < 200_000 {
		s.Errorf("a large answer has %d bytes", len(answer))
	}
	if answer := s.want("HEAD /", "", "Content-Length: 28"); !strings.HasSuffix(answer, "\r\n\r\n") {
		s.Errorf("HEAD got %q", answer)
	}
	if answer := s.want("GET /drop", ""); answer != "" {
		s.Errorf("444 sent %q", answer)
	}
}

func (s wrappedSite) checkFailures(a *application) {
	s.want("GET /panic", "", "200 OK", "reason=error", "spare")
	for _, reason := range []string{"http_502", "http_502", "breaker"} {
		if answer := s.want("GET /fail", "", "200 OK", "reason="+reason, "spare"); strings.Contains(answer, "down") {
			s.Errorf("the failure shows in %q", answer)
		}
	}
	if calls := a.failures.Load(); calls != 2 {
		s.Errorf("the handler was called %d times", calls)
	}
}

func (s wrappedSite) checkStreams(a *application) {
	response, err := http.ReadResponse(bufio.NewReader(s.send("GET /events", "")), nil)
	if err != nil {
		s.Fatal(err)
	}
	defer response.Body.Close()
	events := bufio.NewReader(response.Body)
	first, _ := events.ReadString('\n')
	close(a.resume)
	if rest, err := io.ReadAll(events); first+string(rest) != "first\nsecond\n" || err != nil {
		s.Errorf("the stream was %q, %q, %v", first, rest, err)
	}
	conn, err := net.Dial("tcp", s.address)
	if err != nil {
		s.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprint(conn, "GET /socket HTTP/1.1\r\nHost: shop.test\r\nConnection: Upgrade\r\nUpgrade: raw\r\n\r\n")
	answer, _ := io.ReadAll(conn)
	if !strings.HasPrefix(string(answer), "HTTP/1.1 101") || !strings.HasSuffix(string(answer), "\r\n\r\nraw") {
		s.Errorf("a hijacked connection got %q", answer)
	}
}

func TestEmbeddingRefusesWhatItWouldIgnore(t *testing.T) {
	for configuration, message := range map[string]string{
		"": `needs a server without "listen"`,
		"http { server { listen unix:a.sock; } }": `needs a server without "listen"`,
		"http { server { } server { listen unix:a.sock; " +
			"location / { handler_pass; } } }": `"handler_pass" directive: it needs`,
		"pid a.pid; http { server { } }": `"pid" directive: an embedded edge`,
	} {
		_, err := edge.NewMiddleware(optionsFor(t, configuration))
		if err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("%s: %v", configuration, err)
		}
	}
}

func TestAsMiddlewareOneConnectionHoldsFewMirrorCalls(t *testing.T) {
	m, err := edge.NewMiddleware(optionsFor(t, `http { access_log off; server {
		location / { mirror /copy; handler_pass; } location /copy { rewrite ^ /copy break; handler_pass; }
		location /metrics { metrics; } } }`))
	if err != nil {
		t.Fatal(err)
	}
	hung := make(chan struct{})
	wrapped := m.Wrap(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/copy" {
			<-hung
		}
	}))
	for range 200 {
		wrapped.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil))
	}
	metrics := httptest.NewRecorder()
	wrapped.ServeHTTP(metrics, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	_, fileLimit := usage.OpenFiles()
	want := fmt.Sprintf(`edge_background_calls{kind="mirror"} %d`, min(128, fileLimit/8))
	if !strings.Contains(metrics.Body.String(), want) {
		t.Errorf("got %s", metrics.Body)
	}
	close(hung)
	if err := m.Shutdown(t.Context()); err != nil {
		t.Error(err)
	}
}

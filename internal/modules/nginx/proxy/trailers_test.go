package proxy_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/edge/edge/internal/testkit/edgetest"
)

func overHTTP2(w *edgetest.World, request *http.Request) (body string, trailer http.Header) {
	response, err := w.HTTP2().RoundTrip(request)
	w.Must(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	w.Must(err)
	return string(text), response.Trailer
}

func TestTheTrailerOfAResponse(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Origin("9000", func(out http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(out).Hijack()
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\npage\r\n0\r\nX-Sum: 4\r\n"+
				"Set-Cookie: a=1\r\nContent-Length: 9\r\nX-Secret: 1\r\nX Odd: 1\r\nX-Line: a\rb\r\n\r\n")
		})
		w.Start("proxy_cache_path cache keys_zone=pages:1m;", `http2 on; proxy_hide_header X-Secret;
			location /buffered { proxy_pass http://127.0.0.1:9000; }
			location /streamed { proxy_pass http://127.0.0.1:9000; proxy_buffering off; }
			location /cached { proxy_pass http://127.0.0.1:9000; proxy_cache pages; proxy_cache_valid 1m; }
			location /off { proxy_pass http://127.0.0.1:9000; proxy_pass_trailers off;
				add_trailer X-Seen $upstream_trailer_x_secret; }`)
		w.Get("/cached").Want(200, "page")
		for path, want := range map[string]string{
			"/buffered": "map[X-Sum:[4]]", "/streamed": "map[X-Sum:[4]]", "/cached": "map[]", "/off": "map[X-Seen:[1]]",
		} {
			if got := w.Get(path).Want(200, "page").Trailer; fmt.Sprint(got) != want {
				t.Errorf("%s over HTTP/1.1: %v", path, got)
			}
			request, _ := http.NewRequest(http.MethodGet, "http://shop.test"+path, nil)
			if body, got := overHTTP2(w, request); body != "page" || fmt.Sprint(got) != want {
				t.Errorf("%s over HTTP/2: %q, %v", path, body, got)
			}
		}
	})
}

func TestTheTrailerOfARequest(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Origin("9000", func(out http.ResponseWriter, in *http.Request) {
			body, _ := io.ReadAll(in.Body)
			fmt.Fprint(out, string(body))
			for name, values := range in.Trailer {
				if values != nil { // and not only announced
					fmt.Fprint(out, " ", name, values)
				}
			}
		})
		w.Start("", `http2 on; proxy_http_version 1.1; proxy_set_header X-User "";
			location /buffered { proxy_pass http://127.0.0.1:9000; proxy_pass_request_trailers on; }
			location /streamed { proxy_pass http://127.0.0.1:9000; proxy_pass_request_trailers on;
				proxy_request_buffering off; }
			location /cleared { proxy_pass http://127.0.0.1:9000; proxy_request_buffering off;
				access_by_lua_block { ngx.req.clear_header("X-Sum") } }`)
		trailer := http.Header{"X-Sum": {"5"}, "X-User": {"root"}, "X_user": {"root"}, "X-Forwarded-For": {"::1"}}
		var lines strings.Builder
		w.Must(trailer.Write(&lines))
		wanted := map[string]string{"/buffered": "order", "/streamed": "order X-Sum[5]", "/cleared": "order"}
		for path, want := range wanted {
			w.Do(edgetest.Request{Raw: "POST " + path + " HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n" +
				"Trailer: X-Sum\r\n\r\n5\r\norder\r\n0\r\n" + lines.String() + "\r\n"}).Want(200, want)
			unknownLength := io.MultiReader(strings.NewReader("order"))
			request, _ := http.NewRequest(http.MethodPost, "http://shop.test"+path, unknownLength)
			request.Trailer = trailer
			if got, _ := overHTTP2(w, request); got != want {
				t.Errorf("%s over HTTP/2: %q", path, got)
			}
		}
	})
}

package cosocket_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
)

const client = `local client = require("resty.http").new()
assert(client:connect({scheme = "http", host = "127.0.0.1", port = 9001}))
`

func mirror(out http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	out.Header()["Set-Cookie"] = []string{"a=1", "b=2"}
	_, _ = fmt.Fprintf(out, "%s %s %s %q %s", r.Method, r.Host, r.RequestURI, r.Header["X-Note"], body)
}

func TestHTTPStreamsAndKeepsItsConnection(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Origin("9001", func(out http.ResponseWriter, _ *http.Request) {
			out.Header().Set("Trailer", "X-Sum")
			for _, piece := range []string{"abcde", "f"} {
				_, _ = io.WriteString(out, piece)
				out.(http.Flusher).Flush()
				time.Sleep(time.Second)
			}
			out.Header().Set("X-Sum", "6")
		})
		w.Start("", content("/", client+`
			local began, res = ngx.now(), assert(client:request({}))
			for piece in function() return res.body_reader(3) end do show(piece, ngx.now() - began) end
			res:read_trailers()
			show(res.status, res.reason, res.headers["x-sum"], client:get_reused_times(), client:set_keepalive())`)+
			content("/hasty", client+`client:request({}) show(client:set_keepalive())`))
		pieces := lines("abc 0", "de 0", "f 1")
		w.Get("/").Want(200, pieces+"200 OK 6 0 1\n")
		w.Get("/").Want(200, pieces+"200 OK 6 1 1\n")
		w.Get("/hasty").Want(200, "nil unread data in buffer\n")
		w.Get("/").Want(200, pieces+"200 OK 6 0 1\n")
	})
}

func TestHTTPRequests(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Origin("9001", mirror)
		w.Start("", content("/t", client+`
			local function try(params)
				local res, err = client:request(params)
				show(res and res:read_body() or err)
				return res
			end
			local function iterator(...) local all = {...} return function() return table.remove(all, 1) end end
			local first = try({path = "/a", query = {q = "x y"}, headers = {["X-Note"] = {1, 2}, host = "shop"}})
			show(table.concat(first.headers["SET-COOKIE"], ";"))
			try({path = "/a b\r\n", headers = {["X-Note"] = "x\r\nX-Note: y"}})
			try({method = "post", body = {"a", {"b", 1}}})
			try({method = "PUT", body = iterator("a", "b"), headers = {["Content-Length"] = 2}})
			try({method = "PUT", body = iterator("1\r\nc\r\n", "0\r\n\r\n"),
				headers = {["Transfer-Encoding"] = "chunked"}})
			try({method = "PUT", body = iterator()})
			try({method = "PUT", body = "d", headers = {Expect = "100-continue"}})
			show(try({method = "HEAD"}).has_body)
			try({headers = {Connection = "close"}})
			show(client:set_keepalive())
			show(unpack(client:parse_uri("https://shop.test/a?b")))
			show(client:parse_uri("ftp://x"))`)+
			content("/relay", client+`client:proxy_response(client:proxy_request(2))`)+
			content("/proxied", `
				local client = require("resty.http").new()
				client:set_proxy_options({http_proxy = "http://127.0.0.1:9001", no_proxy = ".inner.test"})
				show(client:request_uri("http://shop.test/a").body)
				show(client:request_uri("http://a.inner.test/"))`))
		w.Get("/t").Want(200, lines(
			`GET shop /a?q=x%20y ["1" "2"] `, "a=1;b=2", `GET 127.0.0.1:9001 /a%20b%0D%0A ["x%0D%0AX-Note: y"] `,
			"POST 127.0.0.1:9001 / [] ab1", "PUT 127.0.0.1:9001 / [] ab", "PUT 127.0.0.1:9001 / [] c",
			"Request body is a function but a length or chunked encoding is not specified",
			"PUT 127.0.0.1:9001 / [] d", "", "false", "GET 127.0.0.1:9001 / [] ", "2 connection must be closed",
			"https shop.test 443 /a?b", "nil bad uri: ftp://x"))
		w.Post("/relay?x", "hello").Want(200, "POST shop.test /relay?x [] hello").With("Set-Cookie", "a=1, b=2")
		w.Get("/proxied").Want(200,
			lines("GET shop.test http://shop.test/a [] ", `nil no resolver defined to resolve "a.inner.test"`))
	})
}

func TestHTTPPipeline(t *testing.T) {
	w := edgetest.New(t)
	origin := httptest.NewServer(http.HandlerFunc(mirror))
	defer origin.Close()
	w.Start("", content("/", `
		local client = require("resty.http").new()
		assert(client:connect(%s))
		for _, res in ipairs(client:request_pipeline({{path = "/a"}, {path = "/b"}})) do
			show(res.status, res:read_body():match("/%%a"))
		end
		show(client:set_keepalive())`, admit(w, origin.Listener.Addr())))
	w.Get("/").Want(200, lines("200 /a", "200 /b", "1"))
}

func TestHTTPResponsesOfEveryShape(t *testing.T) {
	const ok, chunked = "HTTP/1.1 200 OK\r\n", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
	for response, want := range map[string]string{
		"HTTP/1.0 200\r\n\r\nto the end":                                "to the end",
		"HTTP/1.1 103 Hints\r\n\r\n" + ok + "\r\nfinal":                 "final",
		chunked + "2;note\r\nab\r\n0\r\n\r\n":                           "ab",
		chunked + "2\r\nab\r\n":                                         "closed",
		chunked + "zz\r\n":                                              "unable to read chunksize",
		ok + "Content-Length: 5\r\n\r\nabc":                             "closed",
		ok + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab":         "invalid Content-Length",
		ok + strings.Repeat("A: "+strings.Repeat("b", 999)+"\r\n", 300): "the response's header is too large",
		"SSH-2.0\r\n": "couldn't parse HTTP version from response status line: SSH-2.0",
	} {
		edgetest.Run(t, func(w *edgetest.World) {
			l := w.Listen("9001")
			go func() {
				netConn, _ := l.Accept()
				defer netConn.Close()
				_, _ = http.ReadRequest(bufio.NewReader(netConn))
				_, _ = io.WriteString(netConn, response)
			}()
			w.Start("", content("/", `
				local res, err = require("resty.http").new():request_uri("http://127.0.0.1:9001")
				show(res and res.body or err)`))
			w.Get("/").Want(200, want+"\n")
		})
	}
}

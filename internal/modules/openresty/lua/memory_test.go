package lua_test

import (
	"fmt"
	"net/http"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"testing"

	"github.com/edge/edge/internal/testkit/edgetest"
)

func TestWhatAScriptHandsOverCountsAgainstItsMemory(t *testing.T) {
	const limit = 96 << 20 // of which a script may take a third
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(limit))
	const captureAll = `for i = 1, #many do many[i] = { "/none", %s } end ngx.location.capture_multi(many)`
	const newBody = `ngx.req.read_body() ngx.req.init_body() `
	for _, code := range []string{
		`ngx.log(ngx.ERR, unpack(many)) error "not enough memory"`, // the line is cut, so it has enough
		`ngx.print(many)`,
		`require("cjson").encode(many)`,
		`ngx.encode_args { a = many }`,
		`ngx.req.set_uri_args { a = many }`,
		`ngx.re.gsub(("a"):rep(900), "a", big)`,
		`string.gsub(("a"):rep(900), "a", big)`,
		`ngx.header.X = many`,
		`ngx.req.set_header("X", many)`,
		`for i = 1, #many do ngx.header["X" .. i] = big ngx.sleep(0.01) end`,
		newBody + `for _ = 1, #many do ngx.req.append_body(big) end`,
		fmt.Sprintf(captureAll, `{ args = big }`),
		fmt.Sprintf(captureAll, `{ vars = { v = big } }`),
	} {
		edgetest.Run(t, func(w *edgetest.World) {
			w.Start("lua_timeout 1m;", `location / { set $v ""; content_by_lua_block {
				local big, many = ("x"):rep(1e6), {}
				for i = 1, 900 do many[i] = big end
				`+code+` } }`)
			var before, after runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&before)
			got := w.Get("/").Status
			runtime.ReadMemStats(&after)
			if taken := after.TotalAlloc - before.TotalAlloc; got != 500 || taken > 4*limit {
				t.Errorf("%s: got %d, and took %d MB", code, got, taken>>20)
			}
			w.WantLogged("not enough memory")
		})
	}
}

func TestAnEndlessAnswerOnASocketFitsAScriptsMemory(t *testing.T) {
	const limit = 96 << 20
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(limit))
	edgetest.Run(t, func(w *edgetest.World) {
		var sent atomic.Int64
		w.Origin("81", func(out http.ResponseWriter, _ *http.Request) {
			piece := make([]byte, 64<<10)
			for n, err := out.Write(piece); err == nil; n, err = out.Write(piece) {
				sent.Add(int64(n))
			}
		})
		w.Start("lua_timeout 1m;", `location / { content_by_lua_block {
			local socket = ngx.socket.tcp()
			assert(socket:connect("127.0.0.1", 81))
			assert(socket:send("GET / HTTP/1.0\r\n\r\n"))
			ngx.print(socket:receive("*a") == nil) } }`)
		w.Get("/").Want(200, "true")
		if sent.Load() > limit/2 {
			t.Errorf("it took %d MB", sent.Load()>>20)
		}
	})
}

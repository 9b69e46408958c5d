package lua_test

import (
	"fmt"
	"runtime"
	"runtime/debug"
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

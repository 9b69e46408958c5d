package lua_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
)

// Many requests share one worker, and each must see only its own values, wherever it waits.
func TestRequestsThatWaitKeepTheirOwnState(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start("", `
			location /echo { content_by_lua_block { ngx.sleep(ngx.var.arg_n % 7 / 1000) ngx.print(ngx.var.arg_n) } }
			location / {
				access_by_lua_block { pcall(ngx.sleep, ngx.var.arg_n % 5 / 1000) ngx.ctx.n = ngx.var.arg_n }
				content_by_lua_block {
					local ready = require("ngx.semaphore").new()
					ngx.timer.at(0.001, function() ready:post() end)
					local loser = ngx.thread.spawn(function() ngx.sleep(60) end)
					local echo = ngx.thread.spawn(function() return ngx.location.capture("/echo?n=" .. ngx.ctx.n).body end)
					local next_arg = coroutine.wrap(function() ready:wait(1) coroutine.yield(ngx.req.get_uri_args().n) end)
					ngx.print(next_arg(), " ", select(2, ngx.thread.wait(loser, echo)))
					ngx.thread.kill(loser)
				}
				body_filter_by_lua_block { if ngx.arg[2] then ngx.arg[1] = " " .. ngx.ctx.n end }
			}`)
		began := time.Now()
		for n, reply := range edgetest.Together(200, func(n int) edgetest.Reply {
			return w.Get(fmt.Sprint("/?n=", n))
		}) {
			reply.Want(200, fmt.Sprint(n, n, n))
		}
		if took := time.Since(began); took > 20*time.Millisecond {
			t.Errorf("the requests took %v, so they did not wait side by side", took)
		}
	})
}

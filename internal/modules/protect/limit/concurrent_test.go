package limit_test

import (
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/plugin"
)

func TestAPermitIsFreedOnceHoweverTheRequestEnds(t *testing.T) {
	for name, use := range map[string][2]string{
		"in the server":   {"server 127.0.0.1:81;", "limit z;"},
		"with a wait":     {"server 127.0.0.1:81;", "limit z wait=1ms;"},
		"in the upstream": {"server 127.0.0.1:81 max_fails=0; limit z;", ""},
		"limit_conn":      {"server 127.0.0.1:81;", "limit_conn old 2; limit_conn_status 429;"},
		"in Lua": {
			"server 127.0.0.1:81;", `access_by_lua_block { if not require("edge").limit("z") then ngx.exit(429) end }`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			edgetest.Run(t, func(w *edgetest.World) {
				w.Options.Modules = append(w.Options.Modules,
					plugin.Module{Name: "faulty", Build: func(_ plugin.Block, chain plugin.Chain) error {
						chain.Use(plugin.Filter, func(r plugin.Request) plugin.Outcome {
							if string(r.Args()) == "panic" && r.Response().Status == 200 {
								panic("a plugin's fault")
							}
							return plugin.Next()
						})
						return nil
					}})
				w.Shop("81")
				start(w, "limit_zone z:1m concurrent max=2; limit_conn_zone $host zone=old:1m; upstream shop {"+use[0]+
					"}", use[1]+`
					location / { proxy_pass http://shop; proxy_read_timeout 3s; }
					location /moved { try_files /none @shop; } location @shop { proxy_pass http://shop; }`)
				for _, r := range []edgetest.Request{
					{Line: "GET /?delay=5s"}, {Line: "GET /moved"}, {Line: "GET /?panic"}, {Line: "GET /?status=500"},
					{Line: "GET /?delay=2s", Timeout: time.Second}, {Line: "GET /?tail=8s", Timeout: time.Second},
					{Raw: "POST / HTTP/1.1\r\nHost: shop.test\r\nContent-Length: 9\r\n\r\nhalf", Timeout: time.Second},
				} {
					w.Do(r)
					time.Sleep(10 * time.Second)
					got := statuses(edgetest.Together(4, func(int) edgetest.Reply { return w.Get("/?delay=1s") }))
					if got[200] != 2 || got[429] != 2 {
						t.Errorf("after %+v: %v", r, got)
					}
				}
				w.WantLogged("a plugin's fault")
			})
		})
	}
}

func TestWaitersGoInOrderAndTheCriticalFirst(t *testing.T) {
	for _, zone := range []string{"concurrent max=1", "leaky rate=1r/s capacity=9", "token rate=1r/s capacity=1"} {
		edgetest.Run(t, func(w *edgetest.World) {
			shop := w.Shop("81")
			shop.SetResponse(200, time.Second)
			start(w, "limit_zone z:1m "+zone+";", `limit z wait=4500ms;
				location / { proxy_pass http://127.0.0.1:81; } location /vip { priority critical;
				proxy_pass http://127.0.0.1:81; }`)
			first := w.Later("/a")
			w.Do(edgetest.Request{Line: "GET /leaves", Timeout: time.Millisecond})
			b := w.Later("/b")
			c := w.Later("/c")
			vip := w.Later("/vip")
			d := w.Later("/d")
			late := w.Later("/late")
			for i, reply := range []func() edgetest.Reply{first, vip, b, c, d} {
				reply().Want(200, "#"+string(rune('1'+i)))
			}
			late().Want(429).With("Retry-After", "1")
		})
	}
}

func TestManyWaitAndThoseWhoLeaveMakeRoom(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		start(w, "limit_zone z:1m leaky rate=1r/m capacity=1000;", "limit z;")
		w.Get("/page").Want(200)
		got := statuses(edgetest.Together(1001, func(int) edgetest.Reply {
			return w.Do(edgetest.Request{Line: "GET /page", Timeout: time.Second})
		}))
		if got[0] != 1000 || got[429] != 1 {
			t.Errorf("got %v", got)
		}
		time.Sleep(time.Second)
		w.Get("/page").Want(200).After(58 * time.Second)
	})
}

package lua_test

import (
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
)

// These run on real time, as lua_timeout does.
func TestABrokenScriptCostsOnlyItsRequest(t *testing.T) {
	const overran = "longer than lua_timeout"
	for code, logged := range map[string]string{
		`error("broken")`:        "nginx.conf:4: broken",
		`local t = nil; t.x = 1`: "nginx.conf:4:",
		`error({})`:              "runtime error: table",
		`os.exit(1)`:             "os.exit cannot be used",
		`local function f() return 1 + f() end f()`: "overflow",
		`local t = {} t[1] = t ngx.say(t)`:          "nested more than",
		`require("edge").limit("none", "k")`:        `unknown limit zone "none"`,
		`require "missing"`:                         "module 'missing' not found",

		`local function f() error(select(2, pcall(f)), 0) end f()`:              "stack overflow",
		`local function f() coroutine.wrap(f)() end f()`:                        "stack overflow",
		`return string.rep("x", 2^40)`:                                          "not enough memory",
		`return unpack({}, 1, 1e9)`:                                             "too many results to unpack",
		`local function f() return f() end f()`:                                 overran,
		`local s = "x" while true do s = s .. s end`:                            overran,
		`local t = {} for i = 1, 60 do t = {t, t} end ngx.print(t)`:             overran,
		`while true do end`:                                                     overran,
		`while true do ngx.sleep(0) end`:                                        overran,
		`while true do pcall(function() while true do end end) end`:             overran,
		`return xpcall(function() while true do end end, tostring)`:             overran,
		`coroutine.resume(coroutine.create(function() repeat until false end))`: overran,
		`coroutine.wrap(function() while true do end end)()`:                    overran,
	} {
		t.Run(code, func(t *testing.T) {
			w := edgetest.New(t)
			timeout := "1m"
			if logged == overran {
				timeout = "20ms"
			}
			w.Start("", `location /bad { lua_timeout `+timeout+`; access_by_lua_block { `+code+` } }
				location / { content_by_lua_block { ngx.print("fine") } }`)
			for range 2 {
				w.Get("/bad").Want(500).With("Set-Cookie", "")
				w.Get("/").Want(200, "fine")
			}
			w.WantLogged(logged)
		})
	}
}

func TestWaitingDoesNotCountTowardsTheTimeout(t *testing.T) {
	w := edgetest.New(t)
	w.Start("",
		`lua_timeout 200ms; location / { content_by_lua_block { ngx.sleep(0.3) for i = 1, 100 do end ngx.print("done") } }`)
	w.Get("/").Want(200, "done")
}

func TestOnErrorAllow(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Write("html/page", "page")
		w.Start("",
			`lua_on_error allow; access_by_lua_block { if ngx.var.arg_deny then ngx.exit(403) end error("broken") }`)
		w.Get("/page").Want(200, "page")
		w.Get("/page?deny=1").Want(403)
	})
}

func TestScripts(t *testing.T) {
	for code, want := range map[string]string{
		`local n = 0 local function inc() n = n + 1 end pcall(error, "x") inc() ngx.print(n)`:            "1",
		`ngx.print(pcall(function(a, b) ngx.sleep(1) return a + b, "x" end, 1, 2))`:                      "true3x",
		`ngx.print(xpcall(function(a) error(a, 0) end, function(e) return "<" .. e .. ">" end, "e"))`:    "false<e>",
		`local next = coroutine.wrap(function() ngx.sleep(1) coroutine.yield(7) end) ngx.print(next())`:  "7",
		`ngx.print("a") coroutine.resume(coroutine.create(function() ngx.exit(200) end)) ngx.print("b")`: "a",
		`ngx.print("a") pcall(ngx.exit, 200) ngx.print("b")`:                                             "a",
		`ngx.print(ngx.re.gsub("abc", "", "-"))`:                                                         "-a-b-c-4",
		`local ctx = {pos = 2} ngx.print(ngx.re.find("a1a2", "a", "", ctx), ctx.pos)`:                    "34",
		`ngx.print(ngx.encode_args({a = {1, "x y"}, b = true}), ngx.decode_args("c=%26").c)`:             "a=1&a=x%20y&b&",
		`ngx.print(require("lib.greeting"))`:                                                             "你好",
		`for i = 1, 3000 do ngx.print(("x"):rep(100)) end`: strings.Repeat(
			"x", 300_000),
	} {
		edgetest.Run(t, func(w *edgetest.World) {
			w.Write("lib/greeting.lua", "\uFEFF-- 问候\r\nreturn '你好'")
			w.Start("", "location / { content_by_lua_block { "+code+" } }")
			w.Get("/").Want(200, want)
		})
	}
}

func TestSleepersShareOneWorkerAndKeepTheirOwnState(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start("", `access_by_lua_block { ngx.ctx.id = ngx.var.arg_id }
			location / { content_by_lua_block { pcall(ngx.sleep, 5) ngx.print(ngx.ctx.id, ngx.var.arg_id) } }`)
		edgetest.Together(300, func(i int) edgetest.Reply {
			id := strings.Repeat("x", i+1)
			return w.Get("/?id="+id).Want(200, id+id).After(5 * time.Second)
		})
	})
}

func TestAClosureThatOutlivesAnExitKeepsItsOwnValues(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start("", `location / { content_by_lua_block {
			local user = ngx.var.arg_user
			first = first or function() return user end
			ngx.print(first())
			ngx.exit(200)
			ngx.print("never")
		} }`)
		w.Get("/?user=ann").Want(200, "ann")
		w.Get("/?user=bob").Want(200, "ann")
	})
}

func TestEdgeModule(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start("limit_zone user:1m key=$arg_u token rate=1r/m capacity=2; "+
			"limit_zone paced:1m leaky rate=1r/s capacity=1;", `
			location /limit { content_by_lua_block { ngx.print(require("edge").limit("user", nil, ngx.var.arg_n)) } }
			location /paced { content_by_lua_block { for i = 1, 2 do ngx.print(require("edge").limit("paced")) end } }
			location /bare { access_by_lua_block { require("edge").fallback() } }
			location /chain { fallback text=lite; access_by_lua_block { pcall(require("edge").fallback, "limit") } }`)
		w.Get("/limit?u=a&n=2").Want(200, "true")
		w.Get("/limit?u=a").Want(200, "false60")
		w.Get("/limit?u=b&n=3").Want(200, "false")
		w.Get("/limit?u=b&n=-1").Want(500)
		w.Get("/paced").Want(200, "truetrue").After(time.Second)
		w.Get("/bare").Want(503)
		w.Get("/chain").Want(200, "lite").With("Edge-Fallback", "text; reason=limit")
	})
}

func TestAScriptsTextAddsNoHeaderOrLogLine(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start("", `location / { content_by_lua_block {
			local text = ngx.req.get_uri_args().q
			ngx.header["X-Echo"] = text
			ngx.log(ngx.ERR, text)
		} }`)
		w.Get("/?q=a%0d%0aX-Evil:1").Want(200).With("X-Evil", "").With("X-Echo", "a%0D%0AX-Evil:1")
		w.WantLogged(`[lua] nginx.conf:7: a\x0D\x0AX-Evil:1`)
	})
}

func TestAPolicyRunsOnceThroughRewritesAndFallbacks(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start("lua_shared_dict runs 64k;", `
			rewrite_by_lua_block { ngx.shared.runs:incr("rewrite", 1, 0) }
			access_by_lua_block { ngx.shared.runs:incr("access", 1, 0) return require("edge").fallback() }
			location /old { rewrite ^ /new last; }
			location /new { fallback @lite; }
			location @lite {
				rewrite_by_lua_block { }
				content_by_lua_block { ngx.print(ngx.shared.runs:get("rewrite"), ngx.shared.runs:get("access")) }
			}`)
		w.Get("/old").Want(200, "11")
	})
}

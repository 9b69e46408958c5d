package resty_test

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/edge/edge/internal/script/resty"
	"github.com/edge/edge/internal/testkit/edgetest"
)

const prelude = `
	local function show(...)
		local all = {...}
		for i = 1, select("#", ...) do all[i] = tostring(all[i]) end
		ngx.print(table.concat(all, " "), ";")
	end
`

func start(w *edgetest.World, workers int, code string) {
	w.Helper()
	w.Write("nginx.conf", fmt.Sprintf(`worker_processes %d; error_log stderr;
		http { access_log off; lua_shared_dict d 1m; lua_package_path "%s/?.lua"; server { listen 80;
		location / { content_by_lua_block { %s } } } }`,
		workers, w.Path("lib"), prelude+code))
	w.Boot()
}

func TestLibraries(t *testing.T) {
	for name, c := range map[string][2]string{
		"req drains, tries and undoes": {`local lim = require("resty.limit.req").new("d", 2, 1)
			show(lim:incoming("k", true)) show(lim:incoming("k"))
			show(lim:incoming("k", true)) show(lim:incoming("k", true))
			lim:uncommit("k") show(lim:incoming("k", true)) ngx.sleep(0.75) show(lim:incoming("k", true))
			lim:set_burst(5) lim:set_rate(1) show(lim:incoming("k", true))
			ngx.shared.d:set("other", "x") show(lim:incoming("other", true)) show(lim:uncommit("none"))`,
			"0 0;0.5 1;0.5 1;nil rejected;0.5 1;0.25 0.5;1.5 1.5;nil shdict abused by other users;nil not found;"},
		"conn delays by what it learns": {`local lim = require("resty.limit.conn").new("d", 1, 1, 0.5)
			show(lim:incoming("k", true)) show(lim:incoming("k", true)) show(lim:incoming("k", true))
			show(lim:is_committed())
			show(lim:leaving("k", 1.5)) show(lim:incoming("k", true))
			show(lim:is_committed())`,
			"0 1;0.5 2;nil rejected;false;1;1 2;true;"},
		"count starts again after its window": {`local lim = require("resty.limit.count").new("d", 1, 10)
			show(lim:incoming("k", true)) show(lim:uncommit("k")) show(lim:incoming("k", true)) show(lim:incoming("k"))
			ngx.sleep(10) show(lim:incoming("k", true)) show(lim:incoming(nil, true))`,
			"0 0;1;0 0;nil rejected;0 0;nil nil key;"},
		"traffic takes a policy's own limiter": {`local own = {incoming = function() ngx.sleep(1) return 2, "own" end}
			local states = {}
			local limiters = {require("resty.limit.count").new("d", 5, 9), own}
			show(require("resty.limit.traffic").combine(limiters, {"a", "b"}, states))
			show(states[1], states[2])`, "2;4 own;"},
		"a lock times out, and is not freed by an earlier holder": {`local locks = require "resty.lock"
			local a, b = locks:new("d", {exptime = 2}), locks:new("d", {timeout = 1})
			show(a:lock("k")) show(a:lock("j")) show(b:lock("k")) show(b:unlock()) show(a:expire(0.25))
			show(b:lock("k")) show(a:unlock()) show(locks:new("d", {timeout = 0}):lock("k"))
			show(b:unlock()) show(locks:new("none"))`,
			"0;nil locked;nil timeout;nil unlocked;true;0.255;1;nil timeout;1;nil dictionary not found;"},
		"digests": {`local hex = require("resty.string").to_hex
			local d = require("resty.sha1"):new()
			d:update("x") d:reset() d:update("a") d:update("bcd", 2) show(hex(d:final()))
			show(require("resty.string").atoi(" -12x"), #require("resty.random").bytes(5, true))`,
			"a9993e364706816aba3e25717850c26c9cd0d89d;-12 5;"},
		"cookies": {`local jar = require("resty.cookie"):new()
			show(jar:get("a"), jar:get("b"), jar:get("c"), jar:get_cookie_size())
			local fields = {key = "id", value = 7, max_age = 60, path = "/", httponly = true, samesite = "Lax"}
			jar:set(fields) jar:set(fields) show(jar:set({key = "id", value = "7; Domain=other"}))
			show(jar.get_cookie_string(fields))`,
			"1 x=y nil 11;nil the cookie holds a semicolon or a control character;id=7; Max-Age=60; Path=/; " +
				"HttpOnly; SameSite=Lax;"},
		"a table pool clears what it keeps": {`local pool = require "tablepool"
			local t = pool.fetch("p", 0, 1) t.x = 1 pool.release("p", t) show(pool.fetch("p") == t, t.x)`, "true nil;"},
	} {
		t.Run(name, func(t *testing.T) {
			edgetest.Run(t, func(w *edgetest.World) {
				start(w, 1, c[0])
				w.Get("/", "Cookie: a=1;  b=x=y").Want(200, c[1])
			})
		})
	}
}

func TestEveryLibraryLoads(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		start(w, 1, "show(type(require(ngx.var.args)))")
		for name := range resty.Libraries {
			w.Get("/?"+name).Want(200, "table;")
		}
	})
}

func TestOnlyPureLuaLibrariesAreReplaceable(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		for _, name := range []string{"cookie", "limit/count", "limit/req", "lock", "lrucache"} {
			w.Write("lib/resty/"+name+".lua", `return "copy"`)
		}
		start(w, 1,
			`for name in ("cookie limit.count limit.req lock lrucache"):gmatch("%S+") do show(require("resty." .. `+
				`name) == "copy") end`)
		w.Get("/").Want(200, "true;true;false;false;false;")
	})
}

func TestAModuleOfOnesOwnIsUsedIfItLoadsByItself(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		for name, code := range map[string]string{
			"resty/hmac":      `require "bit" require "resty.sha256" require "helper" pcall(require, "ffi")`,
			"helper":          `local function later() require "ffi" end`,
			"resty/aes":       `require "ffi"`,
			"resty/chash":     `require "resty/aes"`,
			"resty/jwt":       `require "resty.evp"`,
			"resty/ipmatcher": `}`,
		} {
			w.Write("lib/"+name+".lua", code+` return "own"`)
		}
		start(w, 1, `for name in ("evp hmac aes chash jwt ipmatcher"):gmatch("%S+") do
				show(require("resty." .. name) == "own")
			end
			local jwt = require "resty.jwt"
			show(jwt:verify("key", jwt:sign("key", {header = {alg = "HS256"}, payload = {}})).verified)`)
		w.Get("/").Want(200, "false;true;false;false;false;false;true;")
	})
}

func TestLimitersAreExactAcrossWorkers(t *testing.T) {
	for _, call := range []string{
		`require("resty.limit.req").new("d", 1, 99):incoming("k", true)`,
		`require("resty.limit.conn").new("d", 60, 40, 1):incoming("k", true)`,
		`require("resty.limit.traffic").combine({count.new("d", 100, 9), count.new("d", 101, 9)}, {"a", "b"})`,
	} {
		edgetest.Run(t, func(w *edgetest.World) {
			start(w, 4, `local count = require "resty.limit.count"
				for _ = 1, 50 do if `+call+` then ngx.print("x") end end`)
			passed := 0
			for _, reply := range edgetest.Together(16, func(int) edgetest.Reply { return w.Get("/") }) {
				passed += len(reply.Want(200).Body)
			}
			if passed != 100 {
				w.Errorf("%s let %d pass, want 100", call, passed)
			}
		})
	}
}

func TestAnAbandonedLockIsFreed(t *testing.T) {
	w := edgetest.New(t)
	start(w, 1, `show(require("resty.lock"):new("d", {timeout = 0}):lock("k"))`)
	w.Get("/").Want(200, "0;")
	for deadline := time.Now().Add(10 * time.Second); w.Get("/").Body != "0;"; runtime.GC() {
		if time.Now().After(deadline) {
			t.Fatal("the lock is still held")
		}
	}
}

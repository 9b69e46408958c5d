package resty_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edge/edge/internal/testkit/edgetest"
)

// startWithTestdata serves code, which has the modules of testdata, and a WebSocket at /ws.
func startWithTestdata(w *edgetest.World, timeout, code string) {
	w.Helper()
	testdata, err := filepath.Abs("testdata")
	if err != nil {
		w.Fatal(err)
	}
	w.Start(fmt.Sprintf(`lua_package_path "%s/?.lua"; lua_timeout %s; lua_shared_dict store 1m;`, testdata, timeout),
		`location /ws { content_by_lua_block { require("websocket_echo")() } }
		location / { content_by_lua_block {
			local show, buffer, chash = require("support").show, require "string.buffer", require "resty.chash"
			`+code+`
		} }`)
}

func TestLibrariesGiveWhatNginxDoes(t *testing.T) {
	for _, name := range []string{
		"buffers", "addresses", "uuids", "rings", "rates", "dumps", "files", "websockets", "set_var",
	} {
		t.Run(name, func(t *testing.T) {
			want, err := os.ReadFile(filepath.Join("testdata", name+".txt"))
			if err != nil {
				t.Fatal(err)
			}
			edgetest.Run(t, func(w *edgetest.World) {
				startWithTestdata(w, "5m", `loadfile(package.searchpath("`+name+`", package.path))()`)
				w.Get("/").Want(200, string(want))
			})
		})
	}
}

func TestBadInputIsRefused(t *testing.T) {
	for _, c := range [][2]string{
		{`buffer.decode("\12\255\255\255\255\255")`, "unexpected end of buffer"},
		{`buffer.decode("\16" .. ("\0"):rep(8))`, "cannot deserialize tag 0x10"},
		{`buffer.new():ref()`, "needs ffi"},
		{`buffer.new({dict = {1}})`, "bad options table"},
		{`buffer.new().get({})`, "buffer expected"},
		{`require("resty.ipmatcher").new({"10.0.0.0/33"})`, "invalid ip address: 10.0.0.0/33"},
		{`require("resty.ipmatcher").new({"10.0.0.0/-1"})`, "invalid ip address: 10.0.0.0/-1"},
		{`chash:new({a = 1e15})`, "add up to more than"},
		{`chash:new({a = 1}):incr("b", 20000)`, "add up to more than"},
		{`chash:new({a = 0 / 0})`, "whole number"},
		{`chash:new({a = 1}):set(nil, 1)`, "table index is nil"},
		{`chash:new({}):find("key")`, "true nil\n"},
		{`require("lfs").chdir("/")`, "not supported"},
		{`loadstring("\27Ledge1function\0001\0f\0return 1")`, "malformed"},
		{`loadstring("\27Ledge1chunk\0-1\0f\0return 1")`, "malformed"},
		{`loadstring("\27LJ\2\0")`, "cannot load bytecode"},
		{`require("resty.websocket.client"):new():connect("ws://127.0.0.1/\rX: y")`, "bad websocket uri"},
	} {
		edgetest.Run(t, func(w *edgetest.World) {
			startWithTestdata(w, "5m", `show(pcall(function() return `+c[0]+` end))`)
			if got := w.Get("/").Want(200).Body; !strings.Contains(got, c[1]) {
				w.Errorf("%s\ngave %q, want %q", c[0], got, c[1])
			}
		})
	}
}

// The VM would turn a panic into an error, with Go's words in it.
func TestDamagedDataCausesNoPanic(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		startWithTestdata(w, "5m", `
			local up = 1
			local samples = {
				[buffer.decode] = buffer.encode({1, "a", {k = {true, 0.5}}, [0] = ngx.null}),
				[function(s) return loadstring(s)(1) end] = string.dump(function(a) up = a return up end),
			}
			for use, good in pairs(samples) do
				for at = 1, #good do
					for byte = 0, 255 do
						local _, err = pcall(use, good:sub(1, at - 1) .. string.char(byte) .. good:sub(at + 1))
						if type(err) == "string" and err:find("runtime error") then show(at, byte, err) end
					end
				end
			end
			ngx.print("done")`)
		w.Get("/").Want(200, "done")
	})
}

func TestEncodingARepeatedTableStopsAtTheTimeLimit(t *testing.T) {
	w := edgetest.New(t)
	startWithTestdata(w, "50ms", `local t = {} for _ = 1, 90 do t = {t, t} end buffer.encode(t)`)
	w.Get("/").Want(500)
	w.WantLogged("longer than lua_timeout")
}

func TestAWebSocketThatTimesOutWithinAFrameIsNotReadAgain(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start("", `location /part { content_by_lua_block {
				require("resty.websocket.server"):new().sock:send(("\129\5hello"):sub(1, ngx.var.arg_bytes))
				ngx.sleep(5)
			} }
			location / { content_by_lua_block {
				local socket = require("resty.websocket.client"):new({timeout = 1000})
				assert(socket:connect("ws://127.0.0.1:" .. ngx.var.server_port .. "/part?" .. ngx.var.args))
				ngx.print(select(3, socket:recv_frame()), "; ", select(3, socket:recv_frame()))
			} }`)
		const idle, fatal = "failed to receive the first 2 bytes: timeout", "; fatal error already happened"
		w.Get("/?bytes=0").Want(200, idle+"; "+idle)
		w.Get("/?bytes=1").Want(200, "failed to receive the second byte: timeout"+fatal)
		w.Get("/?bytes=4").Want(200, "failed to read masking-len and payload: timeout"+fatal)
	})
}

func TestAScriptSetsServersDownAndUp(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start(`upstream shop { server 127.0.0.1:81 weight=2; server 127.0.0.1:82 down; server 127.0.0.1:83 backup; }
			server { listen 81; listen 82; listen 83; return 200 $server_port; }`,
			`location / { proxy_pass http://shop; }
			location /set { content_by_lua_block {
				local done, err = require("ngx.upstream").set_peer_down("shop", false, ngx.var.arg_id, ngx.var.arg_down)
				ngx.print(err or done)
			} }
			location /list { content_by_lua_block {
				local upstream = require "ngx.upstream"
				local name = upstream.get_upstreams()[1]
				for _, p in ipairs(upstream.get_primary_peers(name)) do ngx.say(p.id, p.name, p.weight, p.down) end
				for _, s in ipairs(upstream.get_servers(name)) do ngx.say(s.addr, s.backup, s.down, s.fail_timeout) end
				ngx.say(upstream.get_backup_peers(name)[1].name, upstream.get_servers("none"))
			} }`)
		w.Get("/").Want(200, "81")
		w.Get("/set?id=0&down=1").Want(200, "true")
		w.Get("/").Want(200, "83")
		w.Get("/set?id=1").Want(200, "true")
		w.Get("/").Want(200, "82")
		w.Get("/set?id=2").Want(200, "bad peer id")
		w.Get("/list").Want(200, "0127.0.0.1:812true\n1127.0.0.1:821nil\n"+
			"127.0.0.1:81nilnil10\n127.0.0.1:82niltrue10\n127.0.0.1:83truenil10\n127.0.0.1:83nilupstream not found\n")
	})
}

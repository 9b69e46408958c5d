package resty_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/lua"
)

func startPolicy(w *edgetest.World, name, http, server string) {
	w.Helper()
	code, err := lua.Files.ReadFile("policies/" + name)
	w.Must(err)
	w.Write(name, string(code))
	w.Start(http, server)
}

func request(w *edgetest.World, address, user string) edgetest.Reply {
	return w.Do(edgetest.Request{Line: "GET /", Header: []string{"X-Real-IP: " + address, "Cookie: user=" + user}})
}

const clientDirectives = "set_real_ip_from 127.0.0.1; map $cookie_user $user_id { default $cookie_user; }"

func TestLimitsPolicy(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		startPolicy(w, "limits.lua",
			clientDirectives+
				"limit_zone addresses:1m token rate=1r/m capacity=3; limit_zone users:1m token rate=1r/s capacity=1;",
			"location / { access_by_lua_file limits.lua; echo ok; }")

		request(w, "10.0.0.1", "ann").Want(200)
		request(w, "10.0.0.2", "ann").Want(429).With("Retry-After", "1")
		time.Sleep(time.Second)
		request(w, "10.0.0.2", "ann").Want(200)

		for i := range 3 {
			request(w, "10.0.0.3", "").Want(200)
			request(w, "2001:db8::"+strconv.Itoa(i), "made-up-"+strconv.Itoa(i)).Want(200)
		}
		request(w, "10.0.0.3", "").Want(429).With("Retry-After", "60")
		request(w, "2001:db8::ffff", "bob").Want(429)
		request(w, "2001:db8:0:1::1", "bob").Want(200)
	})
}

func TestPolicyWithoutItsVariableSaysSo(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		startPolicy(w, "limits.lua", "", "location / { access_by_lua_file limits.lua; echo ok; }")
		w.Get("/").Want(500)
		w.WantLogged("limits.lua needs $user_id")
	})
}

func TestBlocklistPolicy(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		startPolicy(w, "blocklist.lua", clientDirectives+"lua_shared_dict blocklist 16k;",
			"location / { rewrite_by_lua_file blocklist.lua; echo ok; } "+
				"location /list { content_by_lua_file blocklist.lua; }")
		manage := func(method, query string) edgetest.Reply {
			return w.Do(edgetest.Request{Line: method + " /list?" + query})
		}

		manage("PUT", "address=10.0.0.1&seconds=60").Want(200)
		manage("PUT", "user=10.0.0.2").Want(200)
		manage("GET", "").Want(200, "address 10.0.0.1\nuser 10.0.0.2\n")
		request(w, "10.0.0.1", "").Want(403)
		request(w, "10.0.0.2", "").Want(200)
		request(w, "10.0.0.3", "10.0.0.2").Want(403)

		time.Sleep(time.Minute)
		request(w, "10.0.0.1", "").Want(200)
		manage("DELETE", "user=10.0.0.2").Want(200)
		request(w, "10.0.0.3", "10.0.0.2").Want(200)

		for _, query := range []string{
			"", "user=", "user", "user=a&user=b", "user=a%0Ab",
			"user=a&seconds=0", "user=a&address=::1", "address=10.0.0.0/8",
		} {
			manage("PUT", query).Want(400)
		}
		manage("POST", "user=a").Want(405)

		for i := range 200 {
			manage("PUT", "user="+strconv.Itoa(i))
		}
		manage("PUT", "user=late").Want(507, "no memory\n")
		request(w, "10.0.0.3", "0").Want(403)
	})
}

package limit_test

import (
	"strings"
	"testing"

	"github.com/edge/edge/internal/testkit/edgetest"
)

const realIP = "set_real_ip_from 127.0.0.1; real_ip_header X-Forwarded-For;"

func wantFrom(w *edgetest.World, status int, addresses ...string) {
	w.Helper()
	for _, address := range addresses {
		if got := w.Get("/page", "X-Forwarded-For: "+address).Status; got != status {
			w.Errorf("%s: got %d, want %d", address, got, status)
		}
	}
}

func TestAnIPv6NetworkIsOneClient(t *testing.T) {
	const script = `access_by_lua_block { if not require("edge").limit("z", ngx.var.KEY) then ngx.exit(429) end }`
	for name, c := range map[string]struct{ http, server, shown string }{
		"binary":    {"key=$binary_remote_addr", "limit z;", "2001:db8:1:1::/64"},
		"text":      {"key=$remote_addr", "limit z;", "2001:db8:1:1::/64"},
		"forwarded": {"key=$http_x_forwarded_for", "limit z;", "2001:db8:1:1::/64"},
		"composite": {"key=$remote_addr:$uri", "limit z;", "2001:db8:1:1::/64:/page"},
		"composite, binary": {
			"key=$uri$binary_remote_addr", "limit z;", "/page[2001:db8:1:1::/64]",
		},
		"map and set":      {"key=$mapped", "set $who $binary_remote_addr; limit z;", "2001:db8:1:1::/64"},
		"a script, binary": {"", strings.Replace(script, "KEY", "binary_remote_addr", 1), "2001:db8:1:1::/64"},
		"a script, text":   {"", strings.Replace(script, "KEY", "remote_addr", 1), "2001:db8:1:1::/64"},
	} {
		for _, algorithm := range []string{"sliding max=1 window=1h", "total max=1"} {
			t.Run(name+"/"+algorithm, func(t *testing.T) {
				edgetest.Run(t, func(w *edgetest.World) {
					startWithAdmin(w,
						"map $cookie_in $mapped { default $who; } limit_zone z:1m "+c.http+" "+algorithm+";",
						realIP+"set $who -; location /page {"+c.server+"}")
					wantFrom(w, 200, "2001:db8:1:1::a", "2001:db8:1:2::a", "10.0.0.43", "10.0.0.32", "::ffff:10.0.0.1",
						"::ffff:10.0.0.2", "64:ff9b::10.0.0.3", "64:ff9b::10.0.0.4")
					wantFrom(w, 429, "2001:db8:1:1::a", "2001:db8:1:1:ffff::b", "2001:db8:1:1::", "10.0.0.43")
					change(w, `{"key": "`+c.shown+`", "reset": true}`).Want(200).Has(`"` + c.shown + `"`).
						Lacks("sha256")
					wantFrom(w, 200, "2001:db8:1:1::c")
					byAddress := strings.Replace(c.shown, "::/64", "::77", 1)
					change(w, `{"key": "`+byAddress+`", "max": 2}`).Want(200)
					wantFrom(w, 200, "2001:db8:1:1::d")
					wantFrom(w, 429, "2001:db8:1:1::77", "2001:db8:1:2::b")
				})
			})
		}
	}
}

func TestAForwardedAddressIsFoldedWithinAKey(t *testing.T) {
	for _, c := range [][2]string{
		{"key=$http_x_forwarded_for$uri", "limit z;"},
		{"key=$a", "set $a user:$http_x_forwarded_for; limit z;"},
		{"", limitByScript(`ngx.var.http_x_forwarded_for .. ngx.var.uri`)},
		{"", limitByScript(`ngx.req.get_headers()["x-forwarded-for"]`)},
	} {
		for _, server := range []string{"", realIP} {
			edgetest.Run(t, func(w *edgetest.World) {
				start(w, "limit_zone z:1m "+c[0]+" fixed max=1 window=1h;", server+c[1])
				wantFrom(w, 200, "2001:db8:1:1::a", "2001:db8:1:2::a", "10.0.0.1", "10.0.0.2")
				wantFrom(w, 429, "2001:db8:1:1::b", "2001:DB8:1:1:0:0:0:c", "2001:db8:1:1::")
			})
		}
	}
}

func TestThePrefixCanBeChosenAndNginxsLimitsHaveNone(t *testing.T) {
	const zone = "limit_zone z:1m key=$binary_remote_addr fixed max=1 window=1h "
	for _, c := range []struct {
		http, server             string
		neighbour, nextNetwork64 int
	}{
		{zone + "ipv6_prefix=128;", "limit z;", 200, 200},
		{zone + "ipv6_prefix=56;", "limit z;", 429, 429},
		{"limit_req_zone $binary_remote_addr zone=z:1m rate=1r/m;", "limit_req zone=z;", 200, 200},
	} {
		edgetest.Run(t, func(w *edgetest.World) {
			start(w, c.http, realIP+c.server)
			wantFrom(w, 200, "2001:db8:1:1::a")
			wantFrom(w, c.neighbour, "2001:db8:1:1::b")
			wantFrom(w, c.nextNetwork64, "2001:db8:1:2::a")
		})
	}
}

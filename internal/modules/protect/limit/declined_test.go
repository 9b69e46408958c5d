package limit_test

import (
	"testing"

	"github.com/edge/edge/internal/testkit/edgetest"
)

func TestARequestThatPlacesNoOrderKeepsNoUnit(t *testing.T) {
	const proxied = "proxy_pass http://shop;"
	for name, c := range map[string]struct{ upstream, location string }{
		"proxied":        {"", "limit stock;" + proxied},
		"cached":         {"", "limit stock; proxy_cache pages;" + proxied},
		"in an upstream": {"limit stock;", proxied},
		"by a script": {"", `limit stock; content_by_lua_block {
ngx.header["Retry-After"] = ngx.req.get_uri_args()["Retry-After"]
ngx.exit(tonumber(ngx.var.arg_status)) }`},
	} {
		for line, next := range map[string]int{
			"HEAD /?status=200": 200, "OPTIONS /?status=204": 200, "POST /?status=307": 200, "POST /?status=308": 200,
			"POST /?status=503&Retry-After=1": 200, "POST /?status=503": 429, "POST /?status=303": 429,
		} {
			t.Run(name+" "+line, func(t *testing.T) {
				edgetest.Run(t, func(w *edgetest.World) {
					w.Shop("81")
					w.Start(`limit_zone stock:1m total max=1; proxy_cache_path cache keys_zone=pages:1m;
upstream shop { server 127.0.0.1:81; `+c.upstream+"}", "location / {"+c.location+"}")
					w.Do(edgetest.Request{Line: line})
					w.Post("/?status=200", "").Want(next)
				})
			})
		}
	}
}

package limit_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/limits/keys"
	"github.com/edge/edge/internal/testkit/edgetest"
)

const secret = "madeup-credential"

var digestShown = regexp.MustCompile(`sha256:[0-9a-f]{12}`)

func limitByScript(key string) string {
	return `access_by_lua_block { if not require("edge").limit("z", ` + key + `) then ngx.exit(429) end }`
}

// startKeyed serves /page under a zone z, and logs the key that it refuses.
func startKeyed(w *edgetest.World, http, location string) {
	start(w, http+"log_format keys 'refused $edge_limit_key';",
		w.Admin()+"location /page { access_log stderr keys; "+location+" }")
}

func TestACredentialIsShownAndActedOnAsADigest(t *testing.T) {
	for name, c := range map[string]struct{ key, http, location string }{
		"a header":      {"key=$http_x_api_key", "", "limit z;"},
		"a map":         {"key=$a", `map $http_authorization $a { "~^Bearer (.+)" $1; }`, "limit z;"},
		"a named group": {"key=$a", `map $http_cookie $a { "~s=(?<g>.+)" $g; }`, "limit z;"},
		"set":           {"key=$a", "", "set $a $cookie_s; limit z;"},
		"if":            {"key=$a", "", `if ($http_authorization ~ " (.+)") { set $a $1; } limit z;`},
		"an argument":   {"key=$a", "", "set $a u:$arg_token; limit z;"},
		"the query":     {"key=$request_uri", "", "limit z;"},
		"set_by_lua":    {"key=$a", "", "set_by_lua_block $a { return ngx.var.cookie_s } limit z;"},
		"ngx.var":       {"key=$a", "", "set $a x; rewrite_by_lua_block { ngx.var.a = ngx.var.cookie_s } limit z;"},
		"edge.limit":    {"", "", limitByScript("ngx.req.get_headers().authorization:sub(8)")},
		"reworked":      {"", "", limitByScript("ngx.encode_base64(ngx.var.cookie_s)")},
	} {
		for algorithm, size := range map[string]string{
			"token rate=1r/h capacity=1": "capacity", "sliding max=1 window=1h": "max", "total max=1": "max",
		} {
			t.Run(name+"/"+algorithm, func(t *testing.T) {
				edgetest.Run(t, func(w *edgetest.World) {
					startKeyed(w, c.http+"limit_zone z:1m "+c.key+" "+algorithm+";", c.location)
					wantAs := func(who string, statuses ...int) {
						w.Helper()
						for _, status := range statuses {
							w.Get("/page?token="+who, "Authorization: Bearer "+who, "X-Api-Key: "+who,
								"Cookie: s="+who).
								Want(status)
						}
					}
					wantAs(secret, 200, 429)
					digest := digestShown.FindString(w.API("guest", "GET limits", "").Lacks("credential").Body)
					wantAs("another-shopper", 200)
					w.API("root", "PUT limits/z", `{"key": "`+digest+`", "`+size+`": 2}`).Want(200).Has(digest)
					wantAs(secret, 200, 429)
					w.Must(w.Server.Reload())
					w.API("root", "PUT limits/z", `{"key": "`+digest+`", "reset": true}`).Want(200)
					wantAs("another-shopper", 429)
					wantAs(secret, 200, 200, 429)
					w.API("root", "PUT limits/z", `{"key": "`+digest+`", "reset": true}`).Want(200)
					restart(w)
					wantAs(secret, 200, 200, 429)
					w.API("guest", "GET audit", "").Has(digest).Lacks("credential")
					time.Sleep(time.Second)
					w.WantLogged("refused " + digest)
					if strings.Contains(w.Logged(), "refused "+secret) {
						t.Error("the log has the credential")
					}
				})
			})
		}
	}
}

func TestWhatAScriptMakesOfACredentialIsHidden(t *testing.T) {
	const basic = "ngx.decode_base64(ngx.var.http_authorization:sub(7))"
	assign := func(how string) string { return "set $a anon; rewrite_by_lua_block { " + how + " } limit z;" }
	for name, c := range map[string]struct{ key, http, location string }{
		"decoded":     {"", "", limitByScript(basic)},
		"a default":   {"key=$a", "", assign("ngx.var.a = " + basic)},
		"a header":    {"key=$http_x_who", "", assign(`ngx.req.set_header("X-Who", ` + basic + ")")},
		"all headers": {"", "", limitByScript("ngx.decode_base64(ngx.req.get_headers().authorization:sub(7))")},
		"a map": {
			"", `map $http_authorization $a { "~ (.+)" $1; }`, limitByScript("ngx.decode_base64(ngx.var.a)"),
		},
		"all arguments": {"", "", limitByScript("ngx.req.get_uri_args().token:reverse()")},
		"the body": {
			"", "", "rewrite_by_lua_block { ngx.req.read_body() }" + limitByScript("ngx.req.get_post_args().p"),
		},
		"also an argument":     {"", "", limitByScript("ngx.var.cookie_s")},
		"a query that repeats": {"key=$args", "", "limit z;"},
	} {
		t.Run(name, func(t *testing.T) {
			edgetest.Run(t, func(w *edgetest.World) {
				startKeyed(w, c.http+"limit_zone z:1m "+c.key+" fixed max=0 window=1h;", c.location)
				w.Do(edgetest.Request{Line: "POST /page?token=t0ken&again=t0ken&s=s3ssion", Body: "p=hunter22",
					Header: []string{
						"Authorization: Basic YW5uOmh1bnRlcjIy", "Cookie: s=s3ssion",
					}}).Want(429)
				w.API("guest", "GET limits", "").Has("sha256:").Lacks("hunter22").Lacks("s3ssion").Lacks("t0ken")
			})
		})
	}
}

func TestAQueuesKeyFromAScriptIsHidden(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Shop("9000")
		w.Start("upstream shop { server 127.0.0.1:9000; } queue_zone q upstream=shop key=$who;",
			w.Admin()+"location /buy { set $who anon; rewrite_by_lua_block { ngx.var.who = 'ann:pw' } enqueue q; }")
		w.API("root", "PUT queues/q", `{"state": "paused"}`).Want(200)
		w.Post("/buy", "").Want(202)
		w.API("root", "POST queues/q/drop", `{"key": "ann:pw", "waiting": true}`).Has(`"requests":1`)
		w.API("guest", "GET audit", "").Lacks("ann:pw")
	})
}

func TestACredentialThatAnOperatorTypesIsStoredAsADigest(t *testing.T) {
	for key, location := range map[string]string{"key=$cookie_s": "limit z;", "": limitByScript("ngx.var.cookie_s")} {
		edgetest.Run(t, func(w *edgetest.World) {
			startKeyed(w, "state_path state; limit_zone z:1m "+key+" token rate=1r/h capacity=1;", location)
			set := w.API("root", "PUT limits/z", `{"key": "`+secret+`", "rate": "1r/s", "reset": true}`).Lacks(secret)
			for range 3 {
				w.Get("/page", "Cookie: s="+secret).Want(200)
				w.Get("/page", "Cookie: s="+secret).Want(429)
				time.Sleep(time.Second)
				w.Must(w.Server.Reload())
			}
			w.API("root", "PUT limits/z", `{"key": "`+digestShown.FindString(set.Body)+`", "rate": "auto"}`).
				Want(200).Lacks("overrides")
			w.Stop()
			stored, err := os.ReadFile(w.Path("state/edge.db"))
			w.Must(err)
			if strings.Contains(string(stored), secret) {
				t.Error("edge.db has the credential")
			}
		})
	}
}

func TestAnOverrideStoredInFullIsWithdrawnByItsDigest(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		startKeyed(w, "limit_zone z:1m key=$arg_u fixed max=0 window=1h;", "limit z;")
		w.API("root", "PUT limits/z", `{"key": "`+secret+`", "max": 9}`).Has(secret)
		w.Stop()
		startKeyed(w, "limit_zone z:1m key=$cookie_s fixed max=0 window=1h;", "limit z;")
		w.Get("/page", "Cookie: s="+secret).Want(200)
		digest := digestShown.FindString(w.API("guest", "GET limits", "").Lacks(secret).Body)
		w.API("root", "PUT limits/z", `{"key": "`+digest+`", "max": "auto"}`).Want(200).Lacks("overrides")
		w.Get("/page", "Cookie: s="+secret).Want(429)
		w.API("guest", "GET audit", "").Lacks(secret)
	})
}

func TestOtherKeysStayReadable(t *testing.T) {
	for shown, c := range map[string]struct{ key, http, location string }{
		"television-42":     {"key=$a", "", "set $a $arg_sku; limit z;"},
		"sku:television-42": {"", "", limitByScript(`"sku:" .. ngx.var.arg_sku`)},
		"member":            {"key=$a", "map $http_authorization $a { ~. member; }", "limit z;"},
		"127.0.0.1": {
			"key=$a", `map $cookie_none $a { "" $binary_remote_addr; default $cookie_none; }`, "limit z;",
		},
		"/page":    {"", "", limitByScript(`ngx.var.cookie_none or ngx.var.uri`)},
		"checkout": {"", "", limitByScript(`"checkout"`)},
	} {
		edgetest.Run(t, func(w *edgetest.World) {
			startKeyed(w, c.http+"limit_zone z:1m "+c.key+" fixed max=0 window=1h;", c.location)
			w.Get("/page?sku=television-42", "Authorization: Bearer "+secret, "Cookie: seen=television-42").Want(429)
			w.API("guest", "GET limits", "").Has(`"` + shown + `"`).Lacks("sha256")
		})
	}
}

func TestADigestResetsAKeyInAStore(t *testing.T) {
	for _, algorithm := range []string{"total max=1", "fixed max=1 window=1h"} {
		w := edgetest.New(t)
		startKeyed(w,
			"store main redis://127.0.0.1:"+w.Redis()+" timeout=5s; limit_zone z:1m key=$cookie_s store=main "+
				algorithm+";", "limit z;")
		for _, who := range []string{secret, "another-shopper"} {
			w.Get("/page", "Cookie: s="+who).Want(200)
		}
		w.Get("/page", "Cookie: s="+secret).Want(429)
		digest := digestShown.FindString(w.API("guest", "GET limits", "").Body)
		restart(w)
		w.API("root", "PUT limits/z", `{"key": "`+digest+`", "reset": true}`).Want(200)
		w.Get("/page", "Cookie: s=another-shopper").Want(429)
		w.Get("/page", "Cookie: s="+secret).Want(200)
		w.Get("/page", "Cookie: s="+secret).Want(429)
	}
}

func TestAQueuesKeyIsShownAndDroppedAsADigest(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Shop("9000")
		w.Start(`map $http_authorization $who { "~ (.+)" $1; } upstream shop { server 127.0.0.1:9000; }
			queue_zone q upstream=shop key=$who;`, w.Admin()+"location /buy { enqueue q; }")
		w.API("root", "PUT queues/q", `{"state": "paused"}`).Want(200)
		for _, who := range []string{secret, secret, "another-shopper"} {
			w.Do(edgetest.Request{Line: "POST /buy", Header: []string{"Authorization: Bearer " + who}}).Want(202)
		}
		digest := keys.DigestOf([]byte(secret)).String()
		w.API("root", "POST queues/q/drop", `{"key": "`+digest+`", "waiting": true}`).Has(`"requests":2`)
		w.API("root", "POST queues/q/drop", `{"key": "`+digest+`", "waiting": true}`).Has(`"requests":0`)
		w.API("root", "POST queues/q/drop", `{"key": "another-shopper", "waiting": true}`).Has(`"requests":1`)
		w.API("guest", "GET audit", "").Has(digest).Lacks("shopper")
	})
}

package limit_test

import (
	"strings"
	"testing"

	"github.com/edge/edge/internal/testkit/edgetest"
)

// order is a query, then after "|" each of its Cookie fields, and the status that it gets.
type order struct {
	request string
	status  int
}

func place(w *edgetest.World, orders ...order) {
	w.Helper()
	for _, o := range orders {
		parts := strings.Split(o.request, "|")
		var header []string
		for _, field := range parts[1:] {
			header = append(header, "Cookie: "+field)
		}
		if got := w.Get("/page?"+parts[0], header...).Status; got != o.status {
			w.Errorf("%s: got %d, want %d", o.request, got, o.status)
		}
	}
}

const chargeByScript = `access_by_lua_block {
	if not require("edge").limit("z", ngx.var.arg_sku, tonumber(ngx.var.arg_n)) then ngx.exit(429) end
}`

func chargeOr400(arguments string) string {
	return `access_by_lua_block { if not require("edge").limit("z", ` + arguments + `) then ngx.exit(400) end }`
}

func TestATotalHasOneStockForEverySpelling(t *testing.T) {
	const one = "limit_zone z:1m key=$sku total max=1;"
	const units = "limit_zone z:1m key=$arg_sku total max=$units;"
	tv := []order{{"sku=%74v", 200}, {"sku=tv", 429}, {"sku=t%76", 429}, {"sku=radio", 200}}
	spaced := []order{{"sku=big+tv", 200}, {"sku=big%20tv", 429}, {"sku=%62ig+tv", 429}}
	accented := []order{{"sku=caf%c3%a9", 200}, {"sku=café", 429}, {"sku=caf%C3%A9", 429}}
	for name, c := range map[string]struct {
		http, server string
		orders       []order
	}{
		"an argument": {http: "limit_zone z:1m key=$arg_sku total max=1;", orders: append(append(tv[:4:4], spaced...),
			order{"sku=big%2Btv", 200}, order{"sku=big%2btv", 429}, order{"sku=%2574v", 200}, order{"sku=100%", 200},
			order{"sku=100%25", 429})},
		"a cookie": {http: "limit_zone z:1m key=$cookie_uid total max=1;", orders: []order{
			{"|uid=7", 200}, {"|uid=%37", 429}, {`|uid="7"`, 429}, {`|uid="\067"`, 429}, {`|uid=""`, 429},
			{"|uid=a+b", 200}, {"|uid=a%2Bb", 429}, {"|uid=a%20b", 429},
		}},
		"a distinct value": {http: "limit_zone z:1m total max=2 distinct=$cookie_uid;", orders: []order{
			{"|uid=a@b", 200}, {"|uid=a%40b", 200}, {"|uid=c", 200}, {"|uid=d", 429}, {"|uid=%63", 200},
		}},
		"set":          {one, "set $a $arg_sku; set $sku x/$a;", tv},
		"a map's copy": {"map $arg_sku $sku { default $arg_sku; }" + one, "", tv},
		"a map's row":  {"map $arg_sku $a { tv 1; } map $a $sku { 1 tv; default other; }" + one, "", tv},
		"a map's group": {
			`map $args $sku { "~(?:^|&)sku=(\w+)" $1; }` + one, "", tv,
		},
		"the max":              {"map $arg_sku $units { tv 1; default 9; }" + units, "", tv},
		"the max, by a regex":  {"map $arg_sku $units { ~^tv 1; default 9; }" + units, "", tv},
		"the max, by if":       {units, "set $units 9; if ($arg_sku = tv) { set $units 1; }", tv},
		"the max, by if not":   {units, "set $units 1; if ($arg_sku !~ ^tv) { set $units 9; }", tv},
		"a row with a plus":    {"map $arg_sku $units { big+tv 1; default 9; }" + units, "", spaced},
		"a row with an escape": {"map $arg_sku $units { big%20tv 1; default 9; }" + units, "", spaced},
		"a decoded row":        {"map $arg_sku $units { café 1; default 9; }" + units, "", accented},
		"an encoded regex":     {"map $arg_sku $units { ~^caf%C3%A9 1; default 9; }" + units, "", accented},
		"a script's key":       {"limit_zone z:1m total max=1;", "limit off;" + chargeByScript, tv},
		"a script's variable":  {one, "set_by_lua_block $sku { return ngx.var.arg_sku }", tv},
		"a map of a script's variable": {
			"map $a $sku { tv tv; default other; }" + one,
			"set $a none; rewrite_by_lua_block { ngx.var.a = ngx.var.arg_sku }", tv,
		},
		"verbatim": {http: "limit_zone z:1m key=$arg_sku total max=1 verbatim;", orders: []order{
			{"sku=tv", 200}, {"sku=%74v", 200}, {"sku=radio&sku=tv", 200}, {"sku=tv", 429},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			edgetest.Run(t, func(w *edgetest.World) {
				if !strings.Contains(c.server, "limit off") {
					c.server += "limit z;"
				}
				start(w, c.http, c.server)
				place(w, c.orders...)
			})
		})
	}
}

func TestOnlyWhatATotalHangsOnIsComparedDecoded(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		start(w, `map $arg_sku $other { tv found; default missed; } map $cookie_uid $uid { "~^(.+)$" $1; }
			limit_zone z:1m key=$arg_sku$uid total max=1;`, "limit z; add_header X-Seen '$other $uid $arg_sku';")
		w.Get("/page?sku=%74v", "Cookie: uid=s%3Aa+b").Want(200).With("X-Seen", "missed s%3Aa+b %74v")
	})
}

func TestATotalRefusesWhatAShopMayReadOtherwise(t *testing.T) {
	arguments := []string{
		"a_b=1&a_b=2", "a_b=1&a_b=1", "A_B=1&a_b=2", "a_b=1&%61_b=2", "a_b=1&a_b[]=2", "a_b=1&a_b%5B0%5D=2",
		"a_b=1&a.b=2", "a_b=1&a+b=2", "a_b=1&a[b=2", "a_b=1&+a_b=2", "a_b=1&[a_b]=2", "a_b=1&a_b%00x=2", "a_b=1&a_b",
		"a_b=1&x=1;a_b=2", "a_b=1;x=2",
	}
	cookies := []string{
		"|a_b=1; a_b=2", "|A_B=1; a_b=2", "|a_b=1|a_b=2", "|x=y,a_b=1; a_b=2", "|a_b=1; %61_b=2", "|a_b=1; a.b=2",
		"|a_b=1; x=y a_b=2", "|a_b=1 ; x=y", "|a_b=1;\ta_b=2", "|a_b=1; a_b[]=2",
	}
	const plain = "limit_zone z:1m key=$v total max=9;"
	const keyless = "limit_zone z:1m total max=9;"
	for name, c := range map[string]struct{ http, server string }{
		"the key":        {"limit_zone z:1m key=x$IN total max=9;", "limit z;"},
		"the max":        {"map $IN $v { default 9; } limit_zone z:1m total max=$v;", "limit z;"},
		"the cost":       {"limit_zone z:1m total max=9;", "limit z cost=$IN;"},
		"the value":      {"limit_zone z:1m total max=9 distinct=$IN;", "limit z;"},
		"maps and set":   {"map $IN $a { 1 one; } map $b $v { default $b; }" + plain, "set $b $a; limit z;"},
		"if":             {plain, "set $v a; if ($IN = 1) { set $v b; } limit z;"},
		"a regex":        {`map $ALL $v { "~\ba_b=(\w+)" $1; }` + plain, "limit z;"},
		"a copy's regex": {plain, `set $a $ALL; set $v x; if ($a ~ "\ba_b=(\w+)") { set $v $1; } limit z;`},
		"a default":      {plain, "set $v none; rewrite_by_lua_block { ngx.var.v = ngx.md5(ngx.var.IN) } limit z;"},
		"a script's header": {
			"limit_zone z:1m key=$http_x_v total max=9;",
			`rewrite_by_lua_block { ngx.req.set_header("X-V", ngx.md5(ngx.var.IN)) } limit z;`,
		},
		"a script's map":   {"map $IN $v { default p; }" + keyless, chargeOr400("ngx.var.v")},
		"a script's cost":  {keyless, chargeOr400("nil, (tonumber(ngx.var.IN) or 0) + 1")},
		"a script's group": {keyless, `if ($ALL ~ "\ba_b=(\w+)") { set $v 1; }` + chargeOr400("ngx.var[1]")},
		"set_by_lua":       {plain, "set_by_lua_block $v { return ngx.var.IN } limit z;"},
		"ngx.var":          {plain, "set $v ''; rewrite_by_lua_block { ngx.var.v = 'x:' .. ngx.var.IN } limit z;"},
		"edge.limit":       {keyless, chargeOr400("ngx.var.IN")},
	} {
		for _, kind := range []struct {
			in, all, sound string
			requests       []string
		}{
			{"arg_a_b", "args", "a_b=1&x=1&x=8&xa_b=2&a_bx=2&l[]=1&l[]=2|a_b=2; a_b=3", arguments},
			{"cookie_a_b", "http_cookie", "a_b=2&a_b=3|_ga=x; a_b=1; _ga=y|xa_b=2", cookies},
		} {
			t.Run(name+"/"+kind.in, func(t *testing.T) {
				edgetest.Run(t, func(w *edgetest.World) {
					fill := strings.NewReplacer("IN", kind.in, "ALL", kind.all).Replace
					start(w, fill(c.http), fill(c.server))
					for _, request := range kind.requests {
						place(w, order{request, 400})
					}
					place(w, order{kind.sound, 200})
				})
			})
		}
	}
}

func TestAllThatAScriptHasReadIsBehindItsCharge(t *testing.T) {
	const rows = "map $arg_sku $sku { tv p1; big%20tv p2; ~^radio p3; default other; }"
	costs := []order{
		{"n=01&n=50", 400}, {"n=x&n=50", 400}, {"n=&n=50", 400}, {"%6e=50", 400}, {"n=1&N=50", 400},
		{"n=1&n[]=50", 400}, {"n=2&l[]=1&l%5B%5D=2&&", 200},
	}
	for name, c := range map[string]struct {
		http, server string
		orders       []order
	}{
		"a cost":       {"", chargeOr400(`"k", tonumber(ngx.var.arg_n) or 1`), append(costs, order{"t=1&t=2", 200})},
		"get_uri_args": {"", chargeOr400(`"k", tonumber(ngx.req.get_uri_args().n) or 1`), costs},
		"the query":    {"", "set $q ?$args;" + chargeOr400(`"k", tonumber(ngx.var.q:match("n=(%d+)")) or 1`), costs},
		"a map": {rows, chargeOr400("ngx.var.sku"), []order{
			{"sku=%74v", 400}, {"sku=big+tv", 400}, {"sku=%72adio", 400}, {"sku=radio&sku=tv", 400},
			{"sku=tv", 200}, {"sku=big%20tv", 200}, {"sku=radio%201", 200}, {"sku=caf%C3%A9", 200},
		}},
		"if": {"", "set $sku a; if ($arg_sku = tv) { set $sku b; }" + chargeOr400("ngx.var.sku"), []order{
			{"sku=%74v", 400}, {"sku=tv", 200}, {"sku=a%20b", 200},
		}},
		"all cookies": {"", chargeOr400(`ngx.md5(ngx.var.http_cookie:match("uid=(%d+)"))`), []order{
			{"|uid=1; uid=7", 400}, {"|uid=1; %75id=7", 400}, {"|uid=7; _ga=1; _ga=2", 200},
		}},
		"all headers": {"", chargeOr400(`ngx.req.get_headers().cookie:match("uid=(%d+)")`), []order{
			{"|uid=1; uid=7", 400}, {"|uid=7; lang=de; lang=en", 200},
		}},
		"a subrequest": {
			"limit_zone sub:1m key=$v total max=9;",
			`location /other { set $v none; } location /sub { limit sub; try_files /page =500; }
			location /page { content_by_lua_block {
				ngx.exit(ngx.location.capture("/sub", { vars = { v = ngx.var.cookie_uid } }).status) } }`,
			[]order{{"|uid=1; uid=7", 400}, {"|uid=7", 200}},
		},
		"too many names": {
			"", `rewrite_by_lua_block { for i = 1, 99 do local _ = ngx.var["arg_x" .. i] end }` +
				chargeOr400("ngx.var.arg_sku"),
			[]order{{"sku=a&sku=b", 400}, {"sku=a", 200}},
		},
		"a script that has no part": {
			"", "rewrite_by_lua_block { ngx.req.get_uri_args() } limit z;", []order{{"t=1&t=2", 200}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			edgetest.Run(t, func(w *edgetest.World) {
				start(w, c.http+"limit_zone z:1m total max=99;", c.server)
				place(w, c.orders...)
			})
		})
	}
}

func TestADisguisedCostIsRefused(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		start(w, "limit_zone z:1m total max=9; limit_zone rate:1m key=$arg_u fixed max=9 window=1m;",
			"limit z cost=$arg_n; limit rate; location /trial { limit off; limit z cost=$arg_n dry_run; return 204; }")
		place(w, order{"%6e=100", 400}, order{"n[]=100", 400}, order{"u=1&u=2", 200}, order{"N=2", 200})
	})
}

func TestAnOperatorsKeyIsDecodedToo(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		startWithAdmin(w, "limit_zone z:1m key=$arg_sku total max=1;", "limit z;")
		place(w, order{"sku=big+tv", 200}, order{"sku=big+tv", 429}, order{"sku=c%2b", 200}, order{"sku=c%2b", 429})
		change(w, `{"key": "big%20tv", "max": 2}`).Has(`"big tv"`, `"c%2B"`)
		change(w, `{"key": "c%2B", "reset": true}`).Want(200)
		place(w, order{"sku=big+tv", 200}, order{"sku=big+tv", 429}, order{"sku=c%2B", 200})
		change(w, `{"key": "big tv", "max": "auto"}`).Lacks("overrides")
	})
}

func TestCountsUnderOtherSpellingsStillCount(t *testing.T) {
	const zones = "limit_zone z:1m key=$arg_sku total max=3 MODE; limit_zone b:1m total max=2 distinct=$cookie_u MODE;"
	const server = "location /page { limit z; } location /buyers { limit b; try_files /page =500; }"
	edgetest.Run(t, func(w *edgetest.World) {
		startWithAdmin(w, strings.ReplaceAll(zones, "MODE", "verbatim"), server)
		place(w, order{"sku=a+b", 200}, order{"sku=a%20b", 200}, order{"sku=%74v", 200}, order{"sku=%74v", 200})
		w.Get("/buyers", "Cookie: u=a%40b").Want(200)
		w.Stop()
		startWithAdmin(w, strings.ReplaceAll(zones, "MODE", ""), server)
		place(w, order{"sku=%61+b", 200}, order{"sku=a+b", 429}, order{"sku=%74v", 200}, order{"sku=tv", 429})
		w.Get("/buyers", "Cookie: u=a%40b").Want(200)
		w.Get("/buyers", "Cookie: u=c").Want(200)
		w.Get("/buyers", "Cookie: u=d").Want(429)
		w.Get("/buyers", "Cookie: u=a%40b").Want(200)
		change(w, `{"key": "a b", "reset": true}`).Want(200)
		place(w, order{"sku=a+b", 200}, order{"sku=a+b", 200}, order{"sku=a+b", 200}, order{"sku=a+b", 429})
	})
}

func TestAScriptChargesATotalWithAnIdleTimeInAnyPhase(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		start(w, "limit_zone z:1m total max=1 idle=1h;",
			`set_by_lua_block $ok { return tostring(require("edge").limit("z", "a")) } return 200 $ok;`)
		w.Get("/").Want(200, "true")
		w.Get("/").Want(200, "false")
	})
}

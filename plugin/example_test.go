package plugin_test

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/edge/edge"
	"github.com/edge/edge/plugin"
)

// try runs a module in a server block, and prints the answer for each path. A path of "" reloads.
func try(module plugin.Module, server string, paths ...string) {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	_ = os.WriteFile(dir+"/edge.conf", []byte("http { access_log off; server { "+server+" } }"), 0o644)
	gateway, err := edge.NewMiddleware(edge.Options{Prefix: dir, File: "edge.conf", Modules: []plugin.Module{module}})
	if err != nil {
		fmt.Println(strings.ReplaceAll(err.Error(), dir+"/", ""))
		return
	}
	defer func() { _ = gateway.Shutdown(context.Background()) }()
	for _, path := range paths {
		if path == "" {
			fmt.Println("reload:", gateway.Reload())
			continue
		}
		answer := httptest.NewRecorder()
		gateway.Wrap(http.NotFoundHandler()).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, path, nil))
		fmt.Println(answer.Code, strings.TrimSpace(answer.Body.String()))
	}
}

// A directive, and the handler of the locations that have it.
func Example() {
	greeting := plugin.Text("greeting", "TEXT", "", "Answers with that text.").Within(plugin.Location)
	module := plugin.Module{
		Name:       "greeting",
		Directives: []plugin.Declaration{greeting},
		Build: func(b plugin.Block, chain plugin.Chain) error {
			if text, s := greeting.Find(b); s != nil {
				chain.Serve(s, func(r plugin.Request) plugin.Outcome { return r.Send(text.Eval(r)) })
			}
			return nil
		},
	}
	try(module, `location / { greeting "Hello, $arg_name"; }`, "/?name=Mei")
	try(module, `location / { greeting Hello there; }`)
	// Output:
	// 200 Hello, Mei
	// invalid number of arguments in "greeting" directive (usage: greeting TEXT) in edge.conf:1
}

// An outcome with a reason goes to the fallback chain, and is logged and counted like edge's own.
func ExampleOutcome() {
	module := plugin.Module{Name: "stocktaking", Build: func(_ plugin.Block, chain plugin.Chain) error {
		chain.Use(plugin.Limit, func(plugin.Request) plugin.Outcome {
			return plugin.Outcome{
				Status: 503, Reason: plugin.ReasonPolicy, Rule: "stocktaking", RetryAfter: time.Minute,
			}
		})
		return nil
	}}
	try(module, `fallback "text=Closed for $edge_rule";`, "/")
	// Output: 200 Closed for stocktaking
}

// A count that outlives reloads, as a variable.
func ExampleKeep() {
	module := plugin.Module{Name: "visits", Setup: func(c plugin.Config) error {
		count := plugin.Keep(c, "visits count", func(old *atomic.Int64) *atomic.Int64 {
			return cmp.Or(old, new(atomic.Int64))
		})
		return c.Define(plugin.Variable{Name: "visit", Cached: true, Get: func(r plugin.Request) []byte {
			return strconv.AppendInt(r.Alloc(20), count.Add(1), 10)
		}})
	}}
	try(module, `return 200 "visit $visit";`, "/", "", "/")
	// Output:
	// 200 visit 1
	// reload: <nil>
	// 200 visit 2
}

// A library for scripts, half in Go and half in Lua.
func ExampleLuaModule() {
	module := plugin.Module{Name: "prices", Setup: func(c plugin.Config) error {
		return plugin.LuaModules.Define(c, "shop.prices", plugin.LuaModule{
			Functions: map[string]plugin.LuaFunction{
				"of": func(_ plugin.LuaCall, skus []any) ([]any, error) {
					if len(skus) != 1 || skus[0] != "tea" {
						return nil, fmt.Errorf("no price for %v", skus)
					}
					return []any{12}, nil
				},
			},
			Source: `local prices = ...
				function prices.on_sale(sku) return assert(prices.of(sku)) / 2 end
				return prices`,
		})
	}}
	try(module, `location / { content_by_lua_block { ngx.say(require("shop.prices").on_sale("tea")) } }`, "/")
	// Output: 200 6
}

// A directive's named parameters.
func ExampleParams() {
	var wait time.Duration
	var dryRun bool
	params := plugin.Params{"wait=": plugin.Into(&wait, plugin.ParseDuration), "dry_run": plugin.Present(&dryRun)}
	err := params.Parse([]string{"wait=1m30s", "dry_run"})
	fmt.Println(wait, dryRun, err)
	fmt.Println(params.Parse([]string{"wiat=1s"}))
	// Output:
	// 1m30s true <nil>
	// invalid parameter "wiat=1s", expected one of dry_run, wait=
}

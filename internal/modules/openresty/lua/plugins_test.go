package lua_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/plugin"
)

func defineKit(c plugin.Config) error {
	return plugin.LuaModules.Define(c, "shop.kit", plugin.LuaModule{
		Source: `local kit = ... function kit.twice(x) return kit.same(x, x) end return kit`,
		Functions: map[string]plugin.LuaFunction{
			"same":  func(_ plugin.LuaCall, args []any) ([]any, error) { return args, nil },
			"show":  func(_ plugin.LuaCall, args []any) ([]any, error) { return []any{fmt.Sprint(args)}, nil },
			"fail":  func(plugin.LuaCall, []any) ([]any, error) { return nil, errors.New("sold out") },
			"alien": func(plugin.LuaCall, []any) ([]any, error) { return []any{time.Second}, nil },
			"panic": func(plugin.LuaCall, []any) ([]any, error) { panic("oops") },
			"nap": func(call plugin.LuaCall, _ []any) ([]any, error) {
				call.Wait(func(ctx context.Context) { plugin.Sleep(ctx, c.Clock(), time.Second) })
				return []any{call.Request().URI()}, nil
			},
		},
	})
}

func TestModulesOfPlugins(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Options.Modules = append(w.Options.Modules, plugin.Module{Name: "kit", Setup: defineKit})
		w.Start(`init_by_lua_block { kit = require "shop.kit" }`, `
			location /values { content_by_lua_block {
				ngx.say(kit.show(nil, true, 1.5, "a", {1, {b = ngx.null}}, {[2] = "x"}))
				ngx.say(kit.same({a = {7, 8}}).a[2], kit.twice("z"))
				ngx.say(kit.fail())
				local loop = {} loop[1] = loop
				ngx.say(pcall(kit.same, loop) or pcall(kit.same, print) or pcall(kit.alien) or false)
			} }
			location /panic { content_by_lua_block { kit.panic() } }
			location /nap { content_by_lua_block { ngx.print(kit.nap()) } }`)
		w.Get("/values").Want(200, "[<nil> true 1.5 a [1 map[b:<nil>]] map[2:x]]\n8zz\nnilsold out\nfalse\n")
		w.Get("/panic").Want(500)
		for _, reply := range edgetest.Together(3, func(int) edgetest.Reply { return w.Get("/nap") }) {
			reply.Want(200, "/nap").After(time.Second)
		}
	})
}

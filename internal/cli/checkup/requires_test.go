package checkup_test

import (
	"strings"
	"testing"

	"github.com/edge/edge/internal/testkit/edgetest"
)

// checkPolicy returns the report on policy.lua, with those modules beside it.
func checkPolicy(w *edgetest.World, policy string, modules map[string]string) string {
	w.Write("policy.lua", policy)
	for name, code := range modules {
		w.Write(name, code)
	}
	w.Configure("", "location / { content_by_lua_file policy.lua; }")
	return check(w)
}

func TestModulesThatWillNotLoadAreListed(t *testing.T) {
	w := edgetest.New(t)
	report := checkPolicy(w, `local shop = require "shop"
		if ngx.var.arg_x then require("socket.http").request() end
		local function later() return require "missing" end
		require "broken"
		require "resty.cookie"`, map[string]string{
		"shop.lua": `return require "shop.fast"`, "shop/fast.lua": "require 'shop'\nif ngx then require 'ffi' end",
		"broken.lua": "\nreturn }", "resty/cookie.lua": `require "ffi"`,
	})
	want(w, report, "Likely mistakes: 5\n",
		`"ffi", which "shop" requires, will not load (edge cannot call C`, "in shop/fast.lua:2\n",
		`"socket.http" will not load (edge loads no C modules: use ngx.socket.tcp or resty.http) in policy.lua:2`,
		`"missing" will not load (it is not built in`, "in policy.lua:3\n",
		`"broken" will not load (broken.lua:2: `, "take this copy of resty.cookie off lua_package_path")
}

func TestAStartWarnsOfAnInlineRequire(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start(`init_worker_by_lua_block { local function later() require "missing" end }`, "")
		w.WantLogged(`Lua module "missing" will not load`)
	})
}

func TestARequireThatIsSafeIsNotListed(t *testing.T) {
	for _, policy := range []string{
		`require "cjson" require "resty/redis" require "ngx.re" require "table.new" require "edge" require "bit"`,
		`pcall(require, "ffi") xpcall(function() require "ffi" end, print)`,
		`local function load() return require "ffi" end pcall(load)`,
		`if not ngx then require "socket" end local tcp = ngx or require "socket"`,
		`if ngx then return end require "socket"`,
		`package.preload["made.up"] = function() end require "made.up"`,
		`package.path = package.path .. ";vendor/?.lua" require "tools"`,
		`-- require "ffi"` + "\n" + `print('require "ffi"') require(ngx.var.arg_name)`,
	} {
		report := checkPolicy(edgetest.New(t), policy, map[string]string{"vendor/tools.lua": ""})
		if strings.Contains(report, "Lua module") {
			t.Errorf("%s:\n%s", policy, report)
		}
	}
}

func TestARequireThatMayNeverBeReachedIsNoMistake(t *testing.T) {
	for _, policy := range []string{
		`require "library"`,
		`local ok = pcall(require, "cjson") if not ok then require "other" end`,
		`if _VERSION ~= "Lua 5.1" then require "other" end`,
		`if pcall(require, "cjson") then return end require "other"`,
		`table.insert(package.loaders, print) require "other"`,
	} {
		w := edgetest.New(t)
		report := checkPolicy(w, policy, map[string]string{
			"library.lua": `return { connect = function() return require "other" end }`,
		})
		want(w, report, "Likely mistakes: 0\n", "may never be reached: 1\n", `Lua module "other"`)
	}
}

func TestAModuleThatReplacesABuiltInOneIsFollowed(t *testing.T) {
	w := edgetest.New(t)
	report := checkPolicy(w, `require "resty.hmac" require "resty.aes"`, map[string]string{
		"resty/hmac.lua": `return function() require "other" end`, "resty/aes.lua": `require "ffi"`,
	})
	want(w, report, "Likely mistakes: 0\n", "may never be reached: 1\n", `"other", which "resty.hmac" requires`)
}

func TestAMissingPartOfOpenSSLIsListedOnceAtItsScript(t *testing.T) {
	for _, modules := range []map[string]string{nil, {
		"resty/openssl/x509/store.lua": `require "resty.openssl.err" require "ffi"`, "resty/openssl/err.lua": `require "ffi"`,
	}} {
		report := checkPolicy(edgetest.New(t), `require "resty.openssl.x509.store"`, modules)
		if !strings.Contains(report, "Likely mistakes: 1\n") || !strings.Contains(report, "lists them) in policy.lua:1") {
			t.Error(report)
		}
	}
}

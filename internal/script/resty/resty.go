// Package resty is the libraries that OpenResty ships, such as resty.limit.*, resty.lock and resty.lrucache.
// [Libraries] lists them by module name. Most of the originals need LuaJIT's ffi, so they are written again in Go.
// Those that use sockets are in package cosocket, and the larger ones in the packages below this one.
package resty

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"maps"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/cjson"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/ngxutil"
	"github.com/edge/edge/internal/script/resty/aes"
	"github.com/edge/edge/internal/script/resty/buffer"
	"github.com/edge/edge/internal/script/resty/chash"
	"github.com/edge/edge/internal/script/resty/hmac"
	"github.com/edge/edge/internal/script/resty/ipmatcher"
	"github.com/edge/edge/internal/script/resty/jwt"
	"github.com/edge/edge/internal/script/resty/openssl"
	"github.com/edge/edge/internal/script/resty/zlib"
	"github.com/edge/edge/internal/script/shdict"
	"github.com/edge/edge/plugin"
)

// Libraries holds them by module name.
var Libraries = map[string]bind.Library{
	"cjson":      {Open: cjson.Open},
	"cjson.safe": {Open: cjson.OpenSafe},

	"resty.lock":             {Open: openLock},
	"resty.lrucache":         {Open: openLRU(false)},
	"resty.lrucache.pureffi": {Open: openLRU(true)},

	"resty.limit.req":     {Open: openLimitReq},
	"resty.limit.rate":    {Open: openLimitRate, Fallback: true},
	"resty.limit.conn":    {Open: openLimitConn, Replaceable: true},
	"resty.limit.count":   {Open: openLimitCount, Replaceable: true},
	"resty.limit.traffic": {Open: openLimitTraffic, Replaceable: true},

	"resty.string": {Open: openString},
	"resty.random": {Open: openRandom},
	"resty.md5":    {Open: openDigest(md5.New)},
	"resty.sha":    {Open: openSHA, Fallback: true},
	"resty.sha1":   {Open: openDigest(sha1.New)},
	"resty.sha224": {Open: openDigest(sha256.New224)},
	"resty.sha256": {Open: openDigest(sha256.New)},
	"resty.sha384": {Open: openDigest(sha512.New384)},
	"resty.sha512": {Open: openDigest(sha512.New)},
	"ngx.errlog":   {Open: openErrorLog},
	"ngx.base64":   {Open: openBase64},

	"resty.aes":  {Open: aes.Open, Fallback: true},
	"resty.hmac": {Open: hmac.Open, Fallback: true},
	"ffi-zlib":   {Open: zlib.Open, Fallback: true},

	"string.buffer":   {Open: buffer.Open, Fallback: true},
	"resty.chash":     {Open: chash.Open, Fallback: true},
	"resty.ipmatcher": {Open: ipmatcher.Open, Fallback: true},
	"ngx.upstream":    {Open: openUpstream, Fallback: true},
	"resty.jit-uuid":  {Fallback: true},
	"lfs":             {Open: func(h bind.Host, _ *lua.LState) lua.LValue { return h.VM().OpenLFS() }, Fallback: true},

	"resty.websocket.client":     {Fallback: true},
	"resty.websocket.connection": {},
	"resty.websocket.mask":       {Open: openWebSocketMask},
	"resty.websocket.protocol":   {Fallback: true},
	"resty.websocket.server":     {Fallback: true},

	"resty.cookie":    {Replaceable: true},
	"tablepool":       {Replaceable: true},
	"resty.core.base": {},
}

func init() {
	maps.Copy(Libraries, jwt.Libraries)
	maps.Copy(Libraries, openssl.Libraries)
}

// resty.core and its parts only make OpenResty's ngx faster. All that they define is in edge's already.
func init() {
	for _, part := range []string{
		"", ".base64", ".coroutine", ".ctx", ".exit", ".hash", ".misc", ".ndk", ".param", ".phase", ".regex",
		".request", ".response", ".shdict", ".socket", ".uri", ".var", ".worker",
	} {
		Libraries["resty.core"+part] = bind.Library{Open: func(_ bind.Host, _ *lua.LState) lua.LValue {
			module := luavm.NewTable(0, 1)
			luavm.SetField(module, "version", lua.LString("0.1.25"))
			return module
		}}
	}
}

func openErrorLog(h bind.Host, l *lua.LState) lua.LValue {
	notCaptured := func(l *lua.LState) int { return bind.Fail(l, `directive "lua_capture_error_log" is not set`) }
	level := func(l *lua.LState) int {
		r := h.Script().Request()
		level := plugin.Debug
		for r != nil && level > 0 && !r.Logs(level) {
			level--
		}
		return bind.Push(l, lua.LNumber(level))
	}
	return bind.Table(l, bind.Functions{"get_sys_filter_level": level, "get_logs": notCaptured,
		"set_filter_level": notCaptured, "raw_log": func(l *lua.LState) int {
			level := plugin.Level(bind.CheckNumber(l, 1))
			if level < 0 || level > plugin.Debug {
				luavm.Raise(l, "bad log level")
			}
			h.Script().Logf(level, "%s", bind.CheckText(l, 2))
			return 0
		}})
}

// findDict returns ngx.shared[name], and the dict behind it; nil if there is none.
func findDict(l *lua.LState, name lua.LValue) (lua.LValue, *shdict.Dict) {
	handle := lua.LNil
	if name, ok := name.(lua.LString); ok {
		handle = luavm.Index(l, luavm.Index(l, luavm.Field(l.G.Global, "ngx"), "shared"), string(name))
	}
	d, _ := ngxutil.ObjectValue[*shdict.Dict](handle)
	return handle, d
}

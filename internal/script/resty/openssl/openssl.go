// Package openssl is the parts of lua-resty-openssl that are in common use, one file for each of its modules. The
// work is done by packages algorithms and keys.
//
// No call lets another script use the worker meanwhile, since libraries such as lua-resty-session keep one request's
// data in a module's variables across it. A long one stops at the script's time limit.
package openssl

import (
	"crypto/rand"
	"errors"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/ngxutil"
	"github.com/edge/edge/internal/script/resty/class"
)

const prefix = "resty.openssl."

// Libraries holds the modules by name.
var Libraries = map[string]bind.Library{
	"resty.openssl":    {Open: openRoot, Fallback: true},
	prefix + "bn":      {Open: openBigNumber, Fallback: true},
	prefix + "cipher":  {Open: openCipher, Fallback: true},
	prefix + "digest":  {Open: openDigest, Fallback: true},
	prefix + "hmac":    {Open: openHMAC, Fallback: true},
	prefix + "kdf":     {Open: openKDF, Fallback: true},
	prefix + "mac":     {Open: openMAC, Fallback: true},
	prefix + "pkey":    {Open: openKey, Fallback: true},
	prefix + "rand":    {Open: openRandom, Fallback: true},
	prefix + "ssl":     {Open: openSSL, Fallback: true},
	prefix + "version": {Open: openVersion, Fallback: true},
	prefix + "x509":    {Open: openCertificate, Fallback: true},
}

// parameterMethods belong to OpenSSL's providers, which most of the objects have.
const parameterMethods = "get_provider_name gettable_params settable_params get_param set_params"

var errProperties = errors.New("edge does not support properties")

func openRoot(_ bind.Host, l *lua.LState) lua.LValue {
	module := class.Module(l, "1.9.0", bind.Functions{
		"get_fips_mode": func(l *lua.LState) int { return bind.Push(l, lua.LFalse) },
		"set_fips_mode": func(l *lua.LState) int {
			if l.ToBool(1) {
				return bind.Push(l, lua.LFalse, lua.LString("openssl.set_fips_mode: edge has no FIPS provider"))
			}
			return bind.Push(l, lua.LTrue)
		},
	})
	refuse(l, module, "openssl", `luaossl_compat set_default_properties get_fips_version_text list_cipher_algorithms
		list_digest_algorithms list_mac_algorithms list_kdf_algorithms list_ssl_ciphers`)
	return luavm.SetFuncs(l, module, bind.Functions{"load_modules": func(l *lua.LState) int {
		for name := range strings.FieldsSeq("bn cipher digest hmac kdf mac pkey rand ssl version x509") {
			luavm.SetField(module, name, require(l, name))
		}
		luavm.SetField(module, "bignum", require(l, "bn"))
		return 0
	}})
}

// openVersion claims OpenSSL 3.0, since libraries choose their calls by the version.
func openVersion(_ bind.Host, l *lua.LState) lua.LValue {
	const text = lua.LString("OpenSSL 3.0.0 (compatible; edge)")
	module := bind.Table(l, bind.Functions{"version": func(l *lua.LState) int {
		if bind.OptNumber(l, 1, -1) != 0 {
			luavm.Raise(l, "version.version: edge supports only version.VERSION")
		}
		return bind.Push(l, text)
	}})
	refuse(l, module, "version", "info")
	luavm.SetField(module, "version_text", text)
	for name, holds := range map[string]bool{"30": true, "3X": true, "3_UP": true, "4X": false, "111": false} {
		luavm.SetField(module, "OPENSSL_"+name, lua.LBool(holds))
	}
	return class.Constants(module, map[string]int{"version_num": 0x30000000, "VERSION": 0})
}

func openRandom(_ bind.Host, l *lua.LState) lua.LValue {
	const strongest = 256
	return bind.Table(l, bind.Functions{"bytes": func(l *lua.LState) int {
		length, ok := l.Get(1).(lua.LNumber)
		strength, isNumber := l.Get(3).(lua.LNumber)
		size := class.Int(float64(length))
		switch {
		case !ok || size < 0:
			return bind.Fail(l, "rand.bytes: expect a number at #1")
		case !isNumber && l.ToBool(3):
			return bind.Fail(l, "rand.bytes: expect a number at #3")
		case strength > strongest:
			return bind.Fail(l, "rand.bytes: insufficient drbg strength")
		}
		ngxutil.CheckLength(l, size)
		random := make([]byte, size)
		_, _ = rand.Read(random) // it never fails
		return bind.Push(l, lua.LString(random))
	}})
}

// newClass makes the module of objects that are a T, with its istype, and their metatable.
func newClass[T any](l *lua.LState, name string, methods map[string]func(T, *lua.LState) int) (
	module, metatable *lua.LTable,
) {
	module = bind.Table(l, class.Methods(methods))
	metatable = class.Metatable(module)
	luavm.SetField(l.G.Registry, prefix+name, metatable)
	return luavm.SetFuncs(l, module, bind.Functions{"istype": func(l *lua.LState) int {
		if _, ok := ngxutil.ObjectValue[T](l.Get(1)); ok {
			return bind.Push(l, lua.LTrue)
		}
		return bind.Push(l, lua.LNil)
	}}), metatable
}

// newObject makes an object of another module, which it loads if need be.
func newObject(l *lua.LState, name string, value any) *lua.LTable {
	if luavm.Field(l.G.Registry, prefix+name) == lua.LNil {
		require(l, name)
	}
	metatable, ok := luavm.Field(l.G.Registry, prefix+name).(*lua.LTable)
	if !ok {
		luavm.Raise(l, "%s%s has been replaced", prefix, name)
	}
	return ngxutil.NewObject(value, metatable)
}

func require(l *lua.LState, name string) lua.LValue {
	return call(l, luavm.Field(l.G.Global, "require"), lua.LString(prefix+name))
}

// call returns a function's first result.
func call(l *lua.LState, function lua.LValue, arguments ...lua.LValue) lua.LValue {
	l.Push(function)
	luavm.Call(l, bind.Push(l, arguments...), 1)
	result := l.Get(-1)
	l.Pop(1)
	return result
}

// refuse adds the original's functions that edge lacks. They raise, since a script may not look at their results.
func refuse(l *lua.LState, module *lua.LTable, moduleName, names string) {
	for name := range strings.FieldsSeq(names) {
		luavm.SetField(module, name, l.NewFunction(func(l *lua.LState) int {
			luavm.Raise(l, "%s.%s is not supported by edge", moduleName, name)
			return 0
		}))
	}
}

// fail returns nil, and err after the name of the function.
func fail(l *lua.LState, function string, err error) int {
	return bind.Fail(l, function+": "+err.Error())
}

// result returns bytes, or fails.
func result(l *lua.LState, function string, data []byte, err error) int {
	if err != nil {
		return fail(l, function, err)
	}
	return class.Result(l, data, nil)
}

// verdict returns true, or false and err after the name of the function.
func verdict(l *lua.LState, function string, err error) int {
	if err != nil {
		return bind.Push(l, lua.LFalse, lua.LString(function+": "+err.Error()))
	}
	return bind.Push(l, lua.LTrue)
}

// succeed returns value and an explicit nil, as many of the original's functions do.
func succeed(l *lua.LState, value lua.LValue) int { return bind.Push(l, value, lua.LNil) }

func checkBytes(l *lua.LState, n int) []byte { return []byte(bind.CheckText(l, n)) }

func optBytes(l *lua.LState, n int) []byte { return []byte(class.OptText(l, n, "")) }

// optTable returns argument n, or an empty table if that is nil or false.
func optTable(l *lua.LState, n int) *lua.LTable {
	if !l.ToBool(n) {
		return luavm.NewTable(0, 0)
	}
	return l.CheckTable(n)
}

func isSet(options *lua.LTable, name string) bool { return lua.LVAsBool(luavm.Field(options, name)) }

func textOption(l *lua.LState, options *lua.LTable, name, defaultValue string) string {
	if !isSet(options, name) {
		return defaultValue
	}
	text, ok := bind.Text(luavm.Field(options, name))
	if !ok {
		luavm.Raise(l, "expect a string as %q", name)
	}
	return text
}

func intOption(l *lua.LState, options *lua.LTable, name string, defaultValue int) int {
	if !isSet(options, name) {
		return defaultValue
	}
	n, ok := luavm.ToNumber(luavm.Field(options, name))
	if !ok {
		luavm.Raise(l, "expect a number as %q", name)
	}
	return class.Int(n)
}

// timeCheck returns what stops a long call at the script's time limit.
func timeCheck(vm *luavm.VM, l *lua.LState) func() { return func() { vm.Check(l) } }

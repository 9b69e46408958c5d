// Package jwt is the parts of lua-resty-jwt that are in Go: resty.evp, which has its keys and certificates, and the
// codecs and comparisons that lua/resty/jwt.lua runs on every token.
package jwt

import (
	"crypto/subtle"
	"encoding/base64"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/ngxutil"
)

// Libraries holds the modules by name.
var Libraries = map[string]bind.Library{
	"resty.evp":            {Open: openEVP},
	"resty.jwt":            {}, // a copy would compare signatures with ==, whose time here depends on them
	"resty.jwt-validators": {Replaceable: true},
	"resty.jwt_claims":     {},
	"resty.jwt_codec":      {Open: openCodec},
	"resty.jwt_encrypted":  {},
	"resty.jwt_signed":     {},
}

// maxParts is those of an encrypted token.
const maxParts = 5

var toURLAlphabet = strings.NewReplacer("+", "-", "/", "_")

func openCodec(_ bind.Host, l *lua.LState) lua.LValue {
	return bind.Table(l, bind.Functions{"encode": encode, "decode": decode, "split": split, "same": same})
}

func encode(l *lua.LState) int {
	text := bind.CheckText(l, 1)
	ngxutil.CheckLength(l, base64.RawURLEncoding.EncodedLen(len(text)))
	return bind.Push(l, lua.LString(base64.RawURLEncoding.EncodeToString([]byte(text))))
}

// decode takes either alphabet, and gives nil for anything else.
func decode(l *lua.LState) int {
	text, ok := l.Get(1).(lua.LString)
	if ok {
		if decoded, ok := ngxutil.DecodeBase64(base64.RawURLEncoding, toURLAlphabet.Replace(string(text))); ok {
			return bind.Push(l, luavm.NewString(decoded))
		}
	}
	return bind.Push(l, lua.LNil)
}

// split returns the parts of a token that are not empty, or nothing if there are too many.
func split(l *lua.LState) int {
	text, _ := l.Get(1).(lua.LString)
	parts := 0
	for part := range strings.SplitSeq(string(text), ".") {
		if part == "" {
			continue
		} else if parts == maxParts {
			return 0
		}
		parts += bind.Push(l, lua.LString(part))
	}
	return parts
}

// same compares two strings in a time that depends only on their lengths.
func same(l *lua.LState) int {
	equal := subtle.ConstantTimeCompare([]byte(bind.CheckText(l, 1)), []byte(bind.CheckText(l, 2)))
	return bind.Push(l, lua.LBool(equal == 1))
}

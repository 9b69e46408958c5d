// Package jwt is the parts of lua-resty-jwt that are in Go: resty.evp, which has its keys and certificates, and the
// codecs and comparisons that lua/resty/jwt.lua runs on every token.
package jwt

import (
	"crypto"
	"crypto/hmac"
	"crypto/subtle"
	"encoding/base64"
	"hash"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/ngxutil"
	"github.com/edge/edge/internal/text/transform"
)

// Libraries holds the modules by name. The original, which needs resty.evp, never replaces them: it compares
// signatures with ==, whose time here depends on them.
var Libraries = map[string]bind.Library{
	"resty.evp":            {Open: openEVP, Fallback: true},
	"resty.jwt":            {Fallback: true},
	"resty.jwt-validators": {},
	"resty.jwt_claims":     {},
	"resty.jwt_codec":      {Open: openCodec},
	"resty.jwt_encrypted":  {},
	"resty.jwt_signed":     {},
}

// maxParts is those of an encrypted token.
const maxParts = 5

var toURLAlphabet = strings.NewReplacer("+", "-", "/", "_")

func openCodec(_ bind.Host, l *lua.LState) lua.LValue {
	return bind.Table(l, bind.Functions{
		"encode": encode, "decode": decode, "split": split, "same": same, "takes": takes, "mac": new(lastMAC).sum,
	})
}

// takes reports whether a function can see its nth argument.
func takes(l *lua.LState) int {
	f := l.CheckFunction(1)
	return bind.Push(l, lua.LBool(f.IsG || f.Proto.IsVarArg != 0 || int(f.Proto.NumParameters) >= l.CheckInt(2)))
}

// lastMAC keeps a worker's latest key ready, which halves the hashing of the next token that has it too.
type lastMAC struct {
	digest    crypto.Hash
	key, work []byte
	state     hash.Hash
}

var digestsByBits = map[int]crypto.Hash{256: crypto.SHA256, 384: crypto.SHA384, 512: crypto.SHA512}

// sum takes a digest's bits, a key and a text, and returns the HMAC encoded.
func (m *lastMAC) sum(l *lua.LState) int {
	digest, ok := digestsByBits[l.CheckInt(1)]
	if !ok {
		l.ArgError(1, "256, 384 or 512 expected")
	}
	key := []byte(bind.CheckText(l, 2))
	text := bind.CheckText(l, 3)
	if digest != m.digest || subtle.ConstantTimeCompare(key, m.key) == 0 {
		m.digest = digest
		m.key = slices.Clone(key)
		m.state = hmac.New(digest.New, m.key)
	}
	m.state.Reset()
	m.state.Write([]byte(text))
	m.work = m.state.Sum(m.work[:0])
	return bind.Push(l, lua.LString(base64.RawURLEncoding.EncodeToString(m.work)))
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
		if decoded, ok := transform.DecodeBase64(base64.RawURLEncoding, toURLAlphabet.Replace(string(text))); ok {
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

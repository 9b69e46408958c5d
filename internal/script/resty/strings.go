package resty

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"hash"
	"io"
	"regexp"
	"strconv"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/ngxutil"
	"github.com/edge/edge/internal/script/resty/class"
	"github.com/edge/edge/internal/text/transform"
)

// stringVersion is that of lua-resty-string, which has the digests and resty.random too.
const stringVersion = "0.17"

var leadingInteger = regexp.MustCompile(`^\s*([+-]?\d*)`)

func openString(_ bind.Host, l *lua.LState) lua.LValue {
	return class.Module(l, stringVersion, bind.Functions{
		"to_hex": func(l *lua.LState) int {
			text := bind.CheckText(l, 1)
			ngxutil.CheckLength(l, 2*len(text))
			return bind.Push(l, lua.LString(hex.EncodeToString([]byte(text))))
		},
		"atoi": func(l *lua.LState) int {
			digits := leadingInteger.FindStringSubmatch(bind.CheckText(l, 1))[1]
			n, _ := strconv.ParseInt(digits, 10, 64) // 0 without digits
			return bind.Push(l, lua.LNumber(int32(n)))
		},
	})
}

func openRandom(_ bind.Host, l *lua.LState) lua.LValue {
	return class.Module(l, stringVersion, bind.Functions{"bytes": func(l *lua.LState) int {
		length := int(bind.CheckNumber(l, 1))
		ngxutil.CheckLength(l, length)
		if length < 0 {
			l.ArgError(1, "length must not be negative")
		}
		random := make([]byte, length)
		_, _ = rand.Read(random) // it never fails
		return bind.Push(l, lua.LString(random))
	}})
}

// resty.sha holds only C declarations in the original.
func openSHA(_ bind.Host, l *lua.LState) lua.LValue { return class.Module(l, stringVersion, nil) }

func openDigest(newHash func() hash.Hash) func(bind.Host, *lua.LState) lua.LValue {
	return func(_ bind.Host, l *lua.LState) lua.LValue {
		module := class.Module(l, stringVersion, class.Methods(map[string]func(hash.Hash, *lua.LState) int{
			"update": func(digest hash.Hash, l *lua.LState) int {
				text := bind.CheckText(l, 2)
				length := int(bind.OptNumber(l, 3, float64(len(text))))
				_, err := io.WriteString(digest, text[:max(min(length, len(text)), 0)])
				return bind.Push(l, lua.LBool(err == nil))
			},
			"final": func(digest hash.Hash, l *lua.LState) int { return bind.Push(l, lua.LString(digest.Sum(nil))) },
			"reset": func(digest hash.Hash, l *lua.LState) int {
				digest.Reset()
				return bind.Push(l, lua.LTrue)
			},
		}))
		metatable := class.Metatable(module)
		return luavm.SetFuncs(l, module, bind.Functions{"new": func(l *lua.LState) int {
			return bind.Push(l, ngxutil.NewObject(newHash(), metatable))
		}})
	}
}

func openBase64(_ bind.Host, l *lua.LState) lua.LValue {
	return bind.Table(l, bind.Functions{
		"encode_base64url": func(l *lua.LState) int {
			text, ok := l.Get(1).(lua.LString)
			if !ok {
				return bind.Fail(l, "must provide a string")
			}
			ngxutil.CheckLength(l, base64.RawURLEncoding.EncodedLen(len(text)))
			return bind.Push(l, lua.LString(base64.RawURLEncoding.EncodeToString([]byte(text))))
		},
		"decode_base64url": func(l *lua.LState) int {
			text, ok := l.Get(1).(lua.LString)
			if !ok {
				return bind.Fail(l, "must provide a string")
			}
			decoded, ok := transform.DecodeBase64(base64.RawURLEncoding, string(text))
			if !ok {
				return bind.Fail(l, "invalid input")
			}
			return bind.Push(l, lua.LString(decoded))
		},
	})
}

package openssl

import (
	"crypto"
	"crypto/hmac"
	"fmt"
	"hash"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/ngxutil"
	"github.com/edge/edge/internal/script/resty/algorithms"
	"github.com/edge/edge/internal/script/resty/class"
)

const defaultDigest = "sha1"

// The three modules have the same methods, and their own types for istype.
type (
	digest struct {
		hash.Hash
		algorithm crypto.Hash
	}
	hmacState struct{ hash.Hash }
	macState  struct{ hash.Hash }
)

// openHash makes a module whose new calls start.
func openHash[T hash.Hash](h bind.Host, l *lua.LState, name string, start func(*lua.LState) (T, error)) lua.LValue {
	module, metatable := newClass(l, name, map[string]func(T, *lua.LState) int{
		"update": func(state T, l *lua.LState) int {
			for n := 2; l.Get(n) != lua.LNil; n++ {
				h.VM().Check(l)
				_, _ = state.Write(checkBytes(l, n)) // a hash never fails
			}
			return succeed(l, lua.LTrue)
		},
		"final": func(state T, l *lua.LState) int {
			_, _ = state.Write(optBytes(l, 2))
			return bind.Push(l, luavm.NewString(state.Sum(nil)))
		},
		"reset": func(state T, l *lua.LState) int {
			state.Reset()
			return bind.Push(l, lua.LTrue)
		},
	})
	refuse(l, module, name, parameterMethods)
	return luavm.SetFuncs(l, module, bind.Functions{"new": func(l *lua.LState) int {
		state, err := start(l)
		if err != nil {
			return fail(l, name+".new", err)
		}
		return succeed(l, ngxutil.NewObject(state, metatable))
	}})
}

func openDigest(h bind.Host, l *lua.LState) lua.LValue {
	return openHash(h, l, "digest", func(l *lua.LState) (digest, error) {
		algorithm, err := algorithms.Digest(class.OptText(l, 1, defaultDigest))
		if err != nil {
			return digest{}, err
		} else if l.ToBool(2) {
			return digest{}, errProperties
		}
		return digest{algorithm.New(), algorithm}, nil
	})
}

func openHMAC(h bind.Host, l *lua.LState) lua.LValue {
	return openHash(h, l, "hmac", func(l *lua.LState) (hmacState, error) {
		algorithm, err := algorithms.Digest(class.OptText(l, 2, defaultDigest))
		if err != nil {
			return hmacState{}, err
		}
		return hmacState{hmac.New(algorithm.New, checkBytes(l, 1))}, nil
	})
}

// mac.new takes a key, a type, a cipher, a digest and properties.
func openMAC(h bind.Host, l *lua.LState) lua.LValue {
	return openHash(h, l, "mac", func(l *lua.LState) (macState, error) {
		if kind := bind.CheckText(l, 2); !strings.EqualFold(kind, "HMAC") {
			return macState{}, fmt.Errorf("invalid mac type %q: edge supports only HMAC", kind)
		} else if l.ToBool(5) {
			return macState{}, errProperties
		}
		algorithm, err := algorithms.Digest(class.OptText(l, 4, ""))
		if err != nil {
			return macState{}, fmt.Errorf("invalid cipher or digest type: %w", err)
		}
		return macState{hmac.New(algorithm.New, checkBytes(l, 1))}, nil
	})
}

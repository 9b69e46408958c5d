// Package hmac is resty.hmac, with the interface of jkeys089's lua-resty-hmac.
package hmac

import (
	"crypto"
	"crypto/hmac"
	_ "crypto/md5" // these register their digests
	_ "crypto/sha1"
	_ "crypto/sha256"
	_ "crypto/sha512"
	"encoding/hex"
	"hash"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/ngxutil"
	"github.com/edge/edge/internal/script/resty/class"
)

var digests = map[string]crypto.Hash{
	"MD5": crypto.MD5, "SHA1": crypto.SHA1, "SHA256": crypto.SHA256, "SHA384": crypto.SHA384, "SHA512": crypto.SHA512,
}

// Open makes the module.
func Open(_ bind.Host, l *lua.LState) lua.LValue {
	module := class.Module(l, "0.06", class.Methods(map[string]func(hash.Hash, *lua.LState) int{
		"update": func(mac hash.Hash, l *lua.LState) int {
			mac.Write([]byte(bind.CheckText(l, 2)))
			return bind.Push(l, lua.LTrue)
		},
		"final": final,
		"reset": func(mac hash.Hash, l *lua.LState) int {
			mac.Reset()
			return bind.Push(l, lua.LTrue)
		},
	}))
	luavm.SetField(module, "ALGOS", class.Opaque(digests))
	metatable := class.Metatable(module)
	return luavm.SetFuncs(l, module, bind.Functions{"new": func(l *lua.LState) int {
		digest, ok := class.Unwrap[crypto.Hash](l.Get(3))
		if !l.ToBool(3) {
			digest = crypto.MD5
		} else if !ok {
			l.ArgError(3, "one of hmac.ALGOS expected")
		}
		return bind.Push(l, ngxutil.NewObject(hmac.New(digest.New, []byte(bind.CheckText(l, 2))), metatable))
	}})
}

func final(mac hash.Hash, l *lua.LState) int {
	mac.Write([]byte(class.OptText(l, 2, "")))
	sum := mac.Sum(nil)
	if l.Get(3) == lua.LTrue {
		sum = hex.AppendEncode(nil, sum)
	}
	return bind.Push(l, luavm.NewString(sum))
}

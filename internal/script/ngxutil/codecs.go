package ngxutil

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/sha1"
	"encoding/base64"
	"encoding/hex"
	"hash/crc32"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/text/transform"
	"github.com/edge/edge/internal/text/uri"
)

var codecFunctions = bind.Functions{
	"escape_uri":   escapeURI,
	"unescape_uri": unescapeURI,
	"encode_args": func(l *lua.LState) int {
		wantArguments(l, 1, "expecting 1 argument but seen %d")
		return pushBytes(l, encodeArguments(l, l.CheckTable(1)))
	},
	"decode_args": func(l *lua.LState) int { return PushArguments(l, []byte(bind.CheckText(l, 1)), 2) },
	"quote_sql_str": func(l *lua.LState) int {
		if l.GetTop() != 1 {
			luavm.Raise(l, "expecting one argument")
		}
		return pushBytes(l, []byte("'"+sqlEscaper.Replace(bind.CheckText(l, 1))+"'"))
	},

	"md5":     codec(func(data []byte) []byte { return hex.AppendEncode(nil, md5Sum(data)) }),
	"md5_bin": codec(md5Sum),
	"sha1_bin": codec(func(data []byte) []byte {
		sum := sha1.Sum(data)
		return sum[:]
	}),
	"hmac_sha1": func(l *lua.LState) int {
		wantArguments(l, 2, "expecting 2 arguments, but got %d")
		mac := hmac.New(sha1.New, []byte(bind.CheckText(l, 1)))
		mac.Write([]byte(bind.CheckText(l, 2)))
		return pushBytes(l, mac.Sum(nil))
	},
	"crc32_short": crc,
	"crc32_long":  crc,

	"encode_base64": encodeBase64,
	"decode_base64": func(l *lua.LState) int {
		if decoded, ok := transform.DecodeBase64(base64.RawStdEncoding, onlyString(l)); ok {
			return pushBytes(l, decoded)
		}
		return bind.Push(l, lua.LNil)
	},
}

var sqlEscaper = strings.NewReplacer(
	"\x00", `\0`, "\b", `\b`, "\n", `\n`, "\r", `\r`, "\t", `\t`, "\x1a", `\Z`, `\`, `\\`, `'`, `\'`, `"`, `\"`)

// inputText is the first argument of a codec, which takes nil and false for "".
func inputText(l *lua.LState) string {
	if !l.ToBool(1) {
		return ""
	}
	return ToString(l, l.Get(1))
}

func input(l *lua.LState) []byte { return []byte(inputText(l)) }

func onlyString(l *lua.LState) string {
	text, ok := l.Get(1).(lua.LString)
	if !ok {
		luavm.Raise(l, "string argument only")
	}
	return string(text)
}

func codec(convert func([]byte) []byte) lua.LGFunction {
	return func(l *lua.LState) int { return pushBytes(l, convert(input(l))) }
}

func md5Sum(data []byte) []byte {
	sum := md5.Sum(data)
	return sum[:]
}

func crc(l *lua.LState) int { return bind.Push(l, lua.LNumber(crc32.ChecksumIEEE(input(l)))) }

// escapers is in the order of nginx's kinds: URI, arguments, component, HTML, Refresh, memcached and mail.
var escapers = [...]*uri.Escaper{
	escaper(true, "#%?"), escaper(true, "#%+?"), uri.Component, escaper(true, `"#%'`), escaper(true, `"'`),
	escaper(false, "%"), escaper(false, "%"),
}

// escaper escapes the space, control characters and those listed.
func escaper(pastASCII bool, listed string) *uri.Escaper {
	var e uri.Escaper
	for c := range e {
		e[c] = c <= ' ' || c >= 0x7f && pastASCII || strings.IndexByte(listed, byte(c)) >= 0
	}
	return &e
}

func escapeURI(l *lua.LState) int {
	e := uri.Component
	if given := l.Get(2); given != lua.LNil {
		kind, ok := given.(lua.LNumber)
		if !ok {
			luavm.Raise(l, `"type" is not a number`)
		} else if !(kind >= 0 && kind <= lua.LNumber(len(escapers)-1)) {
			luavm.Raise(l, `"type" %s out of range`, ToString(l, kind))
		}
		e = escapers[int(kind)]
	}
	return pushBytes(l, e.Append(nil, input(l)))
}

func unescapeURI(l *lua.LState) int {
	text := inputText(l)
	if strings.IndexByte(text, '%') < 0 && strings.IndexByte(text, '+') < 0 {
		return bind.Push(l, lua.LString(text))
	}
	var room [256]byte
	return pushBytes(l, uri.AppendDecodedArgument(room[:0], []byte(text)))
}

func encodeBase64(l *lua.LState) int {
	encoding := base64.StdEncoding
	if noPadding := l.Get(2); noPadding == lua.LTrue {
		encoding = base64.RawStdEncoding
	} else if lua.LVAsBool(noPadding) {
		luavm.Raise(l, "bad no_padding: boolean expected, got %s", noPadding.Type())
	}
	return pushBytes(l, encoding.AppendEncode(nil, input(l)))
}

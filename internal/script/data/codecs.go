package data

import (
	"bytes"
	"crypto/hmac"
	"crypto/md5"
	"crypto/sha1"
	"encoding/base64"
	"encoding/hex"
	"hash/crc32"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/uri"
)

// defaultMaxItems is how many arguments a table gets, unless the script says otherwise.
const defaultMaxItems = 100

func codec(convert func([]byte) []byte) lua.LGFunction {
	return func(l *lua.LState) int { return bind.Push(l, lua.LString(convert([]byte(textOrEmpty(l, 1))))) }
}

func md5Sum(data []byte) []byte {
	sum := md5.Sum(data)
	return sum[:]
}

func crc(l *lua.LState) int {
	return bind.Push(l, lua.LNumber(crc32.ChecksumIEEE([]byte(bind.CheckText(l, 1)))))
}

var codecFunctions = bind.Functions{
	"escape_uri": func(l *lua.LState) int {
		escaper := uri.Component
		if l.OptInt(2, 2) == 0 {
			escaper = uri.Path
		}
		return bind.Push(l, lua.LString(escaper.Append(nil, []byte(textOrEmpty(l, 1)))))
	},
	"unescape_uri": codec(func(text []byte) []byte { return uri.AppendDecodedArgument(nil, text) }),
	"encode_args":  func(l *lua.LState) int { return bind.Push(l, lua.LString(encodeArguments(l, l.CheckTable(1)))) },
	"decode_args":  func(l *lua.LState) int { return PushArguments(l, []byte(bind.CheckText(l, 1)), 2) },

	"md5":     codec(func(data []byte) []byte { return hex.AppendEncode(nil, md5Sum(data)) }),
	"md5_bin": codec(md5Sum),
	"sha1_bin": codec(func(data []byte) []byte {
		sum := sha1.Sum(data)
		return sum[:]
	}),
	"hmac_sha1": func(l *lua.LState) int {
		mac := hmac.New(sha1.New, []byte(bind.CheckText(l, 1)))
		mac.Write([]byte(bind.CheckText(l, 2)))
		return bind.Push(l, lua.LString(mac.Sum(nil)))
	},
	"crc32_short": crc,
	"crc32_long":  crc,

	"encode_base64": func(l *lua.LState) int {
		encoding := base64.StdEncoding
		if l.ToBool(2) {
			encoding = base64.RawStdEncoding
		}
		return bind.Push(l, lua.LString(encoding.EncodeToString([]byte(textOrEmpty(l, 1)))))
	},
	"decode_base64": func(l *lua.LState) int {
		data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(bind.CheckText(l, 1), "="))
		if err != nil {
			return bind.Push(l, lua.LNil)
		}
		return bind.Push(l, lua.LString(data))
	},
}

// PushArguments returns a query as a table. The script's limit on their number is its argument n.
func PushArguments(l *lua.LState, query []byte, n int) int {
	most, count := int(bind.OptNumber(l, n, defaultMaxItems)), 0
	arguments, scratch := l.CreateTable(0, min(bytes.Count(query, []byte("&"))+1, defaultMaxItems)), make([]byte, 0, 128)
	for pair := range bytes.SplitSeq(query, []byte("&")) {
		name, text, hasValue := bytes.Cut(pair, []byte("="))
		if len(name) == 0 {
			continue
		}
		if count++; most > 0 && count > most {
			return bind.Push(l, arguments, lua.LString("truncated"))
		}
		value := lua.LValue(lua.LTrue)
		if hasValue {
			value = lua.LString(uri.AppendDecodedArgument(scratch, text))
		}
		AddRepeatable(l, arguments, string(uri.AppendDecodedArgument(scratch, name)), value)
	}
	return bind.Push(l, arguments)
}

func encodeArguments(l *lua.LState, arguments *lua.LTable) (query []byte) {
	// Next keeps the order of insertion, and so gives the same query, and cache key, each time.
	for key, values := arguments.Next(lua.LNil); key != lua.LNil; key, values = arguments.Next(key) {
		name, ok := key.(lua.LString)
		if !ok {
			l.RaiseError("attempt to use a non-string key in the args table")
		}
		bind.EachValue(values, func(value lua.LValue) {
			if value == lua.LFalse {
				return
			}
			query = uri.Component.Append(append(query, '&'), []byte(name))
			if text, ok := bind.Text(value); ok {
				query = uri.Component.Append(append(query, '='), []byte(text))
			} else if value != lua.LTrue {
				l.RaiseError("attempt to use %s as query arg value", value.Type())
			}
		})
	}
	return query[min(len(query), 1):]
}

// CheckQuery takes a query that is encoded already, a table, or nil.
func CheckQuery(l *lua.LState, n int) []byte {
	if arguments, ok := l.Get(n).(*lua.LTable); ok {
		return encodeArguments(l, arguments)
	}
	return uri.RequestLine.Append(nil, []byte(textOrEmpty(l, n)))
}

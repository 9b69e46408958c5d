package ngxutil

import (
	"bytes"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/text/uri"
)

// defaultMaxItems is how many arguments a table gets, unless the script says otherwise.
const defaultMaxItems = 100

// PushArguments returns a query as a table. The script's limit on their number is its argument n.
func PushArguments(l *lua.LState, query []byte, n int) int {
	limit := int(bind.OptNumber(l, n, defaultMaxItems))
	count := 0
	arguments := luavm.NewFields(l, min(bytes.Count(query, []byte("&"))+1, defaultMaxItems), false)
	var nameRoom, textRoom [128]byte
	for pair := range bytes.SplitSeq(query, []byte("&")) {
		count++
		if limit > 0 && count > limit {
			return bind.Push(l, arguments.Table(), lua.LString("truncated"))
		}
		name, text, hasValue := bytes.Cut(pair, []byte("="))
		name = uri.AppendDecodedArgument(nameRoom[:0], name)
		if len(name) > 0 && hasValue {
			arguments.Add(name, uri.AppendDecodedArgument(textRoom[:0], text))
		} else if len(name) > 0 {
			arguments.AddTrue(name)
		}
	}
	return bind.Push(l, arguments.Table())
}

func encodeArguments(l *lua.LState, arguments *lua.LTable) (query []byte) {
	// A table keeps the order of insertion, and so gives the same query, and cache key, each time.
	for key, values := range luavm.All(arguments) {
		name, ok := key.(lua.LString)
		if !ok {
			luavm.Raise(l, `attempt to use a non-string key in the "args" option table`)
		}
		eachMember(values, func(value lua.LValue) {
			if value == lua.LFalse {
				return
			}
			query = uri.Component.Append(append(query, '&'), []byte(name))
			if text, ok := bind.Text(value); ok {
				query = uri.Component.Append(append(query, '='), []byte(text))
			} else if value != lua.LTrue {
				luavm.Raise(l, "attempt to use %s as query arg value", value.Type())
			}
			CheckLength(l, len(query))
		})
	}
	return query[min(len(query), 1):]
}

// eachMember calls f for a table's values, whatever their keys, or for a value that is no table.
func eachMember(values lua.LValue, f func(lua.LValue)) {
	t, ok := values.(*lua.LTable)
	if !ok {
		f(values)
		return
	}
	for _, value := range luavm.All(t) {
		f(value)
	}
}

// CheckQuery takes a query that is encoded already, a table, or nil.
func CheckQuery(l *lua.LState, n int) []byte {
	if arguments, ok := l.Get(n).(*lua.LTable); ok {
		return encodeArguments(l, arguments)
	}
	if l.Get(n) == lua.LNil {
		return nil
	}
	return uri.RequestLine.Append(nil, []byte(bind.CheckText(l, n)))
}

package luatest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/sim/harness"
	"github.com/edge/edge/plugin"
)

func (t *test) checkName(l *lua.LState) string {
	name := bind.CheckText(l, 1)
	if err := harness.CheckUpstream(t.config, name); err != nil {
		luavm.Raise(l, "%v", err)
	}
	return name
}

func (t *test) upstream(l *lua.LState) int {
	name := t.checkName(l)
	behaviour := harness.Behaviour{}
	if function, ok := l.Get(2).(*lua.LFunction); ok {
		behaviour.HTTP = func(call *harness.Call) harness.MockResponse {
			answer := harness.MockResponse{Fault: harness.Reset}
			t.callMock(func(l *lua.LState) { answer = toMockResponse(l, apply(l, function, t.fromCall(call))) })
			return answer
		}
	} else {
		behaviour.MockResponse = toMockResponse(l, l.Get(2))
	}
	t.mocks.Set(name, behaviour)
	return 0
}

func (t *test) redis(l *lua.LState) int {
	name := t.checkName(l)
	function := l.CheckFunction(2)
	t.mocks.Set(name, harness.Behaviour{Redis: func(command []string) []byte {
		reply := []byte("-ERR the test has failed\r\n")
		t.callMock(func(l *lua.LState) {
			args := make([]lua.LValue, len(command))
			for i, word := range command {
				args[i] = lua.LString(word)
				if i == 0 {
					args[i] = lua.LString(strings.ToUpper(word))
				}
			}
			reply = appendReply(l, nil, apply(l, function, args...), 0)
		})
		return reply
	}})
	return 0
}

func apply(l *lua.LState, function lua.LValue, args ...lua.LValue) lua.LValue {
	l.Push(function)
	luavm.Call(l, bind.Push(l, args...), 1)
	return l.Get(-1)
}

// callMock runs Lua on the server's goroutine, while the test waits. A failure in it fails the test.
func (t *test) callMock(work func(*lua.LState)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.running != t {
		return
	}
	t.inMock = true
	t.mockErr = cmp.Or(t.mockErr, t.call(&luavm.Task{}, t.vm.State().NewFunction(func(l *lua.LState) int {
		work(l)
		return 0
	}), nil))
	t.inMock = false
}

func toMockResponse(l *lua.LState, value lua.LValue) (a harness.MockResponse) {
	parse := func(v lua.LValue) harness.MockResponse {
		parsed, err := harness.ParseMockResponse(toText(l, v))
		if err != nil {
			luavm.Raise(l, "%v", err)
		}
		return parsed
	}
	switch value.Type() {
	case lua.LTNil:
	case lua.LTString, lua.LTNumber:
		a = parse(value)
	default:
		fields{
			"status":  func(v lua.LValue) { a.Status = parse(v).Status },
			"headers": func(v lua.LValue) { a.Header = toHeader(l, v) },
			"body":    func(v lua.LValue) { a.Body = toText(l, v) },
			"delay":   func(v lua.LValue) { a.Delay = toDuration(l, v) },
		}.read(l, value)
	}
	return a
}

// appendReply converts as Redis does what its own scripts return, but true is OK.
func appendReply(l *lua.LState, dst []byte, value lua.LValue, depth int) []byte {
	switch v := value.(type) {
	case lua.LNumber:
		return fmt.Appendf(dst, ":%d\r\n", int64(v))
	case lua.LString:
		return fmt.Appendf(dst, "$%d\r\n%s\r\n", len(v), string(v))
	case *lua.LTable:
		if message := luavm.Field(v, "err"); message != lua.LNil {
			return fmt.Appendf(dst, "-%s\r\n", toText(l, message))
		}
		if depth > 10 {
			luavm.Raise(l, "the reply is nested too deeply")
		}
		dst = fmt.Appendf(dst, "*%d\r\n", luavm.Len(v))
		bind.EachValue(v, func(item lua.LValue) { dst = appendReply(l, dst, item, depth+1) })
		return dst
	}
	if value == lua.LTrue {
		return append(dst, "+OK\r\n"...)
	}
	return append(dst, "hmB1\r\n"...)
}

// maxCalls is how many are remembered.
const maxCalls = 1_000_000

func (t *test) called(_ plugin.Request, call *harness.Call, _ harness.MockResponse) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.calls) < maxCalls {
		t.calls = append(t.calls, call)
	}
}

func (t *test) listCalls(l *lua.LState) int {
	name := t.checkName(l)
	list := luavm.NewTable(0, 0)
	for _, call := range t.calls {
		if slices.Contains(call.Names(), name) {
			luavm.Set(list, luavm.Len(list)+1, t.fromCall(call))
		}
	}
	return bind.Push(l, list)
}

func (t *test) fromCall(call *harness.Call) *lua.LTable {
	table := luavm.NewTable(0, 8)
	for name, text := range map[string]string{
		"method": call.Method, "uri": call.URI, "body": string(call.Body), "server": call.Server(),
	} {
		luavm.SetField(table, name, lua.LString(text))
	}
	luavm.SetField(table, "headers", t.fromHeader(call.Header))
	luavm.SetField(table, "at", bind.Seconds(call.At))
	return table
}

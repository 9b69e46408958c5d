package script

import (
	"fmt"
	"path/filepath"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/ngxutil"
	"github.com/edge/edge/plugin"
)

// maxPrintDepth bounds the tables inside tables that ngx.print flattens.
const maxPrintDepth = 100

// maxLogLine is more than the error log keeps of a message.
const maxLogLine = 8 << 10

func (w *worker) appendScalar(l *lua.LState, dst []byte, value lua.LValue) ([]byte, bool) {
	switch typed := value.(type) {
	case lua.LString:
		ngxutil.CheckLength(l, len(dst)+len(typed))
		w.vm.Reserve(l, len(typed))
		return append(dst, typed...), true
	case lua.LNumber:
		return luavm.AppendNumber(dst, float64(typed)), true
	case lua.LBool, *lua.LNilType:
		return append(dst, value.String()...), true
	}
	return append(dst, "null"...), value == w.null
}

// copyText returns argument n, for a function that copies it.
func (w *worker) copyText(l *lua.LState, n int) string {
	text := bind.CheckText(l, n)
	w.vm.Reserve(l, len(text))
	return text
}

// copyQuery returns argument n as a query.
func (w *worker) copyQuery(l *lua.LState, n int) []byte {
	query := ngxutil.CheckQuery(l, n)
	w.vm.Reserve(l, len(query))
	return query
}

// toString is tostring, into the request's memory.
func (w *worker) toString(l *lua.LState, value lua.LValue) []byte {
	if value.Type() > lua.LTString {
		value = lua.LString(luavm.ToText(l, value).String())
	}
	text, _ := w.appendScalar(l, w.requestState(l).request.Alloc(64), value)
	return text
}

func (w *worker) Flatten(l *lua.LState, dst []byte, value lua.LValue) []byte {
	return w.flatten(l, dst, value, 0)
}

func (w *worker) flatten(l *lua.LState, dst []byte, value lua.LValue, depth int) []byte {
	list, isTable := value.(*lua.LTable)
	if !isTable {
		dst, ok := w.appendScalar(l, dst, value)
		if !ok {
			l.RaiseError("string, number, boolean, nil, ngx.null, or array table expected, but got %s", value.Type())
		} else if len(dst) > luavm.MaxString {
			l.RaiseError("not enough memory")
		}
		return dst
	}
	w.vm.Check(l)
	if depth == maxPrintDepth {
		l.RaiseError("tables are nested more than %d deep", maxPrintDepth)
	}
	last := 0
	luavm.ForEach(list, func(key, _ lua.LValue) {
		index, ok := key.(lua.LNumber)
		last = max(last, int(min(index, luavm.MaxString)))
		if !ok || index < 1 {
			l.RaiseError("non-array table found")
		}
	})
	for i := range last {
		dst = w.flatten(l, dst, luavm.Get(list, i+1), depth+1)
		w.vm.Check(l)
	}
	return dst
}

func checkLevel(l *lua.LState) plugin.Level {
	level := plugin.Level(bind.CheckNumber(l, 1))
	if level < 0 || level > plugin.Debug {
		l.ArgError(1, fmt.Sprintf("bad log level: %d", int(level)))
	}
	return level
}

// log writes the arguments from first on.
func (w *worker) log(l *lua.LState, level plugin.Level, first int) int {
	s := w.thread.script
	if s.state != nil && !s.state.request.Logs(level) || s.phase == Init && w.id > 0 {
		return 0
	}
	line := []byte("[lua] " + filepath.Base(strings.TrimSpace(l.Where(1))) + " ")
	if name := luavm.CallerName(l); name != "" {
		line = append(append(line, name...), "(): "...)
	}
	for n := first; n <= l.GetTop(); n++ {
		value := l.Get(n)
		if value != w.null && luavm.Metamethod(l, value, "__tostring") != lua.LNil {
			value = luavm.ToText(l, value)
		}
		if text, ok := value.(lua.LString); ok && len(line)+len(text) > maxLogLine {
			value = text[:max(maxLogLine-len(line), 0)]
		}
		var ok bool
		line, ok = w.appendScalar(l, line, value)
		if !ok {
			l.ArgError(n, "string, number, boolean, or nil expected, got "+value.Type().String())
		}
	}
	switch s.phase {
	case Init:
		s.Logf(level, "%s", line)
	case InitWorker, ExitWorker, SSLCertificate:
		s.Logf(level, "%s, context: %s_by_lua*", line, s.phase)
	case Timer:
		s.Logf(level, "%s, context: ngx.timer", line)
	default:
		s.state.request.Log(level, line)
	}
	return 0
}

package script

import (
	"errors"
	"io"
	"os"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// FilterHeader runs header_filter_by_lua.
func (e *Engine) FilterHeader(program *luavm.Program, settings *Settings, r plugin.Request) plugin.Outcome {
	c := stateOf(r)
	c.saveLength()
	switch s := e.invoke(c, &invocation{program: program, phase: HeaderFilter, settings: settings}); {
	case s.failure != "":
		return plugin.Status(plugin.StatusClose)
	// The page that an exit asks for comes through here too, and must not be refused in its turn.
	case s.outcome.Status > 0 && s.outcome.Status != c.filterExit:
		c.filterExit = s.outcome.Status
		return s.outcome
	}
	return plugin.Next()
}

// saveLength remembers the body's length before a header filter clears it.
func (c *requestState) saveLength() {
	if length := c.request.Response().Length; length >= 0 {
		c.declaredLength = length
	}
}

// FilterBody passes the response's body through body_filter_by_lua.
func (e *Engine) FilterBody(program *luavm.Program, settings *Settings, r plugin.Request) {
	c := stateOf(r)
	f := &bodyFilter{
		engine: e, state: c, invocation: invocation{program: program, phase: BodyFilter, settings: settings},
	}
	// nginx marks the last piece of a file or a text as the end.
	// After an upstream's or a script's, it adds an empty one.
	c.saveLength()
	if !c.headerCommitted && len(modapi.RecordOf(r).Attempts) == 0 {
		f.left = c.declaredLength
	}
	r.WrapBody(func(next plugin.BodyWriter) plugin.BodyWriter {
		f.BodyWriter = next
		return f
	})
}

type bodyFilter struct {
	plugin.BodyWriter
	invocation
	engine  *Engine
	state   *requestState
	left    int64 // until the piece that is the end; not positive if that is unknown
	ended   bool
	failure error
}

var errBodyFilter = errors.New("body_filter_by_lua failed")

func (f *bodyFilter) filter(piece []byte, last bool) error {
	if f.ended || f.failure != nil {
		return f.failure
	}
	f.args = []lua.LValue{lua.LString(piece), lua.LBool(last)}
	var results []lua.LValue
	f.results = &results
	if f.engine.invoke(f.state, &f.invocation).failure != "" ||
		len(results) > 0 && results[0] == lua.LNumber(codeError) {
		f.failure = errBodyFilter
		return f.failure
	}
	f.ended = last || f.args[1] == lua.LTrue
	_, err := io.WriteString(f.BodyWriter, string(f.args[0].(lua.LString)))
	if err == nil && f.ended {
		err = f.BodyWriter.Close()
	}
	return err
}

func (f *bodyFilter) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, f.failure
	}
	f.left -= int64(len(p))
	return len(p), f.filter(p, f.left == 0)
}

func (f *bodyFilter) WriteFile(file *os.File, offset, length int64) error {
	return httpmsg.CopyFile(f, file, offset, length)
}

func (f *bodyFilter) Flush() error {
	if f.ended || f.failure != nil {
		return f.failure
	}
	return f.BodyWriter.Flush()
}

func (f *bodyFilter) Close() error { return f.filter(nil, true) }

func (w *worker) getArg(l *lua.LState) int {
	s := w.thread.script
	if s.phase&(Set|BodyFilter) == 0 {
		l.RaiseError(disabledHere)
	}
	if n, ok := l.Get(2).(lua.LNumber); ok && n >= 1 && n <= lua.LNumber(len(s.args)) {
		return bind.Push(l, s.args[int(n)-1])
	}
	return 0
}

func (w *worker) setArg(l *lua.LState) int {
	s := w.scriptIn(l, BodyFilter)
	value := l.Get(3)
	switch {
	case l.Get(2) == lua.LNumber(2):
		s.args[1] = lua.LBool(lua.LVAsBool(value))
	case l.Get(2) != lua.LNumber(1):
		l.RaiseError("bad index: %s", l.Get(2))
	case value == lua.LNil:
		s.args[0] = lua.LString("")
	case value.Type() == lua.LTString:
		s.args[0] = value
	case value.Type() == lua.LTNumber || value.Type() == lua.LTTable:
		s.args[0] = lua.LString(w.Flatten(l, nil, value))
	default:
		l.RaiseError("bad chunk data type: %s", value.Type())
	}
	return 0
}

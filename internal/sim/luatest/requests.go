package luatest

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/sim/harness"
	"github.com/edge/edge/plugin"
)

// pendingRequest is a request that has not been waited for.
type pendingRequest struct {
	response  *harness.Response
	variables map[string]string
}

// fields is how each member of a table is read.
type fields map[string]func(lua.LValue)

func (known fields) read(l *lua.LState, value lua.LValue) {
	table, ok := value.(*lua.LTable)
	if !ok {
		luavm.Raise(l, "expected a table, got %s", value.Type())
	}
	luavm.ForEach(table, func(name, value lua.LValue) {
		if known[name.String()] == nil {
			luavm.Raise(l, "%v", harness.UnknownName("field", name.String(), slices.Collect(maps.Keys(known))))
		}
		known[name.String()](value)
	})

}

func toText(l *lua.LState, value lua.LValue) string {
	text, ok := bind.Text(value)
	if !ok {
		luavm.Raise(l, "expected a string, got %s", value.Type())
	}
	return text
}

// toHeader takes names with a value, or with a list of them.
func toHeader(l *lua.LState, value lua.LValue) http.Header {
	table, ok := value.(*lua.LTable)
	if !ok {
		luavm.Raise(l, "headers must be a table")
	}
	header := http.Header{}
	luavm.ForEach(table, func(name, values lua.LValue) {
		if name.Type() != lua.LTString {
			luavm.Raise(l, `headers must be such as { ["User-Agent"] = "curl" }`)
		}
		bind.EachValue(values, func(v lua.LValue) { header.Add(name.String(), toText(l, v)) })
	})
	return header
}

func (f *file) fromHeader(header http.Header) *lua.LTable {
	table := luavm.NewTable(0, len(header))
	for name, values := range header {
		luavm.SetField(table, strings.ToLower(name), lua.LString(strings.Join(values, ", ")))
	}
	table.Metatable = f.classes.headers
	return table
}

func (t *test) start(l *lua.LState, line string, options lua.LValue) *lua.LTable {
	request := harness.Request{Line: line}
	s := &pendingRequest{variables: map[string]string{}}
	if options != lua.LNil {
		fields{
			"from": func(v lua.LValue) { request.From = toText(l, v) },
			"body": func(v lua.LValue) { request.Body = []byte(toText(l, v)) },
			"headers": func(v lua.LValue) {
				header := toHeader(l, v)
				for _, name := range slices.Sorted(maps.Keys(header)) {
					for _, value := range header[name] {
						request.Header.Add(name, []byte(value))
					}
				}
			},
			"vars": func(v lua.LValue) {
				bind.EachValue(v, func(v lua.LValue) {
					name := toText(l, v)
					s.variables[name] = ""
					if t.config.FindVariable(name) == nil {
						luavm.Raise(l, "unknown variable %q", name)
					}
				})
			},
		}.read(l, options)
	}
	t.drive(l, func(w *harness.Simulation) (err error) {
		request.Leave = func(r plugin.Request) {
			for name := range s.variables {
				s.variables[name] = string(w.Config.FindVariable(name).Get(r))
			}
		}
		s.response, err = w.Send(request)
		t.clock.Advance(t.clock.Now())
		return err
	})
	response := luavm.NewTable(0, 16)
	response.Metatable = t.classes.response
	t.pending[response] = s
	return response
}

// finish waits for a response, and fills in its table.
func (t *test) finish(l *lua.LState, table *lua.LTable) {
	s := t.pending[table]
	if s == nil {
		return
	}
	delete(t.pending, table)
	t.drive(l, func(w *harness.Simulation) error { return w.Await(s.response) })
	r := s.response
	variables := luavm.NewTable(0, len(s.variables))
	for name, value := range s.variables {
		luavm.SetField(variables, name, lua.LString(value))
	}
	for name, text := range map[string]string{
		"body": string(r.Body), "fate": string(r.Kind), "reason": r.Reason, "rule": r.Rule, "fallback": r.Fallback,
		"cache": r.Cache, "priority": r.Priority, "location": harness.DescribeBlock(r.In),
	} {
		luavm.SetField(table, name, lua.LString(text))
	}
	for name, value := range map[string]lua.LValue{
		"status": lua.LNumber(r.Status), "time": lua.LNumber(r.Took.Microseconds()) / 1e6,
		"cut":     lua.LBool(r.Truncated),
		"headers": t.fromHeader(r.Header), "vars": variables,
	} {
		luavm.SetField(table, name, value)
	}
}

func (t *test) send(l *lua.LState) int {
	if len(t.pending) >= maxCrowd {
		luavm.Raise(l, "at most %d requests can be under way", maxCrowd)
	}
	return bind.Push(l, t.start(l, bind.CheckText(l, 1), l.Get(2)))
}

func (t *test) request(l *lua.LState) int {
	response := t.start(l, bind.CheckText(l, 1), l.Get(2))
	t.finish(l, response)
	return bind.Push(l, response)
}

// wait takes a response, or a list of them.
func (t *test) wait(l *lua.LState) int {
	given := l.CheckTable(1)
	t.finish(l, given)
	for i := range luavm.Len(given) {
		if response, ok := luavm.Get(given, i+1).(*lua.LTable); ok {
			t.finish(l, response)
		}
	}
	return bind.Push(l, given)
}

const maxCrowd = 100_000

func (t *test) crowd(l *lua.LState) int {
	size := bind.CheckNumber(l, 1)
	line := bind.CheckText(l, 2)
	if !(size >= 1 && size <= maxCrowd) {
		luavm.Raise(l, "a crowd has 1 to %d requests", maxCrowd)
	}
	responses := luavm.NewTable(int(size), 0)
	for i := range int(size) {
		luavm.Set(responses, i+1, t.start(l, line, l.Get(3)))
	}
	l.Replace(1, responses)
	return t.wait(l)
}

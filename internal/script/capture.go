package script

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync/atomic"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/plugin"
)

// maxCaptures is how many subrequests one capture_multi may make.
const maxCaptures = 1000

// capture is a subrequest whose response is kept.
type capture struct {
	plugin.Subrequest
	body    *string // of the request; nil for none, or for the parent's
	vars    map[plugin.Var][]byte
	ctx     *lua.LTable
	room    *atomic.Int64 // bytes left for the bodies of all captures of the call
	outcome struct {
		status   int
		length   int64
		header   plugin.Header
		body     []byte
		complete bool
	}
}

var errCaptureTooLong = errors.New("the captured bodies are larger than a script's memory")

func (c *capture) Write(p []byte) (int, error) {
	if c.room.Add(-int64(len(p))) < 0 || len(c.outcome.body)+len(p) > luavm.MaxString {
		return 0, errCaptureTooLong
	}
	c.outcome.body = append(c.outcome.body, p...)
	return len(p), nil
}

func (w *worker) locationFunctions() bind.Functions {
	return bind.Functions{
		"capture": func(l *lua.LState) int {
			w.scriptIn(l, requestPhases)
			if l.GetTop() != 1 && l.GetTop() != 2 {
				l.RaiseError("expecting one or two arguments")
			}
			return w.runCaptures(l, w.newCapture(l, l.Get(1), l.Get(2)))
		},
		"capture_multi": func(l *lua.LState) int {
			w.scriptIn(l, requestPhases)
			var captures []*capture
			bind.EachValue(l.CheckTable(1), func(value lua.LValue) {
				query, ok := value.(*lua.LTable)
				if !ok {
					l.RaiseError("the query argument %d is not a table, but a %s", len(captures), value.Type())
				} else if len(captures) == maxCaptures {
					l.RaiseError("more than %d subrequests", maxCaptures)
				}
				captures = append(captures, w.newCapture(l, luavm.Get(query, 1), luavm.Get(query, 2)))
			})
			if len(captures) == 0 {
				l.RaiseError("at least one subrequest should be specified")
			}
			return w.runCaptures(l, captures...)
		},
	}
}

func (w *worker) newCapture(l *lua.LState, target, options lua.LValue) *capture {
	text, ok := bind.Text(target)
	if !ok {
		l.RaiseError("bad uri: string expected, got %s", target.Type())
	}
	w.vm.Reserve(l, len(text))
	c := &capture{Subrequest: plugin.Subrequest{Method: http.MethodGet, Variables: plugin.Unshared, Pageless: true}}
	c.URI, c.Args = splitTarget(l, text)
	if c.URI[0] == '@' {
		c.URI = append([]byte("/"), c.URI...) // a named location is not for subrequests
	}
	if table, ok := options.(*lua.LTable); ok {
		w.readOptions(l, c, table)
	} else if options != lua.LNil {
		l.RaiseError("expecting table as the 2nd argument for subrequest, but got %s", options.Type())
	}
	c.WithBody = c.body == nil && (c.WithBody || c.Method == http.MethodPost || c.Method == http.MethodPut)
	return c
}

func (w *worker) readOptions(l *lua.LState, c *capture, options *lua.LTable) {
	option := func(name, problem string, types ...lua.LValueType) (lua.LValue, bool) {
		value := luavm.Field(options, name)
		if value != lua.LNil && !slices.Contains(types, value.Type()) {
			l.RaiseError("%s", problem)
		}
		return value, lua.LVAsBool(value)
	}
	flag := func(name string) bool {
		_, on := option(name, "Bad "+name+" option value", lua.LTBool)
		return on
	}
	if args, given := option("args", "Bad args option value", lua.LTString, lua.LTNumber, lua.LTTable); given {
		l.Push(args)
		c.Args = joinQueries(c.Args, w.copyQuery(l, l.GetTop()))
	}
	if method, given := option("method", "Bad http request method", lua.LTNumber); given {
		c.Method = methodName(l, float64(method.(lua.LNumber)))
	}
	if body, given := option("body", "Bad http request body", lua.LTString, lua.LTNumber); given {
		text, _ := bind.Text(body)
		c.body = &text
	}
	if ctx, given := option("ctx", "Bad ctx option value type, expected a Lua table", lua.LTTable); given {
		c.ctx = ctx.(*lua.LTable)
	}
	if vars, given := option("vars", "Bad vars option value", lua.LTTable); given {
		c.vars = w.readVariables(l, vars.(*lua.LTable))
	}
	c.WithBody = flag("always_forward_body")
	if flag("share_all_vars") {
		c.Variables = plugin.Shared
	} else if flag("copy_all_vars") {
		c.Variables = plugin.Copied
	}
}

func (w *worker) readVariables(l *lua.LState, table *lua.LTable) map[plugin.Var][]byte {
	vars := map[plugin.Var][]byte{}
	luavm.ForEach(table, func(name, value lua.LValue) {
		text, ok := bind.Text(value)
		if !ok {
			l.RaiseError(`attempt to use bad variable value type %s`, value.Type())
		}
		variable := w.variable(name.String())
		if variable == nil {
			l.RaiseError(`variable "%s" cannot be assigned a value (maybe you forgot to define it first?)`, name)
		}
		w.vm.Reserve(l, len(text))
		vars[variable] = []byte(text)
	})
	return vars
}

func (w *worker) runCaptures(l *lua.LState, captures ...*capture) int {
	parent := w.requestState(l)
	completion := w.engine.variables.completion
	ctx := w.thread.ctx
	done := make(chan struct{}, len(captures))
	room := new(atomic.Int64)
	room.Store(luavm.MaxGrowth() / 2) // each is copied into a string
	w.WaitOnRequest(l, func() {
		for _, c := range captures {
			c.room = room
			c.Output = c
			c.Context = ctx
			c.Background = c.Variables != plugin.Shared
			c.Before = func(sub plugin.Request) { c.prepare(sub, w) }
			c.After = func(sub plugin.Request) {
				defer func() { done <- struct{}{} }()
				c.keep(sub, completion)
			}
			parent.request.Subrequest(c.Subrequest)
		}
	})
	w.Wait(l, func(ctx context.Context) {
		for range captures {
			select {
			case <-done:
			case <-ctx.Done():
			}
		}
	})
	if ctx.Err() != nil {
		return 0
	}
	for _, c := range captures {
		l.Push(c.result(l))
	}
	return len(captures)
}

func (c *capture) prepare(sub plugin.Request, w *worker) {
	// It is about to be sent to its location, which counts as a redirect.
	child := requestStates.Get(sub)
	child.redirects = sub.Redirects() + 1
	child.worker = w
	child.ctx = c.ctx
	if c.body != nil {
		sub.SetBody(textBody(*c.body))
	}
	for variable, value := range c.vars {
		variable.Set(sub, value)
		modapi.ScriptUseOf(sub).NoteAssigned(modapi.ConfigOf(sub.Block().Config()).NameOf(variable))
	}
}

func (c *capture) keep(sub plugin.Request, completion plugin.Var) {
	response := sub.Response()
	kept := &c.outcome
	kept.status = response.Status
	kept.length = response.Length
	kept.complete = len(completion.Get(sub)) > 0 && c.Method != http.MethodHead // nginx waits for the last of a body
	for _, field := range response.Header.Fields() {
		kept.header.Add(string(field.Name), field.Value)
	}
}

func (c *capture) result(l *lua.LState) *lua.LTable {
	fields := luavm.NewFields(l, len(c.outcome.header.Fields()), false)
	for _, field := range c.outcome.header.Fields() {
		fields.Add(field.Name, field.Value)
	}
	header := fields.Table()
	if c.outcome.length >= 0 {
		luavm.SetField(header, "Content-Length", lua.LNumber(c.outcome.length))
	}
	result := luavm.NewTable(0, 4)
	luavm.SetField(result, "status", lua.LNumber(c.outcome.status))
	luavm.SetField(result, "header", header)
	luavm.SetField(result, "body", lua.LString(c.outcome.body))
	luavm.SetField(result, "truncated", lua.LBool(!c.outcome.complete))
	return result
}

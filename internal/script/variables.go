package script

import (
	"strconv"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/plugin"
)

// builtInVariables are those whose values the ngx API hands to scripts, as ngx.status does $status.
type builtInVariables struct {
	status, requestLine, bodyFile, completion plugin.Var
	sentConnection, sentTransferEncoding      plugin.Var
	// ownPriority is $edge_priority if a directive such as map has taken it over, and else nil.
	ownPriority plugin.Var
}

func findBuiltInVariables(c plugin.Config) builtInVariables {
	found := builtInVariables{
		status:               c.FindVariable("status"),
		requestLine:          c.FindVariable("request"),
		bodyFile:             c.FindVariable("request_body_file"),
		completion:           c.FindVariable("request_completion"),
		sentConnection:       c.FindVariable("sent_http_connection"),
		sentTransferEncoding: c.FindVariable("sent_http_transfer_encoding"),
	}
	if modapi.ConfigOf(c).IsRedefined("edge_priority") {
		found.ownPriority = c.FindVariable("edge_priority")
	}
	return found
}

// variable finds one that a script names, through the worker's cache. It returns nil if nothing defines it.
func (w *worker) variable(name string) plugin.Var {
	variable, known := w.variables[name]
	if !known {
		variable = w.engine.config.FindVariable(name)
		bind.CachePut(w.variables, name, variable)
	}
	return variable
}

func (w *worker) getVariable(l *lua.LState) int {
	r := w.requestState(l).request
	name, ok := bind.Text(l.Get(2))
	if !ok {
		l.RaiseError("bad variable name")
	}
	if name == "pid" {
		return bind.Push(l, lua.LString(strconv.Itoa(int(w.pid()))))
	}
	if variable := w.variable(name); variable != nil {
		modapi.ScriptUseOf(r).NoteRead(name)
		return bind.Push(l, optional(variable.Get(r)))
	}
	return 0
}

func (w *worker) setVariable(l *lua.LState) int {
	r := w.requestState(l).request
	name, ok := l.Get(2).(lua.LString)
	if !ok {
		l.RaiseError("bad variable name")
	}
	var value []byte
	if l.Get(3) != lua.LNil {
		value = w.toString(l, l.Get(3))
	}
	if variable := w.variable(string(name)); variable == nil {
		l.RaiseError(`variable "%s" not found for writing; maybe it is a built-in variable that is not changeable `+
			`or you forgot to use "set $%[1]s '';" in the config file to define it first`, name)
	} else if !variable.Set(r, value) {
		l.RaiseError(`variable "%s" not changeable`, name)
	}
	modapi.ScriptUseOf(r).NoteAssigned(string(name))
	return 0
}

// reading returns f, which hands a script what a variable holds, as one that records that.
func (w *worker) reading(variable string, f lua.LGFunction) lua.LGFunction {
	return func(l *lua.LState) int {
		modapi.ScriptUseOf(w.requestState(l).request).NoteRead(variable)
		return f(l)
	}
}

// optional is nil for a nil slice.
func optional(text []byte) lua.LValue {
	if text == nil {
		return lua.LNil
	}
	return luavm.NewString(text)
}

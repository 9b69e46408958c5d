package script

import (
	"context"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/plugin"
)

// The arguments of ngx.exit that are no status.
const (
	codeOK       = 0
	codeError    = -1
	codeDeclined = -5
)

var constants = map[string]int{
	"OK": codeOK, "ERROR": codeError, "AGAIN": -2, "DONE": -4, "DECLINED": codeDeclined,
	"STDERR": 0, "EMERG": 1, "ALERT": 2, "CRIT": 3, "ERR": 4, "WARN": 5, "NOTICE": 6, "INFO": 7, "DEBUG": 8,
}

var statuses = map[string]int{
	"CONTINUE": 100, "SWITCHING_PROTOCOLS": 101, "OK": 200, "CREATED": 201, "ACCEPTED": 202, "NO_CONTENT": 204,
	"PARTIAL_CONTENT": 206, "SPECIAL_RESPONSE": 300, "MOVED_PERMANENTLY": 301, "MOVED_TEMPORARILY": 302,
	"SEE_OTHER": 303, "NOT_MODIFIED": 304, "TEMPORARY_REDIRECT": 307, "PERMANENT_REDIRECT": 308, "BAD_REQUEST": 400,
	"UNAUTHORIZED": 401, "PAYMENT_REQUIRED": 402, "FORBIDDEN": 403, "NOT_FOUND": 404, "NOT_ALLOWED": 405,
	"NOT_ACCEPTABLE": 406, "REQUEST_TIMEOUT": 408, "CONFLICT": 409, "GONE": 410, "UPGRADE_REQUIRED": 426,
	"TOO_MANY_REQUESTS": 429, "CLOSE": 444, "ILLEGAL": 451, "INTERNAL_SERVER_ERROR": 500, "NOT_IMPLEMENTED": 501,
	"METHOD_NOT_IMPLEMENTED": 501, "BAD_GATEWAY": 502, "SERVICE_UNAVAILABLE": 503, "GATEWAY_TIMEOUT": 504,
	"VERSION_NOT_SUPPORTED": 505, "INSUFFICIENT_STORAGE": 507,
}

// methods is in the order of nginx's bits, from the second on.
var methods = []string{
	"GET", "HEAD", "POST", "PUT", "DELETE", "MKCOL", "COPY", "MOVE", "OPTIONS", "PROPFIND", "PROPPATCH", "LOCK",
	"UNLOCK", "PATCH", "TRACE",
}

func (w *worker) openNgx() {
	members := functions{
		"log":         func(l *lua.LState) int { return w.log(l, checkLevel(l), 2) },
		"sleep":       w.sleep,
		"get_phase":   func(l *lua.LState) int { return push(l, lua.LString(w.call.phase)) },
		"now":         func(l *lua.LState) int { return push(l, seconds(w.now())) },
		"time":        func(l *lua.LState) int { return push(l, lua.LNumber(w.now().Unix())) },
		"update_time": func(*lua.LState) int { return 0 }, // the time is never cached
	}
	maps.Copy(members, w.responseFunctions())
	maps.Copy(members, codecFunctions)
	ngx := w.table(members)
	ngx.Metatable = w.table(functions{"__index": w.getProperty, "__newindex": w.setProperty})

	for name, value := range constants {
		ngx.RawSetString(name, lua.LNumber(value))
	}
	for name, status := range statuses {
		ngx.RawSetString("HTTP_"+name, lua.LNumber(status))
	}
	for i, method := range methods {
		ngx.RawSetString("HTTP_"+method, lua.LNumber(int(2)<<i))
	}
	w.null = w.state.NewUserData()
	w.headersMeta = w.table(functions{"__index": indexHeaders})
	for name, value := range map[string]lua.LValue{
		"null":   w.null,
		"var":    w.proxy(w.getVariable, w.setVariable),
		"header": w.proxy(w.getHeader, w.setHeader),
		"req":    w.table(w.requestFunctions()),
		"re":     w.table(w.regexpFunctions()),
		"shared": w.sharedDicts(),
		"worker": w.table(functions{
			"id":    func(l *lua.LState) int { return push(l, lua.LNumber(w.id)) },
			"count": func(l *lua.LState) int { return push(l, lua.LNumber(len(w.engine.workers))) },
		}),
	} {
		ngx.RawSetString(name, value)
	}
	w.state.SetGlobal("ngx", ngx)
	w.provide("ngx", ngx)
	w.provide("ngx.re", w.table(functions{"split": w.split}))
}

func (w *worker) now() time.Time { return w.engine.config.Clock().Now() }

func (w *worker) getProperty(l *lua.LState) int {
	switch c := w.call; l.ToString(2) {
	case "status":
		return push(l, lua.LNumber(c.Response().Status))
	case "headers_sent":
		return push(l, lua.LBool(c.answered))
	case "ctx":
		if c.ctx == nil {
			c.ctx = l.CreateTable(0, 4)
		}
		return push(l, c.ctx)
	}
	return 0
}

func (w *worker) setProperty(l *lua.LState) int {
	switch c := w.call; l.ToString(2) {
	case "status":
		if status := checkStatus(l, 3); c.answered {
			c.Logf(plugin.Error, "attempt to set ngx.status after sending out response headers")
		} else {
			c.Response().Status = status
		}
	case "ctx":
		c.ctx = l.CheckTable(3)
	default:
		l.CheckTable(1).RawSet(l.Get(2), l.Get(3))
	}
	return 0
}

func checkStatus(l *lua.LState, n int) int {
	status := int(l.CheckNumber(n))
	if status < 200 || status > 999 {
		l.RaiseError("invalid HTTP status %d", status)
	}
	return status
}

// variable returns nil for a name that nothing defines.
func (w *worker) variable(name string) plugin.Var {
	variable, known := w.variables[name]
	if !known {
		variable = w.engine.config.FindVariable(name)
		remember(w.variables, name, variable, maxCached)
	}
	return variable
}

func (w *worker) getVariable(l *lua.LState) int {
	variable := w.variable(checkText(l, 2))
	if variable == nil {
		return 0
	}
	return push(l, optional(variable.Get(w.call.Request)))
}

func (w *worker) setVariable(l *lua.LState) int {
	name := checkText(l, 2)
	var value []byte
	if l.Get(3) != lua.LNil {
		value = []byte(checkText(l, 3))
	}
	if variable := w.variable(name); variable == nil {
		l.RaiseError(`variable "%s" not found for writing; declare it in the configuration with "set $%s '';"`, name, name)
	} else if !variable.Set(w.call.Request, value) {
		l.RaiseError(`variable "%s" not changeable`, name)
	}
	return 0
}

func (w *worker) sleep(l *lua.LState) int {
	length := float64(l.CheckNumber(1))
	if length < 0 || math.IsNaN(length) {
		l.RaiseError("invalid sleep duration")
	}
	w.block(func() { plugin.Sleep(context.Background(), w.engine.config.Clock(), duration(length)) })
	return 0
}

func checkLevel(l *lua.LState) plugin.Level {
	level := plugin.Level(l.CheckInt(1))
	if level < 0 || level > plugin.Debug {
		l.ArgError(1, fmt.Sprintf("bad log level: %d", int(level)))
	}
	return level
}

// log writes the arguments from first on.
func (w *worker) log(l *lua.LState, level plugin.Level, first int) int {
	if !w.call.Logs(level) {
		return 0
	}
	line := []byte("[lua] " + filepath.Base(strings.TrimSpace(l.Where(1))) + " ")
	for n := first; n <= l.GetTop(); n++ {
		value := l.Get(n)
		if l.GetMetaField(value, "__tostring") != lua.LNil {
			value = l.ToStringMeta(value)
		}
		var ok bool
		if line, ok = w.appendScalar(line, value); !ok {
			l.ArgError(n, "string, number, boolean, or nil expected, got "+value.Type().String())
		}
	}
	w.call.Log(level, line)
	return 0
}

func (w *worker) appendScalar(dst []byte, value lua.LValue) ([]byte, bool) {
	switch typed := value.(type) {
	case lua.LString:
		return append(dst, typed...), true
	case lua.LNumber:
		return appendNumber(dst, float64(typed)), true
	case lua.LBool, *lua.LNilType:
		return append(dst, value.String()...), true
	}
	return append(dst, "null"...), value == w.null
}

package script

import (
	"cmp"
	"maps"
	"math/bits"
	"os"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/cosocket"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/ngxutil"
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

func methodName(l *lua.LState, code float64) string {
	bit := uint(code)
	if bits.OnesCount(bit) != 1 || bit < 2 || bits.Len(bit)-2 >= len(methods) {
		l.RaiseError("unsupported HTTP method: %d", int(code))
	}
	return methods[bits.Len(bit)-2]
}

func (w *worker) openNgx() {
	l := w.vm.State()
	ngx := w.table(bind.Functions{
		"log":       func(l *lua.LState) int { return w.log(l, checkLevel(l), 2) },
		"sleep":     w.sleep,
		"on_abort":  w.onAbort,
		"get_phase": func(l *lua.LState) int { return bind.Push(l, w.thread.script.phase.luaName()) },
	})
	luavm.SetFuncs(l, ngx, w.responseFunctions())
	ngx.Metatable = w.table(bind.Functions{"__index": w.getProperty, "__newindex": w.setProperty})
	for name, value := range constants {
		luavm.SetField(ngx, name, lua.LNumber(value))
	}
	for name, status := range statuses {
		luavm.SetField(ngx, "HTTP_"+name, lua.LNumber(status))
	}
	for i, method := range methods {
		luavm.SetField(ngx, "HTTP_"+method, lua.LNumber(int(2)<<i))
	}
	null := l.NewUserData()
	null.Metatable = w.table(bind.Functions{
		"__tostring": func(l *lua.LState) int { return bind.Push(l, lua.LString("userdata: NULL")) },
	})
	w.headersMeta = w.table(bind.Functions{"__index": indexHeaders})
	w.ngx = ngx
	w.null = null
	for name, value := range map[string]lua.LValue{
		"null":     null,
		"var":      w.proxy(w.getVariable, w.setVariable),
		"header":   w.proxy(w.getHeader, w.setHeader),
		"arg":      w.proxy(w.getArg, w.setArg),
		"req":      luavm.SetFuncs(l, w.table(w.requestFunctions()), w.bodyFunctions()),
		"resp":     w.table(bind.Functions{"get_headers": w.getResponseHeaders}),
		"location": w.table(w.locationFunctions()),
		"thread":   w.table(w.threadFunctions()),
		"timer":    w.table(w.timerFunctions()),
		"worker":   w.table(w.workerFunctions()),
		"config":   w.configTable(),
	} {
		luavm.SetField(ngx, name, value)
	}
	luavm.SetField(l.G.Global, "ngx", ngx)
	luavm.SetField(l.G.Global, "print", l.NewFunction(func(l *lua.LState) int { return w.log(l, plugin.Notice, 1) }))

	modules := ngxutil.Open(w, ngx)
	w.closePools = cosocket.Open(w, ngx)
	maps.Copy(modules, map[string]lua.LValue{
		"ngx":           ngx,
		"edge":          w.table(w.withGuards(w.edgeFunctions())),
		"ngx.semaphore": w.semaphoreModule(),
		"ngx.balancer":  w.table(w.balancerFunctions()),
		"ngx.req":       w.table(bind.Functions{"add_header": w.addRequestHeader}),
		"ngx.resp":      w.table(bind.Functions{"add_header": w.addResponseHeader}),
		"ngx.process": w.table(bind.Functions{
			"type": constant(lua.LString("worker")), "get_master_pid": constant(lua.LNumber(os.Getpid())),
		}),
	})
	for name, module := range modules {
		w.provide(name, module)
	}
}

func constant(value lua.LValue) lua.LGFunction {
	return func(l *lua.LState) int { return bind.Push(l, value) }
}

// proxy returns an empty table whose reads and writes go to functions.
func (w *worker) proxy(index, newIndex lua.LGFunction) *lua.LTable {
	t := luavm.NewTable(0, 0)
	t.Metatable = w.table(bind.Functions{"__index": index, "__newindex": newIndex})
	return t
}

// configTable gives the versions whose behaviour edge has, which is what libraries want to know.
func (w *worker) configTable() *lua.LTable {
	config := w.table(bind.Functions{
		"prefix":          constant(lua.LString(strings.TrimSuffix(w.engine.config.Path(""), "/") + "/")),
		"nginx_configure": constant(lua.LString("")),
	})
	luavm.SetField(config, "subsystem", lua.LString("http"))
	luavm.SetField(config, "debug", lua.LFalse)
	luavm.SetField(config, "nginx_version", lua.LNumber(1_022_001))
	luavm.SetField(config, "ngx_lua_version", lua.LNumber(10_023))
	return config
}

// context is where ngx.ctx is kept.
func (s *script) context() **lua.LTable {
	if s.state != nil {
		return &s.state.ctx
	}
	return &s.ctx
}

func (w *worker) getProperty(l *lua.LState) int {
	switch l.Get(2) {
	case lua.LString("ctx"):
		ctx := w.thread.script.context()
		if *ctx == nil {
			*ctx = luavm.NewTable(0, 4)
		}
		return bind.Push(l, *ctx)
	case lua.LString("status"):
		status, _ := strconv.Atoi(string(w.engine.variables.status.Get(w.requestState(l).request)))
		return bind.Push(l, lua.LNumber(cmp.Or(status, w.requestState(l).lastExit)))
	case lua.LString("headers_sent"):
		return bind.Push(l, lua.LBool(w.requestState(l).headerCommitted || w.requestState(l).request.HeaderSent()))
	case lua.LString("is_subrequest"):
		return bind.Push(l, lua.LBool(w.requestState(l).request.IsSubrequest()))
	}
	return 0
}

func (w *worker) setProperty(l *lua.LState) int {
	switch l.Get(2) {
	case lua.LString("ctx"):
		ctx, ok := l.Get(3).(*lua.LTable)
		if !ok {
			l.RaiseError("ctx should be a table while getting a %s", l.Get(3).Type())
		}
		*w.thread.script.context() = ctx
	case lua.LString("status"):
		c := w.requestState(l)
		status := checkStatus(l, 3)
		if w.headerIsOpen(c, "ngx.status") {
			c.request.SetStatus(status)
		}
	default:
		luavm.RawSet(l, l.CheckTable(1), l.Get(2), l.Get(3))
	}
	return 0
}

func (w *worker) sleep(l *lua.LState) int {
	length := bind.CheckNumber(l, 1)
	if !(length >= 0) {
		l.RaiseError(`invalid sleep duration "%d"`, int(length*1000))
	}
	w.sleepFor(l, bind.Duration(length))
	return 0
}

package script

import (
	"math"
	"net/http"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/plugin"
)

// edgeFunctions is the module "edge".
func (w *worker) edgeFunctions() bind.Functions {
	return bind.Functions{
		"limit":    w.limit,
		"fallback": w.fallback,
		"priority": w.priority,
		"switch":   w.switchIsOn,
		"crawler": func(l *lua.LState) int {
			if name := w.variable("edge_crawler").Get(w.request(l).Request); len(name) > 0 {
				return bind.Push(l, lua.LString(name))
			}
			return bind.Push(l, lua.LNil)
		},
	}
}

func (w *worker) limit(l *lua.LState) int {
	c, name, cost := w.request(l), bind.CheckText(l, 1), bind.OptNumber(l, 3, 1)
	limiter := w.engine.limiters[name]
	if limiter == nil {
		l.RaiseError(`unknown limit zone "%s"`, name)
	}
	if cost < 1 || cost != math.Trunc(cost) {
		l.ArgError(3, "the cost must be a positive whole number")
	}
	var key []byte
	if l.Get(2) != lua.LNil {
		text := bind.CheckText(l, 2)
		key = append(c.Alloc(len(text)), text...)
	}
	wait, ok := limiter.Charge(c.Request, key, int64(min(cost, 1<<62)))
	switch {
	case !ok && wait == 0:
		return bind.Push(l, lua.LFalse)
	case !ok:
		return bind.Push(l, lua.LFalse, lua.LNumber(math.Ceil(wait.Seconds())))
	case wait > 0:
		w.MustWait(l)
		w.WaitOnRequest(l, func() { ok = plugin.Sleep(c.Context(), w.engine.clock, wait) })
		if !ok {
			return w.thread.script.halt(plugin.Status(plugin.StatusClientGone))
		}
	}
	return bind.Push(l, lua.LTrue)
}

func (w *worker) fallback(l *lua.LState) int {
	reason := l.OptString(1, string(plugin.ReasonPolicy))
	if reason == "" || strings.Trim(reason, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-") != "" {
		l.ArgError(1, "a reason is made of letters, digits, _ and -")
	}
	w.in(l, answering).call.mustNotHaveAnswered(l, "edge.fallback")
	o := plugin.Outcome{Status: http.StatusServiceUnavailable, Reason: plugin.Reason(reason), Degrade: true}
	if o.Reason == plugin.ReasonLimit {
		o.Status = http.StatusTooManyRequests
	}
	return w.thread.script.halt(o)
}

func (w *worker) priority(l *lua.LState) int {
	r, variable := w.request(l).Request, w.variable("edge_priority")
	if l.Get(1) != lua.LNil {
		earlier, wanted := variable.Get(r), l.CheckString(1)
		if variable.Set(r, []byte(wanted)); string(variable.Get(r)) != wanted {
			variable.Set(r, earlier)
			l.ArgError(1, "critical, high, normal, low or crawler expected")
		}
	}
	return bind.Push(l, lua.LString(variable.Get(r)))
}

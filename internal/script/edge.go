package script

import (
	"net/http"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/base/priority"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/plugin"
)

// edgeFunctions is the module "edge".
func (w *worker) edgeFunctions() bind.Functions {
	return bind.Functions{
		"limit":    w.limit,
		"fallback": w.fallback,
		"enqueue":  w.enqueue,
		"priority": w.priority,
		"switch":   w.switchIsOn,
		"crawler": func(l *lua.LState) int {
			if name := modapi.CrawlerOf(w.requestState(l).request); name != "" {
				return bind.Push(l, lua.LString(name))
			}
			return bind.Push(l, lua.LNil)
		},
	}
}

func (w *worker) fallback(l *lua.LState) int {
	reason := l.OptString(1, string(plugin.ReasonPolicy))
	if reason == "" || strings.Trim(reason, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-") != "" {
		l.ArgError(1, "a reason is made of letters, digits, _ and -")
	}
	w.scriptIn(l, requestPhases).state.mustNotHaveResponded(l, "edge.fallback")
	o := plugin.Outcome{Status: http.StatusServiceUnavailable, Reason: plugin.Reason(reason), Degrade: true}
	if o.Reason == plugin.ReasonLimit {
		o.Status = http.StatusTooManyRequests
	}
	return w.thread.script.halt(o)
}

func (w *worker) priority(l *lua.LState) int {
	r := w.requestState(l).request
	if l.Get(1) != lua.LNil {
		level, ok := priority.Parse([]byte(l.CheckString(1)))
		if !ok {
			l.ArgError(1, "critical, high, normal, low or crawler expected")
		}
		w.engine.setPriority(r, level)
	}
	return bind.Push(l, lua.LString(modapi.PriorityOf(r).String()))
}

func (e *Engine) setPriority(r plugin.Request, level priority.Level) {
	record := modapi.RecordOf(r)
	record.Priority = level
	record.HasPriority = true
	if own := e.variables.ownPriority; own != nil { // it is no view of the record, and logs must show the change
		own.Set(r, []byte(level.String()))
	}
}

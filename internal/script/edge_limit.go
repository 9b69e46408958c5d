package script

import (
	"math"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/plugin"
)

func (w *worker) limit(l *lua.LState) int {
	c := w.requestState(l)
	name := bind.CheckText(l, 1)
	cost := bind.OptNumber(l, 3, 1)
	limiter := w.engine.limiters[name]
	if limiter == nil {
		l.RaiseError(`unknown limit zone "%s"`, name)
	}
	if cost < 1 || cost != math.Trunc(cost) {
		l.ArgError(3, "the cost must be a positive whole number")
	}
	var key []byte
	if l.Get(2) != lua.LNil {
		text := w.copyText(l, 2)
		key = append(c.request.Alloc(len(text)), text...)
	}
	var retryAfter time.Duration
	var ok bool
	modapi.ScriptUseOf(c.request).GaveCost = l.Get(3) != lua.LNil
	charge := func() { retryAfter, ok = limiter.Charge(c.request, key, int64(min(cost, 1<<62))) }
	waits := limiter.Waits()
	if brief, ok := limiter.(modapi.BriefWaiter); ok && brief.WaitsBriefly() {
		waits = w.thread.script.phase&yieldablePhases != 0
	}
	if waits {
		w.MustWait(l)
		w.WaitOnRequest(l, charge)
	} else {
		charge()
	}
	switch {
	case retryAfter > 0:
		return bind.Push(l, lua.LFalse, lua.LNumber(math.Ceil(retryAfter.Seconds())))
	case !ok && waits && c.request.Context().Err() != nil:
		return w.thread.script.halt(plugin.Status(plugin.StatusClientGone))
	}
	return bind.Push(l, lua.LBool(ok))
}

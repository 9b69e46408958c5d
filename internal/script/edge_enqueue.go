package script

import (
	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/plugin"
)

// enqueue is edge.enqueue. Before the Content phase, the request must still pass its access rules and take its stock.
func (w *worker) enqueue(l *lua.LState) int {
	s := w.scriptIn(l, requestPhases)
	name := bind.CheckText(l, 1)
	zone := w.engine.queues[name]
	if zone == nil {
		l.RaiseError(`unknown queue zone "%s"`, name)
	}
	s.state.mustNotHaveResponded(l, "edge.enqueue")
	s.next = zone.Divert
	if s.phase == Content {
		s.next = zone.Enqueue
	}
	return s.halt(plugin.Next())
}

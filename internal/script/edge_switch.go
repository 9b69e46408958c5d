package script

import (
	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
)

// switchIsOn is edge.switch. It needs no request, so timers can ask too.
func (w *worker) switchIsOn(l *lua.LState) int {
	name := bind.CheckText(l, 1)
	s := w.engine.switches[name]
	if s == nil {
		l.RaiseError(`unknown switch "%s"`, name)
	}
	return bind.Push(l, lua.LBool(s.IsOn()))
}

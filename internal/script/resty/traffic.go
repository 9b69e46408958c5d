package resty

import (
	"sync"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/resty/class"
)

// combining keeps other workers out between a combination's trial and its charge.
var combining sync.Mutex

func openLimitTraffic(_ bind.Host, l *lua.LState) lua.LValue {
	return class.Module(l, "0.09", bind.Functions{"combine": combine})
}

// member is one of the limiters of a combination.
type member struct{ self, key, incoming, uncommit lua.LValue }

func (m member) callIncoming(l *lua.LState, commit bool) (delay, state lua.LValue) {
	bind.Push(l, m.incoming, m.self, m.key, lua.LBool(commit))
	luavm.Call(l, 3, 2)
	defer l.Pop(2)
	return l.Get(-2), l.Get(-1)
}

func (m member) undo(l *lua.LState) {
	bind.Push(l, m.uncommit, m.self, m.key)
	luavm.Call(l, 2, 0)
}

func isBuiltIn(method lua.LValue) bool {
	function, ok := method.(*lua.LFunction)
	return ok && function.IsG && len(function.Upvalues) == 1 && function.Upvalues[0].Value() == neverWaits
}

// neverWaits is the upvalue that marks the methods of edge's own limiters.
const neverWaits = lua.LString("resty.limit")

func combine(l *lua.LState) int {
	limiters := l.CheckTable(1)
	keys := l.CheckTable(2)
	states := l.OptTable(3, nil)
	members := make([]member, 0, 8)
	builtIn := true
	for i := range luavm.Len(limiters) {
		self := luavm.Get(limiters, i+1)
		m := member{self, luavm.Get(keys, i+1), luavm.Index(l, self, "incoming"), luavm.Index(l, self, "uncommit")}
		_, plainKey := bind.Text(m.key)
		members = append(members, m)
		builtIn = builtIn && plainKey && isBuiltIn(m.incoming) && isBuiltIn(m.uncommit)
	}
	if builtIn { // a policy's own code may wait, and must not do so with the lock
		combining.Lock()
		defer combining.Unlock()
	}
	last := len(members) - 1
	longest := 0.0
	for _, m := range members[:max(last, 0)] {
		if delay, reason := m.callIncoming(l, false); !lua.LVAsBool(delay) {
			return bind.Push(l, lua.LNil, reason)
		}
	}
	// The last needs no trial if it is charged first.
	nth := func(turn int) int { return (turn + last) % len(members) }
	for turn := range members {
		delay, state := members[nth(turn)].callIncoming(l, true)
		if !lua.LVAsBool(delay) {
			for charged := range turn {
				members[nth(charged)].undo(l)
			}
			return bind.Push(l, lua.LNil, state)
		}
		longest = max(longest, float64(lua.LVAsNumber(delay)))
		if states != nil {
			luavm.Set(states, nth(turn)+1, state)
		}
	}
	return bind.Push(l, lua.LNumber(longest))
}

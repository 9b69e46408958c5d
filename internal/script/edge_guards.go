package script

import (
	"maps"
	"math"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/guard"
	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/plugin"
)

// withGuards adds upstream and breaker to the module "edge".
func (w *worker) withGuards(others bind.Functions) bind.Functions {
	var class *lua.LTable
	maps.Copy(others, bind.Functions{
		"upstream": w.upstream,
		"breaker": func(l *lua.LState) int {
			if class == nil {
				class = bind.Class(l, bind.Functions{"call": w.callThroughBreaker, "state": w.breakerState})
			}
			named := namedBreaker{bind.CheckText(l, 1), breakerConfig(l, 2)}
			w.breaker(l, named)
			object := l.NewUserData()
			object.Value = named
			object.Metatable = class
			return bind.Push(l, object)
		},
	})
	return others
}

func (w *worker) upstream(l *lua.LState) int {
	name := bind.CheckText(l, 1)
	group := w.engine.upstreams[strings.ToLower(name)]
	if group == nil {
		l.RaiseError(`unknown upstream "%s"`, name)
	}
	status := group.Status()
	fields := luavm.NewTable(0, 6)
	luavm.SetField(fields, "degraded", lua.LBool(status.Degraded))
	luavm.SetField(fields, "inflight", lua.LNumber(status.InFlight))
	luavm.SetField(fields, "queued", lua.LNumber(status.Queued))
	luavm.SetField(fields, "p99", lua.LNumber(status.P99.Seconds()))
	if status.Breaker != "" {
		luavm.SetField(fields, "breaker", lua.LString(status.Breaker))
	}
	if status.Limit > 0 {
		luavm.SetField(fields, "limit", lua.LNumber(status.Limit))
	}
	return bind.Push(l, fields)
}

// namedBreaker is looked up for each call, since the set forgets those that go unused.
type namedBreaker struct {
	name   string
	config guard.BreakerConfig
}

// breakerConfig reads the directive's parameters from a table. A number is seconds, or for errors a percentage.
func breakerConfig(l *lua.LState, n int) guard.BreakerConfig {
	config := guard.DefaultBreaker()
	var args []string
	if options := l.OptTable(n, nil); options != nil {
		luavm.ForEach(options, func(name, value lua.LValue) {
			text, _ := bind.Text(value)
			if number, ok := value.(lua.LNumber); ok {
				switch name.String() {
				case "errors":
					text += "%"
				case "slow", "window", "open":
					text, _ = bind.Text(lua.LNumber(math.Round(float64(number) * 1000)))
					text += "ms"
				}
			}
			args = append(args, name.String()+"="+text)
		})
	}
	if err := config.Params().Parse(args); err != nil {
		l.ArgError(n, err.Error())
	}
	return config
}

func (w *worker) breaker(l *lua.LState, named namedBreaker) *guard.Breaker {
	breaker, err := w.engine.breakers.Get(w.engine.clock.Now(), named.name, named.config)
	if err != nil {
		l.RaiseError("%v", err)
	}
	return breaker
}

func (w *worker) selfBreaker(l *lua.LState) *guard.Breaker {
	return w.breaker(l, bind.Self[namedBreaker](l, "a breaker expected; call its methods with a colon"))
}

func (w *worker) breakerState(l *lua.LState) int {
	state, _ := w.selfBreaker(l).State(w.engine.clock.Now())
	return bind.Push(l, lua.LString(state))
}

// callThroughBreaker counts a function as failed if it raises an error, or returns nil or false and a message.
func (w *worker) callThroughBreaker(l *lua.LState) int {
	breaker := w.selfBreaker(l)
	clock := w.engine.clock
	thread := w.thread
	l.CheckFunction(2)
	call := new(guard.BreakerCall)
	result := guard.BreakerFailure
	if retryAfter, ok := breaker.Admit(clock.Now(), call); !ok {
		return bind.Push(l, lua.LNil, lua.LString(plugin.ReasonBreaker), lua.LNumber(math.Ceil(retryAfter.Seconds())))
	}
	defer func() {
		if s := thread.script; s.failure == "" && (s.exited || thread.killed) { // by ngx.exit, or a client's leaving
			result = guard.BreakerDiscard
		}
		call.End(clock.Now(), result)
	}()
	luavm.Call(l, l.GetTop()-2, lua.MultRet)
	if lua.LVAsBool(l.Get(2)) || l.Get(3) == lua.LNil {
		result = guard.BreakerSuccess
	}
	return l.GetTop() - 1
}

package script

import (
	"math"
	"net/http"
	"net/netip"
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/upstream"
	"github.com/edge/edge/plugin"
)

// SelectPeer runs balancer_by_lua before an attempt.
func (e *Engine) SelectPeer(
	program *luavm.Program, settings *Settings, r plugin.Request, selection *upstream.Selection,
) plugin.Outcome {
	s := e.invoke(stateOf(r), &invocation{program: program, phase: Balancer, settings: settings, selection: selection})
	if s.outcome.Status > 0 {
		return plugin.Status(http.StatusInternalServerError) // whatever it exited with, as in nginx
	}
	return plugin.Next()
}

// balancerFunctions is the module ngx.balancer.
func (w *worker) balancerFunctions() bind.Functions {
	selection := func(f func(*lua.LState, *upstream.Selection) int) lua.LGFunction {
		return func(l *lua.LState) int {
			if s := w.thread.script.selection; s != nil {
				return f(l, s)
			}
			return bind.Fail(l, "no upstream found")
		}
	}
	return bind.Functions{
		"set_current_peer": selection(setPeer),
		"set_timeouts":     selection(setTimeouts),
		"get_last_failure": selection(lastFailure),
		"set_more_tries": selection(func(l *lua.LState, s *upstream.Selection) int {
			if !s.AllowMore(int(min(bind.CheckNumber(l, 1), math.MaxInt32))) {
				return bind.Push(l, lua.LTrue, lua.LString("reduced tries due to limit"))
			}
			return bind.Push(l, lua.LTrue)
		}),
		"recreate_request": selection(func(l *lua.LState, s *upstream.Selection) int {
			var rebuilt bool
			r := w.requestState(l).request
			w.WaitOnRequest(l, func() { rebuilt = s.Rebuild(r) })
			if !rebuilt {
				return bind.Fail(l, "the request has ended")
			}
			return bind.Push(l, lua.LTrue)
		}),
	}
}

func setPeer(l *lua.LState, s *upstream.Selection) int {
	text := bind.CheckText(l, 1)
	if path, ok := strings.CutPrefix(text, "unix:"); ok {
		s.Network = "unix"
		s.Address = path
		return bind.Push(l, lua.LTrue)
	}
	address, err := netip.ParseAddrPort(text)
	if err != nil {
		ip, err := netip.ParseAddr(strings.Trim(text, "[]"))
		port := bind.OptNumber(l, 2, 0)
		if err != nil {
			return bind.Fail(l, "no host allowed")
		} else if !(port >= 0 && port <= math.MaxUint16) {
			return bind.Fail(l, "invalid port")
		}
		address = netip.AddrPortFrom(ip, uint16(port))
	}
	s.Address = address.String()
	s.Network = "tcp"
	return bind.Push(l, lua.LTrue)
}

func setTimeouts(l *lua.LState, s *upstream.Selection) int {
	for i, timeout := range []*time.Duration{&s.Policy.ConnectTimeout, &s.Policy.SendTimeout, &s.Policy.ReadTimeout} {
		if seconds, ok := l.Get(i + 1).(lua.LNumber); ok && seconds > 0 {
			*timeout = bind.Duration(float64(seconds))
		} else if lua.LVAsBool(l.Get(i + 1)) {
			l.RaiseError("bad %s timeout", []string{"connect", "send", "read"}[i])
		}
	}
	return bind.Push(l, lua.LTrue)
}

func lastFailure(l *lua.LState, s *upstream.Selection) int {
	switch {
	case s.Last == nil:
		return bind.Push(l, lua.LNil)
	case s.Last.Status == http.StatusForbidden || s.Last.Status == http.StatusNotFound:
		return bind.Push(l, lua.LString("next"), lua.LNumber(s.Last.Status))
	}
	return bind.Push(l, lua.LString("failed"), lua.LNumber(s.Last.Status))
}

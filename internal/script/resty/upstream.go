package resty

import (
	"maps"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/resty/class"
	"github.com/edge/edge/internal/upstream"
)

// openUpstream makes ngx.upstream, with the interface of lua-upstream-nginx-module.
func openUpstream(h bind.Host, l *lua.LState) lua.LValue {
	groups := upstream.Groups.All(h.Config())
	ofGroup := func(f func(*lua.LState, *upstream.Group) int) lua.LGFunction {
		return func(l *lua.LState) int {
			group := groups[strings.ToLower(bind.CheckText(l, 1))]
			if group == nil {
				return bind.Fail(l, "upstream not found")
			}
			return f(l, group)
		}
	}
	return bind.Table(l, bind.Functions{
		"get_servers":       ofGroup(getServers),
		"get_primary_peers": ofGroup(func(l *lua.LState, g *upstream.Group) int { return pushPeers(l, g.Peers(false)) }),
		"get_backup_peers":  ofGroup(func(l *lua.LState, g *upstream.Group) int { return pushPeers(l, g.Peers(true)) }),
		"set_peer_down":     ofGroup(setPeerDown),
		"get_upstreams": func(l *lua.LState) int {
			names := luavm.NewTable(len(groups), 0)
			for _, key := range slices.Sorted(maps.Keys(groups)) {
				luavm.Append(names, lua.LString(groups[key].Name))
			}
			return bind.Push(l, names)
		},
		"current_upstream_name": func(l *lua.LState) int {
			luavm.Raise(l, "current_upstream_name is not supported by edge; read ngx.var.proxy_host")
			return 0
		},
	})
}

func describeServer(s upstream.Server) *lua.LTable {
	return class.Constants(luavm.NewTable(0, 12), map[string]int{
		"weight": s.Weight, "max_fails": s.MaxFails, "fail_timeout": int(s.FailTimeout.Seconds()),
	})
}

// setFlag leaves out one that is false, as the original does.
func setFlag(t *lua.LTable, name string, value bool) {
	if value {
		luavm.SetField(t, name, lua.LTrue)
	}
}

func pushPeers(l *lua.LState, peers []upstream.PeerState) int {
	list := luavm.NewTable(len(peers), 0)
	for id, p := range peers {
		t := class.Constants(describeServer(p.Server), map[string]int{
			"id": id, "current_weight": p.CurrentWeight, "effective_weight": p.EffectiveWeight,
			"conns": p.Calls, "fails": p.Fails,
		})
		luavm.SetField(t, "name", lua.LString(p.String()))
		setFlag(t, "down", p.IsDown)
		if !p.FailedAt.IsZero() {
			class.Constants(t, map[string]int{"accessed": int(p.FailedAt.Unix()), "checked": int(p.CheckedAt.Unix())})
		}
		luavm.Append(list, t)
	}
	return bind.Push(l, list)
}

// getServers describes the server directives. One whose name has many addresses has a list of them.
func getServers(l *lua.LState, g *upstream.Group) int {
	var servers []upstream.Server
	addresses := map[upstream.Server][]lua.LValue{}
	for _, p := range slices.Concat(g.Peers(false), g.Peers(true)) {
		s := p.Server
		s.Address = ""
		if addresses[s] == nil {
			servers = append(servers, s)
		}
		addresses[s] = append(addresses[s], lua.LString(p.String()))
	}
	list := luavm.NewTable(len(servers), 0)
	for _, s := range servers {
		t := describeServer(s)
		luavm.SetField(t, "name", lua.LString(s.Name))
		address := addresses[s][0]
		if len(addresses[s]) > 1 {
			address = luavm.NewList(addresses[s])
		}
		luavm.SetField(t, "addr", address)
		setFlag(t, "backup", s.Backup)
		setFlag(t, "down", s.Down)
		luavm.Append(list, t)
	}
	return bind.Push(l, list)
}

func setPeerDown(l *lua.LState, g *upstream.Group) int {
	if l.GetTop() != 4 {
		luavm.Raise(l, "exactly 4 arguments expected")
	}
	if !g.SetDown(l.ToBool(2), class.Int(bind.CheckNumber(l, 3)), l.ToBool(4)) {
		return bind.Fail(l, "bad peer id")
	}
	return bind.Push(l, lua.LTrue)
}

package admin

import (
	"net/http"

	"github.com/edge/edge/internal/api"
	"github.com/edge/edge/internal/board"
	"github.com/edge/edge/internal/control"
	"github.com/edge/edge/internal/users"
	"github.com/edge/edge/internal/watch"
)

const breakerKind = "breaker"

func upstreamSection(n *node) []route {
	n.board.Subscribe(breakerKind, func(orders []board.Override) {
		forced := byName(orders)
		for _, u := range n.watch.Upstreams {
			state := control.BreakerAuto
			for _, o := range forced[u.Name] {
				state = control.BreakerState(o.Value)
			}
			if u.Status().Breaker != control.NoBreaker {
				u.Force(state)
			}
		}
	})
	return []route{
		reading("/upstreams", "Lists the upstreams and their guards.", func(*call) api.Upstreams { return n.listUpstreams(n.watch.Upstreams...) }),
		writing(http.MethodPut, "/upstreams/{name}/breaker", users.Admin, "Holds a breaker open or closed, or lets it decide again.", setBreaker),
	}
}

func (n *node) listUpstreams(upstreams ...*watch.Upstream) api.Upstreams {
	list, forced := api.Upstreams{Upstreams: []api.Upstream{}}, byName(n.board.Overrides(breakerKind))
	for _, u := range upstreams {
		item := api.Upstream{Name: u.Name, UpstreamStatus: u.Status(), Recent: u.Recent()}
		for _, o := range forced[u.Name] {
			item.Order = shown(o)
		}
		list.Upstreams = append(list.Upstreams, item)
	}
	return list
}

func setBreaker(c *call, in api.SetBreaker) (list api.Upstreams, err error) {
	u := c.watch.Upstream(c.name)
	switch state := control.BreakerState(in.State); {
	case u == nil:
		return list, unknown("upstream", c.name)
	case state != control.BreakerOpen && state != control.BreakerClosed && state != control.BreakerAuto:
		return list, refuse(http.StatusBadRequest, "invalid state %.40q, it must be open, closed or auto", in.State)
	case u.Status().Breaker == control.NoBreaker && state != control.BreakerAuto:
		return list, refuse(http.StatusConflict, "upstream %q has no breaker", u.Name)
	}
	o, err := c.order(board.Subject{Kind: breakerKind, Name: u.Name}, in.State, in.Terms)
	if err != nil {
		return list, err
	}
	caveats, err := c.issue(o)
	list = c.listUpstreams(u)
	list.Caveats = caveats
	return list, err
}

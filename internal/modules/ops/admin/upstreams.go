package admin

import (
	"net/http"

	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/internal/ops/api"
	"github.com/edge/edge/internal/ops/overrides"
	"github.com/edge/edge/internal/ops/stats"
	"github.com/edge/edge/internal/ops/users"
)

const breakerKind = "breaker"

func upstreamSection(n *node) []route {
	n.overrides.Subscribe(breakerKind, func(active []overrides.Override) {
		forced := byName(active)
		for _, u := range n.stats.Upstreams {
			state := registry.BreakerAuto
			for _, o := range forced[u.Name] {
				state = registry.BreakerState(o.Value)
			}
			if u.Status().Breaker != registry.NoBreaker {
				u.Force(state)
			}
		}
	})
	return []route{
		getRoute("/upstreams", "Lists the upstreams and their guards.", func(*call) api.Upstreams {
			return n.listUpstreams(n.stats.Upstreams...)
		}),
		writeRoute(http.MethodPut, "/upstreams/{name}/breaker", users.Admin,
			"Holds a breaker open or closed, or lets it decide again.", setBreaker),
	}
}

func (n *node) listUpstreams(upstreams ...*stats.Upstream) api.Upstreams {
	list := api.Upstreams{Upstreams: []api.Upstream{}}
	forced := byName(n.overrides.Overrides(breakerKind))
	for _, u := range upstreams {
		item := api.Upstream{Name: u.Name, UpstreamStatus: u.Status(), Recent: u.Recent()}
		for _, o := range forced[u.Name] {
			item.Order = showOverride(o)
		}
		list.Upstreams = append(list.Upstreams, item)
	}
	return list
}

func setBreaker(c *call, in api.SetBreaker) (list api.Upstreams, err error) {
	u := c.stats.Upstream(c.name)
	switch state := registry.BreakerState(in.State); {
	case u == nil:
		return list, unknown("upstream", c.name)
	case state != registry.BreakerOpen && state != registry.BreakerClosed && state != registry.BreakerAuto:
		return list, refuse(http.StatusBadRequest, "invalid state %.40q, it must be open, closed or auto", in.State)
	case u.Status().Breaker == registry.NoBreaker && state != registry.BreakerAuto:
		return list, refuse(http.StatusConflict, "upstream %q has no breaker", u.Name)
	}
	o, err := c.newOverride(overrides.Subject{Kind: breakerKind, Name: u.Name}, in.State, in.Terms)
	if err != nil {
		return list, err
	}
	caveats, err := c.apply(o)
	list = c.listUpstreams(u)
	list.Caveats = caveats
	return list, err
}

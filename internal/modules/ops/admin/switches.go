package admin

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/edge/edge/internal/ops/api"
	"github.com/edge/edge/internal/ops/overrides"
	"github.com/edge/edge/internal/ops/switches"
	"github.com/edge/edge/internal/ops/users"
)

type switchSet map[string]*switches.Switch

func switchSection(n *node) []route {
	panel := switchSet(switches.Names.All(n.config))
	return []route{
		getRoute("/switches", "Lists the switches.", func(c *call) api.Switches { return panel.list(c, names(panel)) }),
		writeRoute(http.MethodPut, "/switches/{name}", users.Operator, "Sets a switch.",
			func(c *call, in api.SetSwitch) (api.Switches, error) {
				return panel.set(c, api.SetSwitches{c.name: in})
			}),
		writeRoute(http.MethodPatch, "/switches", users.Operator, "Sets several switches, all or none.", panel.set),
	}
}

func (p switchSet) list(c *call, names []string) api.Switches {
	list := api.Switches{Switches: []api.Switch{}}
	for _, name := range names {
		s := p[name]
		state := p[name].State()
		item := api.Switch{
			Name: name, Description: s.Description, On: state.On, State: cmp.Or(state.Override.Value, overrides.Auto),
			Cause: state.Cause,
			Since: state.Since.UTC(), Order: showOverride(state.Override), From: s.From, Until: s.Until,
			MaySet: c.user.MaySet(name),
		}
		for _, condition := range s.When {
			item.When = append(item.When, condition.Text)
		}
		list.Switches = append(list.Switches, item)
	}
	return list
}

func (p switchSet) set(c *call, batch api.SetSwitches) (list api.Switches, err error) {
	if len(batch) == 0 {
		return list, refuse(http.StatusBadRequest, `the batch is empty; expected such as {"NAME": {"state": "on"}}`)
	}
	var active []overrides.Override
	for _, name := range names(batch) {
		in := batch[name]
		o, err := c.newOverride(overrides.Subject{Kind: switches.Kind, Name: name}, in.State, in.Terms)
		switch {
		case p[name] == nil:
			return list, unknown("switch", name)
		case !c.user.MaySet(name):
			return list, refuse(http.StatusForbidden, "%q may not set the switch %q", c.user.Name, name)
		case in.State != switches.On && in.State != switches.Off && in.State != overrides.Auto:
			err = refuse(http.StatusBadRequest, "invalid state %.40q, it must be on, off or auto", in.State)
		}
		if err != nil {
			return list, fmt.Errorf("switch %q: %w", name, err)
		}
		active = append(active, o)
	}
	caveats, err := c.apply(active...)
	list = p.list(c, names(batch))
	list.Caveats = caveats
	return list, err
}

package admin

import (
	"fmt"
	"net/http"
	"strconv"

	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/internal/ops/api"
	"github.com/edge/edge/internal/ops/overrides"
	"github.com/edge/edge/internal/ops/stats"
	"github.com/edge/edge/internal/ops/users"
	"github.com/edge/edge/plugin"
)

const activeSetting = "active"

func roomSection(n *node) []route {
	n.overrides.Subscribe(registry.RoomKind, func(active []overrides.Override) {
		for _, r := range n.stats.Rooms {
			override := registry.RoomOverride{Paused: pauseOf(active, r.Name) != nil}
			if o := activeOf(active, r.Name); o != nil {
				override.Active, _ = strconv.Atoi(o.Value) // checked when it was given
			}
			r.Override(override)
		}
	})
	return []route{
		getRoute("/rooms", "Lists the waiting rooms.", func(c *call) api.Rooms {
			return c.listRooms(c.stats.Rooms...)
		}),
		writeRoute(http.MethodPut, "/rooms/{name}", users.Admin,
			"Pauses or resumes a room's admissions, or changes how many may be inside.", setRoom),
	}
}

func activeOf(active []overrides.Override, room string) *api.OverrideValue {
	for _, o := range active {
		if o.Name == room && o.Setting == activeSetting {
			return showOverride(o)
		}
	}
	return nil
}

func (c *call) listRooms(rooms ...*stats.Room) api.Rooms {
	list := api.Rooms{Rooms: []api.Room{}}
	active := c.overrides.Overrides(registry.RoomKind)
	for _, r := range rooms {
		status, err := r.Status(c.request.Context())
		if err != nil {
			list.Warnings = append(list.Warnings, fmt.Sprintf("the figures of room %q are incomplete: %v", r.Name, err))
		}
		pause := pauseOf(active, r.Name)
		list.Rooms = append(list.Rooms, api.Room{
			Name: r.Name, State: stateWithOverrides(pause), Order: pause, ActiveOrder: activeOf(active, r.Name),
			RoomStatus: status, WaitSeconds: status.Wait.Seconds(), Rate: r.Rate(),
		})
	}
	return list
}

func setRoom(c *call, in api.SetRoom) (list api.Rooms, err error) {
	r := c.stats.Room(c.name)
	if r == nil {
		return list, unknown("room", c.name)
	}
	active, err := roomOverrides(c, overrides.Subject{Kind: registry.RoomKind, Name: r.Name}, in)
	if err != nil {
		return list, err
	}
	caveats, err := c.apply(active...)
	list = c.listRooms(r)
	list.Warnings = append(caveats.Warnings, list.Warnings...)
	return list, err
}

func roomOverrides(c *call, subject overrides.Subject, in api.SetRoom) (active []overrides.Override, err error) {
	if in.State == "" && in.Active == "" {
		return nil, refuse(http.StatusBadRequest, `nothing to change; expected "state" or "active"`)
	}
	if in.State != "" {
		o, err := c.pauseOverride(subject, in.State, in.Terms)
		if err != nil {
			return nil, err
		}
		active = append(active, o)
	}
	if in.Active == "" {
		return active, nil
	}
	if _, err := plugin.NumberIn(1, registry.MaxActive)(string(in.Active)); err != nil && in.Active != overrides.Auto {
		return nil,
			refuse(http.StatusBadRequest,
				`invalid "active" %.40q, expected a number from 1 to %d, or auto; pause the room to let nobody in`,
				in.Active, registry.MaxActive)
	}
	subject.Setting = activeSetting
	o, err := c.newOverride(subject, string(in.Active), in.Terms)
	return append(active, o), err
}

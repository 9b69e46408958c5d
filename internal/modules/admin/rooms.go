package admin

import (
	"fmt"
	"net/http"
	"strconv"

	"github.com/edge/edge/internal/api"
	"github.com/edge/edge/internal/board"
	"github.com/edge/edge/internal/control"
	"github.com/edge/edge/internal/users"
	"github.com/edge/edge/internal/watch"
	"github.com/edge/edge/plugin"
)

const activeSetting = "active"

func roomSection(n *node) []route {
	n.overrides.Subscribe(control.RoomKind, func(overrides []board.Override) {
		for _, r := range n.stats.Rooms {
			override := control.RoomOverride{Paused: pauseOf(overrides, r.Name) != nil}
			if o := activeOf(overrides, r.Name); o != nil {
				override.Active, _ = strconv.Atoi(o.Value) // checked when it was given
			}
			r.Override(override)
		}
	})
	return []route{
		getRoute("/rooms", "Lists the waiting rooms.", func(c *call) api.Rooms { return c.listRooms(c.stats.Rooms...) }),
		writeRoute(http.MethodPut, "/rooms/{name}", users.Admin, "Pauses or resumes a room's admissions, or changes how many may be inside.", setRoom),
	}
}

func activeOf(overrides []board.Override, room string) *api.OverrideValue {
	for _, o := range overrides {
		if o.Name == room && o.Setting == activeSetting {
			return showOverride(o)
		}
	}
	return nil
}

func (c *call) listRooms(rooms ...*watch.Room) api.Rooms {
	list, overrides := api.Rooms{Rooms: []api.Room{}}, c.overrides.Overrides(control.RoomKind)
	for _, r := range rooms {
		status, err := r.Status(c.Context())
		if err != nil {
			list.Warnings = append(list.Warnings, fmt.Sprintf("the figures of room %q are incomplete: %v", r.Name, err))
		}
		pause := pauseOf(overrides, r.Name)
		list.Rooms = append(list.Rooms, api.Room{
			Name: r.Name, State: stateWithOverrides(pause), Order: pause, ActiveOrder: activeOf(overrides, r.Name),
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
	overrides, err := roomOverrides(c, board.Subject{Kind: control.RoomKind, Name: r.Name}, in)
	if err != nil {
		return list, err
	}
	caveats, err := c.apply(overrides...)
	list = c.listRooms(r)
	list.Warnings = append(caveats.Warnings, list.Warnings...)
	return list, err
}

func roomOverrides(c *call, subject board.Subject, in api.SetRoom) (overrides []board.Override, err error) {
	if in.State == "" && in.Active == "" {
		return nil, refuse(http.StatusBadRequest, `nothing to change; expected "state" or "active"`)
	}
	if in.State != "" {
		o, err := c.pauseOverride(subject, in.State, in.Terms)
		if err != nil {
			return nil, err
		}
		overrides = append(overrides, o)
	}
	if in.Active == "" {
		return overrides, nil
	}
	if _, err := plugin.NumberIn(1, control.MaxActive)(string(in.Active)); err != nil && in.Active != board.Auto {
		return nil, refuse(http.StatusBadRequest, `invalid "active" %.40q, expected a number from 1 to %d, or auto; pause the room to let nobody in`, in.Active, control.MaxActive)
	}
	subject.Setting = activeSetting
	o, err := c.newOverride(subject, string(in.Active), in.Terms)
	return append(overrides, o), err
}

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
	n.board.Subscribe(control.RoomKind, func(orders []board.Override) {
		for _, r := range n.watch.Rooms {
			override := control.RoomOverride{Paused: pauseOf(orders, r.Name) != nil}
			if o := activeOf(orders, r.Name); o != nil {
				override.Active, _ = strconv.Atoi(o.Value) // checked when it was given
			}
			r.Override(override)
		}
	})
	return []route{
		reading("/rooms", "Lists the waiting rooms.", func(c *call) api.Rooms { return c.listRooms(c.watch.Rooms...) }),
		writing(http.MethodPut, "/rooms/{name}", users.Admin, "Pauses or resumes a room's admissions, or changes how many may be inside.", setRoom),
	}
}

func activeOf(orders []board.Override, room string) *api.OverrideValue {
	for _, o := range orders {
		if o.Name == room && o.Setting == activeSetting {
			return shown(o)
		}
	}
	return nil
}

func (c *call) listRooms(rooms ...*watch.Room) api.Rooms {
	list, orders := api.Rooms{Rooms: []api.Room{}}, c.board.Overrides(control.RoomKind)
	for _, r := range rooms {
		status, err := r.Status(c.Context())
		if err != nil {
			list.Warnings = append(list.Warnings, fmt.Sprintf("the figures of room %q are incomplete: %v", r.Name, err))
		}
		pause := pauseOf(orders, r.Name)
		list.Rooms = append(list.Rooms, api.Room{
			Name: r.Name, State: stateUnder(pause), Order: pause, ActiveOrder: activeOf(orders, r.Name),
			RoomStatus: status, WaitSeconds: status.Wait.Seconds(), Rate: r.Rate(),
		})
	}
	return list
}

func setRoom(c *call, in api.SetRoom) (list api.Rooms, err error) {
	r := c.watch.Room(c.name)
	if r == nil {
		return list, unknown("room", c.name)
	}
	orders, err := roomOrders(c, board.Subject{Kind: control.RoomKind, Name: r.Name}, in)
	if err != nil {
		return list, err
	}
	caveats, err := c.issue(orders...)
	list = c.listRooms(r)
	list.Warnings = append(caveats.Warnings, list.Warnings...)
	return list, err
}

func roomOrders(c *call, subject board.Subject, in api.SetRoom) (orders []board.Override, err error) {
	if in.State == "" && in.Active == "" {
		return nil, refuse(http.StatusBadRequest, `nothing to change; expected "state" or "active"`)
	}
	if in.State != "" {
		o, err := c.pauseOrder(subject, in.State, in.Terms)
		if err != nil {
			return nil, err
		}
		orders = append(orders, o)
	}
	if in.Active == "" {
		return orders, nil
	}
	if _, err := plugin.NumberIn(1, control.MaxActive)(string(in.Active)); err != nil && in.Active != board.Auto {
		return nil, refuse(http.StatusBadRequest, `invalid "active" %.40q, expected a number from 1 to %d, or auto; pause the room to let nobody in`, in.Active, control.MaxActive)
	}
	subject.Setting = activeSetting
	o, err := c.order(subject, string(in.Active), in.Terms)
	return append(orders, o), err
}

package metrics

import (
	"slices"

	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/internal/ops/api"
	"github.com/edge/edge/internal/ops/overrides"
	"github.com/edge/edge/plugin"
)

// queueReading is a queue or a room, as it was read.
type queueReading[Status any] struct {
	status        Status
	paused, whole bool
}

// queueTable is table for queues and rooms, whose kind is their label. Those that cannot be read in full have only
// their columns that are local.
func queueTable[Thing, Status any](
	c plugin.Config, kind string, items map[string]Thing, status func(Thing, *page) (Status, error),
	shared, local []column[Status],
) func(*page) {
	active := overrides.Of(c)
	return func(p *page) {
		all := map[string]queueReading[Status]{}
		whole := map[string]Status{}
		holding := active.Overrides(kind)
		for name, item := range items {
			s, err := status(item, p)
			if err == nil {
				whole[name] = s
			}
			all[name] = queueReading[Status]{
				s, slices.ContainsFunc(holding, func(o overrides.Override) bool {
					return o.Name == name && o.Value == api.Paused
				}), err == nil,
			}
		}
		table(kind, all, func(l queueReading[Status]) queueReading[Status] { return l }, []column[queueReading[Status]]{
			{
				kind + "_up", "1 while its store can be read.", func(l queueReading[Status]) float64 {
					return flag(l.whole)
				},
			},
			{
				kind + "_paused", "1 while an operator has it paused.", func(l queueReading[Status]) float64 {
					return flag(l.paused)
				},
			},
		}...)(p)
		table(kind, all, func(l queueReading[Status]) Status { return l.status }, local...)(p)
		table(kind, whole, func(s Status) Status { return s }, shared...)(p)
	}
}

func queueSection(c plugin.Config) func(*page) {
	type s = registry.QueueStatus
	status := func(q registry.Queue, p *page) (s, error) { return q.Status(p.request.Context()) }
	return queueTable(c, registry.QueueKind, registry.Queues.All(c), status, []column[s]{
		{
			"queue_depth", "Requests that wait or are in delivery. With a store, every node gives the fleet's.",
			func(s s) float64 { return float64(s.Depth) },
		},
		{
			"queue_oldest_seconds", "How long the oldest of them has waited.", func(s s) float64 {
				return s.Age.Seconds()
			},
		},
		{"queue_parked", "Requests that wait for an operator.", func(s s) float64 { return float64(s.Parked) }},
	}, []column[s]{
		{"queue_inflight", "Deliveries in progress.", func(s s) float64 { return float64(s.InFlight) }},
		{"queue_enqueued_total", "Requests that it stored.", func(s s) float64 { return float64(s.Enqueued) }},
		{
			"queue_refused_total", "Requests that found it full, or could not be stored.", func(s s) float64 {
				return float64(s.Refused)
			},
		},
		{"queue_delivered_total", "Requests that got their result.", func(s s) float64 { return float64(s.Delivered) }},
		{
			"queue_retries_total", "Deliveries that failed, and will be made again.", func(s s) float64 {
				return float64(s.Retried)
			},
		},
	})
}

func roomSection(c plugin.Config) func(*page) {
	type s = registry.RoomStatus
	status := func(r registry.Room, p *page) (s, error) { return r.Status(p.request.Context()) }
	return queueTable(c, registry.RoomKind, registry.Rooms.All(c), status, []column[s]{
		{"room_active", "How many may be inside.", func(s s) float64 { return float64(s.Active) }},
		{
			"room_inside", "Visitors inside. With a store, every node gives the fleet's.", func(s s) float64 {
				return float64(s.Inside)
			},
		},
		{"room_waiting", "Visitors who wait.", func(s s) float64 { return float64(s.Waiting) }},
		{
			"room_wait_seconds", "The wait that a newcomer is told to expect.", func(s s) float64 {
				return s.Wait.Seconds()
			},
		},
	}, []column[s]{
		{"room_admitted_total", "Visitors who were let in.", func(s s) float64 { return float64(s.Admitted) }},
	})
}

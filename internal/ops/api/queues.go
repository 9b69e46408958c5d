package api

import (
	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/internal/ops/stats"
)

// The states of a queue or a room.
const (
	Paused  = "paused"
	Running = "running"
)

// Queues is a list of request queues.
type Queues struct {
	Queues []Queue `json:"queues"`
	Caveats
}

// Queue is one queue_zone. With a store it is the fleet's, and otherwise that of the node that answers.
type Queue struct {
	Name  string         `json:"name"`
	State string         `json:"state" jsonschema:"running or paused."`
	Order *OverrideValue `json:"order,omitempty" jsonschema:"What has paused it."`
	registry.QueueStatus
	AgeSeconds float64          `json:"age" jsonschema:"How long the oldest request has waited, in seconds."`
	Rates      stats.QueueRates `json:"rates" jsonschema:"A second, on the node that answers, over the last ten seconds."`
}

// SetQueue pauses a queue's deliveries, or resumes them.
type SetQueue struct {
	State string `json:"state" jsonschema:"paused or running."`
	Terms
}

// Parked is the requests that wait for an operator, oldest first.
type Parked struct {
	Parked []registry.ParkedRequest `json:"parked"`
}

// Pick chooses parked requests. It has one of id, key and all.
type Pick struct {
	ID     Scalar `json:"id,omitempty"`
	Key    Scalar `json:"key,omitempty"`
	All    bool   `json:"all,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// Drop chooses requests that are never to be delivered.
type Drop struct {
	Pick
	Waiting bool `json:"waiting,omitempty" jsonschema:"Those that wait, in place of those that are parked."`
}

// Picked is the answer to a [Pick].
type Picked struct {
	Requests int `json:"requests"`
}

// Rooms is a list of waiting rooms.
type Rooms struct {
	Rooms []Room `json:"rooms"`
	Caveats
}

// Room is one waiting_room_zone.
type Room struct {
	Name        string         `json:"name"`
	State       string         `json:"state" jsonschema:"running or paused."`
	Order       *OverrideValue `json:"order,omitempty" jsonschema:"What has paused it."`
	ActiveOrder *OverrideValue `json:"active_order,omitempty" jsonschema:"What overrides the configuration's active."`
	registry.RoomStatus
	WaitSeconds float64 `json:"wait" jsonschema:"What a newcomer is told to expect, in seconds; 0 if that is not known."`
	Rate        float64 `json:"rate" jsonschema:"Admitted a second, by the node that answers, over the last ten seconds."`
}

// SetRoom has a state, a number of places, or both.
type SetRoom struct {
	State  string `json:"state,omitempty" jsonschema:"paused or running."`
	Active Scalar `json:"active,omitempty" jsonschema:"How many may be inside; auto returns it to the configuration's."`
	Terms
}

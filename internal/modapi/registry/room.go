package registry

import (
	"context"
	"time"

	"github.com/edge/edge/plugin"
)

// RoomKind is the kind of the overrides for waiting rooms.
const RoomKind = "room"

// MaxActive is the most seats that an operator can give a room.
const MaxActive = 1 << 21

// Rooms holds those of waiting_room_zone.
var Rooms = &plugin.Names[Room]{Kind: "waiting room"}

// Room is a waiting room.
type Room interface {
	// Status is asked every second or so. With an error, such as an unreachable store, it still fills in what this
	// node knows.
	Status(ctx context.Context) (RoomStatus, error)
	// Override replaces what an operator has set. It does not wait, and may repeat what already holds.
	Override(RoomOverride)
}

// RoomOverride is an operator's change to a room. The zero value changes nothing.
type RoomOverride struct {
	Paused bool // nobody more is let in; those inside stay, and those who wait keep their positions
	Active int  // in place of active=, unless it is 0
}

// RoomStatus is a room at one moment. With a store, all but Admitted is the fleet's.
type RoomStatus struct {
	Store    string    `json:"store,omitempty"`
	Opens    time.Time `json:"opens,omitzero"`
	Auto     bool      `json:"auto" jsonschema:"Whether the configuration says active=auto."`
	Active   int64     `json:"active" jsonschema:"How many may be inside now."`
	Inside   int64     `json:"inside"`
	Waiting  int64     `json:"waiting"`
	Admitted int64     `json:"admitted" jsonschema:"By the node that answers, since it started."`
	// Wait is what a newcomer is told to expect; 0 if that is not known.
	Wait time.Duration `json:"-"`
}

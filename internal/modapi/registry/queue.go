package registry

import (
	"context"
	"time"

	"github.com/edge/edge/plugin"
)

// QueueKind is the kind of the overrides for queues.
const QueueKind = "queue"

// Queues holds those of queue_zone.
var Queues = &plugin.Names[Queue]{Kind: "queue"}

// Queue is a request queue. With a store, what it holds is the fleet's, and Retry and Drop are called on one node
// alone.
type Queue interface {
	// Status is asked every second or so, and must not read the backlog. With an
	// error, such as an unreachable store, it still fills in what this node knows.
	Status(ctx context.Context) (QueueStatus, error)
	// Parked returns up to n parked requests, oldest first.
	Parked(ctx context.Context, n int) ([]ParkedRequest, error)
	// HidesKey reports whether a key may be a credential, and must be shown as its digest.
	HidesKey(key string) bool
	// FindKey returns the first key of the parked or the waiting requests that is accepts; empty if there is none.
	FindKey(ctx context.Context, waiting bool, is func(key string) bool) (string, error)
	// Pause stops this node's deliveries, or lets them go on. Requests are still
	// taken, and calls in progress finish. It does not wait, and may repeat what already holds.
	Pause(paused bool)
	// Retry puts the chosen parked requests back, with all their tries, and returns how many.
	Retry(ctx context.Context, which Selection) (int, error)
	// Drop ends the chosen requests undelivered, and returns how many. It leaves those in delivery.
	Drop(ctx context.Context, which Selection) (int, error)
}

// Selection picks requests of a queue. An empty field picks any, and so the zero Choice all that are parked.
type Selection struct {
	ID      string // a [ParkedRequest]'s
	Key     string
	Waiting bool // those that wait, in place of those that are parked; only for Drop, and never with an ID
}

// QueueStatus is a queue at one moment.
type QueueStatus struct {
	Upstream string `json:"upstream"`
	Key      string `json:"key,omitempty" jsonschema:"As the configuration has it, such as $arg_sku."`
	Store    string `json:"store,omitempty"`
	Depth    int64  `json:"depth" jsonschema:"Requests that wait or are in delivery."`
	Keys     int64  `json:"keys" jsonschema:"Keys that have any."`
	Parked   int64  `json:"parked"`
	InFlight int    `json:"inflight" jsonschema:"On the node that answers, as are the counts that follow."`
	// Age is how long the oldest request of Depth has waited.
	Age time.Duration `json:"-"`
	QueueCounts
}

// QueueCounts is this node's, and is read from [Counter]s.
type QueueCounts struct {
	Enqueued  int64 `json:"enqueued"`
	Refused   int64 `json:"refused"`   // a full queue, or a failure to store
	Delivered int64 `json:"delivered"` // got their result
	Retried   int64 `json:"retried"`   // calls that will be made again
}

// ParkedRequest is what an operator sees of one: no ticket, query, header or body, which are the shopper's secrets.
type ParkedRequest struct {
	ID       string    `json:"id"`
	Key      string    `json:"key,omitempty"`
	Method   string    `json:"method"`
	Path     string    `json:"path"`
	Enqueued time.Time `json:"enqueued"`
	Tries    int       `json:"tries"`
	Cause    string    `json:"cause" jsonschema:"What the last try got, such as 403 or timeout."`
}

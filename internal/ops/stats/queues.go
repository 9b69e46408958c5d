package stats

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/plugin"
)

// sampleQueuesAndRooms samples queues and rooms apart from the rest, because they may wait for a store.
func (s *Stats) sampleQueuesAndRooms(c plugin.Config) {
	queues := registry.Queues.All(c)
	rooms := registry.Rooms.All(c)
	for _, name := range slices.Sorted(maps.Keys(queues)) {
		s.Queues = append(s.Queues, &Queue{queues[name], name, keepSamples[registry.QueueCounts](c, "queue "+name)})
	}
	for _, name := range slices.Sorted(maps.Keys(rooms)) {
		s.Rooms = append(s.Rooms, &Room{rooms[name], name, keepSamples[int64](c, "room "+name)})
	}
	if len(queues)+len(rooms) == 0 {
		return
	}
	modapi.Repeat(c, time.Second, func(ctx context.Context, _ time.Time) {
		// The counts are this node's own, and come even with an error.
		for _, q := range s.Queues {
			status, _ := q.Status(ctx)
			q.samples.push(status.QueueCounts)
		}
		for _, r := range s.Rooms {
			status, _ := r.Status(ctx)
			r.samples.push(status.Admitted)
		}
	})
}

// Queue finds one by name; nil if there is none.
func (s *Stats) Queue(name string) *Queue {
	return find(s.Queues, func(q *Queue) bool { return q.Name == name })
}

// Room finds one by name; nil if there is none.
func (s *Stats) Room(name string) *Room {
	return find(s.Rooms, func(r *Room) bool { return r.Name == name })
}

// Queue is a request queue and its samples.
type Queue struct {
	registry.Queue
	Name    string
	samples *samples[registry.QueueCounts]
}

// QueueRates is requests a second.
type QueueRates struct {
	Enqueued  float64 `json:"enqueued"`
	Delivered float64 `json:"delivered"`
}

// Rates is the mean of the last ten seconds.
func (q *Queue) Rates() QueueRates {
	return QueueRates{
		q.samples.rate(func(c registry.QueueCounts) int64 { return c.Enqueued }),
		q.samples.rate(func(c registry.QueueCounts) int64 { return c.Delivered }),
	}
}

// Room is a waiting room and its samples.
type Room struct {
	registry.Room
	Name    string
	samples *samples[int64]
}

// Rate is how many it admitted a second, over the last ten.
func (r *Room) Rate() float64 { return r.samples.rate(func(admitted int64) int64 { return admitted }) }

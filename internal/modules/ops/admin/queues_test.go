package admin_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/plugin"
)

// fakeQueueAndRoom is a queue and a room that note what they are told.
type fakeQueueAndRoom struct {
	sync.Mutex
	began    time.Time
	failure  error
	paused   bool
	override registry.RoomOverride
	parked   []registry.ParkedRequest
}

type (
	queue struct{ *fakeQueueAndRoom }
	room  struct{ *fakeQueueAndRoom }
)

func (q queue) Status(context.Context) (registry.QueueStatus, error) {
	q.Lock()
	defer q.Unlock()
	counts := registry.QueueCounts{Enqueued: 30 * int64(time.Since(q.began)/time.Second)}
	return registry.QueueStatus{
		Upstream: "shop", Key: "$cookie_cart", Depth: 7, Age: 90 * time.Second, Parked: int64(len(q.parked)),
		QueueCounts: counts,
	}, q.failure
}

func (q queue) Parked(_ context.Context, n int) ([]registry.ParkedRequest, error) {
	q.Lock()
	defer q.Unlock()
	return slices.Clone(q.parked[:min(n, len(q.parked))]), q.failure
}

func (queue) HidesKey(string) bool { return true }

func (q queue) FindKey(ctx context.Context, _ bool, is func(string) bool) (string, error) {
	parked, err := q.Parked(ctx, 100)
	if at := slices.IndexFunc(parked, func(p registry.ParkedRequest) bool { return is(p.Key) }); at >= 0 {
		return parked[at].Key, nil
	}
	return "", err
}

func (q queue) Pause(paused bool) {
	q.Lock()
	defer q.Unlock()
	q.paused = paused
}

func (q queue) Retry(ctx context.Context, which registry.Selection) (int, error) {
	return q.Drop(ctx, which)
}

func (q queue) Drop(_ context.Context, which registry.Selection) (int, error) {
	q.Lock()
	defer q.Unlock()
	before := len(q.parked)
	q.parked = slices.DeleteFunc(q.parked, func(p registry.ParkedRequest) bool {
		return !which.Waiting && (which.ID == "" || which.ID == p.ID) && (which.Key == "" || which.Key == p.Key)
	})
	return before - len(q.parked), q.failure
}

func (room) Status(context.Context) (registry.RoomStatus, error) {
	return registry.RoomStatus{Active: 100, Inside: 100, Waiting: 2500, Wait: time.Minute}, nil
}

func (r room) Override(o registry.RoomOverride) {
	r.Lock()
	defer r.Unlock()
	r.override = o
}

// withQueueAndRoom adds the queue "orders" and the room "sale".
func withQueueAndRoom(w *fixture) *fakeQueueAndRoom {
	l := &fakeQueueAndRoom{began: time.Now()}
	for _, id := range []string{"1", "2", "3"} {
		l.parked = append(l.parked, registry.ParkedRequest{
			ID: id, Key: "cart-secret", Method: "POST", Path: "/order", Enqueued: l.began, Tries: 10, Cause: "403",
		})
	}
	w.Options.Modules = append(w.Options.Modules, plugin.Module{Name: "lines", Setup: func(c plugin.Config) error {
		return errors.Join(registry.Queues.Define(c, "orders", queue{l}), registry.Rooms.Define(c, "sale", room{l}))
	}})
	return l
}

func (l *fakeQueueAndRoom) want(w *fixture, paused bool, override registry.RoomOverride) {
	w.Helper()
	l.Lock()
	defer l.Unlock()
	if l.paused != paused || l.override != override {
		w.Errorf("got %v and %+v, want %v and %+v", l.paused, l.override, paused, override)
	}
	l.paused = !paused
	l.override = registry.RoomOverride{Active: -1} // so that the next check shows that they were told again
}

func TestPausesAreOverrides(t *testing.T) {
	edgetest.Run(t, func(w *fixture) {
		l := withQueueAndRoom(w)
		startShop(w)
		w.API("ops", "PUT queues/orders", `{"state": "paused"}`).Want(403)
		w.API("root", "PUT queues/orders", `{"state": "stopped"}`).Want(400)
		w.API("root", "PUT rooms/sale", `{"state": "paused", "active": 0}`).Want(400)
		l.want(w, false, registry.RoomOverride{})
		w.API("root", "PUT queues/orders", `{"state": "paused", "reason": "migration"}`).Want(200).
			Has(`"state":"paused"`)
		w.API("root", "PUT rooms/sale", `{"state": "paused", "active": 50, "for": "1m"}`).Want(200).
			Has(`"active_order":{"value":"50"`)
		l.want(w, true, registry.RoomOverride{Paused: true, Active: 50})
		restart(w)
		l.want(w, true, registry.RoomOverride{Paused: true, Active: 50})
		w.Get("/metrics").Has(`edge_queue_paused{queue="orders"} 1`, `edge_room_paused{room="sale"} 1`,
			`edge_room_waiting{room="sale"} 2500`)
		time.Sleep(61 * time.Second)
		w.API("root", "PUT queues/orders", `{"state": "running"}`).Want(200).
			Has(`"state":"running"`, `"age":90`, `"rates":{"enqueued":30,`)
		l.want(w, false, registry.RoomOverride{})
	})
}

func TestDeadLettersAreRetriedAndDropped(t *testing.T) {
	edgetest.Run(t, func(w *fixture) {
		l := withQueueAndRoom(w)
		startShop(w)
		w.API("guest", "GET queues/orders/parked?limit=2", "").Want(200).Has(`"id":"2"`, "sha256:").
			Lacks(`"id":"3"`, "secret")
		for _, vague := range []string{
			`{}`, `{"all": false}`, `{"key": ""}`, `{"all": true, "key": "a"}`, `{"id": 1, "key": "a"}`,
			`{"id": 1, "waiting": true}`,
		} {
			w.API("root", "POST queues/orders/drop", vague).Want(400)
		}
		w.API("root", "POST queues/orders/retry", `{"id": 9}`).Want(404)
		w.API("root", "POST queues/orders/retry", `{"id": 1, "reason": "fixed"}`).Want(200).Has(`"requests":1`)
		time.Sleep(time.Second)
		w.API("root", "POST queues/orders/drop", `{"all": true}`).Want(200).Has(`"requests":2`)
		wantAuditLog(w, "root queue orders drop 2 parked", "root queue orders 1 retry 1 parked fixed")

		l.Lock()
		l.failure = errors.New("the store is unavailable")
		l.Unlock()
		w.API("guest", "GET queues", "").Want(200).Has("incomplete")
		w.API("root", "POST queues/orders/drop", `{"all": true}`).Want(503).Has("unavailable")
		w.Get("/metrics").Has(`edge_queue_up{queue="orders"} 0`, "edge_queue_enqueued_total{").
			Lacks("edge_queue_depth{")
	})
}

package queue_test

import (
	"bytes"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/edge/edge/internal/queue"
	"github.com/edge/edge/internal/testkit/redistest"
)

func TestABacklogOfLargeRequestsPassesRedisInTurns(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "client-output-buffer-limit normal 6mb 0 0", "client-output-buffer-limit pubsub 1mb 0 0")
	store := opener(t, server.URL())("large")
	go store.Listen(t.Context(), func(queue.Ticket) {})
	body := bytes.Repeat([]byte("x"), 900_000)
	tickets := make([]queue.Ticket, 24)
	atOnce := func(what string, do func(i int) (bool, error)) {
		var all sync.WaitGroup
		for i := range tickets {
			all.Go(func() {
				if ok, err := do(i); !ok || err != nil {
					t.Errorf("%s %d failed: %v", what, i, err)
				}
			})
		}
		all.Wait()
	}
	atOnce("put", func(i int) (bool, error) {
		admission, err := store.Put(queue.Entry{Key: strconv.Itoa(i), Request: body, Receipt: []byte("stock")}, roomy)
		tickets[i] = admission.Ticket
		return true, err
	})
	must(store.Lead(leader))
	server.Command("persist", "edge:1:queue:{large}:leader")
	atOnce("take", func(i int) (bool, error) {
		taken, err := store.Take(leader, tickets[i])
		return taken != nil && bytes.Equal(taken.Request, body) && !taken.InDoubt, err
	})
	atOnce("move", func(i int) (bool, error) {
		moved, err := store.Move(tickets[i:i+1], queue.Transition{State: queue.Done, Note: body, Keep: time.Hour})
		return moved == 1, err
	})
	atOnce("status", func(i int) (bool, error) {
		status, err := store.Status(tickets[i])
		return bytes.Equal(status.Answer, body), err
	})
}

package queue

import (
	"cmp"
	"context"
	"slices"

	"github.com/edge/edge/internal/modapi/registry"
)

// operatorBatch is how many requests one change moves.
const operatorBatch = 256

// Status returns what the zone holds, and what this node has done.
func (z *Zone) Status() (registry.QueueStatus, error) {
	s, err := z.Store.Summary()
	status := registry.QueueStatus{
		Depth: s.Waiting, Keys: s.Keys, Parked: s.Parked, InFlight: int(z.inFlight.Load()),
		QueueCounts: registry.QueueCounts{
			Enqueued: z.Enqueued.Value(), Refused: z.Refused.Value(), Delivered: z.Delivered.Value(),
			Retried: z.Retried.Value(),
		},
	}
	if s.Waiting > 0 {
		status.Age = max(z.Config.Clock().Now().Sub(s.Oldest), 0)
	}
	return status, err
}

// Parked implements [registry.Queue].
func (z *Zone) Parked(_ context.Context, n int) ([]registry.ParkedRequest, error) {
	entries, err := z.Store.DeadLetters(0, n)
	all := make([]registry.ParkedRequest, len(entries))
	for i, e := range entries {
		why := decodeDeadLetterCause(e.Note)
		all[i] = registry.ParkedRequest{
			ID: e.Ticket.ID(), Key: e.Key, Method: why.method, Path: why.path, Enqueued: e.Enqueued, Tries: why.tries,
			Cause: why.cause,
		}
	}
	return all, err
}

// Retry implements [registry.Queue].
func (z *Zone) Retry(ctx context.Context, which registry.Selection) (int, error) {
	return z.moveDeadLetters(ctx, which, Waiting)
}

// Drop implements [registry.Queue].
func (z *Zone) Drop(ctx context.Context, which registry.Selection) (int, error) {
	if which.Waiting {
		return z.dropWaiting(ctx, which.Key)
	}
	return z.moveDeadLetters(ctx, which, Dropped)
}

// moveDeadLetters chooses before it moves, since a request that is retried may be parked again at once.
func (z *Zone) moveDeadLetters(ctx context.Context, which registry.Selection, to State) (moved int, err error) {
	var chosen []Ticket
	for skip, more := 0, true; more; skip += operatorBatch {
		entries, err := z.Store.DeadLetters(skip, operatorBatch)
		err = cmp.Or(err, ctx.Err())
		if err != nil {
			return 0, err
		}
		for _, e := range entries {
			if (which.Key == "" || which.Key == e.Key) && (which.ID == "" || which.ID == e.Ticket.ID()) {
				chosen = append(chosen, e.Ticket)
			}
		}
		more = len(entries) == operatorBatch
	}
	for batch := range slices.Chunk(chosen, operatorBatch) {
		n, err := z.move(batch, Transition{State: to})
		moved += n
		if err != nil || ctx.Err() != nil {
			return moved, cmp.Or(err, ctx.Err())
		}
	}
	return moved, nil
}

// dropWaiting drops no more than were waiting when it began, so that it ends while others arrive.
func (z *Zone) dropWaiting(ctx context.Context, key string) (dropped int, err error) {
	before, err := z.Store.Summary()
	keys := operatorBatch
	if key != "" {
		keys = 1
	}
	// The first of each line may be in delivery, and stay.
	for from, stuck := key, 0; err == nil && int64(dropped) < before.Waiting; {
		var lines []Line
		lines, err = z.Store.Heads(from, keys, stuck+operatorBatch)
		if len(lines) == 0 || key != "" && lines[0].Key != key {
			break
		}
		batch, next := batchOf(lines, stuck+operatorBatch)
		var n int
		n, err = z.move(batch, Transition{State: Dropped})
		dropped += n
		from = next
		err = cmp.Or(err, ctx.Err())
		if n == 0 {
			stuck += operatorBatch
		}
	}
	return dropped, err
}

// batchOf takes whole lines until it has n tickets, and says at which key to go on.
func batchOf(lines []Line, n int) (batch []Ticket, next string) {
	for _, line := range lines {
		batch = append(batch, line.Tickets...)
		if len(line.Tickets) == n {
			return batch, line.Key
		}
		next = line.Key + "\x00"
		if len(batch) >= n {
			break
		}
	}
	return batch, next
}

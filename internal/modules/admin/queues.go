package admin

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/edge/edge/internal/api"
	"github.com/edge/edge/internal/board"
	"github.com/edge/edge/internal/control"
	"github.com/edge/edge/internal/users"
	"github.com/edge/edge/internal/watch"
)

const mostParkedShown = 1000

func queueSection(n *node) []route {
	n.board.Subscribe(control.QueueKind, func(orders []board.Override) {
		for _, q := range n.watch.Queues {
			q.Pause(pauseOf(orders, q.Name) != nil)
		}
	})
	return []route{
		reading("/queues", "Lists the request queues.", func(c *call) api.Queues { return c.listQueues(c.watch.Queues...) }),
		writing(http.MethodPut, "/queues/{name}", users.Admin, "Pauses a queue's deliveries on every node, or resumes them.", setQueue),
		fetching("/queues/{name}/parked", "Lists the requests that wait for an operator.", listParked).counting("limit", 100, mostParkedShown),
		writing(http.MethodPost, "/queues/{name}/retry", users.Admin, "Puts parked requests back in line.", func(c *call, in api.Pick) (api.Picked, error) {
			return c.handlePick(api.Drop{Pick: in}, "retry", control.Queue.Retry)
		}),
		writing(http.MethodPost, "/queues/{name}/drop", users.Admin, "Ends requests undelivered.", func(c *call, in api.Drop) (api.Picked, error) {
			return c.handlePick(in, "drop", control.Queue.Drop)
		}),
	}
}

// pauseOf returns nil unless one of the orders pauses the queue or room of that name.
func pauseOf(orders []board.Override, name string) *api.OverrideValue {
	if at := slices.IndexFunc(orders, func(o board.Override) bool { return o.Name == name && o.Value == api.Paused }); at >= 0 {
		return shown(orders[at])
	}
	return nil
}

func stateUnder(pause *api.OverrideValue) string {
	if pause != nil {
		return api.Paused
	}
	return api.Running
}

func (c *call) pauseOrder(subject board.Subject, state string, terms api.Terms) (board.Override, error) {
	switch {
	case state != api.Paused && state != api.Running:
		return board.Override{}, refuse(http.StatusBadRequest, "invalid state %.40q, it must be paused or running", state)
	case state == api.Running && terms.For != "":
		return board.Override{}, refuse(http.StatusBadRequest, `"for" does not go with running, which has no end`)
	}
	return c.order(subject, state, terms)
}

func (c *call) listQueues(queues ...*watch.Queue) api.Queues {
	list, orders := api.Queues{Queues: []api.Queue{}}, c.board.Overrides(control.QueueKind)
	for _, q := range queues {
		status, err := q.Status(c.Context())
		if err != nil {
			list.Warnings = append(list.Warnings, fmt.Sprintf("the figures of queue %q are incomplete: %v", q.Name, err))
		}
		pause := pauseOf(orders, q.Name)
		list.Queues = append(list.Queues, api.Queue{
			Name: q.Name, State: stateUnder(pause), Order: pause, QueueStatus: status, AgeSeconds: status.Age.Seconds(), Rates: q.Rates(),
		})
	}
	return list
}

func setQueue(c *call, in api.SetQueue) (list api.Queues, err error) {
	q := c.watch.Queue(c.name)
	if q == nil {
		return list, unknown("queue", c.name)
	}
	o, err := c.pauseOrder(board.Subject{Kind: control.QueueKind, Name: q.Name}, in.State, in.Terms)
	if err != nil {
		return list, err
	}
	caveats, err := c.issue(o)
	list = c.listQueues(q)
	list.Warnings = append(caveats.Warnings, list.Warnings...)
	return list, err
}

// queueKeys returns what shows the keys of q.
func (c *call) queueKeys(q *watch.Queue) func(key string) string {
	status, _ := q.Status(c.Context())
	return func(key string) string { return conceal(status.Key, key) }
}

func listParked(c *call) (list api.Parked, err error) {
	q := c.watch.Queue(c.name)
	if q == nil {
		return list, unknown("queue", c.name)
	}
	parked, err := q.Parked(c.Context(), c.count)
	if err != nil {
		return list, refuse(http.StatusServiceUnavailable, "queue %q: %v", q.Name, err)
	}
	show := c.queueKeys(q)
	list.Parked = make([]control.ParkedRequest, len(parked))
	for i, p := range parked {
		p.Key, p.Enqueued = show(p.Key), p.Enqueued.UTC()
		list.Parked[i] = p
	}
	return list, nil
}

func checkPick(in api.Drop) error {
	switch {
	case in.All == (in.ID != "" || in.Key != "") || in.ID != "" && in.Key != "":
		return refuse(http.StatusBadRequest, `expected one of "id", "key" and "all"`)
	case in.Waiting && in.ID != "":
		return refuse(http.StatusBadRequest, `"waiting" does not go with "id", which only parked requests have`)
	case len(in.ID)+len(in.Key) > longestKey:
		return refuse(http.StatusBadRequest, "the key or id is longer than %d bytes", longestKey)
	}
	return checkReason(in.Reason)
}

// handlePick acts on this node alone: without a store, the others hold requests that the operator has not seen.
func (c *call) handlePick(in api.Drop, deed string, act func(control.Queue, context.Context, control.Selection) (int, error)) (picked api.Picked, err error) {
	q := c.watch.Queue(c.name)
	if q == nil {
		return picked, unknown("queue", c.name)
	}
	if err := checkPick(in); err != nil {
		return picked, err
	}
	// Once begun it is finished, even if the client gives up waiting.
	picked.Requests, err = act(q.Queue, context.WithoutCancel(c.Context()), control.Selection{ID: string(in.ID), Key: string(in.Key), Waiting: in.Waiting})
	if err == nil && picked.Requests == 0 && in.ID != "" {
		return picked, unknown("parked request", string(in.ID))
	}
	which := "parked"
	if in.Waiting {
		which = "waiting"
	}
	if deed = fmt.Sprintf("%s %d %s", deed, picked.Requests, which); err != nil {
		deed += ", and failed"
	}
	subject := board.Subject{Kind: control.QueueKind, Name: q.Name, Key: cmp.Or(string(in.ID), c.queueKeys(q)(string(in.Key)))}
	if c.record(subject, deed, in.Reason); err != nil {
		return picked, refuse(http.StatusServiceUnavailable, "it stopped after %d requests: %v", picked.Requests, err)
	}
	return picked, nil
}

package admin

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/internal/ops/api"
	"github.com/edge/edge/internal/ops/overrides"
	"github.com/edge/edge/internal/ops/stats"
	"github.com/edge/edge/internal/ops/users"
)

const maxDeadLettersShown = 1000

func queueSection(n *node) []route {
	n.overrides.Subscribe(registry.QueueKind, func(active []overrides.Override) {
		for _, q := range n.stats.Queues {
			q.Pause(pauseOf(active, q.Name) != nil)
		}
	})
	return []route{
		getRoute("/queues", "Lists the request queues.", func(c *call) api.Queues {
			return c.listQueues(c.stats.Queues...)
		}),
		writeRoute(http.MethodPut, "/queues/{name}", users.Admin,
			"Pauses a queue's deliveries on every node, or resumes them.", setQueue),
		fallibleGetRoute("/queues/{name}/parked", "Lists the requests that wait for an operator.", listDeadLetters).
			withCount("limit", 100, maxDeadLettersShown),
		writeRoute(http.MethodPost, "/queues/{name}/retry", users.Admin, "Puts parked requests back in line.",
			func(c *call, in api.Pick) (api.Picked, error) {
				return c.handleSelection(api.Drop{Pick: in}, "retry", registry.Queue.Retry)
			}),
		writeRoute(http.MethodPost, "/queues/{name}/drop", users.Admin, "Ends requests undelivered.",
			func(c *call, in api.Drop) (api.Picked, error) {
				return c.handleSelection(in, "drop", registry.Queue.Drop)
			}),
	}
}

// pauseOf returns nil unless one of the overrides pauses the queue or room of that name.
func pauseOf(active []overrides.Override, name string) *api.OverrideValue {
	at := slices.IndexFunc(active, func(o overrides.Override) bool { return o.Name == name && o.Value == api.Paused })
	if at >= 0 {
		return showOverride(active[at])
	}
	return nil
}

func stateWithOverrides(pause *api.OverrideValue) string {
	if pause != nil {
		return api.Paused
	}
	return api.Running
}

func (c *call) pauseOverride(subject overrides.Subject, state string, terms api.Terms) (overrides.Override, error) {
	switch {
	case state != api.Paused && state != api.Running:
		return overrides.Override{},
			refuse(http.StatusBadRequest, "invalid state %.40q, it must be paused or running", state)
	case state == api.Running && terms.For != "":
		return overrides.Override{}, refuse(http.StatusBadRequest, `"for" does not go with running, which has no end`)
	}
	return c.newOverride(subject, state, terms)
}

func (c *call) listQueues(queues ...*stats.Queue) api.Queues {
	list := api.Queues{Queues: []api.Queue{}}
	active := c.overrides.Overrides(registry.QueueKind)
	for _, q := range queues {
		status, err := q.Status(c.request.Context())
		if err != nil {
			list.Warnings = append(list.Warnings,
				fmt.Sprintf("the figures of queue %q are incomplete: %v", q.Name, err))
		}
		pause := pauseOf(active, q.Name)
		list.Queues = append(list.Queues, api.Queue{
			Name: q.Name, State: stateWithOverrides(pause), Order: pause, QueueStatus: status,
			AgeSeconds: status.Age.Seconds(), Rates: q.Rates(),
		})
	}
	return list
}

func setQueue(c *call, in api.SetQueue) (list api.Queues, err error) {
	q := c.stats.Queue(c.name)
	if q == nil {
		return list, unknown("queue", c.name)
	}
	o, err := c.pauseOverride(overrides.Subject{Kind: registry.QueueKind, Name: q.Name}, in.State, in.Terms)
	if err != nil {
		return list, err
	}
	caveats, err := c.apply(o)
	list = c.listQueues(q)
	list.Warnings = append(caveats.Warnings, list.Warnings...)
	return list, err
}

func listDeadLetters(c *call) (list api.Parked, err error) {
	q := c.stats.Queue(c.name)
	if q == nil {
		return list, unknown("queue", c.name)
	}
	parked, err := q.Parked(c.request.Context(), c.count)
	if err != nil {
		return list, refuse(http.StatusServiceUnavailable, "queue %q: %v", q.Name, err)
	}
	list.Parked = make([]registry.ParkedRequest, len(parked))
	for i, p := range parked {
		p.Key = showQueueKey(q, p.Key)
		p.Enqueued = p.Enqueued.UTC()
		list.Parked[i] = p
	}
	return list, nil
}

func checkSelection(in api.Drop) error {
	switch {
	case in.All == (in.ID != "" || in.Key != "") || in.ID != "" && in.Key != "":
		return refuse(http.StatusBadRequest, `expected one of "id", "key" and "all"`)
	case in.Waiting && in.ID != "":
		return refuse(http.StatusBadRequest, `"waiting" does not go with "id", which only parked requests have`)
	case len(in.ID)+len(in.Key) > maxKeyLength:
		return refuse(http.StatusBadRequest, "the key or id is longer than %d bytes", maxKeyLength)
	}
	return checkReason(in.Reason)
}

// handleSelection acts on this node alone: without a store, the others hold requests that the operator has not seen.
func (c *call) handleSelection(
	in api.Drop, action string, act func(registry.Queue, context.Context, registry.Selection) (int, error),
) (selected api.Picked, err error) {
	q := c.stats.Queue(c.name)
	if q == nil {
		return selected, unknown("queue", c.name)
	}
	if err := checkSelection(in); err != nil {
		return selected, err
	}
	key, err := findQueueKey(c.request.Context(), q, string(in.Key), in.Waiting)
	if err != nil {
		return selected, refuse(http.StatusServiceUnavailable, "queue %q: %v", q.Name, err)
	}
	name := string(in.Key)
	if q.HidesKey(name) {
		name = digest(name)
	}
	// Once begun it is finished, even if the client gives up waiting.
	selected.Requests, err = act(q.Queue, context.WithoutCancel(c.request.Context()), registry.Selection{
		ID: string(in.ID), Key: key, Waiting: in.Waiting,
	})
	if err == nil && selected.Requests == 0 && in.ID != "" {
		return selected, unknown("parked request", string(in.ID))
	}
	which := "parked"
	if in.Waiting {
		which = "waiting"
	}
	action = fmt.Sprintf("%s %d %s", action, selected.Requests, which)
	if err != nil {
		action += ", and failed"
	}
	subject := overrides.Subject{
		Kind: registry.QueueKind, Name: q.Name, Key: cmp.Or(string(in.ID), name),
	}
	c.record(subject, action, in.Reason)
	if err != nil {
		return selected,
			refuse(http.StatusServiceUnavailable, "it stopped after %d requests: %v", selected.Requests, err)
	}
	return selected, nil
}

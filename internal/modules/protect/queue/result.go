package queue

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/edge/edge/internal/queue"
	"github.com/edge/edge/plugin"
)

// maxWait keeps within the idle timeouts of common load balancers.
const maxWait = time.Minute

func (e *entry) serveResult(r plugin.Request) plugin.Outcome {
	z := e.zone
	query, _ := url.ParseQuery(string(r.Args()))
	ticket, ok := queue.ParseTicket(query.Get("ticket"))
	if !ok {
		return unknownTicket(r)
	}
	ctx := context.Background()
	timeout := time.Duration(0)
	if query.Get("wait") != "" {
		var err error
		timeout, err = plugin.ParseDuration(query.Get("wait"))
		if err != nil {
			r.Logf(plugin.Info, "?wait=: %v", err)
			return plugin.Status(http.StatusBadRequest)
		}
		ctx = r.Context()
	}
	status, err := z.Await(ctx, ticket, min(timeout, maxWait))
	switch {
	case err != nil:
		return z.storeFailed(r, err)
	case status.State == "":
		return unknownTicket(r)
	case status.State == queue.Dropped:
		return z.sendProgress(r, ticket, status, "", http.StatusGone)
	case status.State != queue.Done:
		return z.sendProgress(r, ticket, status, "?", http.StatusAccepted)
	}
	answer, err := queue.DecodeAnswer(status.Answer)
	if err != nil {
		return z.storeFailed(r, err)
	}
	if !e.ticketOnly && !z.mayRead(r, answer) {
		r.Logf(plugin.Info, "request %s of queue %q had other credentials than this one", ticket.ID(), z.Name)
		return z.sendProgress(r, ticket, status, "", http.StatusForbidden)
	}
	z.site(answer.Location).SetResponse(r, answer.Status, answer.Fields)
	mark(r, queue.Done)
	return r.Send(answer.Body)
}

func unknownTicket(r plugin.Request) plugin.Outcome {
	mark(r, "unknown")
	return plugin.Status(http.StatusNotFound)
}

// mark tells edge's 202 and 404 from the upstream's. Its filter runs after add_header and expires, so nothing makes an
// answer cacheable.
func mark(r plugin.Request, state queue.State) {
	r.Response().Header.Set("Edge-Queue", []byte(state))
	r.AddFilter(forbidCaching)
}

func forbidCaching(r plugin.Request) plugin.Outcome {
	r.Response().Header.Set("Cache-Control", []byte("no-store"))
	r.Response().Header.Del("Expires")
	return plugin.Next()
}

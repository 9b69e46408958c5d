package queue

import (
	"bytes"
	"context"
	_ "embed" // for the page
	"encoding/json"
	"html/template"
	"net/http"
	"net/url"
	"time"

	"github.com/edge/edge/internal/queue"
	"github.com/edge/edge/plugin"
)

// maxWait keeps within the idle timeouts of common load balancers.
const maxWait = time.Minute

func (z *zone) serveResult(r plugin.Request) plugin.Outcome {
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
		return z.sendProgress(r, ticket, status, "")
	case status.State != queue.Done:
		return z.sendProgress(r, ticket, status, "?")
	}
	answer, err := queue.DecodeAnswer(status.Answer)
	if err != nil {
		return z.storeFailed(r, err)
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

// progress is the answer about a request that has none of the upstream's yet.
type progress struct {
	Ticket   string      `json:"ticket"`
	Position int64       `json:"position"`
	State    queue.State `json:"state"`
	Result   string      `json:"result,omitempty"`
	Chinese  bool        `json:"-"`
}

//go:embed page.html
var pageText string

var page = template.Must(template.New("page").Parse(pageText))

// sendProgress takes the URL of queue_result: "" for none, and "?" for this request's own.
func (z *zone) sendProgress(r plugin.Request, ticket queue.Ticket, status queue.Status, result string) plugin.Outcome {
	p := progress{Ticket: ticket.String(), Position: status.Position, State: status.State}
	header := &r.Response().Header
	switch result {
	case "":
	case "?":
		p.Result = "?ticket=" + p.Ticket
	default:
		p.Result = result + "?ticket=" + p.Ticket
		header.Set("Location", []byte(p.Result))
	}
	mark(r, p.State)
	if p.State == queue.Dropped {
		r.SetStatus(http.StatusGone)
	} else {
		r.SetStatus(http.StatusAccepted)
	}
	if !bytes.Contains(r.Header().Get("Accept"), []byte("text/html")) {
		body, _ := json.Marshal(p) // texts and a number
		header.Set("Content-Type", []byte("application/json"))
		return r.Send(append(body, '\n'))
	}
	p.Chinese = bytes.HasPrefix(r.Header().Get("Accept-Language"), []byte("zh"))
	var body bytes.Buffer
	if err := page.Execute(&body, p); err != nil {
		r.Logf(plugin.Alert, "the page of queue %q: %v", z.Name, err)
	}
	header.Set("Content-Type", []byte("text/html; charset=utf-8"))
	return r.Send(body.Bytes())
}

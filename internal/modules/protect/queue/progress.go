package queue

import (
	"bytes"
	_ "embed" // for the page
	"encoding/json"
	"html/template"
	"net/http"

	"github.com/edge/edge/internal/queue"
	"github.com/edge/edge/plugin"
)

// progress is the answer about a request that has none of the upstream's yet.
type progress struct {
	Ticket   string      `json:"ticket"`
	Position int64       `json:"position"`
	State    queue.State `json:"state"`
	Result   string      `json:"result,omitempty"`
	Detail   string      `json:"detail,omitempty"`
	Chinese  bool        `json:"-"`
}

//go:embed page.html
var pageText string

var page = template.Must(template.New("page").Parse(pageText))

// sendTicket answers an order that is queued. A form is redirected, so that a reload does not send it again.
func (o *order) sendTicket(r plugin.Request, ticket queue.Ticket, status queue.Status) plugin.Outcome {
	z := o.zone
	if status.State == queue.Dropped {
		return z.sendProgress(r, ticket, status, "", http.StatusGone)
	}
	result := z.sites[r.Block()].result
	if result != "" {
		z.giveProof(r, o.owner)
	}
	if result != "" && isForm(r) {
		return z.sendProgress(r, ticket, status, result, http.StatusSeeOther)
	}
	return z.sendProgress(r, ticket, status, result, http.StatusAccepted)
}

// sendProblem refuses a request in the form of RFC 9457.
func sendProblem(r plugin.Request, status int, detail string) plugin.Outcome {
	body, _ := json.Marshal(map[string]any{"status": status, "title": http.StatusText(status), "detail": detail})
	r.SetStatus(status)
	r.Response().Header.Set("Content-Type", []byte("application/problem+json"))
	return r.Send(append(body, '\n'))
}

// sendProgress takes the URL of queue_result: "" for none, and "?" for this request's own.
func (z *zone) sendProgress(
	r plugin.Request, ticket queue.Ticket, status queue.Status, result string, code int,
) plugin.Outcome {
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
	if code == http.StatusForbidden {
		p.Detail = "The answer needs the cookies or credentials that the order was sent with."
	}
	mark(r, p.State)
	r.SetStatus(code)
	if !acceptsHTML(r) {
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

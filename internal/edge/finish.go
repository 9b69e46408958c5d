package edge

import (
	"net/http"
	"slices"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

func (r *request) OnFinish(f modapi.Finisher) { r.finishers = append(r.finishers, f) }

func (r *request) OnFinishFirst(f modapi.Finisher) { r.finishers = slices.Insert(r.finishers, 0, f) }

// finish is the one hook that every request and subrequest reaches, when its result is final. Stock is
// settled from here.
//
// That is just before the header of the response goes: a client that has its answer must find the effect, and
// a long download must not keep a claim open. It is reached again after any other ending, and as the request
// is released, for what has been added since. Each finisher leaves the list before it runs, and so runs once.
func (r *request) finish() {
	for len(r.finishers) > 0 {
		f := r.finishers[0]
		r.finishers = slices.Delete(r.finishers, 0, 1)
		r.runFinisher(f)
	}
}

func (r *request) runFinisher(f modapi.Finisher) {
	defer r.logPanic()
	f.Finish()
}

// noteAnswer records how the present location has ended, the first time that it is called there.
// What follows in the same location is only the page for that.
func (r *request) noteAnswer(o plugin.Outcome) {
	record := &r.record
	if r.answered {
		return
	}
	r.answered = true
	if record.Proxied || o.Reason != "" && !o.Sent {
		return
	}
	record.Answers = append(record.Answers, modapi.Answer{
		Redirects: r.Redirects(),
		Status:    o.Status,
		Declined:  modapi.Declines(o.Status, &r.response.Header),
		AfterStop: record.Stopped.Reason != "",
		ForPage:   record.ErrorPage || r.hadErrorPage && r.at.chain.content == nil,
	})
}

// isPage reports whether a request that error_page sends to another URI can only be fetching a page. If it
// may still be an order on another way, as with "error_page 502 = /backup$request_uri", its calls count.
func (r *request) isPage(status int) bool {
	attempts := r.record.Attempts
	fromUpstream := len(attempts) > 0 && attempts[len(attempts)-1].Status == status
	if modapi.IsRead(r) {
		return fromUpstream && status < http.StatusInternalServerError && r.errorStatus == status
	}
	// A write has become a GET, and has lost its body.
	return fromUpstream || r.record.Stopped.Reason != "" || r.errorStatus >= http.StatusBadRequest
}

package queue

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

// delivery is the goroutine that sends one request, and records what came of it.
type delivery struct {
	*term
	zone     *Zone
	key      string
	admitted func()
}

// attemptResult is what came of an attempt. The zero value is an attempt that was not made.
type attemptResult struct {
	answered    bool          // the request has its result
	unexplained bool          // it has failed all its tries, and nothing shows whose fault that is
	refused     time.Duration // by a guard
}

// run returns how long a guard that refused the call asks to wait.
func (d delivery) run(ticket Ticket) (refused time.Duration) {
	refused = maxBackoff + 1 // after a panic
	modapi.Recover(d.zone.Config, func() {
		outcome := d.attempt(ticket)
		refused = outcome.refused
		if outcome.unexplained && d.probeNext() {
			d.poison.markPoison(ticket)
			d.attempt(ticket)
		}
	})
	// A long wait may be for this request's own key in a limit, and must not hold up the others.
	if refused > maxBackoff {
		d.poison.delayUntil(ticket, d.clock.Now().Add(min(refused, time.Minute)))
	}
	return refused
}

// probeNext tries a request from further back in the line, and reports whether it was answered. On a quiet
// upstream a poison request would otherwise pass for an outage, and block its key for good.
func (d delivery) probeNext() bool {
	const furthest = 64
	lines, _ := d.zone.Store.Heads(d.key, 1, d.zone.Parallel+furthest)
	if len(lines) == 0 || lines[0].Key != d.key {
		return false
	}
	// The nearest that has tries left, so that none with tries left is overtaken.
	for _, next := range lines[0].Tickets[min(d.zone.Parallel, len(lines[0].Tickets)):] {
		if d.poison.failures(next) < d.zone.Tries && d.busy.add(next) {
			defer d.busy.remove(next)
			return d.attempt(next).answered
		}
	}
	return false
}

// attempt makes one call, and records the result, a dead letter, or a failure that will be retried.
func (d delivery) attempt(ticket Ticket) (outcome attemptResult) {
	z := d.zone
	moved := false
	record, release, err := z.Store.Take(d.leader, ticket)
	z.logError("reading a request", err)
	if err != nil {
		d.poison.delayUntil(ticket, d.clock.Now().Add(retryPause))
	}
	if record == nil {
		return outcome
	}
	defer func() { release(moved) }()
	request, err := decodeRequest(record)
	if err != nil {
		moved = d.deadLetter(ticket, request, err.Error(), 0)
		return outcome
	}

	began := d.poison.begin(ticket, z.Sender.Answered())
	attempt := d.send(request)
	switch status := attempt.Status; {
	case attempt.Refused > 0:
		outcome.refused = attempt.Refused
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		moved = d.deadLetter(ticket, request, strconv.Itoa(status), d.poison.failures(ticket)+1)
	case status == 0, status == http.StatusTooManyRequests, status >= http.StatusInternalServerError:
		failures, blamed := d.poison.fail(ticket, began, attempt, z.Sender.Answered(), d.clock.Now())
		if blamed >= z.Tries {
			moved = d.deadLetter(ticket, request, cmp.Or(attempt.Cause, strconv.Itoa(status)), failures)
		} else {
			z.Retried.Inc()
			outcome.unexplained = failures >= z.Tries && isOwnFault(status)
		}
	default:
		d.poison.succeed(began)
		// A shop says 409 to a repeat of a call that it is still working on, or has completed.
		mayBePlaced := status == http.StatusConflict && (request.Unanswered || d.poison.get(ticket).unanswered)
		result := Transition{State: Done, Note: attempt.encode(), Sold: status < http.StatusBadRequest || mayBePlaced}
		moved = d.record(ticket, result)
		outcome.answered = true
		if moved {
			z.Delivered.Inc()
		}
	}
	return outcome
}

// send gives up waiting for the guards when the term ends or the configuration retires.
func (d delivery) send(request Request) Attempt {
	ctx, cancel := context.WithCancel(d.ctx)
	defer cancel()
	defer context.AfterFunc(d.zone.configContext, cancel)()
	if ctx.Err() != nil {
		return Attempt{Refused: time.Millisecond}
	}
	return d.zone.Sender.Send(ctx, request, d.admitted)
}

func (d delivery) deadLetter(ticket Ticket, request Request, cause string, tries int) bool {
	method, target := request.Line()
	path, _, _ := bytes.Cut(target, []byte("?"))
	parked := d.record(ticket, Transition{
		State: Parked, Note: deadLetterCause{method, string(path), cause, tries}.encode(),
	})
	if parked {
		d.zone.Config.Logf(plugin.Error, "queue %q parks request %s, %s %q, after try %d: %s",
			d.zone.Name, ticket.ID(), method, path, tries, cause)
	}
	return parked
}

// record retries while the term lasts, because a result that is lost means another call.
func (d delivery) record(ticket Ticket, result Transition) bool {
	d.admitted()
	for {
		_, err := d.zone.move([]Ticket{ticket}, result)
		if err == nil {
			d.poison.forget(ticket)
			return true
		}
		d.zone.logError("recording a result", err)
		if !plugin.Sleep(d.ctx, d.clock, retryPause) || !d.zone.current() { // a reload may have brought another store
			return false
		}
	}
}

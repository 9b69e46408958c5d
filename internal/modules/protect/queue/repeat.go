package queue

import (
	"bytes"
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/queue"
	"github.com/edge/edge/plugin"
)

const (
	// repeatWait is how long a repeat waits for the answer to a call that is under way.
	repeatWait = 20 * time.Second
	repeatPoll = 100 * time.Millisecond
)

// repeatCheck is the zone that knows the repeats of a block's requests.
type repeatCheck struct {
	zone     *zone
	enqueues bool
}

// run answers a repeat. Any other request gets its key now, so that a direct call has it too.
func (p *repeatCheck) run(r plugin.Request) plugin.Outcome {
	if z := requestStates.Get(r).divertedTo(r); z != nil {
		return z.checkRepeat(r, true)
	}
	if p.zone == nil || !p.zone.hasQueue() && (!isWrite(r) || r.Header().Get(keyField) == nil) {
		return plugin.Next()
	}
	// A page or a subrequest may bear an order's key and be no order, and a script may make the call that is one.
	return p.zone.checkRepeat(r, p.enqueues || isWrite(r) && modapi.TraitsOf(r.Block()).Proxies)
}

func isWrite(r plugin.Request) bool { return !modapi.IsRead(r) && !r.IsSubrequest() }

// checkRepeat looks for an earlier request of r's identity. Only a request that is surely an order takes turns with
// its repeats, or is refused for its key.
func (z *zone) checkRepeat(r plugin.Request, isOrder bool) plugin.Outcome {
	v := requestStates.Get(r)
	if v.order != nil && (v.order.zone == z || !z.hasQueue()) || modapi.OnlyAsks(r.Method()) {
		return plugin.Next()
	}
	o, outcome := z.newOrder(r, isOrder || isWrite(r))
	if o == nil {
		return outcome
	}
	if v.direct == nil {
		v.endTurn() // in another zone
	}
	v.order = o
	if o.identity == nil || v.direct != nil {
		return plugin.Next() // Put looks again
	}
	wait, stop := z.repeatDeadline(r)
	defer stop()
	if isOrder {
		v.unlock = z.directState.turns.take(o.identity, wait)
		if v.unlock == nil {
			return underWay(r)
		}
	}
	outcome = o.findEarlier(r, isOrder, wait)
	if !outcome.IsNext() {
		v.endTurn()
	}
	return outcome
}

// repeatDeadline returns the context of a repeat's waits. Most requests never wait, so it is made when first asked for.
func (z *zone) repeatDeadline(r plugin.Request) (wait func() context.Context, stop func()) {
	cleanUp := func() {}
	wait = sync.OnceValue(func() context.Context {
		ctx, cancel := context.WithCancel(r.Context())
		stopTimer := z.Config.Clock().AfterFunc(repeatWait, cancel)
		cleanUp = func() {
			stopTimer()
			cancel()
		}
		return ctx
	})
	return wait, func() { cleanUp() }
}

// findEarlier returns Next if the order is new, or is to be sent again. If the store fails, it counts as new: the
// upstream may still be well, and then has the key to go by.
func (o *order) findEarlier(r plugin.Request, isOrder bool, wait func() context.Context) plugin.Outcome {
	clock := o.zone.Config.Clock()
	var seen []byte
	var seenSince time.Time
	for {
		earlier := o.find()
		if earlier.Ticket != (queue.Ticket{}) {
			if !isOrder && !o.matches(earlier.Fingerprint) {
				return plugin.Next()
			}
			return o.answerQueued(r, earlier.Ticket, earlier.Fingerprint)
		}
		direct, err := queue.DecodeDirect(earlier.Direct)
		switch {
		case err != nil, !isOrder && !o.matches(direct.Fingerprint):
			return plugin.Next()
		case !o.matches(direct.Fingerprint):
			return keyReused(r)
		case direct.Answer.Status != 0:
			return o.replay(r, direct.Answer)
		}
		if !bytes.Equal(seen, earlier.Direct) {
			seen = earlier.Direct
			seenSince = clock.Now()
		}
		isOver := direct.Beat == 0 || clock.Now().Sub(seenSince) >= abandonedAfter
		if isOver && o.resume(r, earlier.Direct, direct) {
			return plugin.Next()
		}
		if !plugin.Sleep(wait(), clock, repeatPoll) {
			return underWay(r)
		}
	}
}

func (o *order) find() queue.Earlier {
	earlier, err := o.zone.Store.Find(o.identity)
	if err != nil || earlier.Ticket != (queue.Ticket{}) || earlier.Direct != nil || !o.zone.hasQueue() {
		return earlier
	}
	if len(o.key) == 0 || bytes.Equal(o.identity, o.unownedIdentity()) {
		return earlier
	}
	// Only 0.1.0 stored no fingerprint. With one, it is the order of a client that has no credentials.
	if old, _ := o.zone.Store.Find(o.unownedIdentity()); old.Fingerprint == nil {
		earlier.Ticket = old.Ticket
	}
	return earlier
}

func (o *order) matches(fingerprint []byte) bool {
	return fingerprint == nil || bytes.Equal(fingerprint, o.fingerprint)
}

// answerQueued gives a repeat the first request's ticket.
func (o *order) answerQueued(r plugin.Request, ticket queue.Ticket, fingerprint []byte) plugin.Outcome {
	if !o.matches(fingerprint) {
		return keyReused(r)
	}
	modapi.RecordOf(r).Repeated = true
	status, err := o.zone.Store.Status(ticket)
	if err != nil {
		return o.zone.storeFailed(r, err)
	}
	return o.sendTicket(r, ticket, status)
}

// replay gives a repeat the answer that the first request got directly.
func (o *order) replay(r plugin.Request, answer queue.Answer) plugin.Outcome {
	modapi.RecordOf(r).Repeated = true
	if !o.zone.mayRead(r, answer) {
		return keyReused(r)
	}
	r.SetStatus(answer.Status)
	for _, f := range answer.Fields {
		r.Response().Header.Del(string(f.Name))
	}
	for _, f := range answer.Fields {
		// Without credentials, the same key and request may be a stranger's, who must not get the first one's session.
		if len(answer.Owner) > 0 || o.browser != nil || !f.Is("Set-Cookie") {
			r.Response().Header.Append(f)
		}
	}
	mark(r, queue.Done)
	return r.Send(answer.Body)
}

func keyReused(r plugin.Request) plugin.Outcome {
	r.Logf(plugin.Info, "the Idempotency-Key has been used for another request")
	return sendProblem(r, http.StatusUnprocessableEntity, "This Idempotency-Key has been used for another request.")
}

func underWay(r plugin.Request) plugin.Outcome {
	r.Response().Header.Set("Retry-After", []byte("1"))
	return sendProblem(r, http.StatusConflict, "The same order is being placed. Send it again to get its answer.")
}

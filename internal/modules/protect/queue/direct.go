package queue

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/edge/edge/internal/limits/zones"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/queue"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

const (
	// beatInterval is how often a call shows that it is still under way. One that has not for abandonedAfter has died
	// with its node. Those who wait time that themselves, so the nodes' clocks need not agree.
	beatInterval   = time.Second
	abandonedAfter = 4 * time.Second
)

// directCall keeps the record of an order that goes straight to the upstream, so that its repeats find it.
//
// The stock in its Paid is not taken again by a repeat. So it is put there only once it has been taken, and is removed
// before it is given back.
type directCall struct {
	*order
	r       plugin.Request
	state   *requestState
	resumed bool          // an earlier call for the order is in doubt
	placed  bool          // the upstream may have the order, from this call or an earlier one; set by Finish
	answer  *queue.Answer // the head of a response that is worth repeating

	mu        sync.Mutex
	record    queue.Direct
	ended     bool
	stopBeats func() bool
}

func (o *order) newDirectCall(r plugin.Request, sentKey, paid []byte) *directCall {
	record := queue.Direct{Holder: rand.Text(), Beat: 1, Fingerprint: o.fingerprint, SentKey: sentKey, Paid: paid}
	return &directCall{order: o, r: r, state: requestStates.Get(r), record: record}
}

// beginDirect records an order that has its stock, and is about to be proxied.
func beginDirect(r plugin.Request) plugin.Outcome {
	v := requestStates.Get(r)
	o := v.order
	// A subrequest only inherits its key, and may be one of several alike.
	if o == nil || o.identity == nil || v.direct != nil || r.IsSubrequest() || !modapi.TraitsOf(r.Block()).Proxies ||
		modapi.RecordOf(r).ErrorPage {
		return plugin.Next()
	}
	paid := zones.PaidBy(r)
	// A form that takes no stock may well be meant twice, as one that adds to a cart is.
	if paid == nil && (len(o.key) == 0 || !isWrite(r)) || !o.zone.hasRoomForRecords() {
		v.endTurn()
		return plugin.Next()
	}
	if !o.zone.hasQueue() {
		paid = nil // nothing says that this shop knows a repeat by its key, so each call needs its own stock
	}
	wait, stop := o.zone.repeatDeadline(r)
	defer stop()
	for v.direct == nil {
		d := o.newDirectCall(r, v.sentKey, paid)
		begun, err := o.zone.Store.SwapDirect(o.identity, nil, d.record.Encode(), o.zone.Keep)
		if begun || errors.Is(err, queue.ErrInDoubt) {
			d.start()
		}
		if begun || err != nil { // a store that is away must not stop the checkout
			break
		}
		// Another node has had the same order meanwhile.
		if outcome := o.findEarlier(r, isWrite(r), wait); !outcome.IsNext() || !isWrite(r) {
			return outcome
		}
		if v.direct == nil && !plugin.Sleep(wait(), o.zone.Config.Clock(), repeatPoll) {
			return underWay(r)
		}
	}
	return plugin.Next()
}

// resume takes over an order that is in doubt, to send it again with the same key, and on the same stock.
func (o *order) resume(r plugin.Request, stored []byte, earlier queue.Direct) bool {
	d := o.newDirectCall(r, earlier.SentKey, earlier.Paid)
	d.resumed = true
	if taken, _ := o.zone.Store.SwapDirect(o.identity, stored, d.record.Encode(), o.zone.Keep); !taken {
		return false
	}
	if o.zone.hasQueue() {
		d.state.sentKey = earlier.SentKey
		r.Header().Set(keyField, earlier.SentKey)
	}
	modapi.RecordOf(r).PaidStock = earlier.Paid
	d.start()
	return true
}

func (d *directCall) start() {
	d.state.direct = d
	modapi.RecordOf(d.r).AnswerWanted = true
	modapi.RequestOf(d.r).SetFirstFilter(d.copyAnswer)
	modapi.RequestOf(d.r).OnFinishFirst(d)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stopBeats = d.zone.Config.Clock().AfterFunc(beatInterval, d.beat)
}

func (d *directCall) beat() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ended {
		return
	}
	d.record.Beat++
	d.save(d.zone.Keep)
	d.stopBeats = d.zone.Config.Clock().AfterFunc(beatInterval, d.beat)
}

// save fails if another call has taken the order over.
func (d *directCall) save(keep time.Duration) bool {
	saved, _ := d.zone.Store.SwapDirect(d.identity, d.record.Prefix(), d.record.Encode(), keep)
	return saved
}

// isAnswered reports whether the upstream has had its last word. To a repeat, 409 says that it is still at work.
func (d *directCall) isAnswered() bool {
	record := modapi.RecordOf(d.r)
	if record.Enqueued || record.Repeated {
		return false
	}
	for i := len(record.Attempts) - 1; i >= 0; i-- {
		if last := record.Attempts[i]; !last.ForPage {
			return queue.IsResult(last.Status) && (last.Status != http.StatusConflict || !d.resumed)
		}
	}
	return false
}

// Finish implements [modapi.Finisher]. It runs before the stock is settled.
func (d *directCall) Finish() {
	d.placed = d.resumed || zones.MayBePlaced(d.r)
	if d.answer == nil {
		d.end(nil)
		return
	}
	if !d.placed {
		d.giveUpStock()
	}
	if httpmsg.Bodyless(d.answer.Status) {
		d.end(d.answer)
	}
}

func (d *directCall) giveUpStock() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.record.Paid) > 0 {
		d.record.Paid = nil
		modapi.RecordOf(d.r).StockPledged = !d.save(d.zone.Keep)
	}
}

// end leaves the answer for the repeats, or the order in doubt, or no trace of one that reached nobody.
// A second call does nothing.
func (d *directCall) end(answer *queue.Answer) {
	defer d.state.endTurn()
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.stop() {
		return
	}
	d.record.Beat = 0
	switch {
	case answer != nil:
		d.record.Answer = *answer
		d.saveAnswer()
	case d.placed:
		d.zone.countRecord(len(d.record.Encode()), d.zone.Keep)
		d.save(d.zone.Keep)
	default:
		deleted, _ := d.zone.Store.SwapDirect(d.identity, d.record.Prefix(), nil, 0)
		if len(d.record.Paid) > 0 && !deleted {
			modapi.RecordOf(d.r).StockPledged = true
		}
	}
}

// saveAnswer leaves a copy for the client's new session, if the answer renews that.
func (d *directCall) saveAnswer() {
	keep := min(cmp.Or(d.repeatWindow, d.zone.Keep), d.zone.Keep)
	record := d.record.Encode()
	d.zone.countRecord(len(record), keep)
	d.save(keep)
	if renewed := d.identityFor(d.shown.after(d.zone.renewedBy(d.record.Answer))); !bytes.Equal(renewed, d.identity) {
		d.zone.countRecord(len(record), keep)
		_, _ = d.zone.Store.SwapDirect(renewed, nil, record, keep) // else the repeat passes for a new order
	}
}

// endWithLongAnswer leaves an answer without its body. Without a queue, the upstream is left to give it again.
func (d *directCall) endWithLongAnswer() {
	d.answer.Body = nil
	if d.zone.hasQueue() {
		d.end(d.answer)
	} else {
		d.end(nil)
	}
}

// handOver is for an order that is now queued. The queue has deleted the record.
func (d *directCall) handOver() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stop()
}

// stop reports whether the call was still under way.
func (d *directCall) stop() bool {
	running := !d.ended
	d.ended = true
	d.stopBeats()
	return running
}

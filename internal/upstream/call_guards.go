package upstream

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/edge/edge/internal/base/priority"
	"github.com/edge/edge/internal/guard"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// ErrTooSlow is a cause for ending a caller's context that makes the aborted call count as timed out.
var ErrTooSlow = errors.New("the upstream is too slow")

// guardState is what a call holds of its guards.
type guardState struct {
	admission Admission
	admitted  bool         // and not yet settled
	tally     guard.Counts // of its attempts
	done      []func(plugin.CallResult)
}

// admit takes the call past its breakers and concurrency limiters, and the upstream's rate limits for its first
// attempt.
func (c *Call) admit() (o plugin.Outcome) {
	g := c.group
	p := &c.admission
	p.CallerClass = c.CallerClass
	p.Rule = g.Name
	p.Guards = [2]*Guards{c.Guards, g.Guards}
	c.introduce(p)
	p.watches = nil
	if c.WatchGateLate && isRead(c.Method) && c.Priority != priority.Critical { // never place an abandoned order
		p.watches = &g.watches
	}
	c.began = g.clock.Now()
	o = p.Acquire(&c.began, g.clock, c.Caller)
	if o.IsNext() && len(g.Limits) > 0 {
		o = c.checkLimits()
		c.began = g.clock.Now()
	}
	if o.IsNext() {
		o = p.Begin(c.began)
	}
	c.admitted = o.IsNext()
	if !c.admitted {
		c.refused(o)
	} else if g.Budget != nil {
		g.Budget.Call(c.Shard, c.began)
	}
	if c.Stream != nil { // the pace is the client's
		for i := range p.breakers {
			p.breakers[i].Untimed()
		}
	}
	return o
}

func (c *Call) refused(o plugin.Outcome) {
	c.reportToLimits(plugin.CallResult{})
	c.admission.End(c.began, Unknown, Details{})
	if o.Reason == plugin.ReasonBreaker || o.Reason == plugin.ReasonOverload {
		c.Failure = OnError // as when no server is live
		c.group.CountRefusal(c.Shard, o)
	}
}

// checkLimits asks the upstream's call guards about one attempt.
func (c *Call) checkLimits() plugin.Outcome {
	if len(c.group.Limits) == 0 {
		return plugin.Next()
	}
	r, ok := c.Caller.(plugin.Request)
	if !ok {
		c.Caller.Logf(plugin.Error, "upstream %q has limits, so it can be called only for a request", c.group.Name)
		return plugin.Status(http.StatusInternalServerError)
	}
	for _, check := range c.group.Limits {
		done, o := check(r)
		if !o.IsNext() {
			c.reportToLimits(plugin.CallResult{})
			return o
		}
		if done != nil {
			c.done = append(c.done, done)
		}
	}
	return plugin.Next()
}

func (c *Call) reportToLimits(result plugin.CallResult) {
	for len(c.done) > 0 {
		last := len(c.done) - 1
		done := c.done[last]
		c.done[last] = nil
		c.done = c.done[:last]
		done(result)
	}
}

// attemptEnded tells the limits how the latest attempt went.
func (c *Call) attemptEnded() {
	if len(c.done) > 0 {
		c.reportToLimits(plugin.CallResult{
			Sent:     c.admitted && len(c.tried) > 0 && c.attempt().Sent > 0,
			Status:   c.Status,
			Declined: c.admitted && len(c.tried) > 0 && c.attempt().Declined,
		})
	}
}

// releaseGuards gives the guards their permits back, and tells them the result.
func (c *Call) releaseGuards(now time.Time, result Result) {
	c.attemptEnded()
	c.admission.End(now, result, Details{
		Unsent: !c.Sent, Atypical: len(c.tried) > 1 || c.Status/100 == 4 || c.Status/100 == 5,
		Buggy: c.Status == http.StatusInternalServerError,
	})
	if c.admitted && result != Unknown && c.group.Stats != nil {
		c.count(result)
		c.tally.Retries = c.tally.Calls - 1
		c.group.Stats.Record(c.Shard, now, now.Sub(c.began), c.tally)
	}
	c.admitted = false
	c.tally = guard.Counts{}
}

// count counts an attempt that has ended.
func (c *Call) count(result Result) {
	c.tally.Calls++
	if result == Failed || result == TimedOut {
		c.tally.Errors++
	}
	if result == TimedOut {
		c.tally.Timeouts++
	}
}

// result classifies a call by how far it has got.
func (c *Call) result() Result {
	switch {
	case c.Status == 0:
		return Unknown
	case c.bodyErr == nil || errors.Is(c.bodyErr, io.EOF) || errors.Is(c.bodyErr, errClientGone):
		return ResultOf(c.Status)
	}
	return resultOf(c.bodyErr)
}

func resultOf(err error) Result {
	if httpmsg.IsTimeout(err) {
		return TimedOut
	}
	return Failed
}

// aborted is the result of a call that its own side ended.
func (c *Call) aborted(err error) Result {
	if errors.Is(err, errClientGone) && errors.Is(context.Cause(c.Caller.Context()), ErrTooSlow) {
		return TimedOut
	}
	return Unknown
}

// ReleasePermits ends the call for its guards, though its response goes on: a stream lasts as long as its client
// likes.
func (c *Call) ReleasePermits() {
	if c.admitted {
		c.releaseGuards(c.group.clock.Now(), c.result())
	}
}

// IsCounted reports whether the call has a place that another may need: at a guard, a limit or a server's max_conns.
func (c *Call) IsCounted() bool {
	return c.admission.guarded() || len(c.done) > 0 || c.peer != nil && c.peer.MaxConns > 0
}

func (c *Call) isEventStream() bool {
	return httpmsg.Is(httpmsg.MediaType(c.Header.Get("Content-Type")), "text/event-stream")
}

// abortable reports whether the caller's leaving ends the call. The upstream would work on regardless, so a call
// that holds a permit keeps it and runs on.
func (c *Call) abortable() bool { return c.Abortable && !c.admission.HoldsPermit() }

// Drain reads to the end of a response that nobody wants, if the call holds a permit: the upstream is still working,
// and the limiter must count that. It takes at most the read timeout.
func (c *Call) Drain() {
	if !c.admission.HoldsPermit() {
		return
	}
	buffer := httpmsg.NewBuffer()
	clock := c.group.clock
	defer buffer.Release()
	var err error
	for until := clock.Now().Add(c.Policy.ReadTimeout); err == nil && clock.Now().Before(until); {
		_, err = c.Read(buffer[:])
	}
}

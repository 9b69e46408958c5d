package upstream

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/edge/edge/internal/wire"
	"github.com/edge/edge/plugin"
)

// Request is what to send.
type Request struct {
	Policy   *Policy
	Security Security
	Upgrade  bool // 101 is an answer
	Method   string
	Head     []byte
	Key      []byte // for a balancer that hashes
	// Body is a body that can be sent again, and Stream one that cannot. At most one is set.
	Body    *io.SectionReader
	Stream  io.Reader
	Chunked bool // frame Stream in chunks
	Close   bool // do not reuse the connection
	// Caller is told of failures. With Abortable, its leaving ends the call.
	Caller    Caller
	Abortable bool
	// Guards are the location's own, if any. They and the group's treat the call by its Standing.
	Guards *Guards
	Standing
	// Rebuild, if set, makes Head again for a steerer that has changed the request.
	Rebuild func(plugin.Request) []byte
	// Borrow, if set, runs a steerer on the request that Caller stands in for.
	Borrow func(use func(plugin.Request))
	// Admitted, if set, is called once the guards have let the call through.
	Admitted func()
}

// Caller is the part of a [plugin.Request] that a call needs. An upstream's limits and
// steerer need all of one, which for a call without a client [native.Config.Compose] makes.
type Caller interface {
	Context() context.Context
	Logf(level plugin.Level, format string, args ...any)
}

// Try is one attempt on one server. A time is negative if that point was not reached.
type Try struct {
	Address                 string
	First                   bool // of its call
	Status                  int
	Connect, Header, Finish time.Duration
	Sent, Received, Length  int64
}

// Call is a request to a group, and then its response. It must be released, and can then be used again.
type Call struct {
	Request
	// Tries grows over the calls, until its owner empties it.
	Tries []Try

	Status  int
	Header  plugin.Header
	Length  int64      // of the body; -1 if unknown
	Sent    bool       // a server may have acted on the request
	Failure Conditions // why Do failed

	group    *Group
	began    time.Time
	tryBegan time.Time
	tried    []*peer
	steering Steering
	peer     *peer // while it holds a place
	admission
	exchange
}

var (
	errClientGone    = errors.New("the client closed its connection")
	errInvalidHeader = errors.New("upstream sent invalid header")
)

// Do sends the request, and reads the head of the response. An outcome other
// than Next says that there is no response.
func (c *Call) Do(g *Group) plugin.Outcome {
	c.group, c.tried = g, c.tried[:0]
	c.Status, c.Sent, c.Failure = 0, false, 0
	if o := c.admit(); !o.IsNext() {
		c.Header.Clear()
		return o
	}
	if c.Admitted != nil {
		c.Admitted()
	}
	o, result := c.makeTries()
	// A good answer holds its places until its body has been read.
	if !o.IsNext() || result == Failed {
		c.settle(g.clock.Now(), result)
	}
	return o
}

func (c *Call) makeTries() (plugin.Outcome, Result) {
	g := c.group
	for now := c.began; ; now = g.clock.Now() {
		c.Header.Clear()
		c.Tries = append(c.Tries, Try{Address: g.Name, First: len(c.tried) == 0, Connect: -1, Header: -1, Finish: -1})
		if c.tryBegan = now; g.steered != nil {
			var o plugin.Outcome
			if c.peer, o = c.steer(); !o.IsNext() {
				c.tellLimits(plugin.CallResult{})
				c.Tries = c.Tries[:len(c.Tries)-1]
				return o, Unknown
			}
		}
		if c.peer == nil {
			c.peer = g.pick(c, now)
		}
		if c.peer == nil {
			c.log(plugin.Error, "no live upstreams while "+connecting)
			c.try().Finish = 0
			return c.failed(OnError), Failed
		}
		c.try().Address = c.peer.String()

		stage, err := c.roundTrip()
		if err == nil {
			condition := OnStatus(c.Status)
			if c.try().Status = c.Status; condition == 0 || !c.mayRetry(condition) {
				return plugin.Next(), ResultOf(c.Status)
			}
			c.end(condition&(On403|On404) == 0)
			c.count(ResultOf(c.Status))
			c.Status = 0
			continue
		}
		if o := c.clientsFault(err); !o.IsNext() {
			c.end(false)
			return o, c.aborted(err)
		}
		c.logFailure(err, stage)
		c.end(true)
		o := c.failed(conditionOf(err))
		if !c.mayRetry(c.Failure) {
			return o, resultOf(err)
		}
		c.count(resultOf(err))
	}
}

func (c *Call) try() *Try { return &c.Tries[len(c.Tries)-1] }

func (c *Call) elapsed() time.Duration { return c.group.clock.Now().Sub(c.tryBegan) }

func (c *Call) clientsFault(err error) plugin.Outcome {
	if errors.Is(err, errClientGone) {
		c.Caller.Logf(plugin.Info, "%v, so the upstream's is closed too", err)
		return plugin.Status(plugin.StatusClientGone)
	}
	if body, ok := errors.AsType[*plugin.BodyError](err); ok {
		return plugin.Status(body.Status)
	}
	return plugin.Next()
}

func conditionOf(err error) Conditions {
	switch {
	case wire.IsTimeout(err):
		return OnTimeout
	case errors.Is(err, errInvalidHeader):
		return OnInvalidHeader
	}
	return OnError
}

func (c *Call) failed(condition Conditions) plugin.Outcome {
	o := plugin.Outcome{Status: http.StatusBadGateway, Reason: plugin.ReasonError, Rule: c.group.Name, Sent: c.Sent}
	if condition == OnTimeout {
		o.Status, o.Reason = http.StatusGatewayTimeout, plugin.ReasonTimeout
	}
	c.Status, c.Failure, c.try().Status = 0, condition, o.Status
	return o
}

// Interrupted is the outcome for an error that Read returned.
func (c *Call) Interrupted(err error) plugin.Outcome {
	if o := c.clientsFault(err); !o.IsNext() {
		return o
	}
	c.logFailure(err, readingBody)
	status := c.try().Status
	defer func() { c.try().Status = status }()
	return c.failed(conditionOf(err))
}

// Release gives the connection and all places back. It may be called again.
func (c *Call) Release() {
	if c.group == nil {
		return
	}
	result := c.result()
	c.end(false)
	// Even a call that was not admitted may hold something, if a guard panicked.
	if c.admitted || c.pass.Gated() || len(c.done) > 0 {
		c.settle(c.group.clock.Now(), result)
	}
}

func (c *Call) end(failed bool) {
	if c.peer == nil {
		return
	}
	now := c.group.clock.Now()
	c.try().Finish = now.Sub(c.tryBegan)
	c.hangUp(now)
	if c.group.leave(c.peer, failed, now) {
		c.log(plugin.Warn, "upstream server temporarily disabled")
	}
	c.peer = nil
}

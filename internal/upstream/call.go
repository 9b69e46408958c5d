package upstream

import (
	"context"
	"errors"
	"hash/maphash"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/internal/upstream/gateway"
	"github.com/edge/edge/internal/upstream/outlier"
	"github.com/edge/edge/plugin"
)

// Request is what to send.
type Request struct {
	Policy   *Policy
	Security Security
	Upgrade  bool // 101 is an answer
	Method   string
	// Head is in HTTP/1. A [Codec] sends its fields after Params, and its first line only names the route.
	Head   []byte
	Params gateway.Params
	Shard  int    // of the client's connection
	Key    []byte // for a balancer that hashes
	// Avoid is servers, as attempts name them, that get the call only if no other of their tier can take it.
	Avoid []string
	// Body is a body that can be sent again, and Stream one that cannot. At most one is set.
	Body    *io.SectionReader
	Stream  io.Reader
	Chunked bool // frame Stream in chunks
	Close   bool // do not reuse the connection
	// StreamTrailer, if set, returns what follows the last chunk.
	StreamTrailer func() []plugin.Field
	// ReadRate is the most bytes of the response's body to read a second; 0 is no limit.
	ReadRate int64
	// Caller is told of failures. With Abortable, its leaving ends the call.
	Caller    Caller
	Abortable bool
	// WatchAtOnce has that noticed from the start, and not only once the server keeps the call waiting.
	WatchAtOnce bool
	// WatchGateLate spares a short wait at a gate the cost of watching for the client's leaving.
	// It holds only for a GET or HEAD that is not critical.
	WatchGateLate bool
	// Guards are the location's own, if any. They and the group's treat the call by its CallerClass.
	Guards *Guards
	CallerClass
	// ForPage marks the attempts as those for an error page, unless proxy_method has made them writes.
	ForPage bool
	// Rebuild, if set, makes Head and Params again for a peer selector that has changed the request.
	Rebuild func(plugin.Request) ([]byte, gateway.Params)
	// Borrow, if set, runs a peer selector on the request that Caller stands in for.
	Borrow func(use func(plugin.Request))
	// Admitted, if set, is called once the guards have let the call through.
	Admitted func()
}

// Caller is the part of a [plugin.Request] that a call needs. An upstream's limits and
// peer selector need all of one, which for a call without a client [modapi.Config.Compose] makes.
type Caller interface {
	Context() context.Context
	Logf(level plugin.Level, format string, args ...any)
}

// Attempt is one try of a call, on one server.
type Attempt = modapi.Attempt

// Call is a request to a group, and then its response. It must be released, and can then be used again.
type Call struct {
	Request
	// Attempts grows over the calls, until its owner empties it.
	Attempts []Attempt
	// Record, if set, is kept up to date with Attempts.
	Record *modapi.Record

	Status  int
	Header  plugin.Header
	Length  int64      // of the body; -1 if unknown
	Sent    bool       // a server may have acted on the request
	Failure Conditions // why Do failed

	group        *Group
	began        time.Time
	attemptBegan time.Time
	tried        []*peer
	selection    Selection
	peer         *peer // while it counts the call as active
	observed     observation
	params       gateway.Params // memory for a codec
	stderr       []byte         // an application's, until it is logged
	frozen       bool           // see FreezeRecord
	guardState
	exchange
}

var (
	errClientGone    = errors.New("the client closed its connection")
	errInvalidHeader = errors.New("upstream sent invalid header")
)

// Do sends the request, and reads the head of the response. An outcome other
// than Next says that there is no response.
func (c *Call) Do(g *Group) plugin.Outcome {
	c.group = g
	c.tried = c.tried[:0]
	c.Status = 0
	c.Sent = false
	c.Failure = 0
	if o := c.admit(); !o.IsNext() {
		c.Header.Clear()
		return o
	}
	if c.Admitted != nil {
		c.Admitted()
	}
	o, result := c.makeAttempts()
	// A good answer holds its permits until its body has been read.
	if !o.IsNext() || result == Failed {
		c.releaseGuards(g.clock.Now(), result)
	} else if c.admission.guarded() && c.isEventStream() {
		c.ReleasePermits()
	}
	return o
}

func (c *Call) makeAttempts() (plugin.Outcome, Result) {
	g := c.group
	for now := c.began; ; now = g.clock.Now() {
		c.Header.Clear()
		c.setAttempts(append(c.Attempts, Attempt{
			Address: g.Name, First: len(c.tried) == 0, ForPage: c.ForPage && isRead(c.Method), Connect: -1,
			Header: -1, Finish: -1, Declined: modapi.OnlyAsks(c.Method),
		}))
		c.attemptBegan = now
		if g.selector != nil {
			var o plugin.Outcome
			c.peer, o = c.selectPeer()
			if !o.IsNext() {
				c.reportToLimits(plugin.CallResult{})
				c.setAttempts(c.Attempts[:len(c.Attempts)-1])
				return o, Unknown
			}
		}
		if c.peer == nil {
			c.peer = g.pick(c, now)
		}
		if c.peer == nil {
			c.log(plugin.Error, "no live upstreams while "+connecting)
			c.attempt().Finish = 0
			return c.failed(OnError), Failed
		}
		c.attempt().Address = c.peer.String()
		if c.observed.open {
			c.admission.route.SentTo(maphash.Comparable(hashSeed, c.peer))
		}

		stage, err := c.roundTrip()
		c.observe(stage, err)
		if err == nil {
			condition := OnStatus(c.Status)
			c.attempt().Status = c.Status
			c.attempt().Declined = c.attempt().Declined || modapi.Declines(c.Status, &c.Header)
			if condition == 0 || !c.mayRetry(condition) {
				return plugin.Next(), ResultOf(c.Status)
			}
			c.endAttempt(condition&(On403|On404) == 0)
			c.count(ResultOf(c.Status))
			c.Status = 0
			continue
		}
		if o := c.clientError(err); !o.IsNext() {
			c.endAttempt(false)
			return o, c.aborted(err)
		}
		if resource := c.shortageOf(err); resource != "" && stage == connecting {
			o := c.lacked(resource, err)
			// Each server has ports of its own.
			if resource == "ports" && c.mayRetry(OnError) {
				continue
			}
			return o, Unknown
		}
		c.logFailure(err, stage)
		// As in nginx, a server that has begun its answer has done the work, and is alive.
		answered := stage == readingBody
		c.endAttempt(!c.observed.excused && !answered)
		o := c.failed(conditionOf(err))
		if answered || !c.mayRetry(c.Failure) {
			return o, resultOf(err)
		}
		c.count(resultOf(err))
	}
}

func isRead(method string) bool { return method == http.MethodGet || method == http.MethodHead }

func (c *Call) setAttempts(all []Attempt) {
	c.Attempts = all
	if c.Record != nil {
		c.Record.Attempts = all
	}
}

// TakeOver puts the attempts of earlier before this call's, and keeps its record up to date from now on.
func (c *Call) TakeOver(earlier *Call) {
	c.Record = earlier.Record
	c.setAttempts(append(earlier.Attempts, c.Attempts...))
}

// FreezeRecord lets another goroutine read the body, which counts bytes in the last attempt. Until
// ThawRecord, the record has a copy of the attempts, which the request's goroutine may read.
func (c *Call) FreezeRecord() {
	c.Record.Attempts = slices.Clone(c.Attempts)
	c.frozen = true
}

// ThawRecord ends FreezeRecord, once the other goroutine is done.
func (c *Call) ThawRecord() {
	c.Record.Attempts = c.Attempts
	c.frozen = false
	c.logStderr(readingBody)
}

func (c *Call) attempt() *Attempt { return &c.Attempts[len(c.Attempts)-1] }

// AnsweredAt is when the head of the response came.
func (c *Call) AnsweredAt() time.Time { return c.attemptBegan.Add(c.attempt().Header) }

func (c *Call) elapsed() time.Duration { return c.group.clock.Now().Sub(c.attemptBegan) }

func isClientError(err error) bool {
	_, ofBody := errors.AsType[*plugin.BodyError](err)
	return ofBody || errors.Is(err, errClientGone)
}

func (c *Call) clientError(err error) plugin.Outcome {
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
	case httpmsg.IsTimeout(err):
		return OnTimeout
	case errors.Is(err, errInvalidHeader), errors.Is(err, gateway.ErrInvalidRecord):
		return OnInvalidHeader
	}
	return OnError
}

func (c *Call) failed(condition Conditions) plugin.Outcome {
	o := plugin.Outcome{Status: http.StatusBadGateway, Reason: plugin.ReasonError, Rule: c.group.Name, Sent: c.Sent}
	if condition == OnTimeout {
		o.Status = http.StatusGatewayTimeout
		o.Reason = plugin.ReasonTimeout
	}
	c.Status = 0
	c.Failure = condition
	c.attempt().Status = o.Status
	return o
}

// Interrupted is the outcome for an error that Read returned.
func (c *Call) Interrupted(err error) plugin.Outcome {
	if o := c.clientError(err); !o.IsNext() {
		return o
	}
	c.logFailure(err, readingBody)
	status := c.attempt().Status
	defer func() { c.attempt().Status = status }()
	return c.failed(conditionOf(err))
}

// Release gives the connection and all permits back. It may be called again.
func (c *Call) Release() {
	if c.group == nil {
		return
	}
	result := c.result()
	c.logStderr(readingBody)
	// Even a call that was not admitted may hold something, if a guard panicked.
	holdsGuards := c.admitted || c.admission.HoldsPermit() || len(c.done) > 0
	if c.peer == nil && !holdsGuards {
		return
	}
	now := c.group.clock.Now()
	c.endAttemptAt(now, false)
	if holdsGuards {
		c.releaseGuards(now, result)
	}
}

func (c *Call) endAttempt(failed bool) { c.endAttemptAt(c.group.clock.Now(), failed) }

func (c *Call) endAttemptAt(now time.Time, failed bool) {
	if c.peer == nil {
		return
	}
	if c.observed.open { // after a panic
		c.endObservation(outlier.Unknown)
	}
	c.observed.excused = false
	c.attempt().Finish = now.Sub(c.attemptBegan)
	c.releaseConn(now)
	if c.group.releasePeer(c.peer, failed, now) {
		c.log(plugin.Warn, "upstream server temporarily disabled")
	}
	c.peer = nil
}

package plugin

import (
	"strconv"
	"time"
)

// Outcome is what a handler made of a request. Whatever stops a request says
// so with this one value, and fallback, error_page, headers and logs read it.
// The zero value is [Next].
type Outcome struct {
	Status     int
	Reason     Reason        // empty for an ordinary status, such as a 404
	Rule       string        // the zone or upstream that is the cause
	RetryAfter time.Duration // if waiting can help, how long
	Degrade    bool          // go to the fallback chain, whatever fallback_on says
	Sent       bool          // an upstream may have acted on the request
}

// These statuses close the connection without an answer.
const (
	StatusClose      = 444
	StatusClientGone = 499
)

const (
	statusDone = -1 - iota
	statusAllow
)

// Next passes the request to the next handler.
func Next() Outcome { return Outcome{} }

// Done says that the request has been answered.
func Done() Outcome { return Outcome{Status: statusDone} }

// Allow is an access handler's explicit consent, which is enough under "satisfy any".
func Allow() Outcome { return Outcome{Status: statusAllow} }

// Status ends the request with the error page for code.
func Status(code int) Outcome { return Outcome{Status: code} }

// IsNext reports whether o is [Next].
func (o Outcome) IsNext() bool { return o.Status == 0 }

// IsDone reports whether o is [Done].
func (o Outcome) IsDone() bool { return o.Status == statusDone }

// IsAllow reports whether o is [Allow].
func (o Outcome) IsAllow() bool { return o.Status == statusAllow }

// Reason is why a request was stopped: the value of $edge_reason.
type Reason string

// The built-in reasons; see also [ReasonHTTP].
const (
	ReasonLimit    Reason = "limit"
	ReasonResource Reason = "resource"
	ReasonOverload Reason = "overload"
	ReasonBreaker  Reason = "breaker"
	ReasonSwitch   Reason = "switch"
	ReasonPolicy   Reason = "policy"
	ReasonError    Reason = "error"
	ReasonTimeout  Reason = "timeout"
)

// ReasonHTTP is the reason for an upstream's own failing status, such as "http_503".
func ReasonHTTP(status int) Reason { return Reason("http_" + strconv.Itoa(status)) }

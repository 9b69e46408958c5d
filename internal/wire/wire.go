// Package wire holds what both sides of HTTP share: the form of a request's
// head, the interface between a protocol and the runtime, and body framing.
package wire

import (
	"time"

	"github.com/edge/edge/plugin"
)

// Head is a request as a protocol read it.
type Head struct {
	Line     []byte // the request line, as sent
	Method   string
	Target   []byte
	Protocol string
	Header   plugin.Header
	Length   int64 // of the body; -1 if unknown
	Start    time.Time

	// Refusal is the status for a request that broke the protocol, and Problem says how.
	Refusal int
	Problem string
}

// Refuse marks the request as bad, unless it already is.
func (h *Head) Refuse(status int, problem string) {
	if h.Refusal == 0 {
		h.Refusal, h.Problem = status, problem
	}
}

// Delivery is how a response is to be sent.
type Delivery struct {
	SendTimeout time.Duration
	KeepAlive   time.Duration // how long to wait for another request; 0 closes
	Advertise   time.Duration // the time to put in a Keep-Alive header, if any
	HeadOnly    bool
}

// Traffic counts the bytes of one exchange.
type Traffic struct{ Received, Sent, BodySent int64 }

// Client is the far end of one request.
type Client interface {
	// ReadBody is an io.Reader's Read, with a bound on silence.
	ReadBody(p []byte, timeout time.Duration) (int, error)
	// WriteHead starts the response, whose body goes to the BodyWriter.
	WriteHead(*plugin.Response, Delivery)
	plugin.BodyWriter
	// Abort ends the exchange so that it cannot be taken for complete.
	Abort()
	// Watch calls gone, on another goroutine, if the client leaves before the exchange ends.
	Watch(gone func())
	Traffic() Traffic
}

// Bodyless reports whether a response of that status never has a body.
func Bodyless(status int) bool { return status < 200 || status == 204 || status == 304 }

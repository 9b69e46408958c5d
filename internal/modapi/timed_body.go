package modapi

import (
	"io"
	"time"
)

// TimedBody is a request's body, as plugin.Request.StreamBody gives it while it is still coming from the client.
type TimedBody interface {
	io.Reader
	// SetTimeout replaces client_body_timeout for the reads that follow.
	SetTimeout(time.Duration)
}

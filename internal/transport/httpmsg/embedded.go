package httpmsg

import (
	"crypto/tls"
	"net"

	"github.com/edge/edge/plugin"
)

// EmbeddedRequest is what another server knows of a request that it lets the runtime handle.
type EmbeddedRequest struct {
	Local, Remote net.Addr
	TLS           *tls.ConnectionState
	Wrapped       plugin.Handler // what handler_pass calls
}

package edge

import (
	"net/http"

	"github.com/valyala/fasthttp"

	runtime "github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/transport/middleware"
)

// Middleware puts a configuration in front of a program's own handlers.
//
// Their requests go to the servers that have no listen directive, and reach the handler
// in the locations that say handler_pass. A server that has one listens as usual.
// After Shutdown, the wrapped handlers answer 503.
type Middleware struct{ *Server }

// NewMiddleware loads a configuration, and runs it until [Server.Shutdown].
func NewMiddleware(options Options) (*Middleware, error) {
	server, err := start(options, true)
	if err != nil {
		return nil, err
	}
	return &Middleware{server}, nil
}

// Wrap wraps a handler of net/http. The requests that it gets keep their context.
func (m *Middleware) Wrap(next http.Handler) http.Handler {
	return middleware.NetHTTP(m.running, runtime.SystemClock{}, next)
}

// WrapFastHTTP wraps a handler of fasthttp. It gets the server's own RequestCtx, except in a subrequest.
func (m *Middleware) WrapFastHTTP(next fasthttp.RequestHandler) fasthttp.RequestHandler {
	return middleware.FastHTTP(m.running, runtime.SystemClock{}, next)
}

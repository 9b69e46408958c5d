// Package middleware puts a configuration in front of a Go program's own handler: [NetHTTP] for net/http, and
// [FastHTTP] for fasthttp.
//
// A request crosses over twice. The program's server hands it to the runtime, as any protocol would. Where the
// configuration says handler_pass, the runtime calls the wrapped handler with the request as it now stands, and
// treats the result like an upstream's response: it passes the filters, and a 5xx or a panic goes to the fallback
// chain.
package middleware

import (
	"bytes"
	"errors"
	"net/http"
	"runtime/debug"

	"github.com/edge/edge/internal/text/uri"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// Server is the runtime.
type Server interface {
	ServeEmbedded(httpmsg.EmbeddedRequest, *httpmsg.Head, httpmsg.Client)
}

// rule is $edge_rule for a failure of the wrapped handler.
const rule = "handler"

// targetOf is the path and query for the handler. The path is the one that chose the
// location, or "/admin/../shop" could pass the rules for /shop and be routed under /admin.
func targetOf(r plugin.Request) string {
	target, current := r.Target()
	if path, _ := uri.Split(target); current && bytes.Equal(uri.AppendDecoded(nil, path), r.URI()) {
		return string(target)
	}
	target = uri.Path.Append(nil, r.URI())
	if len(r.Args()) > 0 {
		target = uri.RequestLine.Append(append(target, '?'), r.Args())
	}
	return string(target)
}

// tryFallback offers a handler's failing status to the fallback chain, as an upstream's is.
func tryFallback(r plugin.Request, status int) bool {
	return status/100 == 5 && r.Rescue(plugin.Outcome{
		Status: status,
		Reason: plugin.ReasonHTTP(status),
		Rule:   rule,
		Sent:   true,
	})
}

// callHandler runs the handler, whose panic is an error that fallbacks and breakers take like any other.
func callHandler(r plugin.Request, handler func()) (o plugin.Outcome) {
	defer func() {
		cause := recover()
		if err, _ := cause.(error); errors.Is(err, http.ErrAbortHandler) {
			o = plugin.Status(plugin.StatusClose)
		} else if cause != nil {
			r.Logf(plugin.Alert, "panic in the wrapped handler: %v\n%s", cause, debug.Stack())
			o = plugin.Outcome{
				Status: http.StatusInternalServerError,
				Reason: plugin.ReasonError,
				Rule:   rule,
				Sent:   true,
			}
		}
	}()
	handler()
	return plugin.Next()
}

// isFraming reports whether a field is the server's own to write.
func isFraming(name []byte) bool { return httpmsg.IsAny(name, "Content-Length", "Transfer-Encoding") }

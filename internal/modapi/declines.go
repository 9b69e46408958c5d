package modapi

import (
	"net/http"

	"github.com/edge/edge/plugin"
)

// Declines reports whether an answer says that its request was not carried out: it is rejected, or is to be sent again
// elsewhere or later. The status of a client that has left is nobody's answer.
func Declines(status int, header *plugin.Header) bool {
	switch status {
	case http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return true
	case http.StatusServiceUnavailable:
		return header.Get("Retry-After") != nil
	}
	return status >= 400 && status < 500 && status != plugin.StatusClientGone
}

// OnlyAsks reports whether a method asks about a resource, and so never places an order. A GET may.
func OnlyAsks(method string) bool { return method == http.MethodHead || method == http.MethodOptions }

// IsPreflight reports whether a browser asks whether it may make a request. It never sends a cookie with that.
func IsPreflight(r plugin.Request) bool {
	return r.Method() == http.MethodOptions && r.Header().Get("Access-Control-Request-Method") != nil &&
		r.Header().Get("Origin") != nil && r.BodyLength() == 0 && !TraitsOf(r.Block()).SetsMethod
}

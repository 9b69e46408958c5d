package proxy

import (
	"bytes"
	"net/http"
	"slices"
	"strings"

	"github.com/edge/edge/internal/text/uri"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

var accelFields = []string{
	"X-Accel-Expires", "X-Accel-Redirect", "X-Accel-Limit-Rate", "X-Accel-Buffering", "X-Accel-Charset",
}

var hiddenByDefault = [...][]string{
	viaHTTP:    append([]string{"Date", "Server", "X-Pad"}, accelFields...),
	viaFastCGI: append([]string{"Status"}, accelFields...),
	viaUWSGI:   accelFields,
}

func hiddenFields(b plugin.Block, via protocol) []string {
	more := hideHeader[via].All(b)
	passed := passHeader[via].All(b)
	if more == nil && passed == nil {
		return hiddenByDefault[via]
	}
	return slices.DeleteFunc(slices.Concat(hiddenByDefault[via], more), func(name string) bool {
		return slices.ContainsFunc(passed, func(other string) bool { return strings.EqualFold(name, other) })
	})
}

// adoptHead makes the upstream's head, or a stored one, the response's.
func (x *exchange) adoptHead(status int, length int64, cached bool) {
	response := x.r.Response()
	response.Status = status
	response.Length = length
	response.Conditional = cached
	response.Ranges = x.forceRanges
	for _, f := range x.call.Header.Fields() {
		switch {
		case httpmsg.IsAny(f.Name, "Content-Length", "Connection", "Keep-Alive", "Transfer-Encoding"):
			continue
		case f.Is("Trailer") && (!x.passTrailers || cached || length >= 0):
			continue
		case httpmsg.IsAny(f.Name, x.hidden...):
			continue
		case f.Is("Accept-Ranges") && (cached || x.forceRanges):
			response.Ranges = true
			continue
		case f.Is("Content-Type"):
			response.Header.Del("Content-Type")
			if name := x.call.Header.Get("X-Accel-Charset"); name != nil && x.ignore&ignoreAccelCharset == 0 {
				f.Value = httpmsg.WithCharset(x.r.Alloc(64), f.Value, name)
			}
		case x.cookies != nil && f.Is("Set-Cookie"):
			f.Value = x.cookies.rewrite(x.r, f.Value)
		case f.Is("Location"), f.Is("Refresh"):
			f.Value = x.rewriteRedirect(f)
		}
		response.Header.Append(f)
	}
}

func (x *exchange) copyFields(names ...string) {
	for _, f := range x.call.Header.Fields() {
		if httpmsg.IsAny(f.Name, names...) {
			x.r.Response().Header.Append(f)
		}
	}
}

// redirectInside obeys X-Accel-Redirect.
func (x *exchange) redirectInside(target []byte) plugin.Outcome {
	x.copyFields("Content-Type", "Set-Cookie", "Content-Disposition", "Cache-Control", "Expires", "Accept-Ranges")
	x.releaseShared()
	if bytes.HasPrefix(target, []byte("@")) {
		return x.r.Redirect(target, nil)
	}
	encoded, args := uri.Split(target)
	path := uri.AppendDecoded(nil, encoded)
	if len(path) == 0 || uri.HasTraversal(path) {
		x.r.Logf(plugin.Error, "unsafe URI %q was detected in X-Accel-Redirect", target)
		return plugin.Status(http.StatusNotFound)
	}
	if x.r.Method() != http.MethodHead {
		x.r.SetMethod(http.MethodGet)
	}
	return x.r.Redirect(path, args)
}

package waitingroom

import (
	"bytes"
	"net/http"
	"slices"

	"github.com/edge/edge/internal/text/uri"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/internal/waitingroom"
	"github.com/edge/edge/plugin"
)

// A visitor may read the first page for longer than a seat's trial lasts. So that page has the browser
// ask at once for its own path with this query, which the room answers itself.
const (
	returnQuery = "edge_room=return"
	returnLink  = "<?" + returnQuery + ">; rel=preload; as=fetch"
)

func returnsCookie(r plugin.Request) bool {
	target, _ := r.Target()
	_, query := uri.Split(target)
	return string(query) == returnQuery && r.SentMethod() == http.MethodGet
}

func (d *rule) takeCookieBack(r plugin.Request) plugin.Outcome {
	if visitor := d.visitor(r); d.room.Knows(visitor.Cookie) {
		d.setCookie(r, d.room.Admit(visitor))
	}
	r.AddFilter(keepPrivate)
	r.SetStatus(http.StatusNoContent)
	return r.Send(nil)
}

func (d *rule) setCookie(r plugin.Request, decision waitingroom.Decision) {
	if decision.Cookie == nil {
		return
	}
	attributes := "; Path=/; HttpOnly; SameSite=Lax"
	if len(d.https.Get(r)) > 0 {
		// A payment page that posts back from its own site must not make a buyer a newcomer.
		attributes = "; Path=/; HttpOnly; Secure; SameSite=None"
	}
	line := slices.Concat([]byte(cookiePrefix+d.room.Name+"="), decision.Cookie, []byte(attributes))
	asksBack := decision.OnTrial && r.SentMethod() == http.MethodGet &&
		bytes.Contains(r.Header().Get("Accept"), []byte("text/html"))
	r.AddFilter(func(r plugin.Request) plugin.Outcome {
		header := &r.Response().Header
		header.Add("Set-Cookie", line)
		keepFromSharedCaches(header)
		if asksBack {
			header.Add("Link", []byte(returnLink))
		}
		return plugin.Next()
	})
}

// keepFromSharedCaches stops a CDN from giving one visitor's cookie to all. The browser may still keep the response.
func keepFromSharedCaches(header *plugin.Header) {
	control := []byte("private")
	for field := range header.Values("Cache-Control") {
		for item := range httpmsg.Items(field) {
			// The names in a private="a, b" come as items of their own.
			name, _, _ := bytes.Cut(item, []byte("="))
			if !httpmsg.IsAny(name, "public", "private", "s-maxage") && !bytes.ContainsRune(item, '"') {
				control = append(append(control, ", "...), item...)
			}
		}
	}
	if httpmsg.Is(header.Get("Cache-Control"), "no-store") {
		control = []byte("no-store")
	}
	header.DelFunc(isForCaches)
	header.Add("Cache-Control", control)
}

// isForCaches also knows the fields that a CDN obeys in preference to Cache-Control, such as CDN-Cache-Control.
func isForCaches(f plugin.Field) bool {
	const suffix = "Cache-Control"
	return httpmsg.Is(f.Name[max(len(f.Name)-len(suffix), 0):], suffix) ||
		httpmsg.IsAny(f.Name, "Surrogate-Control", "Edge-Control", "X-Accel-Expires")
}

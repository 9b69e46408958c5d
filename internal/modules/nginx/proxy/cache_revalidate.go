package proxy

import (
	"github.com/edge/edge/internal/cache"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/transport/httpmsg"
)

func (x *exchange) revalidating() bool { return x.storable && x.expired && x.cache.revalidate }

func (x *exchange) appendValidators(head []byte) []byte {
	if !x.revalidating() {
		return head
	}
	for stored, asked := range map[string]string{"Last-Modified": "If-Modified-Since", "ETag": "If-None-Match"} {
		if value := x.call.Header.Get(stored); value != nil && !x.sets([]byte(asked)) {
			head = httpmsg.AppendField(head, []byte(asked), value)
		}
	}
	return head
}

// serveRevalidated answers with the entry that a 304 has confirmed.
func (x *exchange) serveRevalidated() bool {
	if !x.revalidating() || !x.entry.Found() {
		return false
	}
	x.renew()
	x.sendEntry(modapi.CacheRevalidated)
	return true
}

// renew gives the open entry a new lifetime, and puts its fields in place of the 304's.
func (x *exchange) renew() {
	now := x.clock.Now()
	header := &x.call.Header
	private := cache.TermsOf(header, x.ignore, now).Private
	// The stored fields say how long, unless the 304 does.
	lifetime, ok := cache.LifetimeOf(header, x.ignore, now, 0)
	header.Clear()
	x.entry.CopyFields(header)
	if private || x.keptOutBy(header).any() {
		return // that this shopper may still see the page does not mean that everybody may
	}
	if !ok {
		lifetime, ok = cache.LifetimeOf(header, x.ignore, now, x.cache.lifetimeOf(x.entry.Status))
	}
	if ok && !x.withdrawn {
		x.logFill(x.store.Renew(&x.entry, lifetime))
		x.publishToFleet()
	}
}

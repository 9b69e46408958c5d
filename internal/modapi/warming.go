package modapi

import (
	"crypto/rand"
	"net/http"
	"sync"

	"github.com/edge/edge/plugin"
)

const warmingField = "Edge-Warming"

// Warming knows the requests that this node sends itself to fill its cache. Each carries a token of its own,
// which is good only while it is under way, so an upstream or a log that shows one gives nothing away.
type Warming struct{ tokens sync.Map }

var warmings = NewPerConfig[Warming]()

// WarmingOf returns that of a configuration. Call it while loading.
func WarmingOf(c plugin.Config) *Warming { return warmings.Get(c) }

// Mark makes a request one of them, until done is called.
func (w *Warming) Mark(header http.Header) (done func()) {
	token := rand.Text()
	header.Set(warmingField, token)
	w.tokens.Store(token, true)
	return func() { w.tokens.Delete(token) }
}

// Sent reports whether r is one of them.
func (w *Warming) Sent(r plugin.Request) bool {
	token := r.Header().Get(warmingField)
	if token == nil {
		return false
	}
	_, known := w.tokens.Load(string(token))
	return known
}

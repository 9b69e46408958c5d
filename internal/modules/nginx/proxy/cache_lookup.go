package proxy

import (
	"net/http"
	"slices"
	"time"

	"github.com/edge/edge/internal/cache"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

// lookup is the cache's part in an exchange.
type lookup struct {
	store   *zone // nil if the cache has no say
	keyText []byte
	baseKey cache.Key
	key     cache.Key // baseKey, or that of this request's variant
	entry   cache.Entry

	expired  bool // there is an expired entry, of this lifetime
	lifetime cache.Lifetime

	mayWait     bool      // for another request's fill
	lockedUntil time.Time // and for how long

	storable   bool
	refreshing bool             // in the background
	asOf       cache.Generation // a purge after it voids the fill
	lock       *cache.Lock
	ending     cache.LockResult // for the lock's waiters
	claim      *cache.Claim     // in the fleet
	imports    int              // from the fleet
	fill       *cache.Fill
}

func anyTrue(r plugin.Request, tests []plugin.Template) bool {
	return slices.ContainsFunc(tests, func(t plugin.Template) bool { return t.True(r) })
}

// chooseCache sets the cache and the key, and leaves store nil for a request that is not cached.
func (x *exchange) chooseCache() plugin.Outcome {
	method := x.r.Method()
	choice := x.cache.choice
	if method != http.MethodGet && method != http.MethodHead && (method != http.MethodPost || !x.cache.post) {
		return plugin.Next()
	}
	if x.reach() == modapi.ReachNone {
		return plugin.Next()
	}
	store := choice.fixed
	if store == nil {
		name := choice.name.Eval(x.r)
		if len(name) == 0 || string(name) == "off" {
			return plugin.Next()
		}
		store = choice.all[string(name)]
		if store == nil {
			x.r.Logf(plugin.Error, "cache %q not found", name)
			return plugin.Status(http.StatusInternalServerError)
		}
	}
	if method == http.MethodPost {
		// A key may hold $request_body, which is empty for a body on disk. Unlike bodies must not share an entry.
		if o := x.r.ReadBody(); !o.IsNext() || x.r.BodyLength() > 0 && x.cache.requestBody.Get(x.r) == nil {
			return o
		}
	}
	x.store = store
	if x.cache.key != nil {
		x.keyText = x.cache.key.Eval(x.r)
	} else {
		x.keyText = append(append(x.r.Alloc(len(x.target.origin)+len(x.target.uri)), x.target.origin...),
			x.target.uri...)
	}
	if x.simulation != nil {
		_, at := cacheKey.Find(x.r.Block())
		x.simulation.Note(x.r, at, "cache key", x.keyText)
	}
	x.baseKey = cache.KeyOf(x.keyText)
	x.key = x.baseKey
	return plugin.Next()
}

// open opens this request's entry, fresh or not, and puts its fields in header.
func (x *exchange) open(now time.Time, header *plugin.Header) bool {
	for x.key = x.baseKey; x.store.Get(x.key, now, &x.entry); {
		header.Clear()
		x.entry.CopyFields(header)
		variant := x.variantFor(header)
		matches := variant == x.entry.Variant
		if matches && (!x.entry.HeadOnly || x.r.Method() == http.MethodHead) {
			return true
		}
		if matches || x.key != x.baseKey || variant == (cache.Key{}) {
			break
		}
		x.key = variant
	}
	x.entry.Release()
	header.Clear()
	return false
}

// variantFor returns the zero key for a response that does not vary.
func (x *exchange) variantFor(response *plugin.Header) cache.Key {
	if vary := cache.Vary(response, x.ignore); len(vary) > 0 {
		return cache.VariantOf(x.baseKey, vary, x.r.Header(), x.r.Alloc(256))
	}
	return cache.Key{}
}

package proxy

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/edge/edge/internal/cache"
	"github.com/edge/edge/internal/upstream"
	"github.com/edge/edge/internal/wire"
	"github.com/edge/edge/plugin"
)

// lookup is the cache's part in an exchange.
type lookup struct {
	store   *cache.Cache // nil if the cache has no say
	keyText []byte
	baseKey cache.Key
	key     cache.Key // baseKey, or that of this request's variant
	entry   cache.Entry
	status  string // $upstream_cache_status

	expired  bool // there is an expired entry, of this lifetime
	lifetime cache.Lifetime

	storable bool
	lock     *cache.Lock
	fill     *cache.Fill
}

func anyTrue(r plugin.Request, tests []plugin.Template) bool {
	return slices.ContainsFunc(tests, func(t plugin.Template) bool { return t.True(r) })
}

// chooseCache sets the cache and the key, and leaves store nil for a request that is not cached.
func (x *exchange) chooseCache() plugin.Outcome {
	method, choice := x.Method(), x.cache.choice
	if method != http.MethodGet && method != http.MethodHead && (method != http.MethodPost || !x.cache.post) {
		return plugin.Next()
	}
	store := choice.fixed
	if store == nil {
		name := choice.name.Eval(x.Request)
		if len(name) == 0 || string(name) == "off" {
			return plugin.Next()
		}
		if store = choice.all[string(name)]; store == nil {
			x.Logf(plugin.Error, "cache %q not found", name)
			return plugin.Status(http.StatusInternalServerError)
		}
	}
	if method == http.MethodPost {
		// A key may hold $request_body, which is empty for a body on disk. Unlike bodies must not share an entry.
		if o := x.ReadBody(); !o.IsNext() || x.BodyLength() > 0 && x.cache.requestBody.Get(x.Request) == nil {
			return o
		}
	}
	if x.store = store; x.cache.key != nil {
		x.keyText = x.cache.key.Eval(x.Request)
	} else {
		x.keyText = append(append(x.Alloc(len(x.target.origin)+len(x.target.uri)), x.target.origin...), x.target.uri...)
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
		if variant == x.entry.Variant {
			return true
		}
		if x.key != x.baseKey || variant == (cache.Key{}) {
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
		return cache.VariantOf(x.baseKey, vary, x.Header(), x.Alloc(256))
	}
	return cache.Key{}
}

// consultCache answers from the cache, or returns Next to have the upstream asked.
func (x *exchange) consultCache() plugin.Outcome {
	if o := x.chooseCache(); x.store == nil {
		return o
	}
	if x.storable = true; anyTrue(x.Request, x.cache.bypass) {
		x.status = "BYPASS"
		return plugin.Next()
	}
	now := x.clock.Now()
	x.lock, x.handedLock = x.handedLock, nil
	for deadline, mayWait := now.Add(x.cache.lockTimeout), x.cache.lock; ; now = x.clock.Now() {
		found := x.open(now, &x.call.Header)
		if found && now.Before(x.entry.Expires) {
			return x.sendEntry("HIT")
		}
		x.status, x.expired, x.lifetime = "MISS", found && !x.entry.ErrorOnly, x.entry.Lifetime
		if found {
			x.status = "EXPIRED"
		}
		if x.lock == nil && (x.asksForDistantRange() || !found && x.cache.minUses > 1 && x.store.Uses(x.key, now) < x.cache.minUses) {
			x.storable = false
			break
		}
		staleWillDo := x.expired && (x.cache.useStale&upstream.OnUpdating != 0 || now.Before(x.lifetime.WhileUpdating))
		if x.lock != nil || !mayWait && !staleWillDo {
			break
		}
		lock, held := x.store.Lock(x.key, now, x.cache.lockAge)
		switch {
		case held && staleWillDo && x.cache.background:
			x.refresh(lock)
			return x.sendEntry("STALE")
		case held:
			x.lock = lock // and look once more: the last holder may just have stored the entry
		case staleWillDo:
			return x.sendEntry("UPDATING")
		case !now.Before(deadline):
			x.storable, mayWait = false, false
		default:
			x.entry.Release()
			if mayWait = !lock.Wait(x.Context(), deadline, x.cache.lockAge); x.Context().Err() != nil {
				return plugin.Status(plugin.StatusClientGone)
			}
		}
	}
	// A slow upstream has many requests waiting, and only a revalidation needs its entry meanwhile.
	if !x.revalidating() {
		x.entry.Release()
	}
	return plugin.Next()
}

func (x *exchange) asksForDistantRange() bool {
	spans, isRange := bytes.CutPrefix(x.Header().Get("Range"), []byte("bytes="))
	if !isRange {
		return false
	}
	limit, s := cacheMaxRangeOffset.Find(x.Block())
	first, _, _ := bytes.Cut(spans, []byte("-"))
	start, err := strconv.ParseInt(string(first), 10, 64) // a range from the end has no number here
	return s != nil && (err != nil || start >= limit)
}

// refresh hands the lock to a subrequest, which fetches the entry again.
func (x *exchange) refresh(lock *cache.Lock) {
	x.Subrequest(plugin.Subrequest{
		Method: x.Method(), WithBody: x.Body() != nil, Background: true,
		Before: func(sub plugin.Request) { exchanges.Get(sub).handedLock = lock },
	})
}

func (x *exchange) revalidating() bool { return x.storable && x.expired && x.cache.revalidate }

var gatewayReasons = map[int]plugin.Reason{http.StatusBadGateway: plugin.ReasonError, http.StatusGatewayTimeout: plugin.ReasonTimeout}

// sendEntry answers with the open entry, whose fields are in the call's header.
func (x *exchange) sendEntry(status string) plugin.Outcome {
	x.letGo()
	entry := &x.entry
	if x.status = status; entry.ErrorOnly {
		o := plugin.Status(entry.Status)
		if o.Status >= http.StatusInternalServerError {
			o.Rule = x.target.group.Name
			o.Reason = cmp.Or(gatewayReasons[o.Status], plugin.ReasonHTTP(o.Status))
		}
		return o
	}
	x.adoptHead(entry.Status, entry.Length, true)
	if entry.Body != nil {
		return x.Send(entry.Body)
	}
	if err := x.SendHeader().WriteFile(entry.File, entry.Offset, entry.Length); err != nil {
		x.Logf(plugin.Info, "%v while sending a cached response", err)
	}
	return plugin.Done()
}

// sendOld answers with this request's entry, if there is one that acceptable likes. It calls commit first.
func (x *exchange) sendOld(acceptable func(*cache.Entry) bool, commit func(plugin.Request)) bool {
	now := x.clock.Now()
	var fields plugin.Header // the call's own are still needed if there is no entry
	if !x.open(now, &fields) || x.entry.ErrorOnly || !acceptable(&x.entry) {
		return false
	}
	if commit != nil {
		commit(x.Request)
	}
	x.call.Header.Clear()
	x.entry.CopyFields(&x.call.Header)
	if now.Before(x.entry.Expires) {
		x.sendEntry("HIT")
	} else {
		x.sendEntry("STALE")
	}
	return true
}

// serveStale obeys proxy_cache_use_stale and stale-if-error.
func (x *exchange) serveStale(failure upstream.Conditions) bool {
	const errors = upstream.OnError | upstream.OnTimeout | upstream.OnInvalidHeader |
		upstream.On500 | upstream.On502 | upstream.On503 | upstream.On504
	return x.expired && failure != 0 &&
		(x.cache.useStale&failure != 0 || failure&errors != 0 && x.clock.Now().Before(x.lifetime.OnError)) &&
		x.sendOld(func(*cache.Entry) bool { return true }, nil)
}

func (x *exchange) appendValidators(head []byte) []byte {
	if !x.revalidating() {
		return head
	}
	for stored, asked := range map[string]string{"Last-Modified": "If-Modified-Since", "ETag": "If-None-Match"} {
		if value := x.call.Header.Get(stored); value != nil && !x.sets([]byte(asked)) {
			head = wire.AppendField(head, []byte(asked), value)
		}
	}
	return head
}

// serveRevalidated answers with the entry that a 304 has confirmed.
func (x *exchange) serveRevalidated() bool {
	if !x.revalidating() || !x.entry.Found() {
		return false
	}
	now, header := x.clock.Now(), &x.call.Header
	// The stored fields say how long, unless the 304 does.
	lifetime, ok := cache.Judge(header, x.ignore, now, 0)
	header.Clear()
	if x.entry.CopyFields(header); !ok {
		lifetime, ok = cache.Judge(header, x.ignore, now, x.cache.lifetimeOf(x.entry.Status))
	}
	if ok {
		x.logFill(x.store.Renew(&x.entry, lifetime))
	}
	x.sendEntry("REVALIDATED")
	return true
}

type cachingProxiesKey struct{}

// cachingProxies lets the stale step find the cache of a request that never reached proxy_pass.
func cachingProxies(c plugin.Config) map[plugin.Block]*proxy {
	return c.Shared(cachingProxiesKey{}, func() any { return map[plugin.Block]*proxy{} }).(map[plugin.Block]*proxy)
}

func parseStaleStep(s *plugin.Statement, argument string) (_ plugin.FallbackStep, err error) {
	maxAge, proxies := time.Duration(1<<63-1), cachingProxies(s.Config())
	if argument != "" {
		maxAge, err = plugin.ParseDuration(argument)
	}
	return func(r plugin.Request, commit func(plugin.Request)) bool {
		p, method := proxies[r.Block()], r.SentMethod()
		if p == nil || method != http.MethodGet && method != http.MethodHead || !r.MayAccess() || anyTrue(r, p.cache.bypass) {
			return false
		}
		x, _ := p.begin(r)
		if x.store = nil; x.target.url == nil || !x.chooseCache().IsNext() || x.store == nil {
			return false
		}
		return x.sendOld(func(e *cache.Entry) bool {
			return e.Status < http.StatusInternalServerError && p.clock.Now().Sub(e.Expires) <= maxAge
		}, commit)
	}, err
}

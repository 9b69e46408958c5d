package cache

import (
	"bytes"
	"strconv"
	"time"

	"github.com/edge/edge/internal/text/hostnames"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// Lifetime says until when an entry is fresh, and until when its upstream allows it stale.
type Lifetime struct{ Expires, WhileUpdating, OnError time.Time }

// Ignore is a set of response headers to disregard.
type Ignore uint

// The headers that decide whether, and how long, a response is stored.
const (
	IgnoreAccelExpires Ignore = 1 << iota
	IgnoreExpires
	IgnoreCacheControl
	IgnoreSetCookie
	IgnoreVary
	// IgnoreNext is the first bit that this package does not use.
	IgnoreNext
)

// maxLifetime keeps a stated lifetime from overflowing.
const maxLifetime = 100 * 365 * 24 * time.Hour

// LifetimeOf reports whether a response may be shared between clients, and for
// how long. byDefault holds if the response states no lifetime.
func LifetimeOf(header *plugin.Header, ignore Ignore, now time.Time, byDefault time.Duration) (Lifetime, bool) {
	if ignore&IgnoreSetCookie == 0 && header.Get("Set-Cookie") != nil {
		return Lifetime{}, false
	}
	for name := range httpmsg.Items(Vary(header, ignore)) {
		if string(name) == "*" {
			return Lifetime{}, false
		}
	}
	terms := TermsOf(header, ignore, now)
	if terms.Private {
		return Lifetime{}, false
	}
	fresh := byDefault
	if terms.HasLifetime {
		fresh = terms.fresh
	}
	end := now.Add(fresh)
	return Lifetime{end, end.Add(terms.whileUpdating), end.Add(terms.onError)}, fresh > 0
}

// Terms is what a response's Cache-Control, Expires and X-Accel-Expires ask of a shared cache.
type Terms struct {
	Private     bool // it must not be stored
	HasLifetime bool
	// Public allows it to be stored although its request had Authorization: RFC 9111, section 3.5.
	Public bool
	// MustRevalidate forbids it stale. HasSharedMaxAge implies the same: RFC 9111, section 4.2.4.
	MustRevalidate, HasSharedMaxAge bool

	fresh, whileUpdating, onError time.Duration
}

// TermsOf reads the headers that are not ignored.
func TermsOf(header *plugin.Header, ignore Ignore, now time.Time) Terms {
	control := cacheControl{maxAge: -1, sharedMaxAge: -1}
	if ignore&IgnoreCacheControl == 0 {
		control.read(header)
	}
	terms := Terms{
		HasLifetime: true, Public: !control.forbidden && (control.public || control.sharedMaxAge >= 0),
		MustRevalidate: control.revalidate, HasSharedMaxAge: control.sharedMaxAge >= 0,
		whileUpdating: control.whileUpdating, onError: control.onError,
	}
	accel, hasAccel := accelExpires(header.Get("X-Accel-Expires"), now)
	switch expires := header.Get("Expires"); {
	case hasAccel && ignore&IgnoreAccelExpires == 0 && !control.forbiddenFirst:
		terms.fresh = accel
	case control.forbidden:
		terms.Private = true
	case control.sharedMaxAge >= 0:
		terms.fresh = control.sharedMaxAge
	case control.maxAge >= 0:
		terms.fresh = control.maxAge
	case expires != nil && ignore&IgnoreExpires == 0:
		at, _ := httpmsg.ParseDate(expires) // an unreadable date is in the past
		terms.fresh = min(at.Sub(now), maxLifetime)
	default:
		terms.HasLifetime = false
	}
	return terms
}

type cacheControl struct {
	public, revalidate     bool
	forbiddenFirst         bool // before any X-Accel-Expires, which in nginx overrides only what follows it
	forbidden              bool
	maxAge, sharedMaxAge   time.Duration // -1 if not given
	whileUpdating, onError time.Duration
}

func (c *cacheControl) read(header *plugin.Header) {
	overridden := false
	for _, field := range header.Fields() {
		overridden = overridden || field.Is("X-Accel-Expires")
		if !field.Is("Cache-Control") {
			continue
		}
		line := field.Value
		for item := range httpmsg.Items(line) {
			name, value, _ := bytes.Cut(item, []byte("="))
			switch {
			case httpmsg.Is(name, "max-age"):
				c.maxAge = seconds(value)
			case httpmsg.Is(name, "s-maxage"):
				c.sharedMaxAge = seconds(value)
			case httpmsg.Is(name, "stale-while-revalidate"):
				c.whileUpdating = seconds(value)
			case httpmsg.Is(name, "stale-if-error"):
				c.onError = seconds(value)
			case httpmsg.IsAny(item, "public", "must-revalidate"):
				c.public = true
			}
		}
		// As in nginx these words count anywhere, so that a badly punctuated "private" still protects.
		lower := hostnames.AppendLower(make([]byte, 0, 128), line)
		for _, word := range [...]string{"private", "no-store", "no-cache"} {
			c.forbidden = c.forbidden || bytes.Contains(lower, []byte(word))
		}
		for _, word := range [...]string{"must-revalidate", "proxy-revalidate", "no-cache"} {
			c.revalidate = c.revalidate || bytes.Contains(lower, []byte(word))
		}
		c.forbiddenFirst = c.forbiddenFirst || c.forbidden && !overridden
	}
}

// seconds is 0 for what is not a number.
func seconds(text []byte) time.Duration {
	if end := bytes.IndexAny(text, "; "); end >= 0 {
		text = text[:end]
	}
	n, _ := strconv.ParseUint(string(text), 10, 64)
	return time.Duration(min(n, uint64(maxLifetime/time.Second))) * time.Second
}

func accelExpires(value []byte, now time.Time) (time.Duration, bool) {
	number, absolute := bytes.CutPrefix(value, []byte("@"))
	if len(number) == 0 || len(bytes.Trim(number, "0123456789")) > 0 {
		return 0, false
	}
	if absolute {
		return time.Unix(0, 0).Add(seconds(number)).Sub(now), true
	}
	return seconds(number), true
}

// Vary returns the names of the request headers that a response depends on.
func Vary(response *plugin.Header, ignore Ignore) []byte {
	if ignore&IgnoreVary != 0 {
		return nil
	}
	return httpmsg.FieldVariable(response, "vary", ",")
}

// VariantOf returns the key of the variant that request gets, using scratch as working memory.
func VariantOf(key Key, vary []byte, request *plugin.Header, scratch []byte) Key {
	text := append(scratch, key[:]...)
	for name := range httpmsg.Items(vary) {
		text = hostnames.AppendLower(text, name)
		isList := httpmsg.IsAny(name, "Accept-Charset", "Accept-Encoding", "Accept-Language")
		for value := range request.Values(string(name)) {
			if !isList {
				text = append(append(text, '\r'), value...)
				continue
			}
			for item := range httpmsg.Items(value) {
				text = append(append(text, '\r'), item...)
			}
		}
		text = append(text, '\n')
	}
	// A cache key of that very text must not name the variant.
	key = KeyOf(text)
	key[0] = ^key[0]
	return key
}

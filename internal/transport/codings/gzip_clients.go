package codings

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/edge/edge/internal/text/pcre"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// GzipClients is who may be sent gzip.
type GzipClients struct {
	clock    plugin.Clock
	http10   bool
	proxied  []string
	disabled []*pcre.Regexp
}

// GzipClientsIn returns those of a block.
func GzipClientsIn(b plugin.Block) *GzipClients {
	return &GzipClients{
		b.Config().Clock(), httpVersion.Get(b), slices.Concat(proxied.All(b)...), slices.Concat(disable.All(b)...),
	}
}

var httpVersion = plugin.Setting("gzip_http_version", "1.0 | 1.1", "1.1",
	plugin.OneOf(map[string]bool{"1.0": true, "1.1": false}),
	"The oldest version of HTTP that gets gzip.")

var proxied = &plugin.Directive[[]string]{
	Spec: plugin.Spec{
		Name: "gzip_proxied", In: plugin.AnyLevel, Args: plugin.AtLeast(1), Repeat: true, Default: "off",
		Syntax: "off | expired | no-cache | no-store | private | no_last_modified | no_etag | auth | any…",
		Help:   "Which responses are compressed for a request that has a Via header.",
	},
	Parse: func(s *plugin.Statement) ([]string, error) {
		words := plugin.Params{}
		for _, word := range []string{
			"off", "expired", "no-cache", "no-store", "private", "no_last_modified", "no_etag", "auth", "any",
		} {
			words[word] = plugin.Present(new(bool))
		}
		given := strings.Fields(strings.ToLower(strings.Join(s.Args, " ")))
		return given, words.Parse(given)
	},
}

var disable = &plugin.Directive[[]*pcre.Regexp]{
	Spec: plugin.Spec{
		Name: "gzip_disable", In: plugin.AnyLevel, Args: plugin.AtLeast(1), Repeat: true, Syntax: "REGEX | msie6…",
		Help: "User-Agents that do not get gzip.",
	},
	Parse: func(s *plugin.Statement) ([]*pcre.Regexp, error) {
		sources := slices.Clone(s.Args)
		if at := slices.Index(sources, "msie6"); at >= 0 {
			sources[at] = `MSIE [4-6]\.` // nginx also excepts "SV1", which would cost every request a backtracking match
		}
		return pcre.CompileAll(sources, pcre.IgnoreCase)
	},
}

// Include reports whether the request is from one of them.
func (a *GzipClients) Include(r plugin.Request) bool {
	request := r.Header()
	return Accepts(r, "gzip") &&
		(a.http10 || r.Protocol() != "HTTP/1.0") &&
		(request.Get("Via") == nil || a.mayGoThroughProxy(r)) &&
		!slices.ContainsFunc(a.disabled, func(pattern *pcre.Regexp) bool {
			found, err := pattern.Match(request.Get("User-Agent"))
			return found || err != nil
		})
}

// mayGoThroughProxy asks in nginx's order, in which the first header that is there decides.
func (a *GzipClients) mayGoThroughProxy(r plugin.Request) bool {
	has := func(word string) bool { return slices.Contains(a.proxied, word) }
	header := &r.Response().Header
	expires := header.Get("Expires")
	control := httpmsg.FieldVariable(header, "cache_control", ",")
	switch {
	case has("off"):
		return false
	case has("any"), has("auth") && r.Header().Get("Authorization") != nil:
		return true
	case expires != nil:
		at, valid := httpmsg.ParseDate(expires)
		return has("expired") && valid && at.Before(a.clock.Now().Truncate(time.Second))
	case control != nil:
		return slices.ContainsFunc([]string{"no-cache", "no-store", "private"}, func(word string) bool {
			return has(word) && bytes.Contains(bytes.ToLower(control), []byte(word))
		})
	}
	return (!has("no_last_modified") || header.Get("Last-Modified") == nil) &&
		(!has("no_etag") || header.Get("ETag") == nil)
}

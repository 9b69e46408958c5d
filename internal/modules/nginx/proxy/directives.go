package proxy

import (
	"strings"

	"github.com/edge/edge/internal/cache"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/upstream"
	"github.com/edge/edge/plugin"
)

var callDirectives = []anyTwins{
	passDirective, connectTimeout, sendTimeout, readTimeout, nextUpstream, nextUpstreamTries, nextUpstreamTimeout,
	bindSource, passRequestHeaders, passRequestBody, requestBuffering, ignoreClientAbort,
	hideHeader, passHeader, ignoreHeaders, interceptErrors, forceRanges, buffering, readRate, tempPath, maxTempFileSize,
}

var httpDirectives = []plugin.Declaration{
	proxyMethod, httpVersion, setHeader, setBody, proxyRedirect, cookieDomain, cookiePath, cookieFlags, cacheConvertHead,
	passTrailers, passRequestTrailers,
}

var (
	connectTimeout = forAll(plugin.Duration("proxy_connect_timeout", "60s", "The time to connect to a server."))
	sendTimeout    = forAll(plugin.Duration("proxy_send_timeout", "60s",
		"The longest that a server may take nothing of a request."))
	readTimeout = forAll(plugin.Duration("proxy_read_timeout", "60s", "The longest silence within a server's response."))

	nextUpstream = forAll(conditionsDirective("proxy_next_upstream", "error timeout", "non_idempotent",
		upstream.OnNonIdempotent,
		"When to try the next server. A POST, PATCH or LOCK that was sent goes again only with non_idempotent."))
	nextUpstreamTries = forAll(plugin.Setting("proxy_next_upstream_tries", "NUMBER", "0", plugin.ParseNumber,
		"The most servers that one request tries; 0 is all."))
	nextUpstreamTimeout = forAll(plugin.Duration("proxy_next_upstream_timeout", "0",
		"No further server is tried after that long; 0 is no limit."))

	proxyMethod = plugin.Text("proxy_method", "METHOD", "", "The method to send, in place of the client's.")
	httpVersion = plugin.Setting("proxy_http_version", "1.0 | 1.1", "1.0",
		plugin.OneOf(map[string]string{"1.0": "HTTP/1.0", "1.1": "HTTP/1.1"}), "The version spoken to the upstream.")
	setBody            = plugin.Text("proxy_set_body", "VALUE", "", "The body to send, in place of the client's.")
	passRequestHeaders = forAll(plugin.Flag("proxy_pass_request_headers", "on", "Sends the client's headers."))
	passRequestBody    = forAll(plugin.Flag("proxy_pass_request_body", "on", "Sends the client's body."))
	requestBuffering   = forAll(plugin.Flag("proxy_request_buffering", "on",
		"Takes in the whole body before calling the upstream. Without it, the body streams, and is never sent twice."))
	ignoreClientAbort = forAll(plugin.Flag("proxy_ignore_client_abort", "off", "Lets a call run on when its client leaves."))

	hideHeader = forAll(namesDirective("proxy_hide_header", "Drops a header of the upstream's."))
	passHeader = forAll(namesDirective("proxy_pass_header",
		"Passes a header that is dropped by default, such as Server or Date."))
	interceptErrors = forAll(plugin.Flag("proxy_intercept_errors", "off", "Gives the upstream's own errors to error_page."))
	forceRanges     = forAll(plugin.Flag("proxy_force_ranges", "off", "Answers Range even if the upstream does not offer it."))
	buffering       = forAll(plugin.Flag("proxy_buffering", "on",
		"Reads a response as fast as it comes, so that a slow client holds no upstream. Without it, nothing is cached."))
	readRate = forAll(modapi.SizeOrVariable("proxy_limit_rate",
		"The bytes a second at which each buffered response is read from the upstream; 0 is no limit."))
	tempPath        = forAll(modapi.TempPath("proxy_temp_path", "Where a response waits for a slow client."))
	maxTempFileSize = forAll(plugin.Size("proxy_max_temp_file_size", "1024m", "The most of one response that waits on disk."))
)

func namesDirective(name, help string) *plugin.Directive[string] {
	return repeatable(plugin.Setting(name, "NAME", "", plugin.ParseText, help))
}

func repeatable[T any](d *plugin.Directive[T]) *plugin.Directive[T] {
	d.Repeat = true
	return d
}

// setDirective declares a list of words, each of which stands for some bits.
func setDirective[T ~uint16 | ~uint](spec plugin.Spec, words map[string]T) *plugin.Directive[T] {
	spec.Args = plugin.AtLeast(1)
	spec.In = plugin.AnyLevel
	spec.Repeat = true
	return &plugin.Directive[T]{Spec: spec, Parse: func(s *plugin.Statement) (all T, err error) {
		for _, arg := range s.Args {
			bits, err := plugin.OneOf(words)(strings.ToLower(arg))
			if err != nil || bits == 0 { // "off" overrides the rest
				return 0, err
			}
			all |= bits
		}
		return all, nil
	}}
}

func conditionsDirective(
	name, byDefault, extra string, condition upstream.Conditions, help string,
) *plugin.Directive[upstream.Conditions] {
	words := upstream.ConditionNames()
	words["off"] = 0
	words[extra] = condition
	syntax := "error | timeout | invalid_header | http_CODE | " + extra + "… | off"
	return setDirective(plugin.Spec{Name: name, Syntax: syntax, Default: byDefault, Help: help}, words)
}

// ignored is the upstream's headers that are not obeyed.
type ignored = cache.Ignore

const (
	ignoreAccelRedirect = cache.IgnoreNext << iota
	ignoreAccelBuffering
	ignoreAccelLimitRate
	ignoreAccelCharset
)

var ignoreHeaders = forAll(setDirective(
	plugin.Spec{
		Name: "proxy_ignore_headers", Syntax: "NAME…",
		Help: "Does not obey the upstream's Cache-Control, Expires, Set-Cookie, Vary or X-Accel-* headers.",
	},
	map[string]ignored{
		"cache-control": cache.IgnoreCacheControl, "expires": cache.IgnoreExpires, "set-cookie": cache.IgnoreSetCookie,
		"vary": cache.IgnoreVary, "x-accel-expires": cache.IgnoreAccelExpires, "x-accel-redirect": ignoreAccelRedirect,
		"x-accel-buffering": ignoreAccelBuffering, "x-accel-limit-rate": ignoreAccelLimitRate,
		"x-accel-charset": ignoreAccelCharset,
	}))

package proxy

import (
	"bytes"
	"strconv"
	"time"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/internal/upstream"
	"github.com/edge/edge/plugin"
)

var variables = []plugin.Variable{
	assignable(text("proxy_host", "The host and port in proxy_pass.", func(x *exchange) string {
		return x.urlOrNone().host
	})),
	assignable(text("proxy_port", "The port in proxy_pass.", func(x *exchange) string { return x.urlOrNone().port })),
	{
		Name: "upstream_cache_status", Help: "MISS, BYPASS, EXPIRED, STALE, UPDATING, REVALIDATED or HIT.",
		Get: func(r plugin.Request) []byte { return valueOf(r, string(modapi.RecordOf(r).Cache)) },
	},
	personalVariable,
	trailerVariable,
	{
		Name: "proxy_add_x_forwarded_for", Help: "The request's X-Forwarded-For, followed by the client's address.",
		Get: func(r plugin.Request) []byte {
			list := append(r.Alloc(64), httpmsg.FieldVariable(r.Header(), "x_forwarded_for", ", ")...)
			if len(list) > 0 {
				list = append(list, ", "...)
			}
			return httpmsg.AppendAddress(list, r.ClientAddr().Addr())
		},
	},
	{Name: "upstream_http_", Help: "A header of the upstream's response.", Family: func(name string) plugin.Getter {
		return func(r plugin.Request) []byte { return httpmsg.FieldVariable(&exchanges.Get(r).call.Header, name, "") }
	}},
	{Name: "upstream_cookie_", Help: "A cookie that the upstream sets.", Family: func(name string) plugin.Getter {
		return func(r plugin.Request) []byte {
			for line := range exchanges.Get(r).call.Header.Values("Set-Cookie") {
				pair, _, _ := bytes.Cut(line, []byte(";"))
				if value := httpmsg.Cookie(pair, name); value != nil {
					return value
				}
			}
			return nil
		}
	}},
	perAttempt("upstream_addr", "server", func(dst []byte, t *upstream.Attempt) []byte {
		return append(dst, t.Address...)
	}),
	perAttempt("upstream_status", "status", func(dst []byte, t *upstream.Attempt) []byte {
		if t.Status == 0 {
			return append(dst, '-')
		}
		return strconv.AppendInt(dst, int64(t.Status), 10)
	}),
	seconds("upstream_connect_time", "time to connect", func(t *upstream.Attempt) time.Duration { return t.Connect }),
	seconds("upstream_header_time", "time to the header", func(t *upstream.Attempt) time.Duration { return t.Header }),
	seconds("upstream_response_time", "whole time", func(t *upstream.Attempt) time.Duration { return t.Finish }),
	count("upstream_response_length", "body length", func(t *upstream.Attempt) int64 { return t.Length }),
	count("upstream_bytes_sent", "bytes sent", func(t *upstream.Attempt) int64 { return t.Sent }),
	count("upstream_bytes_received", "bytes received", func(t *upstream.Attempt) int64 { return t.Received }),
}

func (x *exchange) urlOrNone() *url {
	if x.target.url == nil {
		return &url{}
	}
	return x.target.url
}

func assignable(v plugin.Variable) plugin.Variable {
	v.Assignable = true
	return v
}

func text(name, help string, get func(*exchange) string) plugin.Variable {
	return plugin.Variable{Name: name, Help: help, Get: func(r plugin.Request) []byte {
		return valueOf(r, get(exchanges.Get(r)))
	}}
}

// valueOf makes an empty text no value.
func valueOf(r plugin.Request, text string) []byte {
	if text == "" {
		return nil
	}
	return append(r.Alloc(len(text)), text...)
}

// perAttempt lists the attempts of one call with commas, and the calls of a request with colons.
func perAttempt(name, what string, appendOne func([]byte, *upstream.Attempt) []byte) plugin.Variable {
	return plugin.Variable{Name: name, Help: "The " + what + " of each try.",
		Get: func(r plugin.Request) (list []byte) {
			attempts := modapi.RecordOf(r).Attempts
			for i := range attempts {
				switch {
				case i == 0:
					list = r.Alloc(24 * len(attempts))
				case attempts[i].First:
					list = append(list, " : "...)
				default:
					list = append(list, ", "...)
				}
				list = appendOne(list, &attempts[i])
			}
			return list
		}}
}

func seconds(name, what string, get func(*upstream.Attempt) time.Duration) plugin.Variable {
	return perAttempt(name, what, func(dst []byte, t *upstream.Attempt) []byte {
		if get(t) < 0 {
			return append(dst, '-')
		}
		return httpmsg.AppendSeconds(dst, get(t))
	})
}

func count(name, what string, get func(*upstream.Attempt) int64) plugin.Variable {
	return perAttempt(name, what, func(dst []byte, t *upstream.Attempt) []byte {
		return strconv.AppendInt(dst, get(t), 10)
	})
}

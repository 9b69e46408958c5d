package edge

import (
	"cmp"
	"time"

	"github.com/edge/edge/internal/wire"
	"github.com/edge/edge/plugin"
)

var responseVariables = []plugin.Variable{
	{Name: "sent_http_", Help: "A response header.", Family: responseHeader},
	builtin("status", "The response's status.", func(r *request) []byte {
		if status := cmp.Or(r.response.Status, r.errorStatus); status != 0 {
			return r.integer(int64(status))
		}
		return r.text("000")
	}),
	builtin("bytes_sent", "The bytes sent to the client.", func(r *request) []byte {
		return r.integer(r.client.Traffic().Sent)
	}),
	builtin("body_bytes_sent", "The same, without the header.", func(r *request) []byte {
		return r.integer(r.client.Traffic().BodySent)
	}),
	builtin("request_length", "The bytes of the request that were read.", func(r *request) []byte {
		return r.integer(r.client.Traffic().Received)
	}),
	builtin("request_completion", `"OK" if the whole response was sent.`, func(r *request) []byte {
		if r.complete {
			return r.text("OK")
		}
		return r.text("")
	}),
	builtin("request_time", "Seconds since the request's first byte.", func(r *request) []byte {
		return r.secondsSince(r.head.Start)
	}),
	builtin("connection_time", "Seconds since the connection opened.", func(r *request) []byte {
		return r.secondsSince(r.connection.opened)
	}),
	builtin("msec", "Seconds since 1970.", func(r *request) []byte { return r.secondsSince(time.Unix(0, 0)) }),
	builtin("time_local", "The time, as in the common log format.", func(r *request) []byte {
		return r.now().AppendFormat(r.Alloc(26), "02/Jan/2006:15:04:05 -0700")
	}),
	builtin("time_iso8601", "The time, in ISO 8601.", func(r *request) []byte {
		return r.now().AppendFormat(r.Alloc(25), "2006-01-02T15:04:05-07:00")
	}),
	builtin("edge_reason", "Why the request was stopped; empty if it was not.", func(r *request) []byte {
		return r.text(string(r.outcome.Reason))
	}),
	builtin("edge_rule", "The zone or upstream that stopped it.", func(r *request) []byte {
		return r.text(r.outcome.Rule)
	}),
}

func (r *request) secondsSince(start time.Time) []byte {
	return wire.AppendSeconds(r.Alloc(16), r.now().Sub(start))
}

func responseHeader(name string) plugin.Getter {
	separator := map[string]string{"cache_control": ", ", "link": ", "}[name]
	return func(from plugin.Request) []byte {
		r := from.(*request)
		if name == "content_length" && r.response.Length >= 0 {
			return r.integer(r.response.Length)
		}
		return wire.FieldVariable(&r.response.Header, name, separator)
	}
}

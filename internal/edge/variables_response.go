package edge

import (
	"fmt"
	"net/http"
	"time"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

var responseVariables = []plugin.Variable{
	{Name: "sent_http_", Help: "A response header.", Family: responseHeader},
	{Name: "sent_trailer_", Help: "A field of the response's trailer.", Family: func(name string) plugin.Getter {
		return func(r plugin.Request) []byte { return httpmsg.FieldVariable(&r.(*request).head.Trailer, name, "") }
	}},
	builtin("status", "The response's status.", func(r *request) []byte {
		status := r.response.Status
		if !r.headerSent && r.errorStatus != 0 && (status == 0 || status == http.StatusOK) {
			status = r.errorStatus
		}
		if status != 0 {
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
		return r.config.times.local.at(r.now(), appendTimeLocal)
	}),
	builtin("time_iso8601", "The time, in ISO 8601.", func(r *request) []byte {
		return r.config.times.iso8601.at(r.now(), appendISO8601)
	}),
	builtin("date_local", "The time, in words.", func(r *request) []byte {
		return r.now().AppendFormat(r.Alloc(40), dateInWords+"MST")
	}),
	builtin("date_gmt", "The same in GMT.", func(r *request) []byte {
		return r.now().UTC().AppendFormat(r.Alloc(40), dateInWords+"GMT")
	}),
	builtin("edge_reason", "Why the request was stopped; empty if it was not.", func(r *request) []byte {
		return r.text(string(r.record.Stopped.Reason))
	}),
	builtin("edge_rule", "The zone or upstream that stopped it.", func(r *request) []byte {
		return r.text(r.record.Stopped.Rule)
	}),
}

const dateInWords = "Monday, 02-Jan-2006 15:04:05 "

func (r *request) secondsSince(start time.Time) []byte {
	return httpmsg.AppendSeconds(r.Alloc(16), r.now().Sub(start))
}

// framingFields are written by the protocol, and are not in the response's header.
var framingFields = map[string]func(*request) []byte{
	"connection": func(r *request) []byte {
		switch {
		case r.response.Status == http.StatusSwitchingProtocols:
			return r.text("upgrade")
		case r.client.Traffic().KeptAlive &&
			(r.headerSent || r.at.settings.keepAlive.idle > 0 && r.mayKeepAlive(r.now())):
			return r.text("keep-alive")
		}
		return r.text("close")
	},
	"keep_alive": func(r *request) []byte {
		if advertised := r.at.settings.keepAlive.advertised; advertised > 0 && r.client.Traffic().KeptAlive {
			return fmt.Appendf(nil, "timeout=%d", advertised/time.Second)
		}
		return nil
	},
	"transfer_encoding": func(r *request) []byte {
		if r.client.Traffic().Chunked {
			return r.text("chunked")
		}
		return nil
	},
}

func responseHeader(name string) plugin.Getter {
	if get := framingFields[name]; get != nil {
		return func(r plugin.Request) []byte { return get(r.(*request)) }
	}
	separator := map[string]string{"cache_control": ", ", "link": ", "}[name]
	return func(from plugin.Request) []byte {
		r := from.(*request)
		if name == "content_length" && r.response.Length >= 0 {
			return r.integer(r.response.Length)
		}
		return httpmsg.FieldVariable(&r.response.Header, name, separator)
	}
}

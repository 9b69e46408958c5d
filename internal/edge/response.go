package edge

import (
	"cmp"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

func (r *request) Response() *plugin.Response { return &r.response }
func (r *request) SetStatus(status int) {
	r.response.Status = status
	r.errorStatus = 0
}
func (r *request) HeaderSent() bool           { return r.headerSent }
func (r *request) AddFilter(h plugin.Handler) { r.filters = append(r.filters, h) }

func (r *request) SetFirstFilter(h plugin.Handler) { r.firstFilter = h }

func (r *request) SkipFilters() { r.unfiltered = true }

func (r *request) WrapBody(wrap func(plugin.BodyWriter) plugin.BodyWriter) {
	r.wrappers = append(r.wrappers, wrap)
}

func (r *request) Send(body []byte) plugin.Outcome {
	if !r.headerSent {
		r.response.Length = int64(len(body))
	}
	_, _ = r.SendHeader().Write(body) // a failure shows when the body is closed
	return plugin.Done()
}

func (r *request) SendHeader() plugin.BodyWriter {
	if !r.headerSent {
		r.response.Status = cmp.Or(r.errorStatus, r.response.Status, http.StatusOK)
		r.noteAnswer(plugin.Status(r.response.Status))
		if r.errorStatus != 0 {
			r.describeError()
		}
		if httpmsg.Bodyless(r.response.Status) {
			r.response.Header.Del("Content-Type") // before the filters, since answers to CORS preflights add one
		}
		if o := r.filter(); !o.IsNext() {
			r.replaceResponse(o)
		} else {
			r.writeHead()
			r.writer = r.client
			if r.IsSubrequest() && (r.dropsFragment() || !r.hasBody()) {
				r.writer = discard{}
				r.wrappers = r.wrappers[:0]
			}
			// The first filter's writer sees the body first.
			for i := len(r.wrappers) - 1; i >= 0 && r.hasBody(); i-- {
				r.writer = r.wrappers[i](r.writer)
			}
		}
	}
	if r.writer == nil {
		return discard{}
	}
	return r.writer
}

func (r *request) EndKeepAlive() { r.mustClose = true }

func (r *request) hasBody() bool {
	return r.head.Method != http.MethodHead && !httpmsg.Bodyless(r.response.Status)
}

func (r *request) filter() plugin.Outcome {
	r.wrappers = r.wrappers[:0]
	if r.firstFilter != nil {
		if o := r.firstFilter(r); !o.IsNext() {
			return o
		}
	}
	if r.unfiltered {
		return plugin.Next()
	}
	if o := r.run(plugin.Filter); !o.IsNext() {
		return o
	}
	for _, filter := range r.filters {
		if o := filter(r); !o.IsNext() {
			return o
		}
	}
	return plugin.Next()
}

// replaceResponse answers with a filter's outcome. If that is refused too, there is no answer.
func (r *request) replaceResponse(o plugin.Outcome) {
	if r.replaced {
		r.abort(o)
		return
	}
	r.replaced = true
	r.response.Header.DelFunc(func(f plugin.Field) bool { return !f.Is("Content-Range") })
	r.respond(o)
}

func (r *request) writeHead() {
	r.finish()
	settings := r.at.settings
	header := &r.response.Header
	now := r.now()
	if wait := r.record.Stopped.RetryAfter; wait > 0 && r.response.Status >= 400 && header.Get("Retry-After") == nil {
		header.Add("Retry-After", r.integer(int64((wait+time.Second-1)/time.Second)))
	}
	if header.Get("Server") == nil && !r.IsSubrequest() {
		header.Append(plugin.Field{Name: serverField, Value: settings.product})
	}
	if header.Get("Date") == nil && !r.IsSubrequest() {
		header.Append(plugin.Field{Name: dateField, Value: r.config.times.date.at(now, httpmsg.AppendDate)})
	}
	header.DelFunc(func(f plugin.Field) bool { return len(f.Value) == 1 && f.Value[0] == httpmsg.Omitted[0] })
	how := httpmsg.SendOptions{SendTimeout: settings.sendTimeout, HeadOnly: r.head.Method == http.MethodHead}
	if r.mayKeepAlive(now) {
		how.KeepAlive = settings.keepAlive.idle
		how.KeepAliveHeader = settings.keepAlive.advertised
	}
	r.headerSent = true
	r.client.WriteHead(&r.response, how)
}

func (r *request) mayKeepAlive(now time.Time) bool {
	c := r.connection
	settings := r.at.settings
	mustClose := r.mustClose || r.config.options.Descriptors.Short()
	return (!mustClose || r.head.Protocol == "HTTP/2.0") && !c.listener.closed.Load() &&
		r.number < int64(settings.maxRequests) && now.Sub(c.opened) < settings.maxAge
}

var serverField, dateField = []byte("Server"), []byte("Date")

func (r *request) integer(n int64) []byte { return strconv.AppendInt(r.Alloc(20), n, 10) }

var defaultPorts = map[string]uint16{"http": 80, "https": 443}

func (r *request) AbsoluteURL(target []byte) []byte {
	settings := r.at.settings
	if len(target) == 0 || target[0] != '/' || !settings.absoluteRedirect || r.IsSubrequest() {
		return target
	}
	url := append(append(r.Alloc(len(target)+96), r.scheme()...), "://"...)
	switch {
	case settings.nameInRedirect:
		url = append(url, r.host.name...)
	case len(r.hostName) > 0:
		url = append(url, r.hostName...)
	case r.connection.local.Addr().Is6():
		url = append(httpmsg.AppendAddress(append(url, '['), r.connection.local.Addr()), ']')
	default:
		url = httpmsg.AppendAddress(url, r.connection.local.Addr())
	}
	if port := r.connection.local.Port(); settings.portInRedirect && port != 0 && port != defaultPorts[r.scheme()] {
		url = strconv.AppendInt(append(url, ':'), int64(port), 10)
	}
	return append(url, target...)
}

func (r *request) scheme() string {
	if r.connection.tls != nil {
		return "https"
	}
	return "http"
}

func (r *request) Hijack() (io.Reader, net.Conn) {
	if r.replaced { // the client was sent a filter's refusal
		return nil, nil
	}
	return r.client.Hijack()
}

// discard takes the body of a response that has been replaced or has ended.
type discard struct{}

func (discard) Write(p []byte) (int, error)            { return len(p), nil }
func (discard) WriteFile(*os.File, int64, int64) error { return nil }
func (discard) Flush() error                           { return nil }
func (discard) Close() error                           { return nil }

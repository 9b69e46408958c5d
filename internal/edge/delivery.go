package edge

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

var deliveryDirectives = []plugin.Declaration{chunkedEncoding, keepaliveDisable, addTrailer}

var chunkedEncoding = plugin.Flag("chunked_transfer_encoding", "on",
	"Without it, a response of unknown length ends with its connection.")

var keepaliveDisable = &plugin.Directive[[]string]{
	Spec: plugin.Spec{
		Name: "keepalive_disable", In: plugin.AnyLevel, Args: plugin.Between(1, 2), Syntax: "none | [msie6] [safari]",
		Help: "Closes the connection after a POST from an old Internet Explorer, or any request from Safari on macOS.",
	},
	Parse: func(s *plugin.Statement) ([]string, error) {
		given := plugin.Present(new(bool))
		return s.Args, plugin.Params{"none": given, "msie6": given, "safari": given}.Parse(s.Args)
	},
}

type trailer struct {
	name   []byte
	value  plugin.Template
	always bool
}

var addTrailer = &plugin.Directive[trailer]{
	Spec: plugin.Spec{
		Name: "add_trailer", In: plugin.AnyLevel | plugin.LocationIf, Args: plugin.Between(2, 3), Repeat: true,
		Syntax: "NAME VALUE [always]",
		Help:   "Adds a field after the body, unless its value is empty. Without always, errors do not get it.",
	},
	Parse: func(s *plugin.Statement) (t trailer, err error) {
		t.always = len(s.Args) == 3
		if t.always && s.Args[2] != "always" {
			return t, fmt.Errorf("invalid parameter %q", s.Args[2])
		}
		t.name = []byte(s.Args[0])
		t.value, err = s.Template(s.Args[1])
		return t, err
	},
}

// buildDelivery adds filters only to a block that departs from the defaults.
func buildDelivery(b plugin.Block, chain plugin.Chain) {
	use := func(f func(*request)) {
		chain.Use(plugin.Filter, func(r plugin.Request) plugin.Outcome {
			f(r.(*request))
			return plugin.Next()
		})
	}
	chunked := chunkedEncoding.Get(b)
	if !chunked {
		use(func(r *request) { r.head.Unchunked = true })
	}
	if browsers := keepaliveDisable.Get(b); browsers != nil && !slices.Contains(browsers, "none") {
		use(func(r *request) { r.mustClose = r.mustClose || r.comesFrom(browsers) })
	}
	if trailers := addTrailer.All(b); trailers != nil {
		// last, so that ranges still see the length
		use(func(r *request) { r.AddFilter((&trailerWriter{request: r, trailers: trailers}).filter) })
	}
}

func (r *request) comesFrom(browsers []string) bool {
	has := func(word string) bool { return bytes.Contains(r.Header().Get("User-Agent"), []byte(word)) }
	oldExplorer := has("MSIE 4.") || has("MSIE 5.") || has("MSIE 6.") && !has("SV1")
	return slices.Contains(browsers, "msie6") && r.method == http.MethodPost && oldExplorer && !has("Opera") ||
		slices.Contains(browsers, "safari") && has("Safari/") && has("Mac OS X") && !has("Chrome/") && !has("Gecko/")
}

// AddTrailer implements [modapi.TrailerSender]. The page for a response that a filter has refused gets none.
func (r *request) AddTrailer(f plugin.Field) {
	if !r.replaced {
		r.head.Trailer.Append(f)
	}
}

type trailerWriter struct {
	plugin.BodyWriter
	request  *request
	trailers []trailer
}

func (w *trailerWriter) applies(t trailer) bool {
	return t.always || httpmsg.IsSuccess(w.request.response.Status)
}

func (w *trailerWriter) filter(plugin.Request) plugin.Outcome {
	r := w.request
	if r.IsSubrequest() || !slices.ContainsFunc(w.trailers, w.applies) {
		return plugin.Next()
	}
	if r.head.Protocol == "HTTP/1.1" && !r.head.Unchunked && r.hasBody() {
		r.response.Length = -1 // only chunks can be followed by a trailer
	}
	r.WrapBody(func(next plugin.BodyWriter) plugin.BodyWriter {
		w.BodyWriter = next
		return w
	})
	return plugin.Next()
}

func (w *trailerWriter) Close() error {
	for _, t := range w.trailers {
		if value := t.value.Eval(w.request); len(value) > 0 && w.applies(t) {
			w.request.head.Trailer.Append(plugin.Field{Name: t.name, Value: value})
		}
	}
	return w.BodyWriter.Close()
}

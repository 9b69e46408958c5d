package proxy

import (
	"errors"
	"io"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/internal/upstream"
	"github.com/edge/edge/plugin"
)

var passTrailers = plugin.Flag("proxy_pass_trailers", "on", "Passes on the trailer of a response. The cache keeps none.")

// passRequestTrailers is off, since a client could put there a field that a policy clears from the head.
var passRequestTrailers = plugin.Flag("proxy_pass_request_trailers", "off",
	"Sends the trailer of a client's body that streams in chunks. No policy sees it.")

var trailerVariable = plugin.Variable{
	Name: "upstream_trailer_", Help: "A field of the upstream's trailer, once its body has been sent.",
	Family: func(name string) plugin.Getter {
		return func(r plugin.Request) []byte { return httpmsg.FieldVariable(&exchanges.Get(r).trailer, name, "") }
	},
}

// upstreamBody keeps the trailer of a call that is released as soon as it has been read.
type upstreamBody struct {
	call    *upstream.Call
	trailer []plugin.Field
}

func (b *upstreamBody) Read(p []byte) (int, error) {
	n, err := b.call.Read(p)
	if errors.Is(err, io.EOF) {
		b.trailer = b.call.Trailer()
	}
	return n, err
}

func (x *exchange) relayTrailer(trailer []plugin.Field) {
	for _, f := range trailer {
		x.trailer.Append(f)
		if x.passTrailers && httpmsg.MayTrail(f) && !httpmsg.IsAny(f.Name, x.hidden...) {
			modapi.TrailerSenderOf(x.r).AddTrailer(f)
		}
	}
}

// requestTrailer leaves out what the location keeps out of the head, or sets there itself.
func (x *exchange) requestTrailer() (passed []plugin.Field) {
	body, ok := x.call.Stream.(httpmsg.TrailerReader)
	if !ok || !x.passRequestTrailers {
		return nil
	}
	for _, f := range body.RequestTrailer() {
		if httpmsg.MayTrail(f) && !x.withholds(f.Name) {
			passed = append(passed, f)
		}
	}
	return passed
}

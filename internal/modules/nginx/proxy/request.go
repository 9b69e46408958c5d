package proxy

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strconv"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/text/uri"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/internal/upstream"
	"github.com/edge/edge/internal/upstream/gateway"
	"github.com/edge/edge/plugin"
)

// field is one proxy_set_header.
type field struct {
	name  []byte
	text  string // the name again
	value plugin.Template
}

var setHeader = &plugin.Directive[field]{
	Spec: plugin.Spec{
		Name: "proxy_set_header", In: plugin.AnyLevel, Args: plugin.Exactly(2), Repeat: true, Syntax: "NAME VALUE",
		Help: "Replaces a request header; an empty value removes it. " +
			"By default, Host is $proxy_host and Connection is close.",
	},
	Parse: func(s *plugin.Statement) (field, error) {
		value, err := s.Template(s.Args[1])
		return field{[]byte(s.Args[0]), s.Args[0], value}, err
	},
}

func adviseOfDroppedFields(b plugin.Block) {
	_, own := setHeader.Find(b)
	if own == nil {
		return
	}
	for _, outer := range setHeader.All(own.Block.Parent()) {
		if !slices.ContainsFunc(setHeader.All(b), func(f field) bool { return httpmsg.Is(f.name, outer.text) }) {
			b.Config().
				Advisef(own.Position, "this proxy_set_header drops the outer one for %s; repeat that here", outer.text)
		}
	}
}

// sets reports whether proxy_set_header has a say on that field.
func (p *proxy) sets(name []byte) bool {
	if p.via != viaHTTP {
		return p.setsParam(name)
	}
	for i := range p.fields {
		if httpmsg.Is(name, p.fields[i].text) {
			return true
		}
	}
	return false
}

// prepare builds the upstream's request.
func (x *exchange) prepare() plugin.Outcome {
	request := &x.call.Request
	*request = upstream.Request{
		Policy: &x.policy, Method: x.r.Method(), Caller: x.r, Key: x.target.group.Balancer.KeyOf(x.r),
		ForPage: x.record.ErrorPage, Shard: modapi.RequestOf(x.r).Shard(),
		// Others will want what a fill fetches, and a repeat the answer to its order.
		Abortable: x.abortable && !x.storable && !x.record.AnswerWanted,
	}
	request.Upgrade = x.r.Header().Get("Upgrade") != nil && !x.r.IsSubrequest()
	request.Security = x.security()
	if x.method != nil {
		request.Method = string(x.method.Eval(x.r))
	} else if x.storable && x.cache.convertHead && request.Method == http.MethodHead {
		request.Method = http.MethodGet
	}
	length, o := x.prepareBody(request)
	if !o.IsNext() {
		return o
	}
	x.bodyLength = length
	request.Head = x.buildHead()
	request.Params = x.buildParams()
	request.Rebuild = rebuildHead
	return plugin.Next()
}

// rebuildHead returns nil for a background call, whose request has gone.
func rebuildHead(r plugin.Request) ([]byte, gateway.Params) {
	if x := exchanges.Get(r); x.target.uri != nil {
		return bytes.Clone(x.buildHead()), bytes.Clone(x.buildParams())
	}
	return nil, nil
}

func (x *exchange) buildHead() []byte {
	head := append(uri.RequestLine.Append(x.head[:0], []byte(x.call.Method)), ' ')
	head = append(append(append(append(head, x.target.uri...), ' '), x.version...), "\r\n"...)
	if x.via == viaHTTP {
		head = x.appendOwnFields(head, x.bodyLength)
	} else {
		head = x.appendGatewayFields(head)
	}
	head = x.appendValidators(head)
	if x.passHeaders {
		head = x.appendClientFields(head)
	}
	x.head = append(head, "\r\n"...)
	return x.head
}

func (x *exchange) appendClientFields(head []byte) []byte {
	withheld := maybeWithheld
	for i := range x.fields {
		withheld.Add(x.fields[i].name)
	}
	for _, f := range x.r.Header().Fields() {
		if !withheld.MayHave(f.Name) || !x.withholds(f.Name) {
			head = httpmsg.AppendField(head, f.Name, f.Value)
		}
	}
	return head
}

// prepareBody returns the Content-Length to send; -1 for none.
func (x *exchange) prepareBody(request *upstream.Request) (int64, plugin.Outcome) {
	length := x.r.BodyLength()
	if !x.bufferRequest && x.passBody && x.body == nil && (length > 0 || length < 0 && x.version == "HTTP/1.1") {
		request.Stream = x.r.StreamBody()
		if request.Stream != nil {
			request.Chunked = length < 0
			request.StreamTrailer = x.requestTrailer
			return length, plugin.Next()
		}
	}
	if x.passBody || x.body != nil {
		if o := x.r.ReadBody(); !o.IsNext() {
			return 0, o
		}
	}
	if x.body != nil {
		body := x.body.Eval(x.r)
		request.Body = io.NewSectionReader(bytes.NewReader(body), 0, int64(len(body)))
	} else if x.passBody {
		request.Body = x.r.Body()
	}
	switch {
	case request.Body != nil:
		return request.Body.Size(), plugin.Next()
	case x.r.Header().Get("Content-Length") != nil:
		return 0, plugin.Next()
	}
	return -1, plugin.Next()
}

func (x *exchange) appendOwnFields(head []byte, length int64) []byte {
	request := &x.call.Request
	var hasHost, hasConnection, hasLength, hasCoding bool
	for _, f := range x.fields {
		value := f.value.Eval(x.r)
		switch {
		case httpmsg.Is(f.name, "Host"):
			hasHost = true
		case httpmsg.Is(f.name, "Connection"):
			hasConnection = true
			request.Close = request.Close || httpmsg.Is(value, "close")
		// If the operator frames the body wrongly, what the upstream makes of it must not reach the next request.
		case httpmsg.Is(f.name, "Content-Length"):
			stated, _ := strconv.ParseInt(string(value), 10, 64)
			hasLength = true
			request.Close = request.Close || stated != max(length, 0)
		case httpmsg.Is(f.name, "Transfer-Encoding"):
			hasCoding = true
			request.Close = request.Close || request.Chunked != (len(value) > 0)
		}
		if len(value) > 0 {
			head = httpmsg.AppendField(head, f.name, value)
		}
	}
	if !hasHost {
		head = httpmsg.AppendField(head, []byte("Host"), x.hostField.Get(x.r))
	}
	if !hasConnection {
		head = append(head, "Connection: close\r\n"...)
		request.Close = true
	}
	if length >= 0 && !hasLength {
		head = httpmsg.AppendLength(head, length)
	}
	if request.Chunked && !hasCoding {
		head = append(head, "Transfer-Encoding: chunked\r\n"...)
	}
	return head
}

var keptFromHTTP = []string{
	"Host", "Connection", "Content-Length", "Transfer-Encoding", "TE", "Keep-Alive", "Expect", "Upgrade",
}

// keptFromFill would get it less than the whole response.
var keptFromFill = []string{
	"If-Modified-Since", "If-Unmodified-Since", "If-None-Match", "If-Match", "Range", "If-Range",
}

var maybeWithheld = httpmsg.FilterOf(keptFromHTTP, keptFromGateway, keptFromFill)

// withholds reports whether a field of the client's stays here.
func (x *exchange) withholds(name []byte) bool {
	kept := keptFromHTTP
	if x.via != viaHTTP {
		kept = keptFromGateway
	}
	return x.sets(name) || httpmsg.IsAny(name, kept...) || x.storable && httpmsg.IsAny(name, keptFromFill...)
}

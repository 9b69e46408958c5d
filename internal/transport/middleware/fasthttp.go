package middleware

import (
	"cmp"
	"io"
	"net"

	"github.com/valyala/fasthttp"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// FastHTTP is [NetHTTP] for fasthttp.
func FastHTTP(server Server, clock plugin.Clock, next fasthttp.RequestHandler) fasthttp.RequestHandler {
	return func(ctx *fasthttp.RequestCtx) {
		head := headOf(ctx, clock)
		client := &fastClient{ctx: ctx, answered: make(chan struct{})}
		embedded := httpmsg.EmbeddedRequest{
			Local:   ctx.LocalAddr(),
			Remote:  ctx.RemoteAddr(),
			TLS:     ctx.TLSConnectionState(),
			Wrapped: func(r plugin.Request) plugin.Outcome { return passFast(r, client, next) },
		}
		// fasthttp sends a response after its handler returns, and a request may work on after its response.
		go func() {
			defer client.Abort()
			server.ServeEmbedded(embedded, head, client)
		}()
		<-client.answered
	}
}

func headOf(ctx *fasthttp.RequestCtx, clock plugin.Clock) *httpmsg.Head {
	in := &ctx.Request.Header
	head := &httpmsg.Head{
		Method:   string(in.Method()),
		Target:   append([]byte(nil), ctx.URI().PathOriginal()...),
		Protocol: string(in.Protocol()),
		Length:   int64(max(in.ContentLength(), 0)),
		Start:    clock.Now(),
	}
	if query := ctx.URI().QueryString(); len(query) > 0 {
		head.Target = append(append(head.Target, '?'), query...)
	}
	if in.ContentLength() == -1 {
		head.Length = -1
	}
	head.Line = []byte(head.Method + " " + string(head.Target) + " " + head.Protocol)
	if host := ctx.Host(); len(host) > 0 { // the target's, if that is a whole URL
		head.Header.Add("Host", host)
	}
	for name, value := range in.All() {
		if !httpmsg.Is(name, "Host") {
			head.Header.Add(string(name), value)
		}
	}
	head.Validate()
	return head
}

func passFast(r plugin.Request, client *fastClient, next fasthttp.RequestHandler) plugin.Outcome {
	if r.BodyLength() < 0 { // so that client_max_body_size holds
		if o := r.ReadBody(); !o.IsNext() {
			return o
		}
	}
	var ctx *fasthttp.RequestCtx
	own := !r.IsSubrequest() && client.ctx != nil
	if own {
		ctx = client.ctx
	} else {
		ctx = new(fasthttp.RequestCtx)
		ctx.Init(new(fasthttp.Request), nil, nil)
	}
	if err := fillFastRequest(ctx, r); err != nil {
		r.Logf(plugin.Crit, "reading a stored request body: %v", err)
		return plugin.Status(fasthttp.StatusInternalServerError)
	}
	// The handler writes to a response of its own. What outer middleware has set waits for the real one.
	response := new(fasthttp.Response)
	swap(response, &ctx.Response)
	o := callHandler(r, func() { next(ctx) })
	if late := ctx.LastTimeoutErrorResponse(); late != nil {
		// The handler is still running with ctx, and fasthttp will send that response whatever is done here.
		if own {
			client.releaseCtx()
		}
		r.SetStatus(late.StatusCode())
		return r.Send(late.Body())
	}
	swap(response, &ctx.Response)
	defer response.Reset() // which closes a stream
	if !o.IsNext() {
		return o
	}
	return relay(r, response)
}

func swap[T any](a, b *T) { *a, *b = *b, *a }

// fillFastRequest makes ctx what the configuration has made of the request.
func fillFastRequest(ctx *fasthttp.RequestCtx, r plugin.Request) error {
	in := &ctx.Request
	var names []string
	for name := range in.Header.All() {
		if !isFraming(name) {
			names = append(names, string(name))
		}
	}
	for _, name := range names {
		in.Header.Del(name)
	}
	for _, f := range r.Header().Fields() {
		if !isFraming(f.Name) {
			in.Header.AddBytesKV(f.Name, f.Value)
		}
	}
	in.Header.SetMethod(r.Method())
	in.SetRequestURI(targetOf(r))
	if client := r.ClientAddr(); client.IsValid() {
		ctx.SetRemoteAddr(net.TCPAddrFromAddrPort(client))
	}
	if r.Body() == nil {
		return nil
	}
	body, err := io.ReadAll(r.Body())
	in.SetBodyRaw(body)
	in.Header.SetContentLength(len(body))
	return err
}

func relay(r plugin.Request, from *fasthttp.Response) plugin.Outcome {
	if tryFallback(r, from.StatusCode()) {
		return plugin.Done()
	}
	to := r.Response()
	to.Status = from.StatusCode()
	for name, value := range from.Header.All() {
		if !isFraming(name) {
			to.Header.Add(string(name), value)
		}
	}
	if !from.IsBodyStream() && (len(from.Body()) > 0 || r.Method() != fasthttp.MethodHead) {
		return r.Send(from.Body())
	}
	to.Length = int64(max(from.Header.ContentLength(), -1))
	if !from.IsBodyStream() {
		to.Length = cmp.Or(to.Length, -1)
	}
	body := r.SendHeader()
	if r.Method() != fasthttp.MethodHead && from.BodyWriteTo(flushingWriter{body}) != nil {
		return plugin.Status(plugin.StatusClose)
	}
	return plugin.Done()
}

// flushingWriter sends each piece of a stream on as it comes.
type flushingWriter struct{ body plugin.BodyWriter }

func (f flushingWriter) Write(p []byte) (int, error) {
	n, err := f.body.Write(p)
	return n, cmp.Or(err, f.body.Flush())
}

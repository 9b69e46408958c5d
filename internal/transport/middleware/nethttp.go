package middleware

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/internal/transport/nethttp"
	"github.com/edge/edge/plugin"
)

// NetHTTP has server decide on each request, and call next where its configuration says handler_pass.
func NetHTTP(server Server, clock plugin.Clock, next http.Handler) http.Handler {
	return http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		stream := nethttp.NewStream(out, in, in.URL.RequestURI(), clock)
		embedded := httpmsg.EmbeddedRequest{
			TLS:     in.TLS,
			Wrapped: func(r plugin.Request) plugin.Outcome { return pass(r, in, stream, next) },
		}
		embedded.Local, _ = in.Context().Value(http.LocalAddrContextKey).(net.Addr)
		if remote, err := netip.ParseAddrPort(in.RemoteAddr); err == nil {
			embedded.Remote = net.TCPAddrFromAddrPort(remote)
		} else if ip, err := netip.ParseAddr(in.RemoteAddr); err == nil { // as "real IP" middleware leaves it
			embedded.Remote = net.TCPAddrFromAddrPort(netip.AddrPortFrom(ip, 0))
		}
		stream.Run(func(head *httpmsg.Head, client httpmsg.Client) {
			server.ServeEmbedded(embedded, head, client)
		})
	})
}

func pass(r plugin.Request, original *http.Request, stream *nethttp.Stream, next http.Handler) plugin.Outcome {
	w := &responseWriter{request: r, header: http.Header{}, stream: stream}
	ctx := original.Context()
	if r.IsSubrequest() { // which may outlast the client's request
		ctx = context.WithoutCancel(ctx)
		w.stream = nil
	}
	in := original.WithContext(ctx)
	if err := fillRequest(in, r); err != nil {
		return plugin.Status(http.StatusBadRequest)
	}
	body := in.Body
	o := callHandler(r, func() { next.ServeHTTP(w, in) })
	_ = body.Close()
	if in.MultipartForm != nil && in.MultipartForm != original.MultipartForm {
		_ = in.MultipartForm.RemoveAll() // net/http does so only for the request that it made
	}
	if !o.IsNext() {
		return o
	}
	return w.finish()
}

// fillRequest makes in what the configuration has made of the request.
func fillRequest(in *http.Request, r plugin.Request) (err error) {
	in.Method = r.Method()
	in.RequestURI = targetOf(r)
	in.ContentLength = r.BodyLength()
	in.Header = http.Header{}
	in.URL, err = url.ParseRequestURI(in.RequestURI)
	if err != nil {
		return err
	}
	for _, f := range r.Header().Fields() {
		if f.Is("Host") {
			in.Host = string(f.Value)
		} else {
			in.Header.Add(string(f.Name), string(f.Value))
		}
	}
	if client := r.ClientAddr(); client.IsValid() {
		in.RemoteAddr = client.String()
	}
	if body := r.Body(); body != nil {
		in.Body = &requestBody{source: body}
	} else if body := r.StreamBody(); body != nil && in.ContentLength != 0 {
		in.Body = &requestBody{source: body}
	} else {
		in.Body = http.NoBody
		in.ContentLength = 0
	}
	return nil
}

// requestBody is closed when the handler returns. A goroutine that is still
// reading it then must not reach memory that another request has been given.
type requestBody struct {
	mu     sync.Mutex
	source io.Reader
}

func (b *requestBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.source == nil {
		return 0, http.ErrBodyReadAfterClose
	}
	return b.source.Read(p)
}

func (b *requestBody) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.source = nil
	return nil
}

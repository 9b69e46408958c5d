package proxy

import (
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/upstream"
	"github.com/edge/edge/plugin"
)

// forwarder lends a block's proxy settings to a queue.
type forwarder struct {
	*proxy
	passer *proxy // without proxy_method, which would make an order of a preflight
}

func newForwarder(b plugin.Block, to *upstream.Group, secure bool) (upstream.Forwarder, error) {
	scheme := "http://"
	if secure {
		scheme = "https://"
	}
	u, err := parseURL(scheme + to.Name)
	if err != nil {
		return nil, err
	}
	p, err := newProxy(b, &pass{url: u, group: to})
	if err != nil {
		return nil, err
	}
	p.bufferRequest = true
	p.fallback = &modapi.TraitsOf(b).Fallback
	if p.method == nil {
		return forwarder{p, p}, nil
	}
	passer, err := newProxy(b, p.pass)
	if err != nil {
		return nil, err
	}
	passer.method = nil
	passer.fallback = p.fallback
	return forwarder{p, passer}, nil
}

func (f forwarder) exchange(r plugin.Request) *exchange {
	x := exchanges.Get(r)
	x.begin(r, f.proxy) // only a URL with variables can fail
	return x
}

func (f forwarder) BuildRequest(r plugin.Request) (upstream.Request, plugin.Outcome) {
	x := f.exchange(r)
	o := x.prepare()
	return x.call.Request, o
}

func (f forwarder) ApplyPolicy(r plugin.Request, request *upstream.Request) {
	request.Policy = &f.policy
	if f.pass.url.secure {
		request.Security = f.exchange(r).security()
	}
}

func (f forwarder) SetResponse(r plugin.Request, status int, fields []plugin.Field) {
	x := f.exchange(r)
	x.call.Header.Clear()
	for _, field := range fields {
		x.call.Header.Append(field)
	}
	x.adoptHead(status, -1, false)
}

func (f forwarder) Pass(r plugin.Request) plugin.Outcome { return f.passer.serve(r) }

package admin

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/ops/api"
	"github.com/edge/edge/internal/ops/overrides"
	"github.com/edge/edge/plugin"
)

const (
	maxWarmingRate     = 10_000 // requests a second
	warmingConcurrency = 32
	warmingTimeout     = time.Minute
)

// warmer makes real requests, so that each page gets the server, key and
// guards that a shopper's would. Whatever host a URL names, it dials this node.
type warmer struct {
	config       plugin.Config
	configCtx    context.Context
	scheme, port plugin.Var
	own          *modapi.Warming
	*lastWarming
}

// lastWarming outlives reloads, to say that one has stopped it.
type lastWarming struct {
	mu     sync.Mutex
	status *api.Warming
	stop   func()
}

func newWarmer(c plugin.Config) *warmer {
	return &warmer{
		c, modapi.ConfigContext(c), c.FindVariable("scheme"), c.FindVariable("server_port"), modapi.WarmingOf(c),
		plugin.Keep(c, "warming", func(old *lastWarming) *lastWarming {
			return cmp.Or(old, &lastWarming{stop: func() {}})
		}),
	}
}

func (w *warmer) progress() *api.Warming {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.status == nil {
		return nil
	}
	return new(*w.status)
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// page is a request, and the port of this node that it goes to.
type page struct {
	url  *url.URL
	host string
}

func (w *warmer) pages(c *call, urls []string) (pages []page, err error) {
	for i, text := range urls {
		u, err := url.Parse(text)
		if err != nil || u.User != nil {
			u = &url.URL{}
		}
		host := u.Host
		port := cmp.Or(u.Port(), defaultPorts[u.Scheme])
		if u.Scheme == "" && host == "" && strings.HasPrefix(u.Path, "/") {
			u.Scheme = string(w.scheme.Get(c.request))
			host = string(c.request.Header().Get("Host"))
			port = string(w.port.Get(c.request))
		} else if defaultPorts[u.Scheme] == "" || u.Hostname() == "" {
			return nil, refuse(http.StatusBadRequest,
				"URL number %d is invalid; expected a path, or http[s]://HOST[:PORT]/PATH", i+1)
		}
		u.Host = w.listenerOn(port)
		if u.Host == "" {
			return nil,
				refuse(http.StatusBadRequest,
					"URL number %d is for port %.10q, where this node does not listen, or only with proxy_protocol",
					i+1, port)
		}
		pages = append(pages, page{u, host})
	}
	if pages == nil {
		return nil, refuse(http.StatusBadRequest, `"urls" is empty`)
	}
	return pages, nil
}

// listenerOn returns this node's own address on a port, or "". Warming must reach nothing else on the host.
func (w *warmer) listenerOn(port string) string {
	for _, at := range modapi.ConfigOf(w.config).Listens() {
		switch {
		case strconv.Itoa(int(at.Port())) != port:
		case !at.Addr().IsUnspecified():
			return at.String()
		case at.Addr().Is4():
			return "127.0.0.1:" + port
		default:
			return "[::1]:" + port
		}
	}
	return ""
}

func (w *warmer) start(c *call, in api.Warm) (api.Warming, error) {
	rate, err := plugin.NumberIn(1, maxWarmingRate)(strings.TrimSuffix(string(cmp.Or(in.Rate, "10")), "r/s"))
	if err != nil {
		return api.Warming{}, refuse(http.StatusBadRequest, "invalid rate: %.100v, in requests a second", err)
	}
	pages, err := w.pages(c, in.URLs)
	err = cmp.Or(err, checkReason(in.Reason))
	if err != nil {
		return api.Warming{}, err
	}
	c.record(overrides.Subject{Kind: cacheKind, Name: everyCache},
		fmt.Sprintf("warm %d URLs at %dr/s", len(pages), rate), in.Reason)
	ctx, stop := context.WithCancel(w.configCtx)
	status := &api.Warming{State: "running", Total: len(pages)}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stop()
	w.status = status
	w.stop = stop
	w.config.Go(func(context.Context) {
		defer stop()
		w.run(ctx, pages, time.Second/time.Duration(rate), status)
	})
	return *status, nil
}

func (w *warmer) run(ctx context.Context, pages []page, gap time.Duration, status *api.Warming) {
	transport := &http.Transport{
		DialContext: w.config.Dialer().DialContext, MaxIdleConnsPerHost: warmingConcurrency,
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, // the server is this process
	}
	defer transport.CloseIdleConnections()
	var running sync.WaitGroup
	clock := w.config.Clock()
	permits := make(chan struct{}, warmingConcurrency)
	next := clock.Now()
	for _, p := range pages {
		permits <- struct{}{}
		if !plugin.Sleep(ctx, clock, next.Sub(clock.Now())) || ctx.Err() != nil {
			break
		}
		// Time lost to a slow upstream is not made up with a burst.
		next = next.Add(gap)
		if next.Before(clock.Now()) {
			next = clock.Now()
		}
		running.Go(func() {
			defer func() { <-permits }()
			err := w.fetch(ctx, transport, p)
			w.mu.Lock()
			defer w.mu.Unlock()
			if err == nil {
				status.Fetched++
			} else {
				status.LastError = fmt.Sprintf("%.200s: %v", p.url.EscapedPath(), err)
				status.Failed++
			}
		})
	}
	running.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	status.State = "done"
	if ctx.Err() != nil {
		status.State = "stopped"
	}
}

func (w *warmer) fetch(ctx context.Context, transport *http.Transport, p page) error {
	ctx, done := modapi.WithTimeout(ctx, w.config.Clock(), warmingTimeout)
	defer done()
	request := &http.Request{
		Method: http.MethodGet, URL: p.url, Host: p.host, Header: http.Header{"User-Agent": {"edge-warm"}},
	}
	defer w.own.Mark(request.Header)()
	response, err := transport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	switch {
	case response.StatusCode >= http.StatusBadRequest:
		return errors.New(response.Status)
	case response.Header.Get("Edge-Fallback") != "":
		return errors.New("a fallback answered")
	}
	return err
}

package mirror

import (
	"cmp"
	"sync"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/plugin"
)

// maxPerConnection is how many copies one connection may have under way for each mirror. It is nginx's number of
// HTTP/2 streams, which there last as long as their copies.
const maxPerConnection = 128

// permits bounds the copies under way. One that has to wait would let a mirror that hangs stop the shop.
type permits struct {
	*registry.Background

	mu     sync.Mutex
	counts map[route]int
}

// route is a connection and one of its mirrors.
type route struct {
	connection modapi.ConnectionID
	uri        string
}

func permitsOf(c plugin.Config) *permits {
	fresh := &permits{Background: registry.BackgroundOf(c, registry.MirrorCalls), counts: map[route]int{}}
	return plugin.Keep(c, "mirror permits", func(old *permits) *permits { return cmp.Or(old, fresh) })
}

// take reports whether r may be copied. A critical request has as many again kept for it.
func (p *permits) take(r plugin.Request, to route) bool {
	c := r.Block().Config()
	if modapi.ConfigOf(c).Descriptors().Short() {
		return false
	}
	limit := registry.BackgroundLimit(c)
	return p.takeWithin(to, maxPerConnection, limit) ||
		modapi.IsCritical(r) && p.takeWithin(to, 2*maxPerConnection, 2*limit)
}

func (p *permits) takeWithin(to route, perConnection int, inAll int64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.counts[to] >= perConnection || p.Running.Load() >= inAll {
		return false
	}
	p.counts[to]++
	p.Running.Add(1)
	return true
}

func (p *permits) release(to route) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.Running.Add(-1)
	p.counts[to]--
	if p.counts[to] == 0 {
		delete(p.counts, to)
	}
}

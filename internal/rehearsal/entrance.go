package rehearsal

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/plugin"
)

// Address is what is known of where a request was sent. Any part may be empty.
type Address struct {
	Scheme, Host string
	Port         uint16
}

// Entrance is where a request comes in.
type Entrance struct {
	*edge.VirtualListener
	Host   string
	Server plugin.Block
}

type entrances struct {
	doors   []*edge.VirtualListener
	names   []string // one for each server
	weights map[plugin.Block]int
}

func entrancesOf(c plugin.Config, doors []*edge.VirtualListener) entrances {
	e := entrances{doors: doors, weights: map[plugin.Block]int{}}
	for _, s := range edge.Statements(c.HTTP()) {
		if s.Inner == nil || s.Inner.Context() != plugin.Server {
			continue
		}
		e.names = append(e.names, exampleName(s.Inner.ServerNames()))
		for _, inner := range edge.Statements(s.Inner) {
			if e.weights[s.Inner]++; inner.Name == "proxy_pass" || strings.HasPrefix(inner.Name, "limit") {
				e.weights[s.Inner] += 10
			}
		}
	}
	return e
}

func exampleName(names []string) string {
	for _, name := range names {
		if name != "" && name != "_" && name[0] != '~' {
			return strings.ReplaceAll(strings.TrimPrefix(name, "."), "*", "www")
		}
	}
	return "localhost"
}

// Entrance returns the likeliest one for an address, and false if there is none. That is one of
// a server that lists the host; and of those, the one that does most, rather than redirect to it.
func (w *World) Entrance(to Address) (best Entrance, found bool) {
	names := w.entrance.names
	if to.Host != "" {
		names = []string{to.Host}
	}
	bestWeight := -1
	for _, door := range w.entrance.doors {
		if to.Port != 0 && to.Port != door.Local.Port() || to.Scheme != "" && (to.Scheme == "https") != door.TLS {
			continue
		}
		for _, name := range names {
			server, listed := door.ServerFor(strings.ToLower(name))
			weight := 2 * w.entrance.weights[server]
			if listed && to.Host != "" {
				weight += 1 << 30
			} else if listed {
				weight++
			}
			if weight > bestWeight {
				best, bestWeight = Entrance{door, name, server}, weight
			}
		}
	}
	return best, bestWeight >= 0
}

// Servers counts the server blocks.
func (w *World) Servers() int { return len(w.entrance.names) }

// ownDoor returns the door that an address of an upstream leads to, if the server calls itself.
func (w *World) ownDoor(address string) *edge.VirtualListener {
	at, _ := netip.ParseAddrPort(address)
	find := func(leads func(*edge.VirtualListener) bool) *edge.VirtualListener {
		if i := slices.IndexFunc(w.entrance.doors, leads); i >= 0 {
			return w.entrance.doors[i]
		}
		return nil
	}
	return cmp.Or(find(func(d *edge.VirtualListener) bool { return d.Name == address }), find(func(d *edge.VirtualListener) bool {
		return at.Addr().IsLoopback() && d.Local.Addr().IsUnspecified() && d.Local.Port() == at.Port()
	}))
}

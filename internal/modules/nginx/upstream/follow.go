package upstream

import (
	"cmp"
	"context"
	"net"
	"time"

	"github.com/edge/edge/internal/upstream"
	"github.com/edge/edge/internal/upstream/resolver"
	"github.com/edge/edge/plugin"
)

// followEvery is how often the resolver is asked. It answers from memory until the record expires.
const followEvery = time.Second

// follow keeps the servers of one name in group as DNS has them.
func follow(s *plugin.Statement, group *upstream.Group, model upstream.Server) error {
	c := s.Config()
	names := resolver.Directive.Get(s.Block)
	timeout := resolver.Timeout.Get(s.Block)
	host, port, err := resolver.SplitAddress(model.Name)
	if err != nil {
		return s.Place(err)
	}
	if names == nil {
		return s.Errorf("no resolver defined to resolve %s at run time", host)
	}
	var reported string
	refresh := func(timeout time.Duration) {
		addresses, err := names.Lookup(host, timeout)
		if err != nil && err.Error() != reported {
			reported = err.Error()
			c.Logf(plugin.Error, "upstream %q: %v", group.Name, err)
		} else if err == nil {
			reported = ""
		}
		if err != nil && !resolver.IsNotFound(err) {
			return // the servers stay, even if the resolver has had to evict their name
		}
		for i := range addresses {
			addresses[i] = net.JoinHostPort(addresses[i], cmp.Or(port, "80"))
		}
		group.Replace(model, addresses)
	}
	ctx, stop := context.WithCancel(context.Background())
	c.OnStop(stop)
	c.OnStart(func() error {
		refresh(min(timeout, 2*time.Second)) // so that a reload has servers at once, and dead DNS does not hold it up
		go func() {
			for plugin.Sleep(ctx, c.Clock(), followEvery) {
				refresh(timeout)
			}
		}()
		return nil
	})
	return nil
}

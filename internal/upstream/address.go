package upstream

import (
	"strings"

	"github.com/edge/edge/internal/upstream/resolver"
	"github.com/edge/edge/plugin"
)

// Resolve returns a copy of model for each address of "host[:port]" or "unix:PATH".
func Resolve(dialer plugin.Dialer, address, defaultPort string, model Server) ([]Server, error) {
	addresses, err := resolver.Static(dialer, address, defaultPort)
	if err != nil {
		return nil, err
	}
	model.Name = address
	if strings.HasPrefix(address, "unix:") {
		model.Network = "unix"
	}
	servers := make([]Server, len(addresses))
	for i, resolved := range addresses {
		servers[i] = model
		servers[i].Address = resolved
	}
	return servers, nil
}

// String is the server as $upstream_addr shows it.
func (s *Server) String() string {
	if s.Network == "unix" {
		return "unix:" + s.Address
	}
	return s.Address
}

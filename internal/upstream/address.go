package upstream

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/edge/edge/plugin"
)

// SplitAddress takes "host[:port]" apart; port is "" if it is left out.
func SplitAddress(address string) (host, port string, err error) {
	host, port, err = net.SplitHostPort(address)
	if err != nil {
		host, port, err = net.SplitHostPort(address + ":")
	} else if _, err := plugin.NumberIn(1, 65535)(port); err != nil {
		return "", "", fmt.Errorf("invalid port in upstream %q", address)
	}
	if err != nil || host == "" || strings.Contains(host, "/") {
		return "", "", fmt.Errorf("invalid host in upstream %q", address)
	}
	return host, port, nil
}

// Resolve returns a copy of model for each address of "host[:port]" or "unix:PATH".
func Resolve(dialer plugin.Dialer, address, defaultPort string, model Server) ([]Server, error) {
	model.Name = address
	if path, ok := strings.CutPrefix(address, "unix:"); ok {
		model.Network = "unix"
		model.Address = path
		return []Server{model}, nil
	}
	host, port, err := SplitAddress(address)
	if err != nil {
		return nil, err
	}
	if port == "" {
		port = defaultPort
	}
	ips := []string{host}
	if _, err := netip.ParseAddr(host); err != nil {
		ips, err = dialer.LookupHost(context.Background(), host)
		if err != nil {
			return nil, fmt.Errorf("host not found in upstream %q", address)
		}
	}
	servers := make([]Server, len(ips))
	for i, ip := range ips {
		servers[i] = model
		servers[i].Address = net.JoinHostPort(ip, port)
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

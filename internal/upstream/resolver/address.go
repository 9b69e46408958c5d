package resolver

import (
	"cmp"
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

// Static returns each "ip:port" of "host[:port]", or the path of "unix:PATH". Like nginx while it loads a
// configuration, it asks the system and not the resolver directive.
func Static(dialer plugin.Dialer, address, defaultPort string) ([]string, error) {
	if path, ok := strings.CutPrefix(address, "unix:"); ok {
		return []string{path}, nil
	}
	host, port, err := SplitAddress(address)
	if err != nil {
		return nil, err
	}
	ips := []string{host}
	if _, err := netip.ParseAddr(host); err != nil {
		ips, err = dialer.LookupHost(context.Background(), host)
		if err != nil {
			return nil, fmt.Errorf("host not found in upstream %q", address)
		}
	}
	addresses := make([]string, len(ips))
	for i, ip := range ips {
		addresses[i] = net.JoinHostPort(ip, cmp.Or(port, defaultPort))
	}
	return addresses, nil
}

// Package cidr reads addresses and networks, and finds a client behind trusted proxies.
//
// [Parse] reads a network as a configuration has it. [Proxies] reads a header such as X-Forwarded-For.
package cidr

import (
	"bytes"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// Contains is network.Contains, for which the zero network holds the peers of unix sockets.
func Contains(network netip.Prefix, address netip.Addr) bool {
	return network.Contains(address) || !network.IsValid() && !address.IsValid()
}

// Parse reads an address, a CIDR network, or "unix:". As in nginx, bits past the mask are dropped.
func Parse(text string) (netip.Prefix, error) {
	if text == "unix:" {
		return netip.Prefix{}, nil
	}
	if address, err := netip.ParseAddr(text); err == nil {
		return address.Unmap().Prefix(address.Unmap().BitLen())
	}
	network, err := netip.ParsePrefix(text)
	if err != nil {
		return network, fmt.Errorf("invalid address or network %q", text)
	}
	return network.Masked(), nil
}

// ParseClient reads an address from a header, with or without a port.
func ParseClient(text []byte) (netip.AddrPort, bool) {
	client, err := netip.ParseAddrPort(string(text))
	if err != nil {
		address, err := netip.ParseAddr(strings.Trim(string(text), "[]"))
		client = netip.AddrPortFrom(address, 0)
		if err != nil {
			return client, false
		}
	}
	// A zone is free text, with which one client could make any number of keys.
	return netip.AddrPortFrom(client.Addr().Unmap(), client.Port()), client.Addr().Zone() == ""
}

// Proxies is the peers whose word on a client's address is taken.
type Proxies struct {
	Trusted   []netip.Prefix
	Recursive bool
}

// Client returns the last address of a list such as X-Forwarded-For if peer
// is trusted, and else peer. With Recursive, it goes on past trusted ones.
func (p *Proxies) Client(peer netip.AddrPort, list []byte) netip.AddrPort {
	for slices.ContainsFunc(p.Trusted, func(n netip.Prefix) bool { return Contains(n, peer.Addr()) }) {
		list = bytes.TrimRight(list, ", ")
		start := bytes.LastIndexAny(list, ", ") + 1
		client, ok := ParseClient(list[start:])
		if !ok {
			break
		}
		peer = client
		list = list[:start]
		if !p.Recursive {
			break
		}
	}
	return peer
}

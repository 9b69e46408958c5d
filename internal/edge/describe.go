package edge

import "net/netip"

// Version returns edge's.
func (*config) Version() string { return Version }

// Listens returns the TCP addresses that take requests without the PROXY protocol.
func (c *config) Listens() (addresses []netip.AddrPort) {
	for _, s := range c.sockets {
		if s.ip.IsValid() && !s.hosts.proxyProtocol {
			addresses = append(addresses, s.ip)
		}
	}
	return addresses
}

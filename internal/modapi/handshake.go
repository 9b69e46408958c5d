package modapi

import (
	"context"
	"crypto/tls"
	"net/netip"

	"github.com/edge/edge/plugin"
)

// Handshake is a client's TLS handshake, at the point where it is given a certificate.
type Handshake struct {
	ServerName     string
	Client, Server netip.AddrPort
	Version        uint16
	// Certificates starts as a copy of the server's list. One that is left without its chain or key is not offered.
	Certificates []tls.Certificate
}

// CertificateSelector may change a handshake's certificates, or refuse it. It must return when ctx ends.
type CertificateSelector func(ctx context.Context, h *Handshake) (proceed bool)

// CertificateSelectors holds that of each server block.
var CertificateSelectors = NewPerKey[plugin.Block, CertificateSelector]()

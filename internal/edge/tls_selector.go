package edge

import (
	"context"
	"crypto/tls"
	"errors"
	"slices"

	"github.com/edge/edge/internal/modapi"
)

// selectCertificates has a module, such as by ssl_certificate_by_lua, change those of config.
// It has as long as the handshake does.
func (c *connection) selectCertificates(hosts *hosts, h *host, hello *tls.ClientHelloInfo, config *tls.Config) error {
	ctx, cancel := context.WithCancel(h.config.ctx)
	defer cancel()
	clock := h.config.Clock()
	stopTimer := clock.AfterFunc(c.opened.Add(hosts.defaultHost.headLimits.Timeout).Sub(clock.Now()), cancel)
	defer stopTimer()
	handshake := &modapi.Handshake{
		ServerName: hello.ServerName, Client: c.remote, Server: c.local,
		Certificates: slices.Clone(config.Certificates),
	}
	for _, version := range hello.SupportedVersions {
		if version >= config.MinVersion && version <= config.MaxVersion {
			handshake.Version = max(handshake.Version, version)
		}
	}
	if !(*h.tls.selector)(ctx, handshake) {
		return errors.New("the handshake was refused")
	}
	config.Certificates = slices.DeleteFunc(handshake.Certificates, func(certificate tls.Certificate) bool {
		return certificate.Certificate == nil || certificate.PrivateKey == nil
	})
	if len(config.Certificates) == 0 {
		return errors.New("no certificate with its key was set")
	}
	return nil
}

// configureAfterReload is for a connection whose hello comes after its configuration has retired.
func (c *connection) configureAfterReload(old *hosts, hello *tls.ClientHelloInfo) (*tls.Config, error) {
	if current := c.hosts(); current != old && current.ssl {
		return c.configureTLS(current, hello)
	}
	return nil, errors.New("the address no longer serves TLS")
}

package edge

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/transport/tlsconf"
	"github.com/edge/edge/plugin"
)

var tlsDirectives = slices.Concat([]plugin.Declaration{
	sslEnabled, sslCertificate, sslCertificateKey, sslPasswords, sslStaple, sslProtocols, sslCiphers, sslCurves,
	sslRejectHandshake,
	sslVerifyClient, sslVerifyDepth, sslClientCertificate, sslTrustedCertificate, sslRevoked, http2Enabled,
	http2Streams,
}, tlsconf.SessionDirectives)

var (
	sslEnabled   = plugin.Flag("ssl", "off", `The old way to put "ssl" on each listen of a server.`).Within(serverLevel)
	sslProtocols = tlsconf.Protocols("ssl_protocols", serverLevel)
	sslCiphers   = plugin.Setting("ssl_ciphers", "LIST", "HIGH:!aNULL:!MD5", tlsconf.ParseCiphers,
		"The ciphers up to TLS 1.2, in OpenSSL's syntax. Their order is Go's.").Within(serverLevel)
	sslCurves = plugin.Setting("ssl_ecdh_curve", "auto | LIST", "auto", tlsconf.ParseCurves,
		"The groups for key exchange.").Within(serverLevel)
	sslRejectHandshake = plugin.Flag("ssl_reject_handshake", "off", "Refuses TLS for this server's names.").
				Within(serverLevel)

	http2Enabled = plugin.Flag("http2", "off",
		"Offers HTTP/2: by ALPN over TLS, and else to clients that start with it.").Within(serverLevel)
	http2Streams = plugin.Setting("http2_max_concurrent_streams", "NUMBER", "128", plugin.NumberIn(1, 1<<20),
		"The most requests at once on one connection.").Within(serverLevel)
)

// hostTLS is a server's side of TLS.
type hostTLS struct {
	config   *tls.Config                 // nil without a certificate
	dynamic  []keyPair                   // whose paths have variables
	selector *modapi.CertificateSelector // which a module may fill in later
	sessions *tlsconf.Sessions
	reject   bool
	clients  clientRules
}

// tlsState is a connection's side of TLS.
type tlsState struct {
	tls.ConnectionState
	ciphers  []uint16 // that the client offered
	curves   []tls.CurveID
	session  tlsconf.SessionID
	verified atomic.Pointer[verification]
}

func (h *host) readTLSSettings() (err error) {
	b := h.block
	h.http2 = http2Enabled.Get(b)
	h.tls.selector = modapi.CertificateSelectors.Get(h.config, b)
	h.tls.reject = sslRejectHandshake.Get(b)
	h.tls.clients, err = newClientRules(b)
	if err != nil || b.Uses(&sslCertificate.Spec) == nil {
		return err
	}
	config := &tls.Config{
		CipherSuites:     sslCiphers.Get(b),
		CurvePreferences: sslCurves.Get(b),
		Time:             h.config.Clock().Now,
	}
	config.MinVersion, config.MaxVersion, err = tlsconf.Versions(sslProtocols, b)
	if err != nil {
		return err
	}
	config.Certificates, h.tls.dynamic, err = loadCertificates(b)
	if err != nil {
		return err
	}
	if h.tls.clients.mode != verifyOff {
		config.ClientCAs = tlsconf.Pool(sslClientCertificate.Get(b))
		config.ClientAuth = tls.RequestClientCert
	}
	h.tls.sessions = tlsconf.NewSessions(b)
	h.tls.config = config
	return nil
}

// configureTLS picks the server by SNI.
func (c *connection) configureTLS(hosts *hosts, hello *tls.ClientHelloInfo) (*tls.Config, error) {
	c.tls = &tlsState{ciphers: hello.CipherSuites, curves: hello.SupportedCurves}
	c.tls.ServerName = hello.ServerName
	named := hosts.findName(hello.ServerName)
	h := named
	if h.tls.config == nil && !h.tls.reject {
		h = hosts.defaultHost
	}
	if h.tls.reject {
		return &tls.Config{}, nil // without a certificate, the alert is "unrecognized name"
	}
	config := h.tls.config.Clone()
	config.NextProtos = []string{"h2", "http/1.1", "http/1.0"}
	if !named.http2 && !hosts.http2 {
		config.NextProtos = config.NextProtos[1:]
	}
	if named != h && named.tls.clients.mode != verifyOff {
		config.ClientAuth = tls.RequestClientCert
	}
	if h.tls.dynamic != nil {
		dynamic, err := c.loadDynamicCertificates(h)
		if err != nil {
			c.server.Logf(plugin.Error, "cannot load the certificate for %q: %v", hello.ServerName, err)
			return nil, errors.New("no certificate")
		}
		config.Certificates = slices.Concat(config.Certificates, dynamic)
	}
	selecting := named
	if *named.tls.selector == nil {
		selecting = h
	}
	if *selecting.tls.selector != nil {
		if !h.config.acquire() {
			return c.configureAfterReload(hosts, hello)
		}
		defer h.config.release()
		if err := c.selectCertificates(hosts, selecting, hello, config); err != nil {
			return nil, err
		}
	}
	// A session is good only where the same was shown and asked for.
	h.tls.sessions.Configure(config, fmt.Append(slices.Clip(config.Certificates[0].Certificate[0]), config.ClientAuth),
		&c.tls.session)
	return config, nil
}

package edge

import (
	"crypto/sha1"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/netip"

	"github.com/edge/edge/internal/tlsconf"
	"github.com/edge/edge/internal/uri"
	"github.com/edge/edge/plugin"
)

func ofTLS(name, help string, get func(*tls.ConnectionState) string) plugin.Variable {
	return builtin(name, help, func(r *request) []byte {
		if r.connection.tls == nil {
			return nil
		}
		return r.text(get(r.connection.tls))
	})
}

func ofCertificate(name, what string, get func(*x509.Certificate) string) plugin.Variable {
	return builtin("ssl_client_"+name, "The client certificate's "+what+".", func(r *request) []byte {
		if state := r.connection.tls; state != nil && len(state.PeerCertificates) > 0 {
			return r.text(get(state.PeerCertificates[0]))
		}
		return nil
	})
}

func ofProxyHeader(name, what string, get func(*connection) netip.AddrPort, port bool) plugin.Variable {
	return builtin("proxy_protocol_"+name, "The "+what+" in the PROXY protocol's header.", func(r *request) []byte {
		switch at := get(r.connection); {
		case !at.IsValid():
			return nil
		case port:
			return r.port(at)
		default:
			return at.Addr().AppendTo(r.Alloc(40))
		}
	})
}

func relayedFrom(c *connection) netip.AddrPort { return c.relayedFrom }
func relayedTo(c *connection) netip.AddrPort   { return c.relayedTo }

const certificateTime = "Jan _2 15:04:05 2006 GMT"

var connectionVariables = []plugin.Variable{
	builtin("https", `"on" over TLS.`, func(r *request) []byte { return r.text(map[bool]string{true: "on"}[r.connection.tls != nil]) }),
	builtin("http2", `"h2", or "h2c" without TLS, or empty.`, func(r *request) []byte {
		if r.head.Protocol != "HTTP/2.0" {
			return r.text("")
		}
		return r.text(map[bool]string{true: "h2", false: "h2c"}[r.connection.tls != nil])
	}),
	ofTLS("ssl_protocol", "Such as TLSv1.3.", func(s *tls.ConnectionState) string { return tlsconf.VersionName(s.Version) }),
	ofTLS("ssl_cipher", "The cipher, by OpenSSL's name.", func(s *tls.ConnectionState) string { return tlsconf.CipherName(s.CipherSuite) }),
	ofTLS("ssl_server_name", "The name asked for by SNI.", func(s *tls.ConnectionState) string { return s.ServerName }),
	ofTLS("ssl_alpn_protocol", "The protocol chosen by ALPN.", func(s *tls.ConnectionState) string { return s.NegotiatedProtocol }),
	ofTLS("ssl_session_reused", `"r" or ".".`, func(s *tls.ConnectionState) string { return map[bool]string{true: "r", false: "."}[s.DidResume] }),
	builtin("ssl_client_verify", "SUCCESS, NONE, or FAILED: and a reason.", func(r *request) []byte {
		switch state := r.connection.tls; {
		case state == nil:
			return nil
		case len(state.PeerCertificates) == 0:
			return r.text("NONE")
		case r.clientVerdict() != nil:
			return r.text("FAILED:" + r.clientVerdict().Error())
		}
		return r.text("SUCCESS")
	}),
	ofCertificate("s_dn", "subject", func(c *x509.Certificate) string { return c.Subject.String() }),
	ofCertificate("i_dn", "issuer", func(c *x509.Certificate) string { return c.Issuer.String() }),
	ofCertificate("serial", "serial number", func(c *x509.Certificate) string { return fmt.Sprintf("%X", c.SerialNumber.Bytes()) }),
	ofCertificate("fingerprint", "SHA-1", func(c *x509.Certificate) string { return fmt.Sprintf("%x", sha1.Sum(c.Raw)) }),
	ofCertificate("v_start", "start", func(c *x509.Certificate) string { return c.NotBefore.UTC().Format(certificateTime) }),
	ofCertificate("v_end", "end", func(c *x509.Certificate) string { return c.NotAfter.UTC().Format(certificateTime) }),
	ofCertificate("escaped_cert", "PEM, URL-encoded", func(c *x509.Certificate) string {
		return string(uri.Component.Append(nil, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw})))
	}),
	ofProxyHeader("addr", "client's address", relayedFrom, false),
	ofProxyHeader("port", "client's port", relayedFrom, true),
	ofProxyHeader("server_addr", "server's address", relayedTo, false),
	ofProxyHeader("server_port", "server's port", relayedTo, true),
}

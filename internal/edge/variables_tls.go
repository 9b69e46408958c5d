package edge

import (
	"crypto/sha1"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"strings"
	"time"

	"github.com/edge/edge/internal/text/uri"
	"github.com/edge/edge/internal/transport/tlsconf"
	"github.com/edge/edge/plugin"
)

// ofTLS declares a variable that has no value without TLS, or where it would be empty.
func ofTLS(name, help string, get func(*request, *tlsState) string) plugin.Variable {
	return builtin("ssl_"+name, help, func(r *request) []byte {
		if state := r.connection.tls; state != nil {
			if value := get(r, state); value != "" {
				return r.text(value)
			}
		}
		return nil
	})
}

func ofCertificate(name, what string, get func(*x509.Certificate) string) plugin.Variable {
	return ofTLS("client_"+name, "The client certificate's "+what+".", func(_ *request, s *tlsState) string {
		if len(s.PeerCertificates) == 0 {
			return ""
		}
		return get(s.PeerCertificates[0])
	})
}

func joinNames[T any](ids []T, name func(T) string) string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = name(id)
	}
	return strings.Join(names, ":")
}

func pemOf(c *x509.Certificate) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw}))
}

const certificateTime = "Jan _2 15:04:05 2006 GMT"

var tlsVariables = []plugin.Variable{
	ofTLS("protocol", "Such as TLSv1.3.", func(_ *request, s *tlsState) string {
		return tlsconf.VersionName(s.Version)
	}),
	ofTLS("cipher", "The cipher, by OpenSSL's name.", func(_ *request, s *tlsState) string {
		return tlsconf.CipherName(s.CipherSuite)
	}),
	ofTLS("ciphers", "The ciphers that the client offered.", func(_ *request, s *tlsState) string {
		return joinNames(s.ciphers, tlsconf.CipherName)
	}),
	ofTLS("curve", "The group of the key exchange.", func(_ *request, s *tlsState) string {
		if s.CurveID == 0 {
			return ""
		}
		return tlsconf.CurveName(s.CurveID)
	}),
	ofTLS("curves", "The groups that the client offered.", func(_ *request, s *tlsState) string {
		return joinNames(s.curves, tlsconf.CurveName)
	}),
	ofTLS("server_name", "The name asked for by SNI.", func(_ *request, s *tlsState) string { return s.ServerName }),
	ofTLS("alpn_protocol", "The protocol chosen by ALPN.", func(_ *request, s *tlsState) string {
		return s.NegotiatedProtocol
	}),
	ofTLS("early_data", "Empty, since edge takes no early data.", func(*request, *tlsState) string { return "" }),
	ofTLS("session_reused", `"r" or ".".`, func(_ *request, s *tlsState) string {
		return map[bool]string{true: "r", false: "."}[s.DidResume]
	}),
	ofTLS("session_id", "The same on each connection that resumes a session.", func(_ *request, s *tlsState) string {
		if s.session == (tlsconf.SessionID{}) {
			return ""
		}
		return hex.EncodeToString(s.session[:])
	}),
	ofTLS("client_verify", "SUCCESS, NONE, or FAILED: and a reason.", func(r *request, s *tlsState) string {
		if len(s.PeerCertificates) == 0 {
			return "NONE"
		} else if err := r.verifyClient(); err != nil {
			return "FAILED:" + err.Error()
		}
		return "SUCCESS"
	}),
	ofTLS("client_v_remain", "The days until the client certificate ends.", func(r *request, s *tlsState) string {
		if len(s.PeerCertificates) == 0 {
			return ""
		}
		return fmt.Sprint(int64(max(s.PeerCertificates[0].NotAfter.Sub(r.now()), 0) / (24 * time.Hour)))
	}),
	ofCertificate("s_dn", "subject", func(c *x509.Certificate) string { return tlsconf.Name(c.RawSubject) }),
	ofCertificate("i_dn", "issuer", func(c *x509.Certificate) string { return tlsconf.Name(c.RawIssuer) }),
	ofCertificate("s_dn_legacy", "subject, with slashes", func(c *x509.Certificate) string {
		return tlsconf.LegacyName(c.RawSubject)
	}),
	ofCertificate("i_dn_legacy", "issuer, with slashes", func(c *x509.Certificate) string {
		return tlsconf.LegacyName(c.RawIssuer)
	}),
	ofCertificate("serial", "serial number", func(c *x509.Certificate) string {
		return fmt.Sprintf("%02X", c.SerialNumber.Bytes())
	}),
	ofCertificate("fingerprint", "SHA-1", func(c *x509.Certificate) string {
		return fmt.Sprintf("%x", sha1.Sum(c.Raw))
	}),
	ofCertificate("v_start", "start", func(c *x509.Certificate) string {
		return c.NotBefore.UTC().Format(certificateTime)
	}),
	ofCertificate("v_end", "end", func(c *x509.Certificate) string { return c.NotAfter.UTC().Format(certificateTime) }),
	ofCertificate("raw_cert", "PEM", pemOf),
	ofCertificate("escaped_cert", "PEM, URL-encoded", func(c *x509.Certificate) string {
		return string(uri.Component.Append(nil, []byte(pemOf(c))))
	}),
	// nginx folds the lines, and whoever reads that header unfolds them to this.
	ofCertificate("cert", "PEM on one line, with a space for each line break", func(c *x509.Certificate) string {
		return strings.ReplaceAll(strings.TrimSpace(pemOf(c)), "\n", " ")
	}),
}

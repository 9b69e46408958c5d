package edge

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/edge/edge/internal/tlsconf"
	"github.com/edge/edge/plugin"
)

var tlsDirectives = []plugin.Declaration{
	sslCertificate, sslCertificateKey, sslProtocols, sslCiphers, sslCurves, sslSessionTickets, sslSessionTimeout,
	sslRejectHandshake, sslVerifyClient, sslVerifyDepth, sslClientCertificate, sslTrustedCertificate, http2Enabled, http2Streams,
}

func repeatable[T any](d *plugin.Directive[T]) *plugin.Directive[T] {
	d.Repeat = true
	return d
}

var (
	sslCertificate = repeatable(tlsconf.File("ssl_certificate", serverLevel,
		"A certificate, followed by its chain. Give it twice for RSA and ECDSA."))
	sslCertificateKey = repeatable(tlsconf.File("ssl_certificate_key", serverLevel, "The key of each certificate, in the same order."))
	sslProtocols      = tlsconf.Protocols("ssl_protocols", serverLevel)
	sslCiphers        = plugin.Setting("ssl_ciphers", "LIST", "HIGH:!aNULL:!MD5", tlsconf.ParseCiphers,
		"The ciphers up to TLS 1.2, in OpenSSL's syntax. Their order is Go's.").Within(serverLevel)
	sslCurves = plugin.Setting("ssl_ecdh_curve", "auto | LIST", "auto", tlsconf.ParseCurves,
		"The groups for key exchange.").Within(serverLevel)
	sslSessionTickets = plugin.Flag("ssl_session_tickets", "on",
		"Lets clients resume sessions. Tickets are the only way that they can.").Within(serverLevel)
	sslSessionTimeout  = plugin.Duration("ssl_session_timeout", "5m", "How long a ticket is good for.").Within(serverLevel)
	sslRejectHandshake = plugin.Flag("ssl_reject_handshake", "off", "Refuses TLS for this server's names.").Within(serverLevel)
	sslVerifyClient    = plugin.Setting("ssl_verify_client", "on | off | optional | optional_no_ca", "off",
		plugin.OneOf(map[string]string{"on": "on", "off": "", "optional": "optional", "optional_no_ca": "optional_no_ca"}),
		"Asks for a client certificate. A bad one gives 495, a missing one 496, and both are sent as 400.").Within(serverLevel)
	sslVerifyDepth = plugin.Setting("ssl_verify_depth", "NUMBER", "1", plugin.ParseNumber,
		"The most certificates between a client's and a trusted one.").Within(serverLevel)
	sslClientCertificate  = tlsconf.File("ssl_client_certificate", serverLevel, "The authorities for client certificates, named to clients.")
	sslTrustedCertificate = tlsconf.File("ssl_trusted_certificate", serverLevel, "More such authorities, not named to clients.")

	http2Enabled = plugin.Flag("http2", "off", "Offers HTTP/2: by ALPN over TLS, and else to clients that start with it.").Within(serverLevel)
	http2Streams = plugin.Setting("http2_max_concurrent_streams", "NUMBER", "128", plugin.NumberIn(1, 1<<20),
		"The most requests at once on one connection.").Within(serverLevel)
)

// hostTLS is a server's side of TLS.
type hostTLS struct {
	configs map[bool]*tls.Config // by whether HTTP/2 is offered; nil without a certificate
	reject  bool
	verify  string // "" is off
	trust   tlsconf.Trust
}

func (h *host) settleTLS() error {
	b := h.block
	h.http2, h.tls.reject, h.tls.verify = http2Enabled.Get(b), sslRejectHandshake.Get(b), sslVerifyClient.Get(b)
	if h.tls.verify != "" {
		h.tls.trust = tlsconf.Trust{Roots: tlsconf.Pool(sslClientCertificate.Get(b), sslTrustedCertificate.Get(b)), Depth: sslVerifyDepth.Get(b)}
		if _, s := sslVerifyClient.Find(b); h.tls.trust.Roots == nil && h.tls.verify != "optional_no_ca" {
			return s.Place(errors.New("it needs an ssl_client_certificate"))
		}
	}
	certificates, keys := b.Uses(&sslCertificate.Spec), sslCertificateKey.All(b)
	if certificates == nil {
		return nil
	}
	versions := sslProtocols.Get(b)
	config := &tls.Config{
		MinVersion: versions.Min, MaxVersion: versions.Max, CipherSuites: sslCiphers.Get(b), CurvePreferences: sslCurves.Get(b),
		SessionTicketsDisabled: !sslSessionTickets.Get(b), Time: h.config.Clock().Now, NextProtos: []string{"http/1.1", "http/1.0"},
	}
	for i, s := range certificates {
		if i >= len(keys) {
			return s.Place(errors.New("it has no ssl_certificate_key"))
		}
		// Thousands of servers may share one pair.
		pair := h.config.Shared([2]string{string(s.Value.([]byte)), string(keys[i])}, func() any {
			pair, err := tls.X509KeyPair(s.Value.([]byte), keys[i])
			if err != nil {
				return s.Place(err)
			}
			return pair
		})
		if err, failed := pair.(error); failed {
			return err
		}
		config.Certificates = append(config.Certificates, pair.(tls.Certificate))
	}
	if h.tls.verify != "" {
		config.ClientAuth, config.ClientCAs = tls.RequestClientCert, tlsconf.Pool(sslClientCertificate.Get(b))
	}
	limitSessions(config, sslSessionTimeout.Get(b))
	withHTTP2 := config.Clone()
	withHTTP2.NextProtos = slices.Concat([]string{"h2"}, config.NextProtos)
	h.tls.configs = map[bool]*tls.Config{false: config, true: withHTTP2}
	return nil
}

// limitSessions dates each ticket, and seals it with this server's own key, so that no other takes it.
func limitSessions(config *tls.Config, timeout time.Duration) {
	config.WrapSession = func(state tls.ConnectionState, session *tls.SessionState) ([]byte, error) {
		session.Extra = [][]byte{binary.BigEndian.AppendUint64(nil, uint64(config.Time().Add(timeout).Unix()))}
		return config.EncryptTicket(state, session)
	}
	config.UnwrapSession = func(ticket []byte, state tls.ConnectionState) (*tls.SessionState, error) {
		session, err := config.DecryptTicket(ticket, state)
		if session == nil || int64(binary.BigEndian.Uint64(session.Extra[0])) < config.Time().Unix() {
			return nil, err
		}
		return session, nil
	}
}

// tlsFor picks the server by SNI. One without a certificate uses the default server's settings.
func (hs *hosts) tlsFor(name string) (*tls.Config, error) {
	h := hs.findName(name)
	if h.tls.configs == nil && !h.tls.reject {
		h = hs.fallback
	}
	if h.tls.reject {
		return nil, fmt.Errorf("handshakes for %q are rejected", name)
	}
	return h.tls.configs[h.http2 || hs.http2], nil
}

// nginx's statuses for a request that TLS does not allow. They go out as 400.
const (
	statusBadCertificate = 495
	statusNoCertificate  = 496
	statusPlainToTLS     = 497
)

// verification is the verdict of one server on a connection's client certificate.
type verification struct {
	by  *host
	err error
}

// clientVerdict needs a client certificate.
func (r *request) clientVerdict() error {
	c := r.connection
	v := c.verified.Load()
	if v == nil || v.by != r.host {
		v = &verification{r.host, errors.New("no authority is trusted")}
		if r.host.tls.trust.Roots != nil {
			v.err = r.host.tls.trust.Verify(c.tls.PeerCertificates, "", r.now())
		}
		c.verified.Store(v)
	}
	return v.err
}

// admitTLS judges by the server that the Host names, whichever made the handshake.
func (r *request) admitTLS(hosts *hosts) {
	switch state, verify := r.connection.tls, r.host.tls.verify; {
	case state == nil && hosts.ssl:
		r.head.Refuse(statusPlainToTLS, "a plain HTTP request to an HTTPS port")
	case state == nil || verify == "":
	case hosts.findName(state.ServerName) != r.host:
		r.head.Refuse(http.StatusMisdirectedRequest, "a Host other than the name that it negotiated")
	case len(state.PeerCertificates) == 0:
		if verify == "on" {
			r.head.Refuse(statusNoCertificate, "no required certificate")
		}
	case verify != "optional_no_ca" && r.clientVerdict() != nil:
		r.head.Refuse(statusBadCertificate, "a bad certificate: "+r.clientVerdict().Error())
	}
}

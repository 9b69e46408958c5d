package edge

import (
	"errors"
	"net/http"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/internal/transport/tlsconf"
	"github.com/edge/edge/plugin"
)

type verifyMode int

const (
	verifyOff verifyMode = iota
	verifyOn
	verifyOptional
	verifyOptionalNoCA
)

var (
	sslVerifyClient = plugin.Setting("ssl_verify_client", "on | off | optional | optional_no_ca", "off",
		plugin.OneOf(map[string]verifyMode{
			"on": verifyOn, "off": verifyOff, "optional": verifyOptional, "optional_no_ca": verifyOptionalNoCA,
		}),
		"Asks for a client certificate. A bad one gives 495, a missing one 496, and both are sent as 400.").
		Within(serverLevel)
	sslVerifyDepth = plugin.Setting("ssl_verify_depth", "NUMBER", "1", plugin.ParseNumber,
		"The most certificates between a client's and a trusted one.").Within(serverLevel)
	sslClientCertificate = tlsconf.File("ssl_client_certificate", serverLevel,
		"The authorities for client certificates, named to clients.")
	sslTrustedCertificate = tlsconf.File("ssl_trusted_certificate", serverLevel,
		"More such authorities, not named to clients.")
	sslRevoked = tlsconf.Revocations("ssl_crl", serverLevel)
)

// clientRules is what a server asks of client certificates.
type clientRules struct {
	mode  verifyMode
	trust tlsconf.Trust
}

func newClientRules(b *block) (clientRules, error) {
	mode, s := sslVerifyClient.Find(b)
	if mode == verifyOff {
		return clientRules{}, nil
	}
	trust := tlsconf.Trust{
		Roots:   tlsconf.ParseAuthorities(sslClientCertificate.Get(b), sslTrustedCertificate.Get(b)),
		Depth:   sslVerifyDepth.Get(b),
		Revoked: sslRevoked.Get(b),
	}
	if trust.Roots == nil && mode != verifyOptionalNoCA {
		return clientRules{}, s.Place(errors.New("it needs an ssl_client_certificate"))
	}
	return clientRules{mode, trust}, nil
}

// nginx's statuses for a request that TLS does not allow. They go out as 400.
const (
	statusBadCertificate = 495
	statusNoCertificate  = 496
	statusPlainToTLS     = 497
)

// verification is the result of one server's check of a connection's client certificate.
type verification struct {
	by  *host
	err error
}

// verifyClient needs a client certificate.
func (r *request) verifyClient() error {
	state := r.connection.tls
	v := state.verified.Load()
	if v == nil || v.by != r.host {
		v = &verification{r.host, r.host.tls.clients.trust.Verify(state.PeerCertificates, "", r.now())}
		state.verified.Store(v)
	}
	return v.err
}

// checkTLS applies the rules of the server that the Host names, whichever made the handshake.
func (r *request) checkTLS(hosts *hosts) {
	state := r.connection.tls
	mode := r.host.tls.clients.mode
	switch {
	case state == nil && hosts.ssl:
		r.head.Refuse(statusPlainToTLS, "a plain HTTP request to an HTTPS port")
	case state == nil || mode == verifyOff:
	case state.ServerName != "" && len(r.hostName) > 0 && !httpmsg.Is(r.hostName, state.ServerName):
		r.head.Refuse(http.StatusMisdirectedRequest, "a Host other than the name that it negotiated")
	case len(state.PeerCertificates) == 0:
		if mode == verifyOn {
			r.head.Refuse(statusNoCertificate, "no required certificate")
		}
	default:
		if err := r.verifyClient(); err != nil && (mode != verifyOptionalNoCA || !tlsconf.OnlyUntrusted(err)) {
			r.head.Refuse(statusBadCertificate, "a bad certificate: "+err.Error())
		}
	}
}

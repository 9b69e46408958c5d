package tlsconf_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"math/big"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
)

// party has a certificate for its name, and may issue others.
type party struct {
	*x509.Certificate
	key *ecdsa.PrivateKey
}

// issue makes a root if by is nil.
func issue(w *edgetest.World, name string, by *party, lasts time.Duration) *party {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	w.Must(err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, NotBefore: time.Now().Add(-2 * time.Hour),
		NotAfter: time.Now().Add(lasts), IsCA: name != "leaf", BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign | x509.KeyUsageDigitalSignature,
	}
	if by == nil {
		by = &party{template, key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, by.Certificate, key.Public(), by.key)
	w.Must(err)
	certificate, err := x509.ParseCertificate(der)
	w.Must(err)
	return &party{certificate, key}
}

func encode(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func bundle(parties ...*party) (text string) {
	for _, p := range parties {
		text += encode("CERTIFICATE", p.Raw)
	}
	return text
}

func (p *party) revokes(w *edgetest.World, revoked ...*party) string {
	list := &x509.RevocationList{
		Number: big.NewInt(1), ThisUpdate: time.Now().Add(-time.Hour), NextUpdate: time.Now().Add(time.Hour),
	}
	for _, other := range revoked {
		list.RevokedCertificateEntries = append(list.RevokedCertificateEntries,
			x509.RevocationListEntry{SerialNumber: other.SerialNumber, RevocationTime: list.ThisUpdate})
	}
	der, err := x509.CreateRevocationList(rand.Reader, list, p.Certificate, p.key)
	w.Must(err)
	return encode("X509 CRL", der)
}

// site has the chain root, upper, lower, leaf. Its leaf is both the server's and the client's.
type site struct {
	*edgetest.World
	root, upper, lower, leaf *party
	sessions                 tls.ClientSessionCache
}

func newSite(w *edgetest.World, upperLasts time.Duration) *site {
	s := &site{World: w, root: issue(w, "root", nil, time.Hour), sessions: tls.NewLRUClientSessionCache(1)}
	s.upper = issue(w, "upper", s.root, upperLasts)
	s.lower = issue(w, "lower", s.upper, time.Hour)
	s.leaf = issue(w, "leaf", s.lower, time.Hour)
	key, err := x509.MarshalPKCS8PrivateKey(s.leaf.key)
	w.Must(err)
	w.Write("leaf.pem", bundle(s.leaf)+encode("PRIVATE KEY", key))
	return s
}

const everyCheck = `server {
	listen 443 ssl; ssl_certificate leaf.pem; ssl_certificate_key leaf.pem;
	ssl_verify_client MODE; ssl_client_certificate ca.pem; ssl_crl crl.pem; ssl_verify_depth DEPTH;
	error_page 495 = @refused;
	location / { return 200 $ssl_client_verify; }
	location @refused { return 403 $ssl_client_verify; }
}
server { listen 444 ssl; ssl_certificate leaf.pem; ssl_certificate_key leaf.pem; return 200; }
proxy_ssl_verify on; proxy_ssl_name leaf;
proxy_ssl_trusted_certificate ca.pem; proxy_ssl_crl crl.pem; proxy_ssl_verify_depth DEPTH;
lua_ssl_trusted_certificate ca.pem; lua_ssl_crl crl.pem; lua_ssl_verify_depth DEPTH;`

func (s *site) start(mode, depth string) {
	s.Start(strings.NewReplacer("MODE", mode, "DEPTH", depth).Replace(everyCheck), `
		location /proxy { proxy_pass https://127.0.0.1:444; }
		location /lua { content_by_lua_block {
			local socket = ngx.socket.tcp()
			assert(socket:connect("127.0.0.1", 444))
			ngx.exit(socket:sslhandshake(nil, "leaf", true) and 200 or 502)
		} }`)
}

// want checks $ssl_client_verify, and that the proxy and Lua agree. It reports whether the session was resumed.
func (s *site) want(verdict string, alsoSent ...*party) bool {
	s.Helper()
	own := tls.Certificate{Certificate: [][]byte{s.leaf.Raw}, PrivateKey: s.leaf.key}
	for _, p := range alsoSent {
		own.Certificate = append(own.Certificate, p.Raw)
	}
	transport := &http.Transport{
		DialContext: s.Network.DialContext,
		TLSClientConfig: &tls.Config{
			MaxVersion:         tls.VersionTLS12, // in 1.3 both sides write at once, and this network has no buffer
			InsecureSkipVerify: true, ClientSessionCache: s.sessions,
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &own, nil },
		},
	}
	defer transport.CloseIdleConnections()
	response, err := (&http.Client{Transport: transport}).Get("https://127.0.0.1/")
	s.Must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	s.Must(err)
	trusted := verdict == "SUCCESS"
	if strings.TrimPrefix(string(body), "FAILED:") != verdict || (response.StatusCode == http.StatusOK) != trusted {
		s.Errorf("got %d %q, want %q", response.StatusCode, body, verdict)
	}
	for _, path := range []string{"/proxy", "/lua"} {
		if got := s.Get(path).Status; alsoSent == nil && (got == http.StatusOK) != trusted {
			s.Errorf("%s: got %d for %q", path, got, verdict)
		}
	}
	return response.TLS.DidResume
}

func TestAChainIsCheckedUpToItsRoot(t *testing.T) {
	for _, c := range []struct {
		name, depth, verdict string
		expired              bool
		lists                func(s *site) string
	}{
		{"nothing revoked", "2", "SUCCESS", false, func(s *site) string {
			return s.root.revokes(s.World) + s.upper.revokes(s.World) + s.lower.revokes(s.World)
		}},
		{"the upper one", "2", "certificate revoked", false, func(s *site) string {
			return s.root.revokes(s.World, s.upper) + s.upper.revokes(s.World) + s.lower.revokes(s.World)
		}},
		{"the lower one", "2", "certificate revoked", false, func(s *site) string {
			return s.root.revokes(s.World) + s.upper.revokes(s.World, s.lower) + s.lower.revokes(s.World)
		}},
		{"the root", "2", "certificate revoked", false, func(s *site) string {
			return s.root.revokes(s.World, s.root) + s.upper.revokes(s.World) + s.lower.revokes(s.World)
		}},
		{"no list of the root", "2", "unable to get certificate CRL", false, func(s *site) string {
			return s.upper.revokes(s.World) + s.lower.revokes(s.World)
		}},
		{"too deep", "1", "certificate chain too long", false, func(s *site) string { return s.root.revokes(s.World) }},
		{"expired", "2", "certificate has expired", true, func(s *site) string { return s.root.revokes(s.World) }},
	} {
		for _, mode := range []string{"on", "optional", "optional_no_ca"} {
			t.Run(c.name+"/"+mode, func(t *testing.T) {
				edgetest.Run(t, func(w *edgetest.World) {
					s := newSite(w, map[bool]time.Duration{false: time.Hour, true: -time.Hour}[c.expired])
					w.Write("ca.pem", bundle(s.lower, s.upper, s.root))
					w.Write("crl.pem", c.lists(s))
					s.start(mode, c.depth)
					s.want(c.verdict)
					s.sessions = nil
					s.want(c.verdict, s.lower, s.upper)
				})
			})
		}
	}
}

func TestAnAuthorityIsRevokedEvenWithoutItsIssuer(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		s := newSite(w, time.Hour)
		w.Write("ca.pem", bundle(s.lower))
		w.Write("crl.pem", s.lower.revokes(w))
		s.start("on", "1")
		s.want("SUCCESS")
		w.Write("crl.pem", s.lower.revokes(w)+s.upper.revokes(w, s.lower))
		w.Must(w.Server.Reload())
		if !s.want("certificate revoked") {
			t.Error("the session was not resumed")
		}
	})
}

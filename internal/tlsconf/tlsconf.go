// Package tlsconf reads OpenSSL's names for protocols, ciphers and curves, and checks certificates.
package tlsconf

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/edge/edge/plugin"
)

// Versions is a range of protocol versions.
type Versions struct{ Min, Max uint16 }

var versions = map[string]uint16{
	"TLSv1": tls.VersionTLS10, "TLSv1.1": tls.VersionTLS11, "TLSv1.2": tls.VersionTLS12, "TLSv1.3": tls.VersionTLS13,
}

// VersionName is the inverse of the names that [Protocols] takes.
func VersionName(version uint16) string {
	return strings.TrimSuffix(strings.Replace(tls.VersionName(version), " ", "v", 1), ".0")
}

// Protocols declares a directive such as ssl_protocols.
func Protocols(name string, in plugin.Context) *plugin.Directive[Versions] {
	return &plugin.Directive[Versions]{
		Spec: plugin.Spec{
			Name: name, In: in, Args: plugin.AtLeast(1), Syntax: "TLSv1 | TLSv1.1 | TLSv1.2 | TLSv1.3…", Default: "TLSv1.2 TLSv1.3",
			Help: "The versions of TLS, without gaps.",
		},
		Parse: func(s *plugin.Statement) (Versions, error) {
			var listed []uint16
			for _, arg := range s.Args {
				if arg == "SSLv2" || arg == "SSLv3" {
					s.Config().Warnf(s.Position, "%s is not offered", arg)
					continue
				}
				version, err := plugin.OneOf(versions)(arg)
				if err != nil {
					return Versions{}, err
				}
				listed = append(listed, version)
			}
			slices.Sort(listed)
			if listed = slices.Compact(listed); len(listed) == 0 || int(listed[len(listed)-1]-listed[0]) >= len(listed) {
				return Versions{}, errors.New("it must list TLS versions, without a gap")
			}
			return Versions{listed[0], listed[len(listed)-1]}, nil
		},
	}
}

// suite is a cipher suite of TLS 1.2, with OpenSSL's name and the aliases that select it.
type suite struct {
	id      uint16
	name    string
	aliases []string
}

var suites = func() (all []suite) {
	for _, s := range slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites()) {
		exchange, cipher, found := strings.Cut(strings.TrimPrefix(s.Name, "TLS_"), "_WITH_")
		if !found || strings.Contains(cipher, "RC4") || strings.Contains(cipher, "3DES") {
			continue
		}
		cipher = strings.NewReplacer("AES_", "AES", "_CBC", "", "POLY1305_SHA256", "POLY1305", "_", "-").Replace(cipher)
		name, aliases := cipher, "ALL DEFAULT HIGH "
		for part, selects := range map[string]string{
			"AES": "AES", "AES128": "AES128", "AES256": "AES256", "GCM": "AESGCM TLSv1.2", "CHACHA20": "CHACHA20 TLSv1.2",
		} {
			if strings.Contains(cipher, part) {
				aliases += selects + " "
			}
		}
		if strings.HasSuffix(cipher, "-SHA") {
			aliases += "SHA SHA1 SSLv3 TLSv1 "
		} else if strings.HasSuffix(s.Name, "CBC_SHA256") {
			aliases += "SHA256 TLSv1.2 "
		}
		if aliases += map[string]string{
			"RSA": "RSA kRSA aRSA", "ECDHE_RSA": "ECDHE EECDH ECDH kEECDH kECDHE aRSA", "ECDHE_ECDSA": "ECDHE EECDH ECDH kEECDH kECDHE ECDSA aECDSA",
		}[exchange]; exchange != "RSA" {
			name = strings.ReplaceAll(exchange, "_", "-") + "-" + cipher
		}
		all = append(all, suite{s.ID, name, append(strings.Fields(aliases), name)})
	}
	return all
}()

// CipherName returns OpenSSL's name of a suite.
func CipherName(id uint16) string {
	if at := slices.IndexFunc(suites, func(s suite) bool { return s.id == id }); at >= 0 {
		return suites[at].name
	}
	return tls.CipherSuiteName(id)
}

// ParseCiphers evaluates an OpenSSL cipher list. As there, a word that names no suite here selects nothing.
func ParseCiphers(list string) (chosen []uint16, err error) {
	words := strings.FieldsFunc(list, func(r rune) bool { return r == ':' || r == ',' || r == ' ' })
	for _, s := range suites {
		in := false
		for _, word := range words {
			lacks := func(alias string) bool { return !slices.Contains(s.aliases, alias) }
			if slices.ContainsFunc(strings.Split(strings.TrimLeft(word, "!-+"), "+"), lacks) || word[0] == '+' {
				continue
			}
			if in = word[0] != '!' && word[0] != '-'; word[0] == '!' {
				break
			}
		}
		if in {
			chosen = append(chosen, s.id)
		}
	}
	if chosen == nil {
		return nil, fmt.Errorf("%q selects no cipher that edge has: AES or ChaCha20, with ECDHE or RSA", list)
	}
	return chosen, nil
}

// ParseCurves reads a list such as "X25519:prime256v1"; nil is "auto".
func ParseCurves(list string) (curves []tls.CurveID, err error) {
	if list == "auto" {
		return nil, nil
	}
	for name := range strings.SplitSeq(list, ":") {
		curve, err := plugin.OneOf(map[string]tls.CurveID{
			"x25519": tls.X25519, "x25519mlkem768": tls.X25519MLKEM768, "prime256v1": tls.CurveP256, "secp256r1": tls.CurveP256,
			"p-256": tls.CurveP256, "secp384r1": tls.CurveP384, "p-384": tls.CurveP384, "secp521r1": tls.CurveP521, "p-521": tls.CurveP521,
		})(strings.ToLower(name))
		if err != nil {
			return nil, err
		}
		curves = append(curves, curve)
	}
	return curves, nil
}

// File declares a directive whose value is the content of a PEM file.
func File(name string, in plugin.Context, help string) *plugin.Directive[[]byte] {
	return &plugin.Directive[[]byte]{
		Spec: plugin.Spec{Name: name, In: in, Args: plugin.Exactly(1), Syntax: "FILE", Help: help},
		Parse: func(s *plugin.Statement) ([]byte, error) {
			if strings.Contains(s.Args[0], "$") {
				return nil, errors.New("the path cannot have variables; give each name a server block")
			}
			return os.ReadFile(s.Config().ConfPath(s.Args[0]))
		},
	}
}

// Pool returns the certificates of PEM texts; nil if there are none.
func Pool(texts ...[]byte) *x509.CertPool {
	pool, found := x509.NewCertPool(), false
	for _, text := range texts {
		found = pool.AppendCertsFromPEM(text) || found
	}
	if !found {
		return nil
	}
	return pool
}

// Trust is whom to believe, through at most Depth certificates in between.
type Trust struct {
	Roots *x509.CertPool
	Depth int
}

// Verify checks a peer's chain: a server's if name is given, and else a client's.
func (t Trust) Verify(chain []*x509.Certificate, name string, now time.Time) error {
	options := x509.VerifyOptions{Roots: t.Roots, Intermediates: x509.NewCertPool(), DNSName: name, CurrentTime: now}
	if name == "" {
		options.KeyUsages = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	paths, err := chain[0].Verify(options)
	if err == nil && !slices.ContainsFunc(paths, func(path []*x509.Certificate) bool { return len(path)-2 <= t.Depth }) {
		return errors.New("certificate chain too long")
	}
	return err
}

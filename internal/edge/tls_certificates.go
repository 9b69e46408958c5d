package edge

import (
	"bytes"
	"crypto/tls"
	"errors"

	"github.com/edge/edge/internal/text/hostnames"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/internal/transport/tlsconf"
	"github.com/edge/edge/plugin"
)

type keyPair struct{ certificate, key tlsconf.Source }

func pemDirective(name, help string) *plugin.Directive[tlsconf.Source] {
	d := tlsconf.SourceFile(name, serverLevel, help)
	d.Repeat = true
	return d
}

var (
	sslCertificate = pemDirective("ssl_certificate",
		"A certificate, followed by its chain. Give it twice for RSA and ECDSA. "+
			"With variables in its path, it is read for each handshake.")
	sslCertificateKey = pemDirective("ssl_certificate_key", "The key of each certificate, in the same order.")
	sslPasswords      = tlsconf.PasswordFile("ssl_password_file", serverLevel)
	sslStaple         = tlsconf.File("ssl_stapling_file", serverLevel,
		"An OCSP response in DER, to staple to the certificate.")
)

// loadCertificates returns the pairs that can be read now, and those that must wait for a handshake.
func loadCertificates(b *block) (loaded []tls.Certificate, dynamic []keyPair, err error) {
	keys := sslCertificateKey.All(b)
	passwords := tlsconf.Passwords(sslPasswords.Get(b))
	for i, s := range b.Uses(&sslCertificate.Spec) {
		if i >= len(keys) {
			return nil, nil, s.Place(errors.New("it has no ssl_certificate_key"))
		}
		pair := keyPair{s.Value.(tlsconf.Source), keys[i]}
		if pair.certificate.Path != nil || pair.key.Path != nil {
			dynamic = append(dynamic, pair)
			continue
		}
		certificate, err := passwords.KeyPair(b.config, pair.certificate.Text, pair.key.Text)
		if err != nil {
			return nil, nil, s.Place(err)
		}
		certificate.OCSPStaple = sslStaple.Get(b)
		if certificate.OCSPStaple == nil && tlsconf.MustStaple(certificate.Leaf) {
			return nil, nil,
				s.Place(errors.New(
					"it is marked Must-Staple, and edge fetches no OCSP response; give one with ssl_stapling_file"))
		}
		loaded = append(loaded, certificate)
	}
	return loaded, dynamic, nil
}

// loadDynamicCertificates evaluates the paths on a request that has only its connection.
func (c *connection) loadDynamicCertificates(h *host) (loaded []tls.Certificate, err error) {
	if name := []byte(c.tls.ServerName); len(name) > 0 && !bytes.Equal(hostnames.FromHeader(name), name) {
		return nil, errors.New("it is no host name") // and must not become a path
	}
	r := newRequest(c, h.config, &httpmsg.Head{}, nil)
	defer r.release()
	r.host = h
	r.at = h.block
	passwords := tlsconf.Passwords(sslPasswords.Get(h.block))
	for _, pair := range h.tls.dynamic {
		certificate, err := passwords.Load(pair.certificate.Locate(r), pair.key.Locate(r))
		if err != nil {
			return nil, err
		}
		loaded = append(loaded, certificate)
	}
	return loaded, nil
}

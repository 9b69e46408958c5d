package edge

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"os"
	"strings"

	"github.com/edge/edge/internal/hostnames"
	"github.com/edge/edge/internal/tlsconf"
	"github.com/edge/edge/internal/wire"
	"github.com/edge/edge/plugin"
)

// pemSource is a file's text or, if its path has variables, that path.
type pemSource struct {
	text []byte
	path plugin.Template
}

type keyPair struct{ certificate, key pemSource }

func pemDirective(name, help string) *plugin.Directive[pemSource] {
	file := tlsconf.File(name, serverLevel, help)
	file.Repeat = true
	return &plugin.Directive[pemSource]{Spec: file.Spec, Parse: func(s *plugin.Statement) (source pemSource, err error) {
		if strings.Contains(s.Args[0], "$") {
			source.path, err = s.Template(s.Args[0])
		} else {
			source.text, err = file.Parse(s)
		}
		return source, err
	}}
}

var (
	sslCertificate = pemDirective("ssl_certificate",
		"A certificate, followed by its chain. Give it twice for RSA and ECDSA. With variables in its path, it is read for each handshake.")
	sslCertificateKey = pemDirective("ssl_certificate_key", "The key of each certificate, in the same order.")
	sslStaple         = tlsconf.File("ssl_stapling_file", serverLevel, "An OCSP response in DER, to staple to the certificate.")
)

// loadCertificates returns the pairs that can be read now, and those that must wait for a handshake.
func loadCertificates(b *block) (loaded []tls.Certificate, late []keyPair, err error) {
	keys := sslCertificateKey.All(b)
	for i, s := range b.Uses(&sslCertificate.Spec) {
		if i >= len(keys) {
			return nil, nil, s.Place(errors.New("it has no ssl_certificate_key"))
		}
		pair := keyPair{s.Value.(pemSource), keys[i]}
		if pair.certificate.path != nil || pair.key.path != nil {
			late = append(late, pair)
			continue
		}
		certificate, err := tlsconf.KeyPair(b.config, pair.certificate.text, pair.key.text)
		if err != nil {
			return nil, nil, s.Place(err)
		}
		if certificate.OCSPStaple = sslStaple.Get(b); certificate.OCSPStaple == nil && tlsconf.MustStaple(certificate.Leaf) {
			return nil, nil, s.Place(errors.New("it is marked Must-Staple, and edge fetches no OCSP response; give one with ssl_stapling_file"))
		}
		loaded = append(loaded, certificate)
	}
	return loaded, late, nil
}

// loadLate works the paths out on a request that has only its connection.
func (c *connection) loadLate(h *host) (loaded []tls.Certificate, err error) {
	if name := []byte(c.tls.ServerName); len(name) > 0 && !bytes.Equal(hostnames.FromHeader(name), name) {
		return nil, errors.New("it is no host name") // and must not become a path
	}
	r := newRequest(c, h.config, &wire.Head{}, nil)
	defer r.release()
	r.host, r.at = h, h.block
	read := func(source pemSource) ([]byte, error) {
		if source.path == nil {
			return source.text, nil
		}
		path := source.path.Eval(r)
		if text, inline := bytes.CutPrefix(path, []byte("data:")); inline {
			return text, nil
		}
		return os.ReadFile(h.config.ConfPath(string(path)))
	}
	for _, pair := range h.tls.late {
		chain, chainErr := read(pair.certificate)
		key, keyErr := read(pair.key)
		certificate, err := tls.X509KeyPair(chain, key)
		if err = cmp.Or(chainErr, keyErr, err); err != nil {
			return nil, err
		}
		loaded = append(loaded, certificate)
	}
	return loaded, nil
}

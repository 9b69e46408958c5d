package jwt

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/base/disk"
	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/resty/algorithms"
	"github.com/edge/edge/internal/script/resty/class"
	"github.com/edge/edge/internal/script/resty/keys"
)

// keySource is a PublicKey, or a Cert.
type keySource struct {
	key         *keys.Key
	certificate *x509.Certificate
}

func (s keySource) publicKey() *keys.Key { return s.key }

func readPublicKey(l *lua.LState) (s keySource, err error) {
	if !l.ToBool(2) {
		return s, errors.New("Must pass a PEM or binary DER public key") //nolint:staticcheck // as in the original
	}
	if text := []byte(bind.CheckText(l, 2)); keys.IsPEM(text) {
		s.key, err = keys.ParsePEM(text, keys.PublicPart, nil)
	} else {
		s.key, err = keys.ParseDER(text, keys.PublicPart)
	}
	return s, err
}

// certificate is a keySource that has one.
type certificate struct{ keySource }

func readCertificate(l *lua.LState) (c certificate, err error) {
	if !l.ToBool(2) {
		return c, errors.New("Must pass a PEM or binary DER cert") //nolint:staticcheck // as in the original
	}
	if text := []byte(bind.CheckText(l, 2)); keys.IsPEM(text) {
		c.certificate, err = keys.CertificateFromPEM(text)
	} else {
		c.certificate, err = keys.CertificateFromDER(text)
	}
	if err == nil {
		c.key, err = keys.New(c.certificate.PublicKey)
	}
	return c, err
}

func certificateMethods(h bind.Host) map[string]func(certificate, *lua.LState) int {
	return map[string]func(certificate, *lua.LState) int{
		"get_der":         func(c certificate, l *lua.LState) int { return class.Result(l, c.certificate.Raw, nil) },
		"get_public_key":  func(c certificate, l *lua.LState) int { return bind.Push(l, class.Wrap(c.key)) },
		"get_fingerprint": certificate.fingerprint,
		"verify_trust": func(c certificate, l *lua.LState) int {
			if err := c.verifyTrust(h.Config().Path(bind.CheckText(l, 2)), h.Now()); err != nil {
				return bind.Push(l, lua.LFalse, lua.LString(trustProblem(c.certificate, err, h.Now())))
			}
			return bind.Push(l, lua.LTrue, lua.LNil)
		},
	}
}

func (c certificate) fingerprint(l *lua.LState) int {
	digest, err := algorithms.Digest(bind.CheckText(l, 2))
	if err != nil {
		return bind.Fail(l, errUnknownDigest.Error())
	}
	spaced := fmt.Sprintf("% X", algorithms.Sum(digest, c.certificate.Raw))
	return bind.Push(l, lua.LString(strings.ReplaceAll(spaced, " ", ":")))
}

// verifyTrust looks in a file for a chain that ends in a self-signed certificate, as OpenSSL does.
func (c certificate) verifyTrust(path string, now time.Time) error {
	text, err := disk.Read(path, disk.Brief, func() ([]byte, error) { return os.ReadFile(path) }, nil)
	if err != nil {
		return err
	}
	options := x509.VerifyOptions{
		Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool(),
		CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny},
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		switch trusted, err := x509.ParseCertificate(block.Bytes); {
		case err != nil: // a key or a CRL
		case selfIssued(trusted):
			options.Roots.AddCert(trusted)
		default:
			options.Intermediates.AddCert(trusted)
		}
	}
	_, err = c.certificate.Verify(options)
	return err
}

func selfIssued(c *x509.Certificate) bool { return bytes.Equal(c.RawSubject, c.RawIssuer) }

// trustProblem has OpenSSL's words for the usual ones.
func trustProblem(c *x509.Certificate, err error, now time.Time) string {
	_, unknown := errors.AsType[x509.UnknownAuthorityError](err)
	switch {
	case now.After(c.NotAfter):
		return "certificate has expired"
	case now.Before(c.NotBefore):
		return "certificate is not yet valid"
	case unknown && selfIssued(c):
		return "self-signed certificate"
	case unknown:
		return "unable to get local issuer certificate"
	}
	return err.Error()
}

package tlsconf

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"slices"
)

// Authorities is the certificates of files such as ssl_client_certificate.
//
// Go ends a chain at any certificate that it is told to trust, and OpenSSL goes on to the root. So one whose issuer
// is there too only helps to build chains, and can be revoked, expire, and count towards the depth.
type Authorities struct {
	roots, intermediates *x509.CertPool
}

// ParseAuthorities reads PEM texts. It returns nil if they hold no certificate.
func ParseAuthorities(texts ...[]byte) *Authorities {
	var all []*x509.Certificate
	for block, rest := pem.Decode(bytes.Join(texts, []byte("\n"))); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil && block.Type == "CERTIFICATE" {
			all = append(all, certificate)
		}
	}
	if all == nil {
		return nil
	}
	a := &Authorities{x509.NewCertPool(), x509.NewCertPool()}
	for _, certificate := range all {
		if slices.ContainsFunc(all, func(issuer *x509.Certificate) bool { return hasIssued(issuer, certificate) }) {
			a.intermediates.AddCert(certificate)
		} else {
			a.roots.AddCert(certificate)
		}
	}
	return a
}

// hasIssued is false for a root and itself, or a renewal of itself.
func hasIssued(issuer, certificate *x509.Certificate) bool {
	return bytes.Equal(certificate.RawIssuer, issuer.RawSubject) &&
		!bytes.Equal(certificate.RawSubjectPublicKeyInfo, issuer.RawSubjectPublicKeyInfo) &&
		certificate.CheckSignatureFrom(issuer) == nil
}

// pools returns new pools if a is nil, since Go takes a nil one for the system's.
func (a *Authorities) pools() (roots, intermediates *x509.CertPool) {
	if a == nil {
		return x509.NewCertPool(), x509.NewCertPool()
	}
	return a.roots, a.intermediates.Clone()
}

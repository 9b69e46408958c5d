package cosocket

import (
	"bytes"
	"crypto"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/resty/class"
	"github.com/edge/edge/internal/script/resty/keys"
)

// This file reads certificates and keys for ngx.ssl.

const (
	badPEMChain = "PEM_read_bio_X509_AUX() failed"
	badPEMKey   = "PEM_read_bio_PrivateKey() failed"
)

// chain is a certificate, followed by its issuers.
type chain []*x509.Certificate

// privateKey is what parse_pem_priv_key returns.
type privateKey struct{ crypto.Signer }

// chainFromDER returns nil unless der is one certificate or more.
func chainFromDER(der []byte) chain {
	certificates, _ := x509.ParseCertificates(der) // which gives none with an error
	return certificates
}

func chainFromPEM(text string) chain {
	var der []byte
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			der = append(der, block.Bytes...)
		}
	}
	return chainFromDER(der)
}

func (c chain) certificate() tls.Certificate {
	certificate := tls.Certificate{Leaf: c[0]}
	for _, link := range c {
		certificate.Certificate = append(certificate.Certificate, link.Raw)
	}
	return certificate
}

func (c chain) der() []byte { return bytes.Join(c.certificate().Certificate, nil) }

func isKeyOf(leaf *x509.Certificate, key crypto.Signer) bool {
	public, ok := key.Public().(interface{ Equal(crypto.PublicKey) bool })
	return ok && public.Equal(leaf.PublicKey)
}

func parsePEMCertificate(l *lua.LState) int {
	parsed := chainFromPEM(bind.CheckText(l, 1))
	if parsed == nil {
		return bind.Fail(l, badPEMChain)
	}
	// resty.http names a pool by this text. An address could come to mean another certificate.
	name := lua.LString(fmt.Sprintf("certificate: %x", sha256.Sum256(parsed.der())))
	value := class.Wrap(parsed)
	value.Metatable = bind.Table(l, bind.Functions{
		"__tostring": func(l *lua.LState) int { return bind.Push(l, name) },
	})
	return bind.Push(l, value)
}

func certificatePEMToDER(l *lua.LState) int {
	parsed := chainFromPEM(bind.CheckText(l, 1))
	if parsed == nil {
		return bind.Fail(l, badPEMChain)
	}
	return bind.Push(l, lua.LString(parsed.der()))
}

// readPEMKey takes the text and perhaps a passphrase.
func readPEMKey(l *lua.LState) (*keys.Key, error) {
	passphrase, _ := bind.Text(l.Get(2))
	return keys.ParsePEM([]byte(bind.CheckText(l, 1)), keys.PrivatePart, func() []byte { return []byte(passphrase) })
}

// signerOf takes the results of reading a key.
func signerOf(key *keys.Key, err error) (crypto.Signer, bool) {
	if err != nil {
		return nil, false
	}
	return key.Signer()
}

func parsePEMKey(l *lua.LState) int {
	signer, ok := signerOf(readPEMKey(l))
	if !ok {
		return bind.Fail(l, badPEMKey)
	}
	return bind.Push(l, class.Wrap(privateKey{signer}))
}

func keyPEMToDER(l *lua.LState) int {
	key, err := readPEMKey(l)
	if err != nil {
		return bind.Fail(l, badPEMKey)
	}
	der, err := key.DER(true)
	if err != nil {
		return bind.Fail(l, "i2d_PrivateKey() failed")
	}
	return bind.Push(l, lua.LString(der))
}

func (s *socket) setClientCertificate(l *lua.LState) int {
	links, isChain := class.Unwrap[chain](l.Get(2))
	key, isKey := class.Unwrap[privateKey](l.Get(3))
	switch {
	case !l.ToBool(2) && !l.ToBool(3):
		s.certificate = nil
	case !l.ToBool(2) || !l.ToBool(3):
		return bind.Fail(l, "client certificate must be supplied with corresponding private key")
	case !isChain:
		return bind.Fail(l, "bad cert arg: cdata expected, got "+l.Get(2).Type().String())
	case !isKey:
		return bind.Fail(l, "bad pkey arg: cdata expected, got "+l.Get(3).Type().String())
	case !isKeyOf(links[0], key):
		return bind.Fail(l, "tls: private key does not match public key")
	default:
		s.certificate = new(links.certificate())
		s.certificate.PrivateKey = key.Signer
	}
	return bind.Push(l, lua.LTrue)
}

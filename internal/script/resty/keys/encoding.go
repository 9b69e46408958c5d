package keys

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"strings"

	"github.com/youmark/pkcs8"
)

// These bound the time of parsing, in which a private key is checked.
const (
	maxKeyDER         = 10 << 10 // enough for the largest RSA key
	maxCertificateDER = 100 << 10
)

var (
	errNoPEM       = errors.New("no start line")
	errUnsupported = errors.New("unsupported, or not a key")
	errPassphrase  = errors.New("bad decrypt")
)

// Part says which keys to read.
type Part int

// The parts.
const (
	PublicPart Part = 1 << iota
	PrivatePart
	AnyPart = PublicPart | PrivatePart
)

// ParsePEM reads the first key in text, and prefers a private one. Only an encrypted key asks for the passphrase.
func ParsePEM(text []byte, part Part, passphrase func() []byte) (*Key, error) {
	if block := findBlock(text, "PRIVATE KEY"); block != nil && part&PrivatePart != 0 {
		if block.Headers["DEK-Info"] != "" || block.Type == "ENCRYPTED PRIVATE KEY" {
			return decrypt(block, passphrase())
		}
		return ParseDER(block.Bytes, PrivatePart)
	}
	if block := findBlock(text, "PUBLIC KEY"); block != nil && part&PublicPart != 0 {
		return ParseDER(block.Bytes, PublicPart)
	}
	return nil, errNoPEM
}

// IsPEM tells PEM from DER.
func IsPEM(text []byte) bool { return bytes.Contains(text, []byte("-----BEGIN")) }

func findBlock(text []byte, typeSuffix string) *pem.Block {
	for {
		block, rest := pem.Decode(text)
		if block == nil || strings.HasSuffix(block.Type, typeSuffix) {
			return block
		}
		text = rest
	}
}

func decrypt(block *pem.Block, passphrase []byte) (key *Key, err error) {
	defer func() {
		// pkcs8 panics at a wrong length of IV or data.
		if recover() != nil || err != nil {
			err = errPassphrase
		}
	}()
	if len(block.Bytes) > maxKeyDER {
		return nil, errTooLarge
	} else if block.Headers["DEK-Info"] == "" {
		return parsed(pkcs8.ParsePKCS8PrivateKey(block.Bytes, passphrase))
	}
	der, err := x509.DecryptPEMBlock(block, passphrase) //nolint:staticcheck // the format is old, and in use
	if err != nil {
		return nil, err
	}
	return ParseDER(der, PrivatePart)
}

// parsed is New for the results of a function that may fail.
func parsed[T any](key T, err error) (*Key, error) {
	if err != nil {
		return nil, err
	}
	return New(key)
}

// ParseDER reads a key in any of the usual structures.
func ParseDER(der []byte, part Part) (*Key, error) {
	if len(der) > maxKeyDER {
		return nil, errTooLarge
	}
	if part&PublicPart != 0 {
		if key, err := x509.ParsePKIXPublicKey(der); err == nil {
			return New(key)
		}
	}
	if part&PrivatePart != 0 {
		if key, err := x509.ParsePKCS8PrivateKey(der); err == nil {
			return New(key)
		}
		if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
			return New(key)
		}
		if key, err := x509.ParseECPrivateKey(der); err == nil {
			return New(key)
		}
	}
	if key, err := x509.ParsePKCS1PublicKey(der); err == nil && part&PublicPart != 0 {
		return New(key)
	}
	return nil, errUnsupported
}

// DER encodes k as OpenSSL does, which for a private key is in the structure of its own type if there is one.
func (k *Key) DER(private bool) ([]byte, error) {
	if !private {
		return x509.MarshalPKIXPublicKey(k.public)
	}
	switch key := k.private.(type) {
	case nil:
		return nil, errNotPrivate
	case *rsa.PrivateKey:
		return x509.MarshalPKCS1PrivateKey(key), nil
	case *ecdsa.PrivateKey:
		return x509.MarshalECPrivateKey(key)
	}
	return x509.MarshalPKCS8PrivateKey(k.private)
}

// PEM encodes k, a private key as PKCS #8.
func (k *Key) PEM(private bool) (text []byte, err error) {
	block := pem.Block{Type: "PUBLIC KEY"}
	switch {
	case !private:
		block.Bytes, err = k.DER(false)
	case k.private == nil:
		err = errNotPrivate
	default:
		block.Type = "PRIVATE KEY"
		block.Bytes, err = x509.MarshalPKCS8PrivateKey(k.private)
	}
	return pem.EncodeToMemory(&block), err
}

// CertificateFromPEM reads the first certificate in text.
func CertificateFromPEM(text []byte) (*x509.Certificate, error) {
	block := findBlock(text, "CERTIFICATE")
	if block == nil {
		return nil, errNoPEM
	}
	return CertificateFromDER(block.Bytes)
}

// CertificateFromDER reads a certificate.
func CertificateFromDER(der []byte) (*x509.Certificate, error) {
	if len(der) > maxCertificateDER {
		return nil, errors.New("the certificate is too long")
	}
	return x509.ParseCertificate(der)
}

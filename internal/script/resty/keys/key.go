// Package keys reads, writes, makes and uses the asymmetric keys of the Lua libraries: RSA, ECDSA on NIST's curves,
// Ed25519 and X25519. It knows nothing of Lua.
package keys

import (
	"crypto"
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"errors"
	"fmt"
	"slices"
)

// maxRSABits bounds the time of one operation, which cannot be stopped. It is OpenSSL's limit too.
const maxRSABits = 16384

var (
	errNotPrivate = errors.New("missing private key")
	errKeyType    = errors.New("operation not supported for this keytype")
	errTooLarge   = fmt.Errorf("an RSA key may have at most %d bits", maxRSABits)
)

// Type is a kind of key, by its name in OpenSSL.
type Type string

// The types of key.
const (
	RSA     Type = "RSA"
	EC      Type = "EC"
	Ed25519 Type = "ED25519"
	X25519  Type = "X25519"
)

// Key is a public key, or a pair. It never changes.
type Key struct {
	Type    Type
	public  crypto.PublicKey
	private crypto.PrivateKey // nil for a public key
}

// New takes a public or a private key of the standard library.
func New(key any) (*Key, error) {
	k := &Key{public: key}
	if private, ok := key.(interface{ Public() crypto.PublicKey }); ok {
		k.private = private
		k.public = private.Public()
	}
	switch public := k.public.(type) {
	case *rsa.PublicKey:
		if public.N.BitLen() > maxRSABits {
			return nil, errTooLarge
		}
		k.Type = RSA
	case *ecdsa.PublicKey:
		k.Type = EC
	case ed25519.PublicKey:
		k.Type = Ed25519
	case *ecdh.PublicKey:
		k.Type = X25519
	default:
		return nil, errors.New("edge does not support this type of key")
	}
	return k, nil
}

// IsPrivate reports whether k is a pair.
func (k *Key) IsPrivate() bool { return k.private != nil }

// Public returns the public key, as the standard library has it.
func (k *Key) Public() crypto.PublicKey { return k.public }

// Matches reports whether k has that public key.
func (k *Key) Matches(public crypto.PublicKey) bool {
	return k.public.(interface{ Equal(crypto.PublicKey) bool }).Equal(public)
}

// Size is the length of the longest signature or secret that k can make.
func (k *Key) Size() int {
	switch public := k.public.(type) {
	case *rsa.PublicKey:
		return public.Size()
	case *ecdsa.PublicKey:
		return curveOf(public).signatureSize
	case ed25519.PublicKey:
		return ed25519.SignatureSize
	}
	return rawKeySize
}

// Curve is an elliptic curve for ECDSA.
type Curve struct {
	NID           int // OpenSSL's number for it
	name          string
	curve         elliptic.Curve
	signatureSize int
}

var curves = []Curve{
	{713, "secp224r1", elliptic.P224(), 64},
	{415, "prime256v1", elliptic.P256(), 72},
	{715, "secp384r1", elliptic.P384(), 104},
	{716, "secp521r1", elliptic.P521(), 139},
}

// FindCurve finds a curve by its name in OpenSSL or in a JWK, or by its NID in decimal.
func FindCurve(name string) (Curve, error) {
	for _, c := range curves {
		if name == c.name || name == c.curve.Params().Name || name == fmt.Sprint(c.NID) {
			return c, nil
		}
	}
	return Curve{}, fmt.Errorf("unknown curve %s: edge has secp224r1, prime256v1, secp384r1 and secp521r1", name)
}

func curveOf(key *ecdsa.PublicKey) Curve {
	return curves[slices.IndexFunc(curves, func(c Curve) bool { return c.curve == key.Curve })]
}

// size is the bytes of a coordinate.
func (c Curve) size() int { return (c.curve.Params().BitSize + 7) / 8 }

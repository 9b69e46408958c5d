package keys

import (
	"crypto"
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"encoding/asn1"
	"errors"
	"fmt"
	"math/big"
	"slices"
)

// Padding is one of RSA's, by its number in OpenSSL.
type Padding int

// The paddings that edge has.
const (
	PKCS1 Padding = 1
	OAEP  Padding = 4
	PSS   Padding = 6
)

// Paddings is all of OpenSSL's.
var Paddings = map[string]int{
	"RSA_PKCS1_PADDING": int(PKCS1), "RSA_SSLV23_PADDING": 2, "RSA_NO_PADDING": 3,
	"RSA_PKCS1_OAEP_PADDING": int(OAEP), "RSA_X931_PADDING": 5, "RSA_PKCS1_PSS_PADDING": int(PSS),
}

// ErrBadSignature is a signature that does not match.
var ErrBadSignature = errors.New("bad signature")

// Scheme is how to sign or encrypt. Ed25519 needs none, and ECDSA only the digest.
type Scheme struct {
	Digest  crypto.Hash
	Padding Padding
	// MaskDigest is for OAEP and PSS; 0 is the same as Digest.
	MaskDigest crypto.Hash
	// SaltLength is for PSS. 0 signs with a salt as long as the digest, and verifies with any.
	SaltLength int
}

func (s Scheme) unsupported() error {
	return fmt.Errorf("edge does not support padding %d with these options for this operation", s.Padding)
}

func (s Scheme) isPSS() bool {
	return s.Padding == PSS && (s.MaskDigest == 0 || s.MaskDigest == s.Digest)
}

// Sign signs the digest of a message, or with Ed25519 the message itself. An ECDSA signature is in DER.
func (k *Key) Sign(input []byte, s Scheme) ([]byte, error) {
	switch private := k.private.(type) {
	case nil:
		return nil, errNotPrivate
	case ed25519.PrivateKey:
		return ed25519.Sign(private, input), nil
	case *ecdsa.PrivateKey:
		return ecdsa.SignASN1(rand.Reader, private, input)
	case *rsa.PrivateKey:
		if s.Padding == PKCS1 {
			return rsa.SignPKCS1v15(nil, private, s.Digest, input)
		} else if !s.isPSS() {
			return nil, s.unsupported()
		}
		if s.SaltLength == 0 {
			s.SaltLength = rsa.PSSSaltLengthEqualsHash
		}
		return rsa.SignPSS(rand.Reader, private, s.Digest, input, &rsa.PSSOptions{SaltLength: s.SaltLength})
	}
	return nil, errKeyType
}

// Verify checks what Sign made.
func (k *Key) Verify(input, signature []byte, s Scheme) (err error) {
	var good bool
	switch public := k.public.(type) {
	case ed25519.PublicKey:
		good = ed25519.Verify(public, input, signature)
	case *ecdsa.PublicKey:
		good = ecdsa.VerifyASN1(public, input, signature)
	case *rsa.PublicKey:
		switch {
		case s.Padding == PKCS1:
			err = rsa.VerifyPKCS1v15(public, s.Digest, input, signature)
		case s.isPSS():
			err = rsa.VerifyPSS(public, s.Digest, input, signature, &rsa.PSSOptions{SaltLength: s.SaltLength})
		default:
			err = s.unsupported()
		}
		if !errors.Is(err, rsa.ErrVerification) {
			return err
		}
	default:
		return errKeyType
	}
	if !good {
		return ErrBadSignature
	}
	return nil
}

type ecdsaSignature struct{ R, S *big.Int }

// RawSignature converts an ECDSA signature from DER to two numbers of fixed length, as a JWT has it.
func (k *Key) RawSignature(der []byte) ([]byte, error) {
	public, ok := k.public.(*ecdsa.PublicKey)
	if !ok {
		return nil, errKeyType
	}
	var signature ecdsaSignature
	if _, err := asn1.Unmarshal(der, &signature); err != nil {
		return nil, ErrBadSignature
	}
	curve := curveOf(public)
	raw := slices.Concat(curve.pad(signature.R.Bytes()), curve.pad(signature.S.Bytes()))
	if len(raw) != 2*curve.size() {
		return nil, ErrBadSignature
	}
	return raw, nil
}

// DERSignature undoes RawSignature.
func (k *Key) DERSignature(raw []byte) ([]byte, error) {
	public, ok := k.public.(*ecdsa.PublicKey)
	if !ok {
		return nil, errKeyType
	}
	size := curveOf(public).size()
	if len(raw) != 2*size {
		return nil, errors.New("signature length != 2 * order length")
	}
	return asn1.Marshal(ecdsaSignature{new(big.Int).SetBytes(raw[:size]), new(big.Int).SetBytes(raw[size:])})
}

// Encrypt needs an RSA key.
func (k *Key) Encrypt(plain []byte, s Scheme) ([]byte, error) {
	public, ok := k.public.(*rsa.PublicKey)
	switch {
	case !ok:
		return nil, errKeyType
	case s.Padding == OAEP:
		return rsa.EncryptOAEPWithOptions(rand.Reader, public, plain, s.oaep())
	case s.Padding == PKCS1:
		return rsa.EncryptPKCS1v15(rand.Reader, public, plain) //nolint:staticcheck // the script chose it
	}
	return nil, s.unsupported()
}

// Decrypt undoes Encrypt.
func (k *Key) Decrypt(encrypted []byte, s Scheme) ([]byte, error) {
	private, ok := k.private.(*rsa.PrivateKey)
	switch {
	case k.private == nil:
		return nil, errNotPrivate
	case !ok:
		return nil, errKeyType
	case s.Padding == OAEP:
		return private.Decrypt(nil, encrypted, s.oaep())
	case s.Padding == PKCS1:
		return private.Decrypt(nil, encrypted, nil)
	}
	return nil, s.unsupported()
}

func (s Scheme) oaep() *rsa.OAEPOptions {
	return &rsa.OAEPOptions{Hash: s.Digest, MGFHash: s.MaskDigest}
}

// Derive returns the secret that k shares with peer, by Diffie-Hellman.
func (k *Key) Derive(peer *Key) (secret []byte, err error) {
	private, _ := k.private.(*ecdh.PrivateKey)
	public, _ := peer.public.(*ecdh.PublicKey)
	if key, ok := k.private.(*ecdsa.PrivateKey); ok {
		private, err = key.ECDH()
		if err != nil {
			return nil, err
		}
	}
	if key, ok := peer.public.(*ecdsa.PublicKey); ok {
		public, err = key.ECDH()
		if err != nil {
			return nil, err
		}
	}
	if k.private == nil {
		return nil, errNotPrivate
	} else if private == nil || public == nil {
		return nil, errKeyType
	}
	return private.ECDH(public)
}

package keys

import (
	"bytes"
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"errors"
	"fmt"
	"math/big"
	"slices"
)

// rawKeySize is that of both halves of an Ed25519 or X25519 key.
const rawKeySize = 32

// Parameters is the parts of a key. Numbers are big-endian, and the names are lua-resty-openssl's: n, e, d, p, q,
// dmp1, dmq1 and iqmp for RSA; x, y, public and private for the others.
type Parameters struct {
	Type   Type
	Curve  Curve
	Values map[string][]byte
}

// Parameters takes k apart.
func (k *Key) Parameters() (p Parameters, err error) {
	v := map[string][]byte{}
	p = Parameters{Type: k.Type, Values: v}
	switch public := k.public.(type) {
	case *rsa.PublicKey:
		v["n"] = public.N.Bytes()
		v["e"] = big.NewInt(int64(public.E)).Bytes()
	case *ecdsa.PublicKey:
		p.Curve = curveOf(public)
		v["public"], err = public.Bytes()
		if err != nil {
			return p, err
		}
		v["x"] = v["public"][1 : 1+p.Curve.size()]
		v["y"] = v["public"][1+p.Curve.size():]
	case ed25519.PublicKey:
		v["public"] = public
	case *ecdh.PublicKey:
		v["public"] = public.Bytes()
	}
	switch private := k.private.(type) {
	case *rsa.PrivateKey:
		v["d"] = private.D.Bytes()
		v["p"] = private.Primes[0].Bytes()
		v["q"] = private.Primes[1].Bytes()
		if crt := private.Precomputed; crt.Qinv != nil {
			v["dmp1"] = crt.Dp.Bytes()
			v["dmq1"] = crt.Dq.Bytes()
			v["iqmp"] = crt.Qinv.Bytes()
		}
	case *ecdsa.PrivateKey:
		v["private"], err = private.Bytes()
	case ed25519.PrivateKey:
		v["private"] = private.Seed()
	case *ecdh.PrivateKey:
		v["private"] = private.Bytes()
	}
	return p, err
}

// Key puts a key together, and checks it.
func (p Parameters) Key() (*Key, error) {
	private, isPrivate := p.Values["private"]
	public := p.Values["public"]
	switch {
	case p.Type == RSA:
		return p.rsaKey()
	case p.Type == EC:
		return p.ecKey()
	case p.Type == X25519 && isPrivate:
		return parsed(ecdh.X25519().NewPrivateKey(private))
	case p.Type == X25519:
		return parsed(ecdh.X25519().NewPublicKey(public))
	case p.Type != Ed25519:
		return nil, unknownType(p.Type)
	case len(private) == rawKeySize:
		return New(ed25519.NewKeyFromSeed(private))
	case len(public) == rawKeySize && !isPrivate:
		return New(ed25519.PublicKey(public))
	}
	return nil, errors.New("invalid key length")
}

func unknownType(t Type) error {
	return fmt.Errorf("unsupported type %s: edge has RSA, EC, Ed25519 and X25519", t)
}

func (p Parameters) rsaKey() (*Key, error) {
	numbers := map[string]*big.Int{}
	for name, value := range p.Values {
		numbers[name] = new(big.Int).SetBytes(value)
		if numbers[name].BitLen() > maxRSABits {
			return nil, errTooLarge
		}
	}
	if numbers["n"] == nil || numbers["e"] == nil {
		return nil, errors.New(`at least "n" and "e" parameter is required`)
	} else if numbers["e"].BitLen() > 31 {
		return nil, errors.New("edge supports an RSA exponent of at most 31 bits")
	}
	public := rsa.PublicKey{N: numbers["n"], E: int(numbers["e"].Int64())}
	if numbers["d"] == nil {
		return New(&public)
	} else if numbers["p"] == nil || numbers["q"] == nil {
		return nil, errors.New(`edge needs "p" and "q" in a private RSA key`)
	}
	return rsaPair(public, numbers["d"], numbers["p"], numbers["q"])
}

func rsaPair(public rsa.PublicKey, d, p, q *big.Int) (*Key, error) {
	private := &rsa.PrivateKey{PublicKey: public, D: d, Primes: []*big.Int{p, q}}
	private.Precompute()
	return parsed(private, private.Validate())
}

func (p Parameters) ecKey() (*Key, error) {
	point := p.Values["public"]
	if point == nil && p.Values["x"] != nil {
		point = slices.Concat([]byte{4}, p.Curve.pad(p.Values["x"]), p.Curve.pad(p.Values["y"]))
	}
	scalar, isPrivate := p.Values["private"]
	if !isPrivate {
		return parsed(ecdsa.ParseUncompressedPublicKey(p.Curve.curve, point))
	}
	private, err := ecdsa.ParseRawPrivateKey(p.Curve.curve, p.Curve.pad(scalar))
	if err != nil {
		return nil, err
	}
	if own, _ := private.PublicKey.Bytes(); point != nil && !bytes.Equal(own, point) {
		return nil, errors.New("the public and private keys do not match")
	}
	return New(private)
}

// pad gives a number the length of a coordinate, unless it is too large for one.
func (c Curve) pad(number []byte) []byte {
	number = bytes.TrimLeft(number, "\x00")
	return append(make([]byte, max(c.size()-len(number), 0)), number...)
}

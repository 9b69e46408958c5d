package keys

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

const maxJWK = 100 << 10

// jwkMembers gives the parameter that each member of a JWK holds (RFC 7518, 6; RFC 8037).
var jwkMembers = map[string]map[string]string{
	"RSA": {"n": "n", "e": "e", "d": "d", "p": "p", "q": "q", "dp": "dmp1", "dq": "dmq1", "qi": "iqmp"},
	"EC":  {"x": "x", "y": "y", "d": "private"},
	"OKP": {"x": "public", "d": "private"},
}

// ParseJWK reads a JSON Web Key.
func ParseJWK(text []byte, part Part) (*Key, error) {
	var members map[string]any
	if len(text) > maxJWK {
		return nil, errors.New("the JWK is too long")
	} else if err := json.Unmarshal(text, &members); err != nil {
		return nil, fmt.Errorf("error decoding JSON from JWK: %w", err)
	}
	family, _ := members["kty"].(string)
	curve, _ := members["crv"].(string)
	p := Parameters{Type: Type(family), Values: map[string][]byte{}}
	var err error
	switch family {
	case "RSA":
	case "EC":
		p.Curve, err = FindCurve(curve)
		if err != nil {
			return nil, err
		}
	case "OKP":
		p.Type = Type(strings.ToUpper(curve))
		if p.Type != Ed25519 && p.Type != X25519 {
			return nil, unknownType(p.Type)
		}
	default:
		return nil, fmt.Errorf("not yet supported jwk type %q", family)
	}
	for member, name := range jwkMembers[family] {
		if encoded, ok := members[member].(string); ok {
			p.Values[name], err = base64.RawURLEncoding.DecodeString(strings.TrimRight(encoded, "="))
			if err != nil {
				return nil, fmt.Errorf("cannot decode parameter %q from base64", member)
			}
		}
	}
	key, err := p.Key()
	if err == nil && part == PublicPart {
		return New(key.public)
	}
	return key, err
}

// JWK encodes k. Its kid is the SHA-256 of its DER, as in lua-resty-openssl.
func (k *Key) JWK(private bool) ([]byte, error) {
	der, err := k.DER(private)
	if err != nil {
		return nil, err
	}
	if !private {
		k = &Key{Type: k.Type, public: k.public}
	}
	p, err := k.Parameters()
	if err != nil {
		return nil, err
	}
	id := sha256.Sum256(der)
	members := map[string]string{"kty": string(k.Type), "kid": base64.RawURLEncoding.EncodeToString(id[:])}
	switch k.Type {
	case EC:
		members["crv"] = p.Curve.curve.Params().Name
	case Ed25519:
		members["kty"] = "OKP"
		members["crv"] = "Ed25519"
	case X25519:
		members["kty"] = "OKP"
		members["crv"] = "X25519"
	}
	for member, name := range jwkMembers[members["kty"]] {
		if value, ok := p.Values[name]; ok {
			members[member] = base64.RawURLEncoding.EncodeToString(value)
		}
	}
	return json.Marshal(members)
}

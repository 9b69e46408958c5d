package openssl

import (
	"crypto/rsa"
	"errors"
	"fmt"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/ngxutil"
	"github.com/edge/edge/internal/script/resty/algorithms"
	"github.com/edge/edge/internal/script/resty/class"
	"github.com/edge/edge/internal/script/resty/keys"
)

const maxSaltLength = 2048 // no key has room for more

// saltLengths gives Go's values for the special ones of pss_saltlen: the digest's, any, and the longest.
var saltLengths = map[int]int{-1: rsa.PSSSaltLengthEqualsHash, -2: rsa.PSSSaltLengthAuto, -3: rsa.PSSSaltLengthAuto}

// readScheme reads the padding that is argument n, and the options after it.
func readScheme(l *lua.LState, n int, digestName string) (s keys.Scheme, err error) {
	options := optTable(l, n+1)
	if luavm.Len(options) > 0 {
		return s, errors.New("edge does not support control strings: use oaep_md, mgf1_md or pss_saltlen")
	}
	s.Padding = keys.PKCS1
	if l.ToBool(n) {
		padding, ok := luavm.ToNumber(l.Get(n))
		if !ok {
			return s, fmt.Errorf("invalid padding: %s", l.Get(n))
		}
		s.Padding = keys.Padding(class.Int(padding))
	}
	s.SaltLength = intOption(l, options, "pss_saltlen", -2)
	if special, ok := saltLengths[s.SaltLength]; ok {
		s.SaltLength = special
	} else if s.SaltLength < 1 || s.SaltLength > maxSaltLength {
		return s, errors.New("edge does not support this pss_saltlen")
	}
	s.Digest, err = algorithms.Digest(digestName)
	if err != nil {
		return s, err
	}
	s.MaskDigest, err = algorithms.Digest(textOption(l, options, "mgf1_md", digestName))
	return s, err
}

// signedInput reads a message or a digest object at argument n, and then a digest's name, a padding and options.
func signedInput(k *keys.Key, l *lua.LState, n int) ([]byte, keys.Scheme, error) {
	s, err := readScheme(l, n+2, class.OptText(l, n+1, "sha256"))
	state, isDigest := ngxutil.ObjectValue[digest](l.Get(n))
	message, isText := l.Get(n).(lua.LString)
	switch {
	case err != nil:
		return nil, s, err
	case k.Type == keys.Ed25519 && (!isText || l.ToBool(n+1)):
		return nil, s, errors.New("an Ed25519 key takes a string and no digest")
	case k.Type == keys.Ed25519:
		return []byte(message), s, nil
	case isDigest && s.Padding != keys.PKCS1:
		return nil, s, errors.New("a digest instance takes no padding: pass the message as a string")
	case isDigest:
		s.Digest = state.algorithm
		return state.Sum(nil), s, nil
	case isText:
		return algorithms.Sum(s.Digest, []byte(message)), s, nil
	}
	return nil, s, fmt.Errorf("expect a digest instance or a string at #%d", n-1)
}

func wantsRaw(k *keys.Key, l *lua.LState, n int) bool {
	return k.Type == keys.EC && isSet(optTable(l, n), "ecdsa_use_raw")
}

func sign(k *keys.Key, l *lua.LState) int {
	input, scheme, err := signedInput(k, l, 2)
	if err != nil {
		return fail(l, "pkey:sign", err)
	}
	signature, err := k.Sign(input, scheme)
	if err == nil && wantsRaw(k, l, 5) {
		signature, err = k.RawSignature(signature)
	}
	return result(l, "pkey:sign", signature, err)
}

func verify(k *keys.Key, l *lua.LState) int {
	if l.Get(2).Type() != lua.LTString {
		return bind.Fail(l, "pkey:verify: expect a string at #1")
	}
	signature := checkBytes(l, 2)
	input, scheme, err := signedInput(k, l, 3)
	if err == nil && wantsRaw(k, l, 6) {
		signature, err = k.DERSignature(signature)
	}
	if err != nil {
		return fail(l, "pkey:verify", err)
	}
	if err := k.Verify(input, signature, scheme); err != nil {
		return verdict(l, "pkey:verify", err)
	}
	return succeed(l, lua.LTrue)
}

func encrypt(k *keys.Key, l *lua.LState) int { return transform(l, "pkey:encrypt", k.Encrypt) }

func decrypt(k *keys.Key, l *lua.LState) int { return transform(l, "pkey:decrypt", k.Decrypt) }

// transform takes a text, a padding and options.
func transform(l *lua.LState, name string, operation func([]byte, keys.Scheme) ([]byte, error)) int {
	if l.Get(2).Type() != lua.LTString {
		return bind.Fail(l, "pkey:asymmetric_routine: expect a string at #1")
	}
	scheme, err := readScheme(l, 3, textOption(l, optTable(l, 4), "oaep_md", defaultDigest))
	if err != nil {
		return fail(l, name, err)
	}
	output, err := operation(checkBytes(l, 2), scheme)
	return result(l, name, output, err)
}

func deriveSecret(k *keys.Key, l *lua.LState) int {
	peer, ok := ngxutil.ObjectValue[*keys.Key](l.Get(2))
	if !ok {
		return bind.Fail(l, "pkey:derive: expect a pkey instance at #1")
	}
	secret, err := k.Derive(peer)
	return result(l, "pkey:derive", secret, err)
}

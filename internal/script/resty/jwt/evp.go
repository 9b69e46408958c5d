package jwt

import (
	"errors"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/ngxutil"
	"github.com/edge/edge/internal/script/resty/algorithms"
	"github.com/edge/edge/internal/script/resty/class"
	"github.com/edge/edge/internal/script/resty/keys"
)

var errUnknownDigest = errors.New("Unknown message digest") //nolint:staticcheck // as in the original

// keyUse is a signer, a verifier, an encryptor or a decryptor.
type keyUse struct {
	key     *keys.Key
	padding keys.Padding
	digest  string // for encryption
}

type keyMethods = map[string]func(*keyUse, *lua.LState) int

// constructor reads the arguments of new, and returns an object's Go value.
type constructor[T any] func(*lua.LState) (T, error)

func openEVP(h bind.Host, l *lua.LState) lua.LValue {
	module := class.Module(l, "0.2.4", nil)
	constants := class.Constants(luavm.NewTable(0, 0), keys.Paddings)
	for _, digest := range []string{"SHA1", "SHA256", "SHA384", "SHA512"} {
		luavm.SetField(constants, digest+"_DIGEST", lua.LString(digest))
	}
	for name, member := range map[string]*lua.LTable{
		"CONST":        constants,
		"RSASigner":    newClass(l, privateUse(keys.RSA, keys.PKCS1), keyMethods{"sign": sign}),
		"ECSigner":     newClass(l, privateUse(keys.EC, keys.PKCS1), keyMethods{"sign": sign, "get_raw_sig": toRaw}),
		"RSADecryptor": newClass(l, privateUse(keys.RSA, keys.OAEP), keyMethods{"decrypt": decrypt}),
		"RSAVerifier":  newClass(l, publicUse(keys.PKCS1), keyMethods{"verify": verify}),
		"ECVerifier":   newClass(l, publicUse(keys.PKCS1), keyMethods{"verify": verifyRaw, "get_der_sig": toDER}),
		"RSAEncryptor": newClass(l, publicUse(keys.OAEP), keyMethods{"encrypt": encrypt}),
		"PublicKey":    newClass(l, readPublicKey, nil),
		"Cert":         newClass(l, readCertificate, certificateMethods(h)),
	} {
		luavm.SetField(module, name, member)
	}
	return module
}

// newClass makes a class whose new gives an object of its own. The original's fills in the class and returns that,
// so a second key replaces the first.
func newClass[T any](l *lua.LState, construct constructor[T], methods map[string]func(T, *lua.LState) int) *lua.LTable {
	members := bind.Table(l, class.Methods(methods))
	metatable := class.Metatable(members)
	return luavm.SetFuncs(l, members, bind.Functions{"new": func(l *lua.LState) int {
		value, err := construct(l)
		if err != nil {
			return bind.Fail(l, err.Error())
		}
		object := ngxutil.NewObject(value, metatable)
		if source, ok := any(value).(interface{ publicKey() *keys.Key }); ok {
			luavm.SetField(object, "public_key", class.Wrap(source.publicKey()))
		}
		return bind.Push(l, object, lua.LNil)
	}})
}

// newUse reads the padding that is argument n, and the digest after it.
func newUse(l *lua.LState, key *keys.Key, n int, padding keys.Padding) *keyUse {
	if l.ToBool(n) {
		padding = keys.Padding(class.Int(bind.CheckNumber(l, n)))
	}
	return &keyUse{key, padding, class.OptText(l, n+1, "SHA256")}
}

// privateUse takes a key in PEM, its password, a padding and a digest.
func privateUse(kind keys.Type, padding keys.Padding) constructor[*keyUse] {
	return func(l *lua.LState) (*keyUse, error) {
		password := func() []byte { return []byte(class.OptText(l, 3, "")) }
		key, err := keys.ParsePEM([]byte(bind.CheckText(l, 2)), keys.PrivatePart, password)
		if err != nil {
			return nil, err
		} else if key.Type != kind {
			return nil, errors.New("expecting an " + string(kind) + " key")
		}
		return newUse(l, key, 4, padding), nil
	}
}

// publicUse takes a Cert or a PublicKey, a padding and a digest.
func publicUse(padding keys.Padding) constructor[*keyUse] {
	return func(l *lua.LState) (*keyUse, error) {
		if source, ok := l.Get(2).(*lua.LTable); ok {
			if key, ok := class.Unwrap[*keys.Key](luavm.Field(source, "public_key")); ok {
				return newUse(l, key, 3, padding), nil
			}
		}
		return nil, errors.New("You must pass in an key_source for a public key") //nolint:staticcheck // the original's
	}
}

// hashed returns the digest of the message that is argument 2, by the algorithm that argument n names.
func (u *keyUse) hashed(l *lua.LState, n int) ([]byte, keys.Scheme, error) {
	scheme, err := u.scheme(bind.CheckText(l, n))
	if err != nil {
		return nil, scheme, err
	}
	return algorithms.Sum(scheme.Digest, []byte(bind.CheckText(l, 2))), scheme, nil
}

func (u *keyUse) scheme(digestName string) (keys.Scheme, error) {
	digest, err := algorithms.Digest(digestName)
	if err != nil {
		return keys.Scheme{}, errUnknownDigest
	}
	return keys.Scheme{Digest: digest, Padding: u.padding}, nil
}

func sign(u *keyUse, l *lua.LState) int {
	sum, scheme, err := u.hashed(l, 3)
	if err != nil {
		return bind.Fail(l, err.Error())
	}
	signature, err := u.key.Sign(sum, scheme)
	return class.Result(l, signature, err)
}

func verify(u *keyUse, l *lua.LState) int { return u.verify(l, []byte(bind.CheckText(l, 3))) }

func verifyRaw(u *keyUse, l *lua.LState) int {
	signature, err := u.key.DERSignature([]byte(bind.CheckText(l, 3)))
	if err != nil {
		return bind.Fail(l, err.Error())
	}
	return u.verify(l, signature)
}

func (u *keyUse) verify(l *lua.LState, signature []byte) int {
	sum, scheme, err := u.hashed(l, 4)
	if err == nil {
		err = u.key.Verify(sum, signature, scheme)
	}
	switch {
	case errors.Is(err, keys.ErrBadSignature), u.key.Type == keys.Ed25519: // which signs no digests
		return bind.Push(l, lua.LFalse, lua.LString("Verification failed"))
	case err != nil:
		return bind.Push(l, lua.LFalse, lua.LString(err.Error()))
	}
	return bind.Push(l, lua.LTrue, lua.LNil)
}

func toRaw(u *keyUse, l *lua.LState) int { return convert(l, u.key.RawSignature) }

func toDER(u *keyUse, l *lua.LState) int { return convert(l, u.key.DERSignature) }

func convert(l *lua.LState, conversion func([]byte) ([]byte, error)) int {
	if !l.ToBool(2) {
		return bind.Fail(l, "Must pass a signature to convert")
	}
	signature, err := conversion([]byte(bind.CheckText(l, 2)))
	return class.Result(l, signature, err)
}

func encrypt(u *keyUse, l *lua.LState) int { return u.transform(l, u.key.Encrypt) }

func decrypt(u *keyUse, l *lua.LState) int { return u.transform(l, u.key.Decrypt) }

func (u *keyUse) transform(l *lua.LState, operation func([]byte, keys.Scheme) ([]byte, error)) int {
	scheme, err := u.scheme(u.digest)
	if err != nil {
		return bind.Fail(l, err.Error())
	}
	output, err := operation([]byte(bind.CheckText(l, 2)), scheme)
	return class.Result(l, output, err)
}

package openssl

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/ngxutil"
	"github.com/edge/edge/internal/script/resty/class"
	"github.com/edge/edge/internal/script/resty/keys"
)

var keyTypes = map[keys.Type]identifier{
	keys.RSA:     {6, "1.2.840.113549.1.1.1", "rsaEncryption", "rsaEncryption"},
	keys.EC:      {408, "1.2.840.10045.2.1", "id-ecPublicKey", "id-ecPublicKey"},
	keys.X25519:  {1034, "1.3.101.110", "X25519", "X25519"},
	keys.Ed25519: {1087, "1.3.101.112", "ED25519", "ED25519"},
}

var keyParts = map[string]keys.Part{"pu": keys.PublicPart, "pr": keys.PrivatePart, "*": keys.AnyPart}

func openKey(h bind.Host, l *lua.LState) lua.LValue {
	module, metatable := newClass(l, "pkey", map[string]func(*keys.Key, *lua.LState) int{
		"sign": sign, "verify": verify, "encrypt": encrypt, "decrypt": decrypt, "derive": deriveSecret,
		"get_parameters": keyParameters,
		"tostring":       func(k *keys.Key, l *lua.LState) int { return writeKey(k, l, class.OptText(l, 3, "PEM"), 4) },
		"to_PEM":         func(k *keys.Key, l *lua.LState) int { return writeKey(k, l, "PEM", 3) },
		"is_private":     func(k *keys.Key, l *lua.LState) int { return bind.Push(l, lua.LBool(k.IsPrivate())) },
		"get_size":       func(k *keys.Key, l *lua.LState) int { return bind.Push(l, lua.LNumber(k.Size())) },
		"get_key_type": func(k *keys.Key, l *lua.LState) int {
			if l.ToBool(2) {
				return bind.Push(l, lua.LNumber(keyTypes[k.Type].nid))
			}
			return bind.Push(l, keyTypes[k.Type].table())
		},
	})
	luavm.SetField(metatable, "__tostring", luavm.Field(module, "tostring"))
	luavm.SetField(module, "PADDINGS", class.Constants(luavm.NewTable(0, 0), keys.Paddings))
	refuse(l, module, "pkey", parameterMethods+` paramgen set_parameters get_default_digest_type
		sign_raw verify_raw verify_recover encapsulate decapsulate`)
	return luavm.SetFuncs(l, module, bind.Functions{"new": func(l *lua.LState) int {
		var key *keys.Key
		var err error
		step := "pkey.new:new_key"
		if text, ok := l.Get(1).(lua.LString); ok {
			step = "pkey.new:load_key"
			key, err = loadKey(l, []byte(text), optTable(l, 2))
		} else if l.Get(1).Type() == lua.LTTable || !l.ToBool(1) {
			key, err = makeKey(h.VM(), l, optTable(l, 1))
		} else {
			return bind.Fail(l, "pkey.new: unexpected type "+l.Get(1).Type().String()+" at #1")
		}
		if err != nil {
			return fail(l, step, err)
		}
		return succeed(l, ngxutil.NewObject(key, metatable))
	}})
}

func loadKey(l *lua.LState, text []byte, options *lua.LTable) (*keys.Key, error) {
	part, ok := keyParts[textOption(l, options, "type", "*")]
	switch {
	case !ok:
		return nil, errors.New(`expecting 'pr', 'pu' or '*' as "type"`)
	case isSet(options, "properties"):
		return nil, errProperties
	case isSet(options, "passphrase") && luavm.Field(options, "passphrase").Type() != lua.LTString:
		return nil, errors.New("passphrase must be a string")
	}
	format := textOption(l, options, "format", "*")
	switch {
	case format == "JWK", format == "*" && bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")):
		return keys.ParseJWK(text, part)
	case format == "PEM", format == "*" && keys.IsPEM(text):
		return keys.ParsePEM(text, part, func() []byte { return passphrase(l, options) })
	case format == "DER", format == "*":
		return keys.ParseDER(text, part)
	}
	return nil, errors.New(`expecting 'DER', 'PEM', 'JWK' or '*' as "format"`)
}

func passphrase(l *lua.LState, options *lua.LTable) []byte {
	value := luavm.Field(options, "passphrase")
	if !lua.LVAsBool(value) && isSet(options, "passphrase_cb") {
		value = call(l, luavm.Field(options, "passphrase_cb"))
	}
	text, _ := bind.Text(value)
	return []byte(text)
}

func makeKey(vm *luavm.VM, l *lua.LState, config *lua.LTable) (key *keys.Key, err error) {
	if isSet(config, "param") || isSet(config, "properties") || luavm.Len(config) > 0 {
		return nil, errors.New("edge does not support param, properties or control strings")
	}
	kind := keys.Type(strings.ToUpper(textOption(l, config, "type", "RSA")))
	if given, ok := luavm.Field(config, "params").(*lua.LTable); ok {
		return composeKey(kind, given)
	}
	var curve keys.Curve
	switch kind {
	case keys.RSA:
		return keys.GenerateRSA(intOption(l, config, "bits", 2048), intOption(l, config, "exp", 65537), timeCheck(vm, l))
	case keys.EC:
		curve, err = keys.FindCurve(textOption(l, config, "curve", "prime192v1"))
		if err != nil {
			return nil, err
		}
	}
	return keys.Generate(kind, curve)
}

func composeKey(kind keys.Type, given *lua.LTable) (key *keys.Key, err error) {
	p := keys.Parameters{Type: kind, Values: map[string][]byte{}}
	if kind == keys.EC {
		group, _ := bind.Text(luavm.Field(given, "group"))
		p.Curve, err = keys.FindCurve(group)
		if err != nil {
			return nil, err
		}
	}
	for name := range strings.FieldsSeq("n e d p q x y public private") {
		value := luavm.Field(given, name)
		if number, ok := ngxutil.ObjectValue[*big.Int](value); ok {
			p.Values[name] = number.Bytes()
		} else if raw, ok := value.(lua.LString); ok && hasRawParameters(kind) {
			p.Values[name] = []byte(raw)
		} else if value != lua.LNil {
			return nil, fmt.Errorf("expect parameter %q to be a bn instance", name)
		}
	}
	return p.Key()
}

// hasRawParameters reports whether the parts of such a key are strings, and not numbers.
func hasRawParameters(kind keys.Type) bool { return kind != keys.RSA && kind != keys.EC }

func keyParameters(k *keys.Key, l *lua.LState) int {
	p, err := k.Parameters()
	if err != nil {
		return fail(l, "pkey:get_parameters", err)
	}
	t := luavm.NewTable(0, len(p.Values))
	for name, value := range p.Values {
		if hasRawParameters(k.Type) {
			luavm.SetField(t, name, lua.LString(value))
		} else {
			luavm.SetField(t, name, newObject(l, "bn", new(big.Int).SetBytes(value)))
		}
	}
	luavm.SetField(t, "pub_key", luavm.Field(t, "public"))
	luavm.SetField(t, "priv_key", luavm.Field(t, "private"))
	if k.Type == keys.EC {
		luavm.SetField(t, "group", lua.LNumber(p.Curve.NID))
	}
	return succeed(l, t)
}

// writeKey encodes the part that argument 2 names. Argument pkcs1 asks for a format that OpenSSL 3 lacks too.
func writeKey(k *keys.Key, l *lua.LState, format string, pkcs1 int) int {
	part := class.OptText(l, 2, "public")
	private := part == "private" || part == "PrivateKey"
	if !private && part != "public" && part != "PublicKey" {
		return bind.Fail(l, "pkey:tostring: can only export private or public key, not "+part)
	} else if l.ToBool(pkcs1) {
		return bind.Fail(l, "writing out RSA key in PKCS#1 format is not supported in OpenSSL 3.0")
	}
	encode := k.PEM
	switch format {
	case "DER":
		encode = k.DER
	case "JWK":
		encode = k.JWK
	}
	text, err := encode(private)
	return result(l, "pkey:tostring", text, err)
}

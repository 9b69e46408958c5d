package openssl

import (
	"crypto"
	"crypto/hkdf"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/ngxutil"
	"github.com/edge/edge/internal/script/resty/algorithms"
	"github.com/edge/edge/internal/script/resty/class"
)

// These are OpenSSL's numbers.
const (
	pbkdf2Type = 69
	scryptType = 973
	tlsPRFType = 1021
	hkdfType   = 1036

	extractAndExpand = 0
	extractOnly      = 1
	expandOnly       = 2
)

const (
	maxDerived          = 1 << 20
	defaultScryptMemory = 32 << 20
)

var kdfTypes = map[string]int{"PBKDF2": pbkdf2Type, "SCRYPT": scryptType, "ID-SCRYPT": scryptType, "HKDF": hkdfType}

// kdfParameters is what an object's derive takes.
var kdfParameters = map[int][]string{
	pbkdf2Type: {"digest", "pass", "salt", "iter", "pkcs5"},
	scryptType: {"pass", "salt", "n", "r", "p", "maxmem_bytes"},
	hkdfType:   {"digest", "key", "salt", "info", "mode"},
}

// kdfOptions gives the parameter for each option of the function kdf.derive.
var kdfOptions = map[string]string{
	"md": "digest", "pass": "pass", "salt": "salt", "pbkdf2_iter": "iter",
	"hkdf_key": "key", "hkdf_info": "info", "hkdf_mode": "mode",
	"scrypt_N": "n", "scrypt_r": "r", "scrypt_p": "p", "scrypt_maxmem": "maxmem_bytes",
}

var hkdfModes = map[string]int{
	"EXTRACT_AND_EXPAND": extractAndExpand, "EXTRACT_ONLY": extractOnly, "EXPAND_ONLY": expandOnly,
}

// kdf keeps its parameters from one derive to the next, until a reset.
type kdf struct {
	kind       int
	parameters *lua.LTable
	vm         *luavm.VM
}

func openKDF(h bind.Host, l *lua.LState) lua.LValue {
	module, metatable := newClass(l, "kdf", map[string]func(*kdf, *lua.LState) int{
		"reset": func(k *kdf, l *lua.LState) int {
			k.parameters = luavm.NewTable(0, len(kdfParameters[k.kind]))
			return bind.Push(l, lua.LTrue)
		},
	})
	refuse(l, module, "kdf", parameterMethods)
	class.Constants(module, map[string]int{
		"PBKDF2": pbkdf2Type, "SCRYPT": scryptType, "TLS1_PRF": tlsPRFType, "HKDF": hkdfType,
	})
	for name, mode := range hkdfModes {
		luavm.SetField(module, "HKDEF_MODE_"+name, lua.LNumber(mode))
	}
	once := func(l *lua.LState) int {
		key, err := deriveOnce(h.VM(), l, l.CheckTable(1))
		return result(l, "kdf.derive", key, err)
	}
	return luavm.SetFuncs(l, module, bind.Functions{
		"derive_legacy": once,
		"derive": func(l *lua.LState) int {
			k, ok := ngxutil.ObjectValue[*kdf](l.Get(1))
			if !ok {
				return once(l)
			}
			if err := k.set(optTable(l, 3)); err != nil {
				return fail(l, "kdf:derive", err)
			}
			key, err := k.derive(l, class.Int(bind.CheckNumber(l, 2)))
			return result(l, "kdf:derive", key, err)
		},
		"new": func(l *lua.LState) int {
			name := bind.CheckText(l, 1)
			kind, found := kdfTypes[strings.ToUpper(name)]
			if !found {
				return bind.Fail(l, fmt.Sprintf("kdf.new: invalid type %q: edge has HKDF, PBKDF2 and SCRYPT", name))
			} else if l.ToBool(2) {
				return fail(l, "kdf.new", errProperties)
			}
			return succeed(l, ngxutil.NewObject(&kdf{kind, luavm.NewTable(0, 0), h.VM()}, metatable))
		},
	})
}

func deriveOnce(vm *luavm.VM, l *lua.LState, options *lua.LTable) ([]byte, error) {
	kind, ok := luavm.Field(options, "type").(lua.LNumber)
	if !isSet(options, "type") {
		return nil, errors.New(`"type" must be set`)
	} else if !ok {
		return nil, errors.New(`expect a number as "type"`)
	}
	k := &kdf{class.Int(float64(kind)), luavm.NewTable(0, len(kdfOptions)), vm}
	if err := checkKDFOptions(l, k.kind, options); err != nil {
		return nil, err
	}
	for option, parameter := range kdfOptions {
		luavm.SetField(k.parameters, parameter, luavm.Field(options, option))
	}
	luavm.SetField(k.parameters, "digest", lua.LString(textOption(l, options, "md", defaultDigest)))
	luavm.SetField(k.parameters, "iter", lua.LNumber(max(intOption(l, options, "pbkdf2_iter", 1), 1)))
	if intOption(l, options, "scrypt_maxmem", 0) == 0 {
		luavm.SetField(k.parameters, "maxmem_bytes", lua.LNumber(defaultScryptMemory))
	}
	return k.derive(l, intOption(l, options, "outlen", 0))
}

func checkKDFOptions(l *lua.LState, kind int, options *lua.LTable) error {
	required := map[int]string{hkdfType: " hkdf_key", scryptType: " scrypt_N scrypt_r scrypt_p"}
	for name := range strings.FieldsSeq("outlen" + required[kind]) {
		if !isSet(options, name) {
			return fmt.Errorf("%q must be set", name)
		}
	}
	switch {
	case kind == tlsPRFType:
		return errors.New("edge does not support TLS1_PRF")
	case isSet(options, "properties"):
		return errProperties
	case kind == hkdfType && intOption(l, options, "hkdf_mode", 0) == extractOnly && !isSet(options, "salt"):
		return errors.New(`"salt" is required for EXTRACT_ONLY mode`)
	}
	return nil
}

func (k *kdf) set(parameters *lua.LTable) error {
	for key, value := range luavm.All(parameters) {
		name, _ := bind.Text(key)
		if !slices.Contains(kdfParameters[k.kind], name) {
			return fmt.Errorf("edge does not support the parameter %q here", name)
		}
		luavm.SetField(k.parameters, name, value)
	}
	return nil
}

func (k *kdf) bytes(l *lua.LState, name string) []byte {
	return []byte(textOption(l, k.parameters, name, ""))
}

func (k *kdf) derive(l *lua.LState, length int) ([]byte, error) {
	if length < 1 || length > maxDerived {
		return nil, fmt.Errorf("outlen must be from 1 to %d", maxDerived)
	}
	algorithm, err := algorithms.Digest(textOption(l, k.parameters, "digest", defaultDigest))
	if err != nil {
		return nil, err
	}
	switch k.kind {
	case pbkdf2Type:
		return k.pbkdf2(l, algorithm, length)
	case hkdfType:
		return k.hkdf(l, algorithm, length)
	case scryptType:
		number := func(name string, defaultValue int) int { return intOption(l, k.parameters, name, defaultValue) }
		memory := min(number("maxmem_bytes", 1025<<20), int(luavm.MaxGrowth()))
		return algorithms.Scrypt(k.bytes(l, "pass"), k.bytes(l, "salt"),
			number("n", 1<<20), number("r", 8), number("p", 1), memory, length)
	}
	return nil, fmt.Errorf("unknown type %d", k.kind)
}

func (k *kdf) pbkdf2(l *lua.LState, algorithm crypto.Hash, length int) ([]byte, error) {
	salt := k.bytes(l, "salt")
	rounds := intOption(l, k.parameters, "iter", 2048)
	if rounds < 1 {
		return nil, errors.New("invalid iteration count")
	} else if intOption(l, k.parameters, "pkcs5", 1) == 0 && (length < 14 || len(salt) < 16 || rounds < 1000) {
		return nil, errors.New("the key, salt or iteration count is below the minimum of SP 800-132")
	}
	return algorithms.PBKDF2(algorithm, k.bytes(l, "pass"), salt, rounds, length, timeCheck(k.vm, l)), nil
}

func (k *kdf) hkdf(l *lua.LState, algorithm crypto.Hash, length int) ([]byte, error) {
	if !isSet(k.parameters, "digest") {
		return nil, errors.New("missing message digest")
	} else if !isSet(k.parameters, "key") {
		return nil, errors.New("missing key")
	}
	key := k.bytes(l, "key")
	info := textOption(l, k.parameters, "info", "")
	mode := strings.ToUpper(textOption(l, k.parameters, "mode", "0"))
	if number, named := hkdfModes[mode]; named {
		mode = strconv.Itoa(number)
	}
	switch mode {
	case strconv.Itoa(extractAndExpand):
		return hkdf.Key(algorithm.New, key, k.bytes(l, "salt"), info, length)
	case strconv.Itoa(extractOnly):
		return hkdf.Extract(algorithm.New, key, k.bytes(l, "salt"))
	case strconv.Itoa(expandOnly):
		return hkdf.Expand(algorithm.New, key, info, length)
	}
	return nil, errors.New("invalid mode")
}

// Package aes is resty.aes, with the interface of lua-resty-string's.
package aes

import (
	"crypto"
	"errors"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/ngxutil"
	"github.com/edge/edge/internal/script/resty/algorithms"
	"github.com/edge/edge/internal/script/resty/class"
)

const saltSize = 8

var digests = map[string]crypto.Hash{
	"md5": crypto.MD5, "sha1": crypto.SHA1, "sha224": crypto.SHA224,
	"sha256": crypto.SHA256, "sha384": crypto.SHA384, "sha512": crypto.SHA512,
}

// box is a cipher with its key. Every message starts from the same IV.
type box struct {
	cipher  algorithms.Cipher
	key, iv []byte
	padding bool
	vm      *luavm.VM
}

// Open makes the module.
func Open(h bind.Host, l *lua.LState) lua.LValue {
	module := class.Module(l, "0.17", class.Methods(map[string]func(*box, *lua.LState) int{
		"encrypt": (*box).encrypt, "decrypt": (*box).decrypt,
	}))
	luavm.SetField(module, "hash", class.Opaque(digests))
	metatable := class.Metatable(module)
	return luavm.SetFuncs(l, module, bind.Functions{"cipher": describeCipher, "new": func(l *lua.LState) int {
		b := &box{cipher: cipherArgument(l, 4), padding: l.Get(8) != lua.LFalse, vm: h.VM()}
		if err := b.setKey(l); err != nil {
			return bind.Fail(l, err.Error())
		}
		return bind.Push(l, ngxutil.NewObject(b, metatable))
	}})
}

func describeCipher(l *lua.LState) int {
	size := class.OptText(l, 1, "128")
	mode := class.OptText(l, 2, "cbc")
	cipher, found := algorithms.FindCipher("aes-" + size + "-" + strings.TrimSuffix(mode, "128"))
	if !found || cipher.Mode == "wrap" {
		luavm.Raise(l, "there is no cipher EVP_aes_%s_%s", size, mode)
	}
	description := luavm.NewTable(0, 3)
	luavm.SetField(description, "size", lua.LNumber(8*cipher.KeySize))
	luavm.SetField(description, "cipher", lua.LString(mode))
	luavm.SetField(description, "method", class.Wrap(cipher))
	return bind.Push(l, description)
}

func cipherArgument(l *lua.LState, n int) algorithms.Cipher {
	cipher, ok := algorithms.FindCipher("aes-128-cbc")
	if l.ToBool(n) {
		cipher, ok = class.Unwrap[algorithms.Cipher](luavm.Field(l.CheckTable(n), "method"))
	}
	if !ok {
		l.ArgError(n, "a result of aes.cipher expected")
	}
	return cipher
}

// setKey reads the arguments of new: key, salt, cipher, hash, rounds and the length of the IV.
func (b *box) setKey(l *lua.LState) (err error) {
	ivSize := class.Int(bind.OptNumber(l, 7, float64(b.cipher.KeySize)))
	if given, ok := l.Get(5).(*lua.LTable); ok {
		err = b.takeKey(l, given)
		ivSize = len(b.iv)
	} else {
		err = b.deriveKey(l)
	}
	if err != nil {
		return err
	}
	if b.cipher.Mode != "gcm" {
		ivSize = b.cipher.IVSize
	} else if ivSize < 1 || ivSize > b.cipher.KeySize {
		return errors.New("failed to set IV length")
	}
	// The original keeps the IV in a buffer of zeros as long as the key, and GCM by default uses all of that.
	b.iv = append(b.iv, make([]byte, b.cipher.KeySize)...)[:ivSize]
	return nil
}

func (b *box) takeKey(l *lua.LState, given *lua.LTable) error {
	iv, ok := luavm.Field(given, "iv").(lua.LString)
	if !ok {
		return errors.New("iv is needed")
	} else if len(iv) > b.cipher.KeySize {
		return errors.New("bad iv length")
	}
	key := l.Get(2)
	if method := luavm.Field(given, "method"); lua.LVAsBool(method) {
		bind.Push(l, method, key)
		luavm.Call(l, 1, 1)
		key = l.Get(-1)
		l.Pop(1)
	}
	text, _ := key.(lua.LString)
	if len(text) != b.cipher.KeySize {
		return errors.New("bad key length")
	}
	b.key = []byte(text)
	b.iv = []byte(iv)
	return nil
}

func (b *box) deriveKey(l *lua.LState) error {
	salt := class.OptText(l, 3, "")
	if l.ToBool(3) && len(salt) != saltSize {
		return errors.New("salt must be 8 characters or nil")
	}
	digest, ok := class.Unwrap[crypto.Hash](l.Get(5))
	if !l.ToBool(5) {
		digest = crypto.MD5
	} else if !ok {
		l.ArgError(5, "one of aes.hash expected")
	}
	rounds := class.Int(bind.OptNumber(l, 6, 1))
	password := []byte(bind.CheckText(l, 2))
	b.key, b.iv = b.cipher.BytesToKey(digest, password, []byte(salt), rounds, func() { b.vm.Check(l) })
	return nil
}

// start begins a message. Only GCM reads the additional data, which is argument n.
func (b *box) start(l *lua.LState, encrypt bool, n int) (algorithms.Stream, *algorithms.AEAD) {
	stream, err := b.cipher.Start(algorithms.Settings{
		Key: b.key, IV: b.iv, Encrypt: encrypt, NoPadding: !b.padding, Check: func() { b.vm.Check(l) },
	})
	gcm, _ := stream.(*algorithms.AEAD)
	if gcm != nil {
		err = gcm.Authenticate([]byte(class.OptText(l, n, "")))
	}
	if err != nil {
		luavm.Raise(l, "%v", err)
	}
	return stream, gcm
}

func (b *box) encrypt(l *lua.LState) int {
	stream, gcm := b.start(l, true, 3)
	encrypted, err := stream.Final([]byte(bind.CheckText(l, 2)))
	if err != nil {
		return bind.Fail(l, "EVP_EncryptFinal_ex failed")
	} else if gcm == nil {
		return class.Result(l, encrypted, nil)
	}
	tag, _ := gcm.Tag(algorithms.TagSize) // a message that has been encrypted has one
	pair := luavm.NewTable(2, 0)
	luavm.Append(pair, luavm.NewString(encrypted))
	luavm.Append(pair, luavm.NewString(tag))
	return bind.Push(l, pair)
}

func (b *box) decrypt(l *lua.LState) int {
	stream, gcm := b.start(l, false, 4)
	if gcm != nil {
		// Without a whole tag, Final fails.
		if tag := class.OptText(l, 3, ""); len(tag) >= algorithms.TagSize {
			_ = gcm.Expect([]byte(tag[:algorithms.TagSize]))
		}
	}
	plain, err := stream.Final([]byte(bind.CheckText(l, 2)))
	if err != nil {
		return bind.Fail(l, "EVP_DecryptFinal_ex failed")
	}
	return class.Result(l, plain, nil)
}

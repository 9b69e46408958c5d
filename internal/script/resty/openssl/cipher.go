package openssl

import (
	"errors"
	"fmt"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/ngxutil"
	"github.com/edge/edge/internal/script/resty/algorithms"
	"github.com/edge/edge/internal/script/resty/class"
)

var errNotStarted = errors.New("cipher not initalized, call cipher:init first") //nolint:misspell // as in the original

type cipher struct {
	algorithms.Cipher
	vm     *luavm.VM
	stream algorithms.Stream // nil before init
	// caller is the thread in the present call, which need not be the one that began the message.
	caller *lua.LState
}

func openCipher(h bind.Host, l *lua.LState) lua.LValue {
	module, metatable := newClass(l, "cipher", map[string]func(*cipher, *lua.LState) int{
		"init": func(c *cipher, l *lua.LState) int {
			options := optTable(l, 4)
			return verdict(l, "cipher:init", c.start(l, isSet(options, "is_encrypt"), isSet(options, "no_padding")))
		},
		"encrypt":      func(c *cipher, l *lua.LState) int { return c.whole(l, true) },
		"decrypt":      func(c *cipher, l *lua.LState) int { return c.whole(l, false) },
		"update":       (*cipher).update,
		"final":        func(c *cipher, l *lua.LState) int { return c.final(l, 2) },
		"get_aead_tag": (*cipher).tag,
		"derive":       (*cipher).derive,
		"update_aead_aad": func(c *cipher, l *lua.LState) int {
			return verdict(l, "cipher:update_aead_aad", c.giveAEAD(l, 2, (*algorithms.AEAD).Authenticate))
		},
		"set_aead_tag": func(c *cipher, l *lua.LState) int {
			return verdict(l, "cipher:set_aead_tag", c.giveAEAD(l, 2, (*algorithms.AEAD).Expect))
		},
	})
	refuse(l, module, "cipher", parameterMethods)
	return luavm.SetFuncs(l, module, bind.Functions{
		"set_buffer_size": func(l *lua.LState) int { return bind.Push(l, lua.LTrue) }, // it changes no result
		"new": func(l *lua.LState) int {
			name := class.OptText(l, 1, "")
			algorithm, found := algorithms.FindCipher(name)
			switch {
			case !l.ToBool(1):
				return bind.Fail(l, "cipher.new: expect type to be defined")
			case !found:
				return bind.Fail(l, fmt.Sprintf("cipher.new: invalid cipher type %q", name))
			case l.ToBool(2):
				return fail(l, "cipher.new", errProperties)
			}
			object := ngxutil.NewObject(&cipher{Cipher: algorithm, vm: h.VM()}, metatable)
			return succeed(l, class.Constants(object, map[string]int{
				"key_size": algorithm.KeySize, "iv_size": algorithm.IVSize, "block_size": algorithm.BlockSize,
			}))
		},
	})
}

// start begins a message with the key and the IV that are arguments 2 and 3.
func (c *cipher) start(l *lua.LState, encrypt, noPadding bool) (err error) {
	c.stream = nil
	s := algorithms.Settings{
		Key: optBytes(l, 2), IV: optBytes(l, 3), Encrypt: encrypt, NoPadding: noPadding,
		Check: func() { c.vm.Check(c.caller) },
	}
	if len(s.Key) != c.KeySize {
		return fmt.Errorf("incorrect key size, expect %d", c.KeySize)
	} else if len(s.IV) != c.IVSize && c.IVSize > 0 {
		return fmt.Errorf("incorrect iv size, expect %d", c.IVSize)
	}
	c.stream, err = c.Start(s)
	return err
}

// whole takes a key, an IV, the text, no_padding, additional data, and to decrypt a tag.
func (c *cipher) whole(l *lua.LState, encrypt bool) int {
	if err := c.start(l, encrypt, l.ToBool(5)); err != nil {
		return fail(l, "cipher:init", err)
	}
	if l.ToBool(6) {
		if err := c.giveAEAD(l, 6, (*algorithms.AEAD).Authenticate); err != nil {
			return fail(l, "cipher:update_aead_aad", err)
		}
	}
	if l.ToBool(7) && !encrypt {
		if err := c.giveAEAD(l, 7, (*algorithms.AEAD).Expect); err != nil {
			return fail(l, "cipher:set_aead_tag", err)
		}
	}
	return c.final(l, 4)
}

func (c *cipher) aead() (*algorithms.AEAD, error) {
	if c.stream == nil {
		return nil, errNotStarted
	}
	aead, ok := c.stream.(*algorithms.AEAD)
	if !ok {
		return nil, errors.New("the cipher does not authenticate")
	}
	return aead, nil
}

// giveAEAD passes argument n to a method of the message.
func (c *cipher) giveAEAD(l *lua.LState, n int, method func(*algorithms.AEAD, []byte) error) error {
	aead, err := c.aead()
	if err != nil {
		return err
	}
	return method(aead, checkBytes(l, n))
}

// tag gives by default half as many bytes as the key has, as the original does.
func (c *cipher) tag(l *lua.LState) int {
	aead, err := c.aead()
	if err != nil {
		return fail(l, "cipher:get_aead_tag", err)
	}
	size := class.Int(bind.OptNumber(l, 2, float64(c.KeySize/2)))
	if size > c.KeySize {
		return bind.Fail(l, fmt.Sprintf("tag size %d is too large", size))
	}
	tag, err := aead.Tag(size)
	return result(l, "cipher:get_aead_tag", tag, err)
}

func (c *cipher) update(l *lua.LState) int {
	if c.stream == nil {
		return fail(l, "cipher:update", errNotStarted)
	}
	c.caller = l
	var output []byte
	for n := 2; l.Get(n) != lua.LNil; n++ {
		c.vm.Check(l)
		part, err := c.stream.Update(checkBytes(l, n))
		if err != nil {
			return fail(l, "cipher:update", err)
		}
		ngxutil.CheckLength(l, len(output)+len(part))
		output = append(output, part...)
	}
	return class.Result(l, output, nil)
}

func (c *cipher) final(l *lua.LState, n int) int {
	if c.stream == nil {
		return fail(l, "cipher:update", errNotStarted)
	}
	c.caller = l
	output, err := c.stream.Final(optBytes(l, n))
	return result(l, "cipher:final: EVP_CipherFinal_ex", output, err)
}

// derive takes a password, a salt, a count, a digest and properties.
func (c *cipher) derive(l *lua.LState) int {
	const saltSize = 8
	algorithm, err := algorithms.Digest(class.OptText(l, 5, defaultDigest))
	if l.ToBool(6) {
		err = errProperties
	}
	if err != nil {
		return bind.Push(l, lua.LNil, lua.LNil, lua.LString("cipher:derive: "+err.Error()))
	}
	var salt []byte
	if l.ToBool(3) {
		salt = append(checkBytes(l, 3), make([]byte, saltSize)...)[:saltSize]
	}
	key, iv := c.BytesToKey(algorithm, checkBytes(l, 2), salt, class.Int(bind.OptNumber(l, 4, 1)), timeCheck(c.vm, l))
	return bind.Push(l, lua.LString(key), lua.LString(iv))
}

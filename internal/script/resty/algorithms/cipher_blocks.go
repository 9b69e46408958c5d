package algorithms

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/subtle"
	"errors"
	"slices"
)

var errPartialBlock = errors.New("wrong final block length")

// blocks is ECB or CBC, with the padding of PKCS #7 or none.
type blocks struct {
	crypt           func(dst, src []byte)
	encrypt, padded bool
	pending         []byte
}

func startBlocks(block cipher.Block, chained bool, s Settings) *blocks {
	b := &blocks{encrypt: s.Encrypt, padded: !s.NoPadding}
	switch {
	case chained && s.Encrypt:
		b.crypt = cipher.NewCBCEncrypter(block, s.IV).CryptBlocks
	case chained:
		b.crypt = cipher.NewCBCDecrypter(block, s.IV).CryptBlocks
	case s.Encrypt:
		b.crypt = eachBlock(block.Encrypt)
	default:
		b.crypt = eachBlock(block.Decrypt)
	}
	return b
}

func eachBlock(crypt func(dst, src []byte)) func(dst, src []byte) {
	return func(dst, src []byte) {
		for i := 0; i < len(src); i += aes.BlockSize {
			crypt(dst[i:], src[i:])
		}
	}
}

func (b *blocks) Update(input []byte) ([]byte, error) {
	data := slices.Concat(b.pending, input)
	kept := len(data) % aes.BlockSize
	if kept == 0 && b.padded && !b.encrypt {
		kept = min(aes.BlockSize, len(data)) // it may be the block with the padding
	}
	ready := data[:len(data)-kept]
	b.pending = bytes.Clone(data[len(ready):])
	b.crypt(ready, ready)
	return ready, nil
}

func (b *blocks) Final(input []byte) ([]byte, error) {
	var padding []byte
	if b.padded && b.encrypt {
		missing := aes.BlockSize - (len(b.pending)+len(input))%aes.BlockSize
		padding = bytes.Repeat([]byte{byte(missing)}, missing)
	}
	data := slices.Concat(b.pending, input, padding)
	if len(data)%aes.BlockSize != 0 || b.padded && len(data) == 0 {
		return nil, errPartialBlock
	}
	b.pending = nil
	b.crypt(data, data)
	if b.padded && !b.encrypt {
		return unpad(data)
	}
	return data, nil
}

// unpad takes the same time wherever the padding is wrong.
func unpad(data []byte) ([]byte, error) {
	last := data[len(data)-1]
	length := int(last)
	good := subtle.ConstantTimeLessOrEq(1, length) & subtle.ConstantTimeLessOrEq(length, aes.BlockSize)
	for i := 1; i <= aes.BlockSize; i++ {
		inPadding := subtle.ConstantTimeLessOrEq(i, length)
		good &= subtle.ConstantTimeSelect(inPadding, subtle.ConstantTimeByteEq(data[len(data)-i], last), 1)
	}
	if good == 0 {
		return nil, ErrBadDecrypt
	}
	return data[:len(data)-length], nil
}

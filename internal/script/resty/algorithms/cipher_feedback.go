package algorithms

import (
	"crypto/aes"
	"crypto/cipher"
)

func startFeedback(block cipher.Block, mode string, s Settings) cipher.Stream {
	switch {
	case mode == "ofb":
		return cipher.NewOFB(block, s.IV) //nolint:staticcheck // the script chose it
	case mode == "cfb" && s.Encrypt:
		return cipher.NewCFBEncrypter(block, s.IV) //nolint:staticcheck // the script chose it
	case mode == "cfb":
		return cipher.NewCFBDecrypter(block, s.IV) //nolint:staticcheck // the script chose it
	}
	f := &narrowFeedback{block: block, settings: s, bits: 8, register: [aes.BlockSize]byte(s.IV)}
	if mode == "cfb1" {
		f.bits = 1
	}
	return f
}

// narrowFeedback is CFB with segments of one bit or eight (NIST SP 800-38A, 6.3).
type narrowFeedback struct {
	block         cipher.Block
	settings      Settings
	bits          int
	register, pad [aes.BlockSize]byte
}

func (f *narrowFeedback) XORKeyStream(dst, src []byte) {
	for i, b := range src {
		if i%roundsPerCheck == 0 {
			f.settings.Check()
		}
		var result byte
		for done := 0; done < 8; done += f.bits {
			result = result<<f.bits | f.segment(b<<done>>(8-f.bits))
		}
		dst[i] = result
	}
}

func (f *narrowFeedback) segment(input byte) byte {
	f.block.Encrypt(f.pad[:], f.register[:])
	output := input ^ f.pad[0]>>(8-f.bits)
	carry := input
	if f.settings.Encrypt {
		carry = output
	}
	for i := len(f.register) - 1; i >= 0; i-- {
		shiftedOut := f.register[i] >> (8 - f.bits)
		f.register[i] = f.register[i]<<f.bits | carry
		carry = shiftedOut
	}
	return output
}

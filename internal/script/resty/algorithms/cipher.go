package algorithms

import (
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"fmt"
	"strings"
)

// ErrBadDecrypt is a wrong key, padding or tag. It does not say which.
var ErrBadDecrypt = errors.New("bad decrypt")

// Cipher is an algorithm with a mode and a size of key.
type Cipher struct {
	Mode                       string
	KeySize, IVSize, BlockSize int
}

// Stream encrypts or decrypts one message.
type Stream interface {
	// Update returns as much of the output as is known.
	Update(input []byte) ([]byte, error)
	// Final takes the last of the input, and returns the rest of the output.
	Final(input []byte) ([]byte, error)
}

// Settings is what starts a Stream. The IV has the cipher's size, but GCM takes any if Update is not called.
type Settings struct {
	Key, IV            []byte
	Encrypt, NoPadding bool
	Check              func()
}

const chachaPoly = "chacha20-poly1305"

var ciphers = listCiphers()

func listCiphers() map[string]Cipher {
	all := map[string]Cipher{chachaPoly: {Mode: chachaPoly, KeySize: 32, IVSize: 12, BlockSize: 1}}
	for _, bits := range []int{128, 192, 256} {
		add := func(mode string, ivSize, blockSize int, otherNames ...string) {
			for _, name := range append(otherNames, "aes-%d-"+mode) {
				all[fmt.Sprintf(name, bits)] = Cipher{mode, bits / 8, ivSize, blockSize}
			}
		}
		add("ecb", 0, aes.BlockSize)
		add("cbc", aes.BlockSize, aes.BlockSize, "aes%d")
		add("gcm", 12, 1, "id-aes%d-gcm")
		add("wrap", wrapBlock, wrapBlock, "id-aes%d-wrap", "aes%d-wrap")
		for _, mode := range []string{"ctr", "ofb", "cfb", "cfb1", "cfb8"} {
			add(mode, aes.BlockSize, 1)
		}
	}
	return all
}

// FindCipher finds a cipher by a name such as aes-256-gcm.
func FindCipher(name string) (Cipher, bool) {
	c, found := ciphers[strings.ToLower(name)]
	return c, found
}

// Start begins a message. For a cipher that authenticates, the Stream is an [*AEAD].
func (c Cipher) Start(s Settings) (Stream, error) {
	if c.Mode == chachaPoly {
		return startChaCha(s)
	}
	block, err := aes.NewCipher(s.Key)
	if err != nil {
		return nil, err
	}
	switch c.Mode {
	case "gcm":
		return startGCM(block, s)
	case "wrap":
		return &keyWrap{block, s}, nil
	case "ecb", "cbc":
		return startBlocks(block, c.Mode == "cbc", s), nil
	case "ctr":
		return keystream{cipher.NewCTR(block, s.IV)}, nil
	}
	return keystream{startFeedback(block, c.Mode, s)}, nil
}

// keystream is a mode whose output is as long as its input.
type keystream struct{ cipher.Stream }

func (k keystream) Update(input []byte) ([]byte, error) {
	output := make([]byte, len(input))
	k.XORKeyStream(output, input)
	return output, nil
}

func (k keystream) Final(input []byte) ([]byte, error) { return k.Update(input) }

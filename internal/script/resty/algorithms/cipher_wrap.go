package algorithms

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"slices"
)

const (
	wrapBlock  = 8
	wrapPasses = 6
)

// keyWrap is that of RFC 3394. As in OpenSSL, each input is a whole key.
type keyWrap struct {
	block    cipher.Block
	settings Settings
}

func (w *keyWrap) Final(input []byte) ([]byte, error) {
	if len(input) == 0 {
		return nil, nil
	}
	return w.Update(input)
}

func (w *keyWrap) Update(input []byte) ([]byte, error) {
	data := slices.Clone(input)
	if w.settings.Encrypt {
		data = slices.Concat(w.settings.IV, input)
	}
	if len(data) < 3*wrapBlock || len(data)%wrapBlock != 0 {
		return nil, errors.New("invalid input length")
	}
	w.shuffle(data[:wrapBlock], data[wrapBlock:])
	if w.settings.Encrypt {
		return data, nil
	} else if subtle.ConstantTimeCompare(data[:wrapBlock], w.settings.IV) == 0 {
		return nil, ErrBadDecrypt
	}
	return data[wrapBlock:], nil
}

// shuffle runs the steps forwards to wrap, and backwards to unwrap.
func (w *keyWrap) shuffle(integrity, key []byte) {
	parts := len(key) / wrapBlock
	pair := make([]byte, aes.BlockSize)
	copy(pair, integrity)
	addCount := func(step int) { binary.BigEndian.PutUint64(pair, binary.BigEndian.Uint64(pair)^uint64(step+1)) }
	for step := range wrapPasses * parts {
		if step%roundsPerCheck == 0 {
			w.settings.Check()
		}
		if !w.settings.Encrypt {
			step = wrapPasses*parts - 1 - step
		}
		part := key[step%parts*wrapBlock:][:wrapBlock]
		copy(pair[wrapBlock:], part)
		if w.settings.Encrypt {
			w.block.Encrypt(pair, pair)
			addCount(step)
		} else {
			addCount(step)
			w.block.Decrypt(pair, pair)
		}
		copy(part, pair[wrapBlock:])
	}
	copy(integrity, pair)
}

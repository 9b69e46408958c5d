package algorithms

import (
	"crypto/cipher"
	"crypto/subtle"
	"errors"
	"slices"

	"golang.org/x/crypto/chacha20"
	"golang.org/x/crypto/chacha20poly1305"
)

// TagSize is the length of a whole tag.
const TagSize = 16

// maxAEADMessage bounds what is kept of a message that comes in parts.
const maxAEADMessage = 256 << 20

var errTooLong = errors.New("the message is too long")

// AEAD is GCM or ChaCha20-Poly1305. Go seals only whole messages, so the plain text is kept until Final.
type AEAD struct {
	sealer       cipher.AEAD
	settings     Settings
	newKeystream func() (cipher.Stream, error)
	keystream    cipher.Stream // made by the first Update
	plain, aad   []byte
	tag          []byte
	finished     bool
}

func startGCM(block cipher.Block, s Settings) (Stream, error) {
	sealer, err := cipher.NewGCMWithNonceSize(block, len(s.IV))
	if err != nil {
		return nil, err
	}
	return &AEAD{sealer: sealer, settings: s, newKeystream: func() (cipher.Stream, error) {
		return cipher.NewCTR(block, slices.Concat(s.IV, []byte{0, 0, 0, 2})), nil // block 1 masks the tag
	}}, nil
}

func startChaCha(s Settings) (Stream, error) {
	sealer, err := chacha20poly1305.New(s.Key)
	if err != nil {
		return nil, err
	}
	return &AEAD{sealer: sealer, settings: s, newKeystream: func() (cipher.Stream, error) {
		stream, err := chacha20.NewUnauthenticatedCipher(s.Key, s.IV)
		if err == nil {
			stream.SetCounter(1) // block 0 is the key of the tag
		}
		return stream, err
	}}, nil
}

// Authenticate adds data that the tag covers, and that is not encrypted.
func (a *AEAD) Authenticate(data []byte) error {
	if a.finished || len(a.plain) > 0 {
		return errors.New("additional data must come before the message")
	} else if len(a.aad)+len(data) > maxAEADMessage {
		return errTooLong
	}
	a.aad = append(a.aad, data...)
	return nil
}

// Expect sets the tag, or the start of it, that a message must have to be decrypted.
func (a *AEAD) Expect(tag []byte) error {
	if a.settings.Encrypt || len(tag) == 0 || len(tag) > TagSize {
		return errors.New("invalid tag")
	}
	a.tag = tag
	return nil
}

// Tag returns the start of the tag of a message that has been encrypted.
func (a *AEAD) Tag(size int) ([]byte, error) {
	if !a.settings.Encrypt || !a.finished || size < 1 || size > TagSize {
		return nil, errors.New("invalid tag")
	}
	return a.tag[:size], nil
}

// Update gives text that is not yet authenticated, as OpenSSL does.
func (a *AEAD) Update(input []byte) (output []byte, err error) {
	if a.finished {
		return nil, errors.New("the message has ended")
	} else if len(a.plain)+len(input) > maxAEADMessage {
		return nil, errTooLong
	}
	if a.keystream == nil {
		a.keystream, err = a.newKeystream()
		if err != nil {
			return nil, err
		}
	}
	output = make([]byte, len(input))
	a.keystream.XORKeyStream(output, input)
	if a.settings.Encrypt {
		a.plain = append(a.plain, input...)
	} else {
		a.plain = append(a.plain, output...)
	}
	return output, nil
}

// Final makes the tag, or checks it.
func (a *AEAD) Final(input []byte) (output []byte, err error) {
	var tag []byte
	switch {
	case a.keystream != nil || a.finished:
		output, err = a.Update(input)
		if err != nil {
			return nil, err
		}
		_, tag = a.seal(a.plain)
	case a.settings.Encrypt:
		output, tag = a.seal(input)
	default:
		output, _ = a.seal(input) // the keystream undoes itself; Open would refuse a short tag
		_, tag = a.seal(output)
	}
	a.finished = true
	a.plain = nil
	if a.settings.Encrypt {
		a.tag = tag
	} else if len(a.tag) == 0 || subtle.ConstantTimeCompare(a.tag, tag[:len(a.tag)]) == 0 {
		return nil, ErrBadDecrypt
	}
	return output, nil
}

func (a *AEAD) seal(text []byte) (sealed, tag []byte) {
	both := a.sealer.Seal(nil, a.settings.IV, text, a.aad)
	return both[:len(text)], slices.Clone(both[len(text):])
}

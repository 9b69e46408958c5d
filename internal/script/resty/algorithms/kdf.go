package algorithms

import (
	"crypto"
	"crypto/hmac"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"fmt"

	"golang.org/x/crypto/scrypt"
)

const (
	roundsPerCheck = 256
	// maxScryptWork bounds N × r × p, because scrypt cannot be stopped. It is about a third of a second.
	maxScryptWork = 1 << 20
)

// PBKDF2 is that of RFC 8018. The standard library's could not be stopped at a script's time limit.
func PBKDF2(digest crypto.Hash, password, salt []byte, rounds, length int, check func()) []byte {
	mac := hmac.New(digest.New, password)
	var key, link []byte
	for number := uint32(1); len(key) < length; number++ {
		check()
		mac.Reset()
		mac.Write(salt)
		mac.Write(binary.BigEndian.AppendUint32(nil, number))
		link = mac.Sum(link[:0])
		key = append(key, link...)
		block := key[len(key)-len(link):]
		for round := 1; round < rounds; round++ {
			if round%roundsPerCheck == 0 {
				check()
			}
			mac.Reset()
			mac.Write(link)
			link = mac.Sum(link[:0])
			subtle.XORBytes(block, block, link)
		}
	}
	return key[:length]
}

// Scrypt is that of RFC 7914. It fails if it would need more than maxMemory bytes.
func Scrypt(password, salt []byte, n, r, p, maxMemory, length int) ([]byte, error) {
	switch {
	case n < 2 || r < 1 || p < 1:
		return nil, errors.New("scrypt needs N of 2 or more, and positive r and p")
	case n > maxScryptWork/r/p:
		return nil, fmt.Errorf("edge supports scrypt only while N*r*p is at most %d", maxScryptWork)
	case 128*r*(n+p+2) > maxMemory:
		return nil, errors.New("memory limit exceeded")
	}
	return scrypt.Key(password, salt, n, r, p, length)
}

// BytesToKey derives a key and an IV from a password, as OpenSSL's EVP_BytesToKey does.
func (c Cipher) BytesToKey(digest crypto.Hash, password, salt []byte, rounds int, check func()) (key, iv []byte) {
	h := digest.New()
	var derived, link []byte
	for len(derived) < c.KeySize+c.IVSize {
		h.Reset()
		h.Write(link)
		h.Write(password)
		h.Write(salt)
		link = h.Sum(link[:0])
		for round := 1; round < rounds; round++ {
			if round%roundsPerCheck == 0 {
				check()
			}
			h.Reset()
			h.Write(link)
			link = h.Sum(link[:0])
		}
		derived = append(derived, link...)
	}
	return derived[:c.KeySize], derived[c.KeySize : c.KeySize+c.IVSize]
}

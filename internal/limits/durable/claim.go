package durable

import (
	"crypto/rand"
	"crypto/sha256"
	"slices"
)

// Digest stands for a key or a value wherever it is stored: it is short, and tells nothing of a shopper.
type Digest [16]byte

// DigestOf returns the start of the text's SHA-256, or the zero Digest for nil.
func DigestOf(text []byte) Digest {
	if text == nil {
		return Digest{}
	}
	sum := sha256.Sum256(text)
	return Digest(sum[:])
}

// Bytes is nil for the zero Digest.
func (d *Digest) Bytes() []byte {
	if *d == (Digest{}) {
		return nil
	}
	return d[:]
}

// Claim is one charge to a total. It is open until it is settled as sold or not, which works once.
type Claim struct{ Key, Value, ID Digest }

// ClaimSize is the length of a claim's Bytes.
const ClaimSize = 3 * len(Digest{})

// NewClaim returns a claim that no other node or process will make.
func NewClaim(key, value Digest) *Claim {
	c := &Claim{Key: key, Value: value}
	_, _ = rand.Read(c.ID[:])
	return c
}

// Bytes is the stored form.
func (c *Claim) Bytes() []byte { return slices.Concat(c.Key[:], c.Value[:], c.ID[:]) }

// ParseClaim undoes Bytes. The data must have ClaimSize bytes.
func ParseClaim(data []byte) Claim {
	return Claim{Digest(data), Digest(data[len(Digest{}):]), Digest(data[2*len(Digest{}):])}
}

// countKey is the key of the record that the claim adds to.
func (c *Claim) countKey() []byte { return slices.Concat(c.Key[:], c.Value.Bytes()) }

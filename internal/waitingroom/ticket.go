package waitingroom

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"hash"
	"math/bits"
	"sync"
)

// kind is what a ticket stands for. Cookies and the Redis script hold these values.
type kind byte

const (
	noTicket    kind = iota // a newcomer's
	numbered                // a place in the line, and then inside; for its stamp, see line.seatLateComer
	lottery                 // a lot in the draw at opening; its stamp says which draw
	provisional             // a place that one node gave while the store was away, until the Unix time in its stamp
	observer                // asks for no place
	invited                 // holds no place, but gets one by coming back; its number is random
)

// ticket is what a visitor's cookie holds. Whether it still counts is for the backend to say.
type ticket struct {
	kind   kind
	number uint64
	stamp  uint64
}

// id tells a ticket from the others that one network presents. It is never 0.
func (t ticket) id() uint32 { return (uint32(t.number) ^ uint32(t.kind)<<28) | 1<<31 }

const (
	cookieFormat = 1
	signedBytes  = 18 // format, kind, number, stamp
	cookieBytes  = signedBytes + 18
)

var cookieEncoding = base64.RawURLEncoding

// signer holds one room's secret.
type signer struct {
	key  string
	macs sync.Pool
}

func newSigner(key string) *signer {
	s := &signer{key: key}
	s.macs.New = func() any { return hmac.New(sha256.New, []byte(key)) }
	return s
}

func newKey() string { return rand.Text() + rand.Text() }

func (s *signer) sum(dst, message []byte) []byte {
	m := s.macs.Get().(hash.Hash)
	defer s.macs.Put(m)
	m.Reset()
	_, _ = m.Write(message)
	return m.Sum(dst)
}

func (s *signer) seal(t ticket) []byte {
	raw := append(make([]byte, 0, signedBytes+sha256.Size), cookieFormat, byte(t.kind))
	raw = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(raw, t.number), t.stamp)
	return cookieEncoding.AppendEncode(nil, s.sum(raw, raw)[:cookieBytes])
}

// open returns an empty ticket for a cookie that this signer did not seal.
func (s *signer) open(cookie []byte) ticket {
	if len(cookie) != cookieEncoding.EncodedLen(cookieBytes) {
		return ticket{}
	}
	raw, err := cookieEncoding.AppendDecode(make([]byte, 0, cookieBytes+sha256.Size), cookie)
	if err != nil || len(raw) != cookieBytes || raw[0] != cookieFormat {
		return ticket{}
	}
	want := s.sum(raw[cookieBytes:], raw[:signedBytes])
	if !hmac.Equal(want[:cookieBytes-signedBytes], raw[signedBytes:]) {
		return ticket{}
	}
	return ticket{kind(raw[1]), binary.BigEndian.Uint64(raw[2:]), binary.BigEndian.Uint64(raw[10:])}
}

// shuffle gives each of size lots its own place below size. It is a keyed
// permutation, a Feistel network, so every node draws alike and nothing is stored.
func (s *signer) shuffle(lot ticket, size uint64) uint64 {
	const rounds = 8
	half := max((bits.Len64(size)+1)/2, 3)
	mask := uint64(1)<<half - 1
	message := make([]byte, 0, 17)
	sum := make([]byte, 0, sha256.Size)
	for place := lot.number; ; {
		left := place >> half
		right := place & mask
		for round := range byte(rounds) {
			message = append(message[:0], round)
			message = binary.BigEndian.AppendUint64(message, lot.stamp)
			message = binary.BigEndian.AppendUint64(message, right)
			left, right = right, left^binary.BigEndian.Uint64(s.sum(sum, message))&mask
		}
		place = left<<half | right
		if place < size {
			return place
		}
	}
}

package replay

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"strconv"
	"time"
)

// clone is a client who does as one in the log did, a moment later and under another identity.
// Number 0 is that client itself. A client has the same clones in each of its requests, and in each replay.
type clone struct {
	number int
	hash   uint64
}

func cloneOf(clientAddress netip.Addr, number int) clone {
	return clone{number, hashOf(clientAddress, number)}
}

func hashOf(address netip.Addr, salt int) uint64 {
	raw := address.As16()
	return mix(mix(binary.BigEndian.Uint64(raw[:])+uint64(salt)) ^ binary.BigEndian.Uint64(raw[8:]))
}

// mix is the finalizer of SplitMix64.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// fraction lies in [0, 1), and says whether the clone is among a fraction of all.
func (c clone) fraction() float64 { return float64(mix(c.hash)>>11) / (1 << 53) }

func (c clone) delay() time.Duration { return time.Duration(c.hash % uint64(time.Second)) }

// address stays in the original's /8, or for IPv6 its /32.
func (c clone) address(original netip.Addr) netip.Addr {
	raw := original.As16()
	hash := hashOf(original, c.number)
	if original.Is4() {
		return netip.AddrFrom4([4]byte{raw[12], byte(hash >> 16), byte(hash >> 8), byte(hash)})
	}
	binary.BigEndian.PutUint32(raw[4:], uint32(hash))
	return netip.AddrFrom16(raw)
}

func (c clone) appendValue(dst, value []byte, personal bool) []byte {
	dst = append(dst, value...)
	if c.number == 0 || !personal || len(value) == 0 {
		return dst
	}
	// Digits, so that a number stays one.
	return strconv.AppendInt(dst, int64(10_000+c.number), 10)
}

func (c clone) header(dst []byte, s source, value []byte) []byte {
	switch s.name {
	case "Cookie":
		for pair := range bytes.SplitSeq(value, []byte(";")) {
			dst = append(c.appendValue(dst, pair, true), ';')
		}
	case "X-Forwarded-For", "X-Real-Ip":
		for hop := range bytes.SplitSeq(value, []byte(",")) {
			if address, err := netip.ParseAddr(string(bytes.TrimSpace(hop))); err == nil && len(dst) == 0 {
				hop = c.address(address).AppendTo(nil)
			}
			dst = append(append(dst, hop...), ',')
		}
	default:
		return c.appendValue(dst, value, s.personal)
	}
	return dst[:len(dst)-1]
}

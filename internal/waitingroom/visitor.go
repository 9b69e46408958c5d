package waitingroom

import (
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"net/netip"
)

// Visitor is who asks. Its cookie may be anything.
type Visitor struct {
	Cookie  []byte
	Address netip.Addr
	Agent   []byte
}

// visit is a visitor as a backend knows them.
type visit struct {
	ticket
	drawn   bool   // the number stands for a lot
	network uint32 // below maxNetworks
	client  uint32 // tells apart those who use one cookie
}

var observing = visit{ticket: ticket{kind: observer}}

// maxNetworks bounds the table of [places]. Addresses that get the same number share their allowance.
const maxNetworks = 1 << 20

// identify numbers an IPv4 address or an IPv6 /64, and a browser there. The numbers are secret,
// so that nobody can choose to share another's.
func (s *signer) identify(v Visitor) (network, client uint32) {
	address := v.Address.Unmap()
	prefix, _ := address.Prefix(min(address.BitLen(), 64))
	raw := prefix.Addr().As16()
	message := append(make([]byte, 0, len(raw)+sha256.Size), raw[:]...)
	sum := s.sum(message[len(raw):], message)
	return binary.BigEndian.Uint32(sum) % maxNetworks, binary.BigEndian.Uint32(sum[4:]) ^ crc32.ChecksumIEEE(v.Agent)
}

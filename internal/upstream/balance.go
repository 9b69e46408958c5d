package upstream

import (
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/edge/edge/plugin"
)

// Method is a way to choose a server. Those that hash choose as nginx does, so that a move to edge moves no key.
type Method int

// The methods.
const (
	RoundRobin Method = iota
	LeastConn
	Random
	RandomTwo
	IPHash
	Hash
	ConsistentHash
)

// Balancer is how a group chooses.
type Balancer struct {
	Method Method
	Key    plugin.Template
}

// KeyOf returns what is hashed for r; nil if nothing is.
func (b *Balancer) KeyOf(r plugin.Request) []byte {
	if b.Method != IPHash {
		return b.Key.Eval(r)
	}
	address := r.ClientAddr().Addr().AsSlice()
	if len(address) == 16 {
		return address
	}
	return append(address, 0, 0, 0)[:3]
}

// maxRehashes is how often a hash may land on an unusable server before round robin takes over.
const maxRehashes = 20

func (g *Group) choose(peers []*peer, key []byte, eligible func(*peer) bool) *peer {
	var p *peer
	switch method := g.Balancer.Method; {
	case len(peers) < 2:
	case method == LeastConn:
		return leastBusy(peers, eligible)
	case method == Random || method == RandomTwo:
		p = random(peers, eligible)
		if method == RandomTwo {
			other := random(peers, func(q *peer) bool { return q != p && eligible(q) })
			if other != nil && compareLoad(other, p) < 0 {
				p = other
			}
		}
	case len(key) == 0:
	case method == ConsistentHash:
		p = g.onRing(key, eligible)
	default:
		p = hashed(peers, key, method, eligible)
	}
	if p == nil {
		p = roundRobin(peers, eligible)
	}
	return p
}

// roundRobin is nginx's smooth weighted round robin.
func roundRobin(peers []*peer, eligible func(*peer) bool) (best *peer) {
	total := 0
	for _, p := range peers {
		if !eligible(p) {
			continue
		}
		p.current += p.effective
		total += p.effective
		p.effective = min(p.effective+1, p.Weight)
		if best == nil || p.current > best.current {
			best = p
		}
	}
	if best != nil {
		best.current -= total
	}
	return best
}

func compareLoad(a, b *peer) int { return cmp.Compare(a.calls*b.Weight, b.calls*a.Weight) }

func leastBusy(peers []*peer, eligible func(*peer) bool) *peer {
	var least *peer
	for _, p := range peers {
		if eligible(p) && (least == nil || compareLoad(p, least) < 0) {
			least = p
		}
	}
	return roundRobin(peers, func(p *peer) bool { return eligible(p) && compareLoad(p, least) == 0 })
}

func random(peers []*peer, eligible func(*peer) bool) (chosen *peer) {
	total := 0
	for _, p := range peers {
		if eligible(p) {
			total += p.Weight
			if rand.IntN(total) < p.Weight {
				chosen = p
			}
		}
	}
	return chosen
}

func hashed(peers []*peer, key []byte, method Method, eligible func(*peer) bool) *peer {
	total := 0
	hash := 0
	for _, p := range peers {
		total += p.Weight
	}
	if method == IPHash {
		hash = 89
	}
	for try := range maxRehashes + 1 {
		if method == IPHash {
			for _, b := range key {
				hash = (hash*113 + int(b)) % 6271
			}
		} else {
			var salt uint32
			if try > 0 {
				salt = crc32.ChecksumIEEE([]byte(strconv.Itoa(try)))
			}
			hash += int(crc32.Update(salt, crc32.IEEETable, key) >> 16 & 0x7fff)
		}
		at := 0
		for weight := hash % total; weight >= peers[at].Weight; at++ {
			weight -= peers[at].Weight
		}
		if eligible(peers[at]) {
			return peers[at]
		}
	}
	return nil
}

// point is a position on the ring of ketama's consistent hash.
type point struct {
	hash uint32
	name string
}

const pointsPerWeight = 160

func newRing(peers []*peer) (ring []point) {
	for _, p := range peers {
		host := strings.TrimPrefix(p.Name, "unix:")
		port := ""
		colon := strings.LastIndexByte(host, ':')
		if p.Network != "unix" && colon >= 0 && !strings.HasSuffix(host, "]") {
			port = host[colon+1:]
			host = host[:colon]
		}
		base := crc32.ChecksumIEEE([]byte(host + "\x00" + port))
		hash := uint32(0)
		for range p.Weight * pointsPerWeight {
			hash = crc32.Update(base, crc32.IEEETable, binary.LittleEndian.AppendUint32(nil, hash))
			ring = append(ring, point{hash, p.Name})
		}
	}
	slices.SortStableFunc(ring, func(a, b point) int { return cmp.Compare(a.hash, b.hash) })
	return slices.CompactFunc(ring, func(a, b point) bool { return a.hash == b.hash })
}

func (g *Group) onRing(key []byte, eligible func(*peer) bool) *peer {
	first, _ := slices.BinarySearchFunc(g.ring, crc32.ChecksumIEEE(key), func(p point, hash uint32) int {
		return cmp.Compare(p.hash, hash)
	})
	for try := range maxRehashes + 1 {
		name := g.ring[(first+try)%len(g.ring)].name
		if p := roundRobin(g.primary, func(p *peer) bool { return p.Name == name && eligible(p) }); p != nil {
			return p
		}
	}
	return nil
}

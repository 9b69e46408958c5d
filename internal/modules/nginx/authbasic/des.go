package authbasic

import (
	"math/bits"
	"strings"
)

// The oldest crypt is DES with a salted expansion, which crypto/des cannot do.

const (
	desLength = 13
	desDigits = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
)

// The tables of FIPS 46-3. Positions count from 1, at the highest bit.
var (
	keyChoice = []byte{
		57, 49, 41, 33, 25, 17, 9, 1, 58, 50, 42, 34, 26, 18, 10, 2, 59, 51, 43, 35, 27, 19, 11, 3, 60, 52, 44, 36,
		63, 55, 47, 39, 31, 23, 15, 7, 62, 54, 46, 38, 30, 22, 14, 6, 61, 53, 45, 37, 29, 21, 13, 5, 28, 20, 12, 4,
	}
	roundChoice = []byte{
		14, 17, 11, 24, 1, 5, 3, 28, 15, 6, 21, 10, 23, 19, 12, 4, 26, 8, 16, 7, 27, 20, 13, 2,
		41, 52, 31, 37, 47, 55, 30, 40, 51, 45, 33, 48, 44, 49, 39, 56, 34, 53, 46, 42, 50, 36, 29, 32,
	}
	rotations = [16]int{1, 1, 2, 2, 2, 2, 2, 2, 1, 2, 2, 2, 2, 2, 2, 1}
	mixing    = []byte{
		16, 7, 20, 21, 29, 12, 28, 17, 1, 15, 23, 26, 5, 18, 31, 10, 2, 8, 24, 14, 32, 27, 3, 9, 19, 13, 30, 6,
		22, 11, 4, 25,
	}
	lastOrder = []byte{
		40, 8, 48, 16, 56, 24, 64, 32, 39, 7, 47, 15, 55, 23, 63, 31, 38, 6, 46, 14, 54, 22, 62, 30, 37, 5, 45, 13,
		53, 21, 61, 29,
		36, 4, 44, 12, 52, 20, 60, 28, 35, 3, 43, 11, 51, 19, 59, 27, 34, 2, 42, 10, 50, 18, 58, 26, 33, 1, 41, 9,
		49, 17, 57, 25,
	}
	// Each row of a box is sixteen hex digits.
	boxes = [8][4]uint64{
		{0xe4d12fb83a6c5907, 0x0f74e2d1a6cb9538, 0x41e8d62bfc973a50, 0xfc8249175b3ea06d},
		{0xf18e6b34972dc05a, 0x3d47f28ec01a69b5, 0x0e7ba4d158c6932f, 0xd8a13f42b67c05e9},
		{0xa09e63f51dc7b428, 0xd709346a285ecbf1, 0xd6498f30b12c5ae7, 0x1ad069874fe3b52c},
		{0x7de3069a1285bc4f, 0xd8b56f03472c1ae9, 0xa690cb7df13e5284, 0x3f06a1d8945bc72e},
		{0x2c417ab6853fd0e9, 0xeb2c47d150fa3986, 0x421bad78f9c5630e, 0xb8c71e2d6f09a453},
		{0xc1af92680d34e75b, 0xaf427c9561de0b38, 0x9ef528c3704a1db6, 0x432c95fabe17608d},
		{0x4b2ef08d3c975a61, 0xd0b7491ae35c2f86, 0x14bdc37eaf680592, 0x6bd814a7950fe23c},
		{0xd2846fb1a93e50c7, 0x1fd8a374c56b0e92, 0x7b419ce206adf358, 0x21e74a8dfc90356b},
	}
)

func isDES(hash string) bool { return len(hash) == desLength && strings.Trim(hash, desDigits) == "" }

func permute(value uint64, width byte, order []byte) (out uint64) {
	for _, position := range order {
		out = out<<1 | value>>(width-position)&1
	}
	return out
}

// desCrypt hashes the first 8 bytes of password, with the salt that hash starts with.
func desCrypt(hash string, password []byte) []byte {
	salt := strings.IndexByte(desDigits, hash[0]) | strings.IndexByte(desDigits, hash[1])<<6
	swapped := uint64(bits.Reverse32(uint32(salt)) >> 8)
	keys := roundKeys(password)
	var left, right uint64
	for range 25 {
		for _, key := range keys {
			left, right = right, left^feistel(right, key, swapped)
		}
		left, right = right, left
	}
	block := permute(left<<32|right, 64, lastOrder)
	text := []byte(hash[:2])
	for ; len(text) < desLength; block <<= 6 {
		text = append(text, desDigits[block>>58])
	}
	return text
}

func roundKeys(password []byte) (keys [16]uint64) {
	var key uint64
	for i, c := range password[:min(len(password), 8)] {
		key |= uint64(c<<1) << (56 - 8*i)
	}
	const half = 1<<28 - 1
	key = permute(key, 64, keyChoice)
	high := key >> 28
	low := key & half
	for i, n := range rotations {
		high = (high<<n | high>>(28-n)) & half
		low = (low<<n | low>>(28-n)) & half
		keys[i] = permute(high<<28|low, 56, roundChoice)
	}
	return keys
}

// feistel exchanges the swapped bits between the halves of the expansion.
func feistel(half, key, swapped uint64) (out uint64) {
	var expanded uint64
	for ring, i := half&1<<33|half<<1|half>>31, 0; i < 8; i++ {
		expanded = expanded<<6 | ring>>(28-4*i)&63
	}
	differing := (expanded>>24 ^ expanded) & swapped
	expanded ^= differing<<24 ^ differing ^ key
	for i, box := range boxes {
		six := expanded >> (42 - 6*i) & 63
		out = out<<4 | box[six>>4&2|six&1]>>(60-4*(six>>1&15))&15
	}
	return permute(out, 32, mixing)
}

package keys

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/netip"
	"regexp"
	"strings"

	"github.com/edge/edge/plugin"
)

// Digest stands for a key that must not be shown. It is the start of the digest that the key is stored under.
type Digest [6]byte

const digestPrefix = "sha256:"

// DigestOf returns the digest of a counted key.
func DigestOf(key []byte) Digest {
	sum := sha256.Sum256(key)
	return Digest(sum[:])
}

// ParseDigest undoes String.
func ParseDigest(name string) (d Digest, ok bool) {
	digits, ok := strings.CutPrefix(name, digestPrefix)
	if !ok || len(digits) != hex.EncodedLen(len(d)) {
		return d, false
	}
	_, err := hex.Decode(d[:], []byte(digits))
	return d, err == nil
}

func (d Digest) String() string { return string(d.appendTo(nil)) }

func (d Digest) appendTo(dst []byte) []byte {
	return hex.AppendEncode(append(dst, digestPrefix...), d[:])
}

// Name returns what an operator sees of a key that r was counted under: the key, with a binary address
// as text, or else its digest. byScript says that a script gave the key.
func (f *Format) Name(r plugin.Request, key []byte, byScript bool) (name []byte, hidden bool) {
	if len(key) == 0 {
		return key, false
	}
	client := f.mask(r.ClientAddr().Addr())
	buffer := r.Alloc(maxAddressLength) // one on the stack would escape
	binary := appendBinary(buffer[:0], client)
	name = key
	level := f.suspicionOf(r, byScript)
	if len(binary) > 0 && (f.binary || level != ofDirectives) && bytes.Contains(key, binary) {
		if len(key) == len(binary) {
			return f.appendClient(r.Alloc(maxAddressLength), client), false
		}
		name = replace(r, key, binary, append(f.appendClient(append(r.Alloc(maxAddressLength+2), '['), client), ']'))
	}
	text := f.appendClient(buffer[:0], client)
	if bytes.Equal(key, text) {
		return key, false
	}
	if address, ok := netip.AddrFromSlice(key); ok && f.onlyBinary && !byScript {
		return f.appendClient(r.Alloc(maxAddressLength), address), false
	}
	// A key that looks like a digest would be taken for one by whoever acts on it.
	if f.secret || bytes.HasPrefix(key, []byte(digestPrefix)) ||
		mayHoldCredential(r, name, text, level) {
		return DigestOf(key).appendTo(r.Alloc(len(digestPrefix) + 2*len(Digest{}))), true
	}
	return name, false
}

// Key is a key that an operator has written.
type Key struct {
	// Name is how it is shown and stored.
	Name   string
	Digest Digest
	// Counted is the key, or each that it may be. It is empty if only the digest is known.
	Counted [][]byte
}

// ErrNotAddress refuses a key that the zone can never have.
var ErrNotAddress = errors.New("an IP address")

var bracketed = regexp.MustCompile(`\[[0-9a-f.:/]+\]`)

// Parse reads a name, or a key in any spelling. scriptsHide says that a script has given the zone a secret key.
func (f *Format) Parse(text string, scriptsHide bool) (Key, error) {
	if d, ok := ParseDigest(text); ok {
		return Key{Name: d.String(), Digest: d}, nil
	}
	scripted := f.scripted || f.inputs.MayBeScripted()
	mayBeAddress := f.address || scripted || scriptsHide
	if client, ok := f.parseClient(text); ok && mayBeAddress {
		name := f.appendClient(nil, client)
		return Key{string(name), DigestOf(name), [][]byte{name, appendBinary(nil, client)}}, nil
	}
	if f.onlyBinary && !scriptsHide {
		return Key{}, ErrNotAddress
	}
	if f.Decode {
		text = string(f.appendDecoded(nil, []byte(text)))
	}
	if mayBeAddress {
		text = f.foldWritten(text)
	}
	counted := []byte(text)
	if f.binary || scripted {
		counted = bracketed.ReplaceAllFunc(counted, f.unbracket)
	}
	k := Key{text, DigestOf(counted), [][]byte{counted}}
	if scriptsHide || f.secret || (scripted || f.list) && len(text) > maxLiteralLength {
		k.Name = k.Digest.String()
	}
	return k, nil
}

// Hides reports whether a request's key may be a credential, when the request is not there to judge it by.
func (f *Format) Hides(key string) bool {
	return f.secret || f.inputs.MayBeScripted() || (f.scripted || f.list) && len(key) > maxLiteralLength
}

func (f *Format) unbracket(text []byte) []byte {
	if client, ok := f.parseClient(string(text[1 : len(text)-1])); ok {
		return appendBinary(nil, client)
	}
	return text
}

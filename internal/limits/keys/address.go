package keys

import (
	"bytes"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

const maxAddressLength = len("ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff/128")

// maxHops bounds the addresses of a list such as X-Forwarded-For that are folded.
const maxHops = 8

// networkOf returns the network that is counted in place of an address, if one is. Those under ::/8 are not
// subscribers' networks: they are IPv4 clients behind a translator, or the loopback.
func (f *Format) networkOf(address netip.Addr) (netip.Prefix, bool) {
	if f.IPv6Prefix == 0 || !address.Is6() || address.As16()[0] == 0 {
		return netip.Prefix{}, false
	}
	network, err := address.Prefix(f.IPv6Prefix)
	return network, err == nil
}

// foldClient puts the client's network wherever the key has its address. Searching the result finds
// the address however it came there: by map, by set or by a script.
func (f *Format) foldClient(r plugin.Request, key []byte) []byte {
	client := r.ClientAddr().Addr()
	if f.IPv6Prefix != 0 && bytes.Count(key, []byte(":")) >= 2 {
		key = f.foldForwarded(r, key, client)
	}
	network, ok := f.networkOf(client)
	if !ok {
		return key
	}
	binary := client.As16()
	masked := network.Addr().As16()
	key = replace(r, key, binary[:], masked[:])
	if f.onlyBinary && len(key) == len(binary) {
		return key
	}
	var from, to [maxAddressLength]byte
	return replace(r, key, client.WithZone("").AppendTo(from[:0]), network.AppendTo(to[:0]))
}

// isForwardedAddress reports whether a variable is an address that a proxy has reported, or a list of them.
func isForwardedAddress(variable string) bool {
	endsIn := func(suffix string) bool { return strings.HasSuffix(variable, suffix) }
	return variable == "realip_remote_addr" || variable == "proxy_protocol_addr" ||
		strings.HasPrefix(variable, "http_") && (endsIn("_ip") || endsIn("_addr") || endsIn("_for"))
}

// foldForwarded folds the addresses in those of the key's variables, and in those that scripts have read.
// It leaves the client's own, if that is written as usual, to foldClient.
func (f *Format) foldForwarded(r plugin.Request, key []byte, client netip.Addr) []byte {
	fold := func(written []byte) {
		address, _ := netip.ParseAddr(string(written)) // the zero Addr has no network
		network, ok := f.networkOf(address)
		if ok && (address != client || string(written) != client.String()) {
			key = replace(r, key, written, network.AppendTo(r.Alloc(maxAddressLength)))
		}
	}
	names := slices.Clip(modapi.ScriptUseOf(r).Read())
	for _, in := range f.inputs {
		if isForwardedAddress(in.Name) && !slices.Contains(names, in.Name) {
			names = append(names, in.Name)
		}
	}
	for _, name := range names {
		if !isForwardedAddress(name) {
			continue
		}
		isBreak := func(c rune) bool { return c == ',' || c == ' ' }
		hops := bytes.FieldsFunc(r.Block().Config().FindVariable(name).Get(r), isBreak)
		for _, hop := range hops[:min(len(hops), maxHops)] {
			fold(hop)
		}
	}
	// A regex or a script may have cut the address out of a header in some other form.
	if (f.forwarded || slices.Contains(names, modapi.AllHeaders)) && !bytes.Contains(key, client.AppendTo(nil)) {
		fold(key)
	}
	return key
}

func replace(r plugin.Request, text, old, with []byte) []byte {
	n := bytes.Count(text, old)
	if n == 0 {
		return text
	}
	replaced := r.Alloc(len(text) + n*len(with))
	for range n {
		at := bytes.Index(text, old)
		replaced = append(append(replaced, text[:at]...), with...)
		text = text[at+len(old):]
	}
	return append(replaced, text...)
}

// appendBinary appends an address as $binary_remote_addr has it.
func appendBinary(dst []byte, address netip.Addr) []byte {
	dst, _ = address.WithZone("").AppendBinary(dst) // it cannot fail
	return dst
}

// appendClient appends the name of the client that has an address.
func (f *Format) appendClient(dst []byte, address netip.Addr) []byte {
	if network, ok := f.networkOf(address); ok {
		return network.AppendTo(dst)
	}
	return address.AppendTo(dst)
}

// parseClient reads an address, or a network of the length that is counted. It returns the address in the key.
func (f *Format) parseClient(text string) (netip.Addr, bool) {
	text = strings.TrimSuffix(text, "/"+strconv.Itoa(f.IPv6Prefix))
	address, err := netip.ParseAddr(text)
	return f.mask(address.Unmap()), err == nil
}

func (f *Format) mask(address netip.Addr) netip.Addr {
	if network, ok := f.networkOf(address); ok {
		return network.Addr()
	}
	return address
}

var writtenIPv6 = regexp.MustCompile(`(?:[23][0-9a-f]{3}|f[c-e][0-9a-f]{2}):[0-9a-f:]+(?:/\d+)?`)

// foldWritten is foldClient for a key that an operator has written, with an address among other things.
func (f *Format) foldWritten(text string) string {
	return writtenIPv6.ReplaceAllStringFunc(text, func(found string) string {
		for end := len(found); end > 0; end-- {
			if address, ok := f.parseClient(found[:end]); ok {
				return string(f.appendClient(nil, address)) + found[end:]
			}
		}
		return found
	})
}

package admin

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/netip"
	"regexp"

	"github.com/edge/edge/internal/ops/stats"
)

// A key is written as it is counted, except that an operator writes a $binary_remote_addr as an address.
func isBinary(z *stats.Zone) bool { return z.Settings().Key == "$binary_remote_addr" }

// parseKey returns the canonical form of the key that an operator gave.
func parseKey(z *stats.Zone, text string) (string, error) {
	switch address, err := netip.ParseAddr(text); {
	case text == "":
	case len(text) > maxKeyLength:
		return "", refuse(http.StatusBadRequest, "the key is longer than %d bytes", maxKeyLength)
	case isBinary(z) && err != nil:
		return "", refuse(http.StatusBadRequest, "a key of zone %q is an IP address", z.Name)
	case isBinary(z):
		return address.Unmap().String(), nil
	}
	return text, nil
}

// zoneKey returns the key that is counted, for its written form.
func zoneKey(z *stats.Zone, text string) string {
	if address, err := netip.ParseAddr(text); err == nil && isBinary(z) {
		return string(address.AsSlice())
	}
	return text
}

// formatKey undoes zoneKey.
func formatKey(z *stats.Zone, key string) string {
	if address, ok := netip.AddrFromSlice([]byte(key)); ok && isBinary(z) {
		return address.String()
	}
	return key
}

var credential = regexp.MustCompile(
	`(?i)auth|token|secret|passw|jwt|sess|sid\b|cookie|ticket|(api|app|access)_?key|(arg|http)_\w*key`)

// redact returns a digest in place of a key that may be a shopper's credential,
// going by the variables that it is made of.
func redact(madeOf, key string) string {
	if !credential.MatchString(madeOf) {
		return key
	}
	return digest(key)
}

func digest(key string) string {
	if key == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(key))
	return fmt.Sprintf("sha256:%x", sum[:6])
}

// showKey takes a nil z for a zone that is gone, of whose keys nothing is known.
func showKey(z *stats.Zone, key string) string {
	if z == nil {
		return digest(key)
	}
	return redact(z.Settings().Key, key)
}

package tlsconf

import (
	"slices"
	"strings"
	"testing"
)

// Each list selects the same suites in OpenSSL, of those that Go has.
func TestParseCiphers(t *testing.T) {
	for list, want := range map[string]string{
		"ECDHE-RSA-AES128-GCM-SHA256":        "ECDHE-RSA-AES128-GCM-SHA256",
		"AES256-SHA:DHE-RSA-AES256-SHA:NONE": "AES256-SHA",
		"CHACHA20":                           "ECDHE-ECDSA-CHACHA20-POLY1305 ECDHE-RSA-CHACHA20-POLY1305",
		"EECDH+AESGCM+aRSA":                  "ECDHE-RSA-AES128-GCM-SHA256 ECDHE-RSA-AES256-GCM-SHA384",
		"CHACHA20:!ECDSA:CHACHA20":           "ECDHE-RSA-CHACHA20-POLY1305",
		"CHACHA20:-CHACHA20:CHACHA20+ECDSA":  "ECDHE-ECDSA-CHACHA20-POLY1305",
		"AES256-SHA:+CHACHA20:@STRENGTH":     "AES256-SHA",
		"kRSA,!SHA1 !SHA256":                 "AES128-GCM-SHA256 AES256-GCM-SHA384",
		"RC4:3DES":                           "",
		"HIGH:!ALL":                          "",
	} {
		ids, err := ParseCiphers(list)
		var names []string
		for _, id := range ids {
			names = append(names, CipherName(id))
		}
		slices.Sort(names)
		if got := strings.Join(names, " "); got != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v; want %q", list, got, err, want)
		}
	}
}

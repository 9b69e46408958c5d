package tlsconf

import (
	"crypto/tls"
	"fmt"
	"slices"
	"strings"

	"github.com/edge/edge/plugin"
)

// suite is a cipher suite of TLS 1.2, with OpenSSL's name and the aliases that select it.
type suite struct {
	id      uint16
	name    string
	aliases []string
}

// suites is those of Go's that edge offers.
var suites = func() (all []suite) {
	for _, s := range slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites()) {
		exchange, cipher, found := strings.Cut(strings.TrimPrefix(s.Name, "TLS_"), "_WITH_")
		if found && !strings.Contains(cipher, "RC4") && !strings.Contains(cipher, "3DES") {
			all = append(all, newSuite(s, exchange, cipher))
		}
	}
	return all
}()

// OpenSSL's aliases, by a suite's key exchange and by the parts of its cipher's name.
var (
	exchangeAliases = map[string]string{
		"RSA":         "RSA kRSA aRSA",
		"ECDHE_RSA":   "ECDHE EECDH ECDH kEECDH kECDHE aRSA",
		"ECDHE_ECDSA": "ECDHE EECDH ECDH kEECDH kECDHE ECDSA aECDSA",
	}
	cipherAliases = map[string]string{
		"AES":      "AES",
		"AES128":   "AES128",
		"AES256":   "AES256",
		"GCM":      "AESGCM TLSv1.2",
		"CHACHA20": "CHACHA20 TLSv1.2",
	}
)

// newSuite takes the two halves of the standard's name, such as ECDHE_RSA and AES_128_CBC_SHA.
func newSuite(s *tls.CipherSuite, exchange, cipher string) suite {
	cipher = strings.NewReplacer("AES_", "AES", "_CBC", "", "POLY1305_SHA256", "POLY1305", "_", "-").Replace(cipher)
	name := cipher
	if exchange != "RSA" {
		name = strings.ReplaceAll(exchange, "_", "-") + "-" + cipher
	}
	aliases := []string{name, s.Name, "ALL DEFAULT HIGH PROFILE=SYSTEM", exchangeAliases[exchange]}
	for part, more := range cipherAliases {
		if strings.Contains(cipher, part) {
			aliases = append(aliases, more)
		}
	}
	if strings.Contains(s.Name, "_CBC_") {
		aliases = append(aliases, "CBC")
	}
	if strings.HasSuffix(cipher, "-SHA") {
		aliases = append(aliases, "SHA SHA1 SSLv3 TLSv1 TLSv1.0")
	} else if strings.HasSuffix(s.Name, "CBC_SHA256") {
		aliases = append(aliases, "SHA256 TLSv1.2")
	}
	return suite{id: s.ID, name: name, aliases: strings.Fields(strings.Join(aliases, " "))}
}

// CipherName returns OpenSSL's name of a suite.
func CipherName(id uint16) string {
	if at := slices.IndexFunc(suites, func(s suite) bool { return s.id == id }); at >= 0 {
		return suites[at].name
	}
	return tls.CipherSuiteName(id)
}

// ParseCiphers evaluates an OpenSSL cipher list. As there, a word that names no suite here selects nothing.
func ParseCiphers(list string) (chosen []uint16, err error) {
	words := strings.FieldsFunc(list, func(r rune) bool { return r == ':' || r == ',' || r == ' ' || r == '@' })
	for _, s := range suites {
		in := false
		for _, word := range words {
			lacks := func(alias string) bool { return !slices.Contains(s.aliases, alias) }
			if slices.ContainsFunc(strings.Split(strings.TrimLeft(word, "!-+"), "+"), lacks) || word[0] == '+' {
				continue
			}
			in = word[0] != '!' && word[0] != '-'
			if word[0] == '!' {
				break
			}
		}
		if in {
			chosen = append(chosen, s.id)
		}
	}
	if chosen == nil {
		return nil, fmt.Errorf("%q selects no cipher that edge has: AES or ChaCha20, with ECDHE or RSA", list)
	}
	return chosen, nil
}

// curveNames has OpenSSL's own name first.
var curveNames = map[tls.CurveID][]string{
	tls.X25519: {"X25519"}, tls.X25519MLKEM768: {"X25519MLKEM768"}, tls.CurveP256: {"prime256v1", "secp256r1", "P-256"},
	tls.CurveP384: {"secp384r1", "P-384"}, tls.CurveP521: {"secp521r1", "P-521"},
	0x1e: {"X448"}, 0x100: {"ffdhe2048"}, 0x101: {"ffdhe3072"}, 0x102: {"ffdhe4096"}, 0x103: {"ffdhe6144"},
	0x104: {"ffdhe8192"},
}

// CurveName returns OpenSSL's name of a group.
func CurveName(id tls.CurveID) string {
	if names := curveNames[id]; names != nil {
		return names[0]
	}
	return fmt.Sprintf("0x%04x", uint16(id))
}

// ParseCurves reads a list such as "X25519:prime256v1"; nil is "auto". Groups that Go lacks are left out.
func ParseCurves(list string) (curves []tls.CurveID, err error) {
	if list == "auto" {
		return nil, nil
	}
	byName := map[string]tls.CurveID{}
	for id, names := range curveNames {
		for _, name := range names {
			byName[strings.ToLower(name)] = id
		}
	}
	for name := range strings.SplitSeq(strings.ToLower(list), ":") {
		curve, err := plugin.OneOf(byName)(name)
		if err != nil {
			return nil, err
		}
		if name != "x448" && !strings.HasPrefix(name, "ffdhe") {
			curves = append(curves, curve)
		}
	}
	if curves == nil {
		return nil, fmt.Errorf("%q has no group that edge has; add X25519 or prime256v1", list)
	}
	return curves, nil
}

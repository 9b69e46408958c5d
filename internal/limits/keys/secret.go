package keys

import (
	"bytes"
	"slices"
	"strings"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/text/uri"
	"github.com/edge/edge/plugin"
)

// credentialWords are found in the names of variables, headers and arguments that hold a credential.
var credentialWords = []string{
	"auth", "token", "secret", "passw", "jwt", "sess", "cookie", "ticket", "bearer", "credential", "signature",
	"apikey", "api_key", "appkey", "app_key", "accesskey", "access_key",
}

// isCredentialName takes the name of a header or an argument if ofRequest is set, for which "key" is enough.
func isCredentialName(name []byte, ofRequest bool) bool {
	var buffer [64]byte
	lower := buffer[:0]
	for _, c := range name[:min(len(name), len(buffer))] {
		if c == '-' {
			c = '_'
		} else if c >= 'A' && c <= 'Z' {
			c += 'a' - 'A'
		}
		lower = append(lower, c)
	}
	for _, word := range credentialWords {
		if bytes.Contains(lower, []byte(word)) {
			return true
		}
	}
	return bytes.HasSuffix(lower, []byte("sid")) || ofRequest && bytes.Contains(lower, []byte("key"))
}

func isCredentialInput(in modapi.Input) bool {
	ofRequest := strings.HasPrefix(in.Name, "arg_") || strings.Contains(in.Name, "http_")
	return isCredentialName([]byte(in.Name), ofRequest) || in.Name == "remote_user" || in.Name == "request_body"
}

const (
	// maxLiteralLength is how much of a key may be a script's own words, such as "checkout:". A credential is longer.
	maxLiteralLength = 12
	// minSecretLength is that of a word that is not in a credential by chance.
	minSecretLength = 8
	// maxWords bounds the search. A key with more is hidden.
	maxWords = 32
)

// suspicion is how far the words of a key must be explained by its request before it is shown.
type suspicion uint8

const (
	ofDirectives suspicion = iota // it is made from no credential that they name
	ofAnything                    // a script has made it, or it holds a whole query
	ofCredential                  // and a credential was at hand
)

func (f *Format) suspicionOf(r plugin.Request, byScript bool) suspicion {
	use := modapi.ScriptUseOf(r)
	byScript = byScript || f.IsScripted(r)
	switch {
	case byScript && f.hasReadCredential(r, use), f.list && hasCredentialArgument(r):
		return ofCredential
	case byScript || f.scripted || f.list:
		return ofAnything
	}
	return ofDirectives
}

func (f *Format) hasReadCredential(r plugin.Request, use *modapi.ScriptUse) bool {
	return use.Overflowed || slices.ContainsFunc(use.Read(), func(variable string) bool {
		in := modapi.Input{Name: variable}
		d := f.variables[variable]
		switch {
		case isCredentialInput(in) || d != nil && d.isCredential:
			return true
		case in.IsList() || d != nil && d.allArguments:
			return hasCredentialArgument(r)
		}
		return variable == modapi.AllHeaders && slices.ContainsFunc(r.Header().Fields(), isCredentialField)
	})
}

func isCredentialField(f plugin.Field) bool { return isCredentialName(f.Name, true) }

func hasCredentialArgument(r plugin.Request) bool {
	for pair := range bytes.SplitSeq(r.Args(), []byte("&")) {
		if name, _, _ := bytes.Cut(pair, []byte("=")); isCredentialName(name, true) {
			return true
		}
	}
	return false
}

// mayHoldCredential judges a key by the request that has it. Words from the path, the ordinary arguments and the
// address are public, and any other is a secret if it is in a credential of the request. In a key ofAnything, so are
// more of them than a literal explains. A key ofCredential, which may be one that a script has decoded,
// must have only public words, and none that a credential has too.
func mayHoldCredential(r plugin.Request, key, address []byte, level suspicion) bool {
	var room [24][]byte
	var credentials [][]byte
	words := 0
	unexplained := 0
	for word := range bytes.FieldsFuncSeq(key, isSeparator) {
		words++
		if words > maxWords {
			return true
		}
		isLong := len(word) >= minSecretLength
		if !isLong && level == ofDirectives || hasWord(address, word) {
			continue
		}
		if !isPublic(r, word) {
			unexplained += len(word)
		} else if level != ofCredential {
			continue
		}
		if credentials == nil {
			credentials = appendCredentials(room[:0], r)
		}
		for _, credential := range credentials {
			if hasWord(credential, word) || isLong && bytes.Contains(credential, word) {
				return true
			}
		}
	}
	if level == ofCredential {
		return unexplained > 0 || words == 0
	}
	return level == ofAnything && unexplained > maxLiteralLength && (len(credentials) > 0 || r.BodyLength() != 0)
}

func isSeparator(c rune) bool {
	return c < 0x80 && (c < '0' || c > '9') && (c|0x20 < 'a' || c|0x20 > 'z')
}

func hasWord(text, word []byte) bool {
	for other := range bytes.FieldsFuncSeq(text, isSeparator) {
		if bytes.EqualFold(other, word) {
			return true
		}
	}
	return false
}

func isPublic(r plugin.Request, word []byte) bool {
	header := r.Header()
	if hasWord(r.URI(), word) || hasWord(header.Get("Host"), word) || hasWord(header.Get("User-Agent"), word) {
		return true
	}
	for pair := range bytes.SplitSeq(r.Args(), []byte("&")) {
		name, value, _ := bytes.Cut(pair, []byte("="))
		if hasWord(name, word) {
			return true
		}
		if (hasWord(value, word) || hasWord(decoded(r, value), word)) && !isCredentialName(name, true) {
			return true
		}
	}
	return false
}

// appendCredentials appends the values of r's cookies, and of its headers and arguments that are credentials.
func appendCredentials(all [][]byte, r plugin.Request) [][]byte {
	for _, f := range r.Header().Fields() {
		if f.Is("Cookie") {
			for pair := range bytes.SplitSeq(f.Value, []byte(";")) {
				all = append(all, pair[bytes.IndexByte(pair, '=')+1:])
			}
		} else if isCredentialField(f) {
			all = append(all, f.Value)
		}
	}
	for pair := range bytes.SplitSeq(r.Args(), []byte("&")) {
		if name, value, _ := bytes.Cut(pair, []byte("=")); isCredentialName(name, true) {
			all = append(all, value)
		}
	}
	return all
}

// decoded returns text itself if nothing in it is encoded.
func decoded(r plugin.Request, text []byte) []byte {
	if !bytes.ContainsAny(text, "%+") {
		return text
	}
	return uri.AppendDecodedArgument(r.Alloc(len(text)), text)
}

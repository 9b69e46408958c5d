// Package transform is the functions of one text that set-misc has, both as directives and in ndk.set_var.
package transform

import (
	"crypto/md5"
	"crypto/rand"
	"crypto/sha1"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/edge/edge/internal/text/uri"
)

// MaxGrowth is how many times longer a long text may become.
const MaxGrowth = 6

// Function is one of them. Its result is new memory.
type Function struct {
	Apply func(text []byte) ([]byte, error)
	Help  string
}

// ByDirective holds them by the directive's name.
var ByDirective = map[string]Function{
	"set_encode_base64":    {encoder(base64.StdEncoding.AppendEncode), "a value in base64"},
	"set_encode_base64url": {encoder(base64.RawURLEncoding.AppendEncode), "a value in URL-safe base64, without padding"},
	"set_encode_hex":       {encoder(hex.AppendEncode), "a value in hexadecimal"},
	"set_decode_base64":    {base64Decoder(base64.RawStdEncoding), "a value decoded from base64"},
	"set_decode_base64url": {base64Decoder(base64.RawURLEncoding), "a value decoded from URL-safe base64"},
	"set_decode_hex":       {decodeHex, "a value decoded from hexadecimal"},
	"set_escape_uri":       {encoder(uriEscaper.Append), "a value with percent escapes"},
	"set_unescape_uri":     {encoder(appendUnescaped), "a value with its percent escapes and pluses decoded"},
	"set_md5":              {encoder(appendMD5), "a value's MD5, in hexadecimal"},
	"set_sha1":             {encoder(appendSHA1), "a value's SHA-1, in hexadecimal"},
	"set_quote_sql_str":    {encoder(appendSQL), "a value as a string for MySQL"},
	"set_quote_json_str":   {encoder(appendJSON), "a value as a JSON string, or null if it is empty"},

	"set_secure_random_lcalpha": {randomText(lowerCase), "so many random small letters, from 1 to 64"},
	"set_secure_random_alphanum": {
		randomText(lowerCase + strings.ToUpper(lowerCase) + "0123456789"),
		"so many random letters and digits, from 1 to 64",
	},
}

const (
	lowerCase     = "abcdefghijklmnopqrstuvwxyz"
	longestRandom = 64
)

var errInvalid = errors.New("invalid value")

func encoder(appendTo func(dst, text []byte) []byte) func([]byte) ([]byte, error) {
	return func(text []byte) ([]byte, error) { return appendTo(nil, text), nil }
}

// DecodeBase64 reads as nginx does: up to the first "=", and without line breaks.
func DecodeBase64(unpadded *base64.Encoding, text string) ([]byte, bool) {
	text, _, _ = strings.Cut(text, "=")
	decoded, err := unpadded.DecodeString(text)
	return decoded, err == nil && !strings.ContainsAny(text, "\r\n")
}

func base64Decoder(unpadded *base64.Encoding) func([]byte) ([]byte, error) {
	return func(text []byte) ([]byte, error) {
		if decoded, ok := DecodeBase64(unpadded, string(text)); ok {
			return decoded, nil
		}
		return nil, errInvalid
	}
}

func decodeHex(text []byte) ([]byte, error) {
	decoded, err := hex.AppendDecode(nil, text)
	if err != nil {
		return nil, errInvalid
	}
	return decoded, nil
}

var uriEscaper = func() *uri.Escaper {
	var e uri.Escaper
	for c := range e {
		e[c] = c <= ' ' || c >= 0x7f || strings.ContainsRune(`"#%&+/:;<=>?[\]^{}`, rune(c))
	}
	return &e
}()

// appendUnescaped treats a broken escape as set-misc does. It drops the "%", and the next two bytes too if the first of
// them is a digit.
func appendUnescaped(dst, text []byte) []byte {
	for i := 0; i < len(text); i++ {
		decoded, isEscape := uri.Unhex(text[i:])
		switch {
		case isEscape:
			dst = append(dst, decoded)
			i += 2
		case text[i] == '+':
			dst = append(dst, ' ')
		case text[i] != '%':
			dst = append(dst, text[i])
		case i+1 < len(text) && strings.IndexByte("0123456789abcdefABCDEF", text[i+1]) < 0:
			i++
			dst = append(dst, text[i])
		default:
			i += 2
		}
	}
	return dst
}

func appendMD5(dst, text []byte) []byte {
	sum := md5.Sum(text)
	return hex.AppendEncode(dst, sum[:])
}

func appendSHA1(dst, text []byte) []byte {
	sum := sha1.Sum(text)
	return hex.AppendEncode(dst, sum[:])
}

// appendQuoted writes a backslash and a letter for each of the special bytes. The two lists are in one order.
func appendQuoted(dst, text []byte, quote byte, special, letters string) []byte {
	dst = append(dst, quote)
	for _, c := range text {
		if i := strings.IndexByte(special, c); i >= 0 {
			dst = append(dst, '\\', letters[i])
		} else if c < ' ' && quote == '"' {
			dst = fmt.Appendf(dst, `\u%04x`, c)
		} else {
			dst = append(dst, c)
		}
	}
	return append(dst, quote)
}

func appendSQL(dst, text []byte) []byte {
	return appendQuoted(dst, text, '\'', "\x00\b\n\r\t\x1a\\'\"$", `0bnrtZ\'"$`)
}

func appendJSON(dst, text []byte) []byte {
	if len(text) == 0 {
		return append(dst, "null"...)
	}
	return appendQuoted(dst, text, '"', "\b\f\n\r\t\\\"", `bfnrt\"`)
}

func randomText(alphabet string) func([]byte) ([]byte, error) {
	return func(text []byte) ([]byte, error) {
		length, err := strconv.ParseUint(string(text), 10, 8)
		if err != nil || length == 0 || length > longestRandom {
			return nil, errors.New(`bad "length" argument`)
		}
		random := make([]byte, length)
		for i := range random {
			n, _ := rand.Int(rand.Reader, big.NewInt(int64(len(alphabet)))) // it never fails
			random[i] = alphabet[n.Int64()]
		}
		return random, nil
	}
}

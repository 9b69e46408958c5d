package keys

import (
	"bytes"
	"slices"

	"github.com/edge/edge/internal/text/uri"
	"github.com/edge/edge/plugin"
)

// decodeAround decodes all of a key but the client's binary address, in which "%" and "+" are only numbers.
func (f *Format) decodeAround(r plugin.Request, text []byte) []byte {
	if !bytes.ContainsAny(text, "%+ \t\"\\") {
		return text
	}
	var buffer [16]byte
	address := appendBinary(buffer[:0], r.ClientAddr().Addr())
	key := r.Alloc(3 * len(text))
	before, after, found := bytes.Cut(text, address)
	if !found || len(address) == 0 {
		return f.appendDecoded(key, text)
	}
	key = f.appendDecoded(key, before)
	return f.appendDecoded(append(key, address...), after)
}

// appendDecoded appends the one spelling that stands for all of a value's. It is itself a spelling of the value:
// "%" stays encoded, and so does "+" where that means a space. So decoding it again changes nothing.
func (f *Format) appendDecoded(dst, text []byte) []byte {
	if isBinary(text) {
		return append(dst, text...)
	}
	quoted := !f.onlyQuery
	for i := 0; i < len(text); i++ {
		c, length := firstByte(text[i:], quoted)
		escaped := length > 1
		i += length - 1
		switch {
		case quoted && (c == '"' || c == '\\'): // Django and Go take a cookie's quotes off
		case c == '%' || isControl(c) || f.onlyQuery && c == '+' && escaped:
			dst = uri.Component.Append(dst, []byte{c})
		case f.onlyQuery && c == '+':
			dst = append(dst, ' ')
		case !f.onlyQuery && c == ' ': // outside a query, shops differ on whether "+" is a space
			dst = append(dst, '+')
		default:
			dst = append(dst, c)
		}
	}
	return dst
}

// firstByte decodes the first byte of text, and says how long its spelling is.
func firstByte(text []byte, quoted bool) (c byte, length int) {
	if c, ok := uri.Unhex(text); ok {
		return c, len("%00")
	}
	if c, ok := unoctal(text); ok && quoted {
		return c, len(`\000`)
	}
	return text[0], 1
}

// unoctal decodes the \ooo that text starts with, if it does.
func unoctal(text []byte) (c byte, ok bool) {
	if len(text) < 4 || text[0] != '\\' {
		return 0, false
	}
	for _, digit := range text[1:4] {
		if digit < '0' || digit > '7' {
			return 0, false
		}
		c = c<<3 | (digit - '0')
	}
	return c, true
}

func isControl(c byte) bool { return c < ' ' && c != '\t' }

// isBinary reports whether text is a script's hash or a part of an address, which nobody has encoded.
func isBinary(text []byte) bool { return slices.ContainsFunc(text, isControl) }

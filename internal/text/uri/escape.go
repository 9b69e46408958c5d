// Package uri decodes, normalises and escapes the parts of a URI as nginx does.
//
// [Split] and [AppendNormal] turn a request's target into $uri and $args. An [Escaper] is the way back, for one part
// of a URI.
package uri

import (
	"bytes"
	"slices"
	"strings"
)

// Escaper is the set of bytes that must be written as %XX in some place.
type Escaper [256]bool

// The places that text is written to.
var (
	// Path is a decoded path in a request line or a redirect.
	Path = escaper(func(c byte) bool { return !isGraphic(c) || isOneOf(c, "\"#%<>?\\^`{|}") })
	// Argument is a decoded value in a query.
	Argument = escaper(func(c byte) bool { return !isGraphic(c) || isOneOf(c, "\"#%&+;<>?\\^`{|}") })
	// Component leaves only what JavaScript's encodeURIComponent leaves.
	Component = escaper(func(c byte) bool { return !isAlphanumeric(c) && !isOneOf(c, "-._~!*'()") })
	// Link is a URL in a quoted attribute of HTML.
	Link = escaper(func(c byte) bool { return !isGraphic(c) || isOneOf(c, "\"#%'<>\\^`{|}") })
	// RequestLine is text that should be encoded already, and must not break the line.
	RequestLine = escaper(func(c byte) bool { return c <= ' ' || c == 0x7f })
	// FieldName is the name of a header.
	FieldName = escaper(func(c byte) bool { return !isGraphic(c) || c == ':' })
)

func escaper(escapes func(byte) bool) *Escaper {
	var e Escaper
	for c := range e {
		e[c] = escapes(byte(c))
	}
	return &e
}

func isGraphic(c byte) bool           { return c > ' ' && c < 0x7f }
func isOneOf(c byte, set string) bool { return strings.IndexByte(set, c) >= 0 }
func isAlphanumeric(c byte) bool      { return c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z' }

const hexDigits = "0123456789ABCDEF"

// Append appends text, escaped.
func (e *Escaper) Append(dst, text []byte) []byte {
	clean := 0
	for i, c := range text {
		if e[c] {
			dst = append(append(dst, text[clean:i]...), '%', hexDigits[c>>4], hexDigits[c&15])
			clean = i + 1
		}
	}
	return append(dst, text[clean:]...)
}

// AppendDecoded decodes a path. A broken escape stays as it is.
func AppendDecoded(dst, text []byte) []byte { return appendDecoded(dst, text, '+') }

// AppendDecodedArgument is AppendDecoded for a query's name or value, where "+" is a space.
func AppendDecodedArgument(dst, text []byte) []byte { return appendDecoded(dst, text, ' ') }

// appendDecoded copies what lies between escapes in one step: a firewall decodes whole uploads, once for each rule.
func appendDecoded(dst, text []byte, plus byte) []byte {
	dst = slices.Grow(dst, len(text))
	for len(text) > 0 {
		if decoded, ok := Unhex(text); ok {
			dst = append(dst, decoded)
			text = text[3:]
			continue
		}
		end := bytes.IndexByte(text[1:], '%') + 1
		if end == 0 {
			end = len(text)
		}
		dst = append(dst, text[:end]...)
		replacePlus(dst[len(dst)-end:], plus)
		text = text[end:]
	}
	return dst
}

func replacePlus(text []byte, with byte) {
	for at := bytes.IndexByte(text, '+'); at >= 0; at = bytes.IndexByte(text, '+') {
		text[at] = with
		text = text[at+1:]
	}
}

// Unhex decodes the %XX that text starts with, if it does.
func Unhex(text []byte) (byte, bool) {
	if len(text) < 3 || text[0] != '%' {
		return 0, false
	}
	high := hexValue(text[1])
	low := hexValue(text[2])
	return byte(high<<4 | low), high >= 0 && low >= 0
}

func hexValue(c byte) int {
	if digit := c - '0'; digit < 10 {
		return int(digit)
	}
	if letter := (c | 0x20) - 'a'; letter < 6 {
		return int(letter) + 10
	}
	return -1
}

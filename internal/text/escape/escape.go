// Package escape keeps a client's text from becoming structure in a log, a page or JSON.
//
// There is a function for each destination, such as [LogField], [JSON], [HTML] and [Terminal].
package escape

import (
	"html"
	"strings"
	"unicode"
	"unicode/utf8"
)

const hexDigits = "0123456789ABCDEF"

// byteSet is those that are written as \xHH in some place.
type byteSet [256]bool

func setOf(has func(byte) bool) (set byteSet) {
	for c := range set {
		set[c] = has(byte(c))
	}
	return set
}

var (
	controls     = setOf(func(c byte) bool { return c < ' ' || c == 0x7f })
	unfitForLogs = setOf(func(c byte) bool { return c < ' ' || c >= 0x7f || c == '"' || c == '\\' })
)

func appendHex(dst, text []byte, escaped *byteSet) []byte {
	clean := 0
	for i, c := range text {
		if escaped[c] {
			dst = append(append(dst, text[clean:i]...), '\\', 'x', hexDigits[c>>4], hexDigits[c&15])
			clean = i + 1
		}
	}
	return append(dst, text[clean:]...)
}

// Line writes control bytes as \xHH, so that text stays on one line.
func Line(dst, text []byte) []byte { return appendHex(dst, text, &controls) }

// LogField is the access log's default: quotes, backslashes and all but printable ASCII become \xHH.
func LogField(dst, text []byte) []byte { return appendHex(dst, text, &unfitForLogs) }

var jsonShort = [256]byte{'"': '"', '\\': '\\', '\n': 'n', '\r': 'r', '\t': 't', '\b': 'b', '\f': 'f'}

// JSON escapes for the inside of a JSON string. As in nginx, bytes past ASCII are left alone.
func JSON(dst, text []byte) []byte {
	for _, c := range text {
		switch {
		case jsonShort[c] != 0:
			dst = append(dst, '\\', jsonShort[c])
		case c < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hexDigits[c>>4], hexDigits[c&15])
		default:
			dst = append(dst, c)
		}
	}
	return dst
}

// HTML escapes for the text or a quoted attribute of HTML or XML.
func HTML(dst, text []byte) []byte { return append(dst, html.EscapeString(string(text))...) }

// Terminal writes as \xHH all that could steer a terminal or reorder its line, and keeps the letters of any language.
func Terminal(text string) string {
	var safe strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if unicode.IsGraphic(r) && r != utf8.RuneError {
			safe.WriteRune(r)
		} else {
			safe.Write(LogField(nil, []byte(text[:size])))
		}
		text = text[size:]
	}
	return safe.String()
}

// None appends text as it is.
func None(dst, text []byte) []byte { return append(dst, text...) }

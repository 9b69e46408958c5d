package uri

import (
	"bytes"
	"slices"
)

// encoders are the ways in which clients encode a query's value: JavaScript, forms, most libraries, and a link.
var encoders = []*Escaper{
	Component,
	escaper(func(c byte) bool { return !isAlphanumeric(c) && !isOneOf(c, "-._*") }),
	escaper(func(c byte) bool { return !isAlphanumeric(c) && !isOneOf(c, "-._~") }),
	escaper(func(c byte) bool { return !isGraphic(c) || isOneOf(c, "\"#%&'+<>") }),
}

// IsUnreserved reports whether text has only bytes that no client encodes.
func IsUnreserved(text []byte) bool {
	return !slices.ContainsFunc(text, func(c byte) bool { return !isAlphanumeric(c) && !isOneOf(c, "-._") })
}

// Spellings returns what spell makes of each way in which clients usually encode a value, without repeats.
func Spellings(spell func(encode func(dst, decoded []byte) []byte) []byte) (all [][]byte) {
	for _, e := range encoders {
		for _, plus := range []bool{false, true} {
			for _, lower := range []bool{false, true} {
				text := spell(func(dst, decoded []byte) []byte { return e.appendSpelt(dst, decoded, plus, lower) })
				if !slices.ContainsFunc(all, func(known []byte) bool { return bytes.Equal(known, text) }) {
					all = append(all, text)
				}
			}
		}
	}
	return all
}

func (e *Escaper) appendSpelt(dst, text []byte, spaceAsPlus, lowerCase bool) []byte {
	digits := hexDigits
	if lowerCase {
		digits = "0123456789abcdef"
	}
	for _, c := range text {
		switch {
		case c == ' ' && spaceAsPlus:
			dst = append(dst, '+')
		case e[c]:
			dst = append(dst, '%', digits[c>>4], digits[c&15])
		default:
			dst = append(dst, c)
		}
	}
	return dst
}

// AppendSimplified decodes the escapes whose bytes mean nothing special in a query, a cookie, a header or HTML.
func AppendSimplified(dst, text []byte) []byte {
	for i := 0; i < len(text); i++ {
		c, escaped := Unhex(text[i:])
		if escaped && c > ' ' && c != 0x7f && !isOneOf(c, "\"#%&'+;<=>?\\") {
			i += 2
		} else {
			c = text[i]
		}
		dst = append(dst, c)
	}
	return dst
}

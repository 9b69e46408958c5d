package uri

import "encoding/binary"

// FieldValue escapes the value of a header.
var FieldValue = ControlEscaper{escaper(func(c byte) bool { return c == 0 || c == '\r' || c == '\n' })}

// ControlEscaper is an [Escaper] of control characters alone. Every byte of every head passes one, so it looks at
// eight at a time.
type ControlEscaper struct{ exact *Escaper }

// Append appends text, escaped.
func (e ControlEscaper) Append(dst, text []byte) []byte {
	if len(text) < 8 || hasControl(text) {
		return e.exact.Append(dst, text)
	}
	return append(dst, text...)
}

// hasControl takes at least eight bytes.
func hasControl(text []byte) bool {
	found := controlsIn(text[len(text)-8:])
	for ; len(text) > 8; text = text[8:] {
		found |= controlsIn(text)
	}
	return found != 0
}

// controlsIn is 0 unless one of the first eight bytes is below a space. Only such a byte gains its high bit when a
// space is subtracted.
func controlsIn(text []byte) uint64 {
	const eachByte = 0x0101010101010101
	word := binary.LittleEndian.Uint64(text)
	return (word - eachByte*' ') &^ word & (eachByte * 0x80)
}

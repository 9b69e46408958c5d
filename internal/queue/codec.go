package queue

import (
	"encoding/binary"
	"errors"
)

// format is the first byte of every record. Numbers follow as varints, and texts after their lengths.
const format = 1

var errFormat = errors.New("a stored record is damaged, or of a newer format")

type writer []byte

func newWriter(size int) writer { return append(make(writer, 0, size), format) }

func (w writer) number(n int64) writer { return binary.AppendVarint(w, n) }

func (w writer) bytes(text []byte) writer { return append(w.number(int64(len(text))), text...) }

func (w writer) text(text string) writer { return append(w.number(int64(len(text))), text...) }

func (w writer) flag(set bool) writer {
	if set {
		return w.number(1)
	}
	return w.number(0)
}

// reader gives zero values from its first error on. Its slices are parts of the record.
type reader struct {
	rest []byte
	err  error
}

func newReader(record []byte) *reader {
	if len(record) == 0 || record[0] != format {
		return &reader{err: errFormat}
	}
	return &reader{rest: record[1:]}
}

func (r *reader) number() int64 {
	n, size := binary.Varint(r.rest)
	if size <= 0 {
		*r = reader{err: errFormat}
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

func (r *reader) bytes() []byte {
	n := r.number()
	if n < 0 || n > int64(len(r.rest)) {
		*r = reader{err: errFormat}
		return nil
	}
	text := r.rest[:n:n]
	r.rest = r.rest[n:]
	return text
}

// more reports whether the record goes on. Fields are added at the end, and one that an older release wrote lacks them.
func (r *reader) more() bool { return len(r.rest) > 0 }

func (r *reader) text() string { return string(r.bytes()) }

func (r *reader) flag() bool { return r.number() != 0 }

func (r *reader) ticket() (t Ticket) {
	copy(t[:], r.bytes())
	return t
}

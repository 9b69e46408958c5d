package plugin

import "iter"

// Field is one header line.
type Field struct{ Name, Value []byte }

// Is compares the field's name without regard to case.
func (f Field) Is(name string) bool {
	if len(f.Name) != len(name) {
		return false
	}
	for i, c := range f.Name {
		if lower := c | 0x20; c != name[i] && (lower != name[i]|0x20 || lower < 'a' || lower > 'z') {
			return false
		}
	}
	return true
}

// Header is a list of fields that keeps their order, repeats and spelling.
// Line breaks in it are escaped when it is sent.
type Header struct {
	fields []Field
	text   []byte
}

// Fields returns the list itself, which is valid until the next change.
func (h *Header) Fields() []Field { return h.fields }

// Get returns the first value of name; nil if there is none.
func (h *Header) Get(name string) []byte {
	for i := range h.fields {
		if h.fields[i].Is(name) {
			return h.fields[i].Value
		}
	}
	return nil
}

// Values yields every value of name.
func (h *Header) Values(name string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, f := range h.fields {
			if f.Is(name) && !yield(f.Value) {
				return
			}
		}
	}
}

// Append adds f without copying it; its bytes must last as long as the header.
func (h *Header) Append(f Field) {
	if f.Value == nil {
		f.Value = []byte{}
	}
	h.fields = append(h.fields, f)
}

// Add adds a copy of a field.
func (h *Header) Add(name string, value []byte) {
	start := len(h.text)
	h.text = append(append(h.text, name...), value...)
	middle := start + len(name)
	end := len(h.text)
	h.Append(Field{h.text[start:middle:middle], h.text[middle:end:end]})
}

// Set replaces all fields of name with a copy of this one.
func (h *Header) Set(name string, value []byte) {
	h.Del(name)
	h.Add(name, value)
}

// Del removes all fields of name.
func (h *Header) Del(name string) {
	h.DelFunc(func(f Field) bool { return f.Is(name) })
}

// DelFunc removes the fields for which drop is true.
func (h *Header) DelFunc(drop func(Field) bool) {
	// Not slices.DeleteFunc, which makes each caller's closure an allocation.
	kept := 0
	for i, f := range h.fields {
		if drop(f) {
			continue
		}
		if kept != i {
			h.fields[kept] = f
		}
		kept++
	}
	h.fields = h.fields[:kept]
}

// Clear removes all fields. Values taken from the header stay valid.
func (h *Header) Clear() { h.fields = h.fields[:0] }

// Reset clears the header for another message, which reuses its memory.
func (h *Header) Reset() {
	clear(h.fields)
	h.fields = h.fields[:0]
	h.text = h.text[:0]
}

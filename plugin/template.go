package plugin

import (
	"fmt"
	"strings"
)

// Template is an argument that may hold variables. A compiled one is never nil.
type Template []Part

// Part is literal text, or a variable if Var is not nil.
type Part struct {
	Text    []byte
	Var     Var
	Capture bool // the variable is one of $1 to $9
}

const nameBytes = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

// Template compiles text, in which $name, ${name} and $1 are variables.
func (s *Statement) Template(text string) (Template, error) {
	t := Template{}
	for rest := text; rest != ""; {
		literal, after, found := strings.Cut(rest, "$")
		if literal != "" {
			t = append(t, Part{Text: []byte(literal)[:len(literal):len(literal)]})
		}
		if !found {
			break
		}
		var name string
		name, rest = cutName(after)
		if name == "" {
			return nil, fmt.Errorf("invalid variable name in %q", text)
		}
		t = append(t, Part{Var: s.Config().Variable(s.Position, name), Capture: isCapture(name)})
	}
	return t, nil
}

func isCapture(text string) bool { return text != "" && text[0] >= '1' && text[0] <= '9' }

func cutName(text string) (name, rest string) {
	if isCapture(text) {
		return text[:1], text[1:]
	}
	text, braced := strings.CutPrefix(text, "{")
	rest = strings.TrimLeft(text, nameBytes)
	name = text[:len(text)-len(rest)]
	if braced {
		rest, braced = strings.CutPrefix(rest, "}")
		if !braced {
			return "", ""
		}
	}
	return name, rest
}

// Define defines the variable that an argument such as "$name" names, as v says.
func (s *Statement) Define(argument string, v Variable) (Var, error) {
	name, ok := strings.CutPrefix(argument, "$")
	if !ok || name == "" || isCapture(name) || strings.Trim(name, nameBytes) != "" {
		return nil, fmt.Errorf("invalid variable name %q", argument)
	}
	v.Name = name
	v.Assignable = true
	return s.Config().Variable(s.Position, name), s.Config().Define(v)
}

// Constant reports whether t has no variables. Eval then needs no request.
func (t Template) Constant() bool { return len(t) == 0 || len(t) == 1 && t[0].Var == nil }

// Eval returns the text for r, which is never nil. It must not be changed, and lasts until r ends.
func (t Template) Eval(r Request) []byte {
	switch len(t) {
	case 0:
		return []byte{}
	case 1:
		if value := t[0].value(r); value != nil {
			return value
		}
		return []byte{}
	}
	values := make([][]byte, 0, 16)
	size := 0
	for i := range t {
		values = append(values, t[i].value(r))
		size += len(values[i])
	}
	text := r.Alloc(size)
	for _, value := range values {
		text = append(text, value...)
	}
	return text
}

func (p *Part) value(r Request) []byte {
	if p.Var == nil {
		return p.Text
	}
	return p.Var.Get(r)
}

// Append appends the text for r to dst, with each variable's value written by escape.
func (t Template) Append(dst []byte, r Request, escape func(dst, value []byte) []byte) []byte {
	for i := range t {
		if part := &t[i]; part.Var == nil {
			dst = append(dst, part.Text...)
		} else {
			dst = escape(dst, part.Var.Get(r))
		}
	}
	return dst
}

// True reports whether the text for r is neither empty nor "0".
func (t Template) True(r Request) bool {
	text := t.Eval(r)
	return len(text) > 0 && string(text) != "0"
}

// Templates compiles each of texts.
func (s *Statement) Templates(texts []string) (all []Template, err error) {
	all = make([]Template, len(texts))
	for i, text := range texts {
		all[i], err = s.Template(text)
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

package modapi

import (
	"bytes"
	"slices"

	"github.com/edge/edge/internal/text/uri"
	"github.com/edge/edge/plugin"
)

// EvalAssigned evaluates an argument of set or its kin. Until a rewrite has matched, nginx encodes captures again, so
// that they can go into a URL.
func EvalAssigned(r plugin.Request, t plugin.Template) []byte {
	if slices.ContainsFunc(t, func(part plugin.Part) bool { return part.Capture }) && !RequestOf(r).Rewritten() {
		return EvalEscaped(r, t)
	}
	return t.Eval(r)
}

// EvalEscaped encodes the captures again, if the path that they come from was decoded.
func EvalEscaped(r plugin.Request, t plugin.Template) []byte {
	target, _ := r.Target()
	path, _ := uri.Split(target)
	decoded := bytes.ContainsAny(path, "%+")
	text := r.Alloc(128)
	for i, part := range t {
		value := t[i : i+1].Eval(r)
		if part.Capture && decoded {
			text = uri.Argument.Append(text, value)
		} else {
			text = append(text, value...)
		}
	}
	return text
}

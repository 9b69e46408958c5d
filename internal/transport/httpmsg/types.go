package httpmsg

import (
	"slices"

	"github.com/edge/edge/plugin"
)

// TypesDirective declares a list of media types, such as gzip_types.
func TypesDirective(name, byDefault, help string) *plugin.Directive[[]string] {
	return &plugin.Directive[[]string]{
		Spec: plugin.Spec{
			Name: name, In: plugin.AnyLevel, Args: plugin.AtLeast(1), Repeat: true, Syntax: "TYPE… | *",
			Default: byDefault, Help: help,
		},
		Parse: func(s *plugin.Statement) ([]string, error) { return s.Args, nil },
	}
}

// TypeSet is all the uses of a [TypesDirective]. As in nginx, it always has text/html.
type TypeSet [][]string

// Has reports whether the set covers a Content-Type.
func (set TypeSet) Has(contentType []byte) bool {
	media := MediaType(contentType)
	return len(media) > 0 && (Is(media, "text/html") ||
		slices.ContainsFunc(set, func(types []string) bool {
			return slices.Contains(types, "*") || IsAny(media, types...)
		}))
}

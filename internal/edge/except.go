package edge

import (
	"net/http"
	"slices"
	"strings"

	"github.com/edge/edge/plugin"
)

// exception is a limit_except: the block for all methods but some.
type exception struct {
	methods []string
	others  *block
}

var limitExcept = &plugin.Directive[*exception]{
	Spec: plugin.Spec{
		Name: "limit_except", In: plugin.Location, Args: plugin.AtLeast(1), Body: plugin.BlockBody,
		Opens:   plugin.LimitExcept,
		Inherit: plugin.NotInherited, Syntax: "METHOD…",
		Help: "Holds the access rules for all other methods. GET includes HEAD.",
	},
	Parse: func(s *plugin.Statement) (*exception, error) {
		known := map[string]string{}
		for method := range strings.FieldsSeq(
			"GET HEAD POST PUT DELETE MKCOL COPY MOVE OPTIONS PROPFIND PROPPATCH LOCK UNLOCK PATCH") {
			known[method] = method
		}
		e := &exception{others: s.Inner.(*block)}
		for _, arg := range s.Args {
			method, err := plugin.OneOf(known)(strings.ToUpper(arg))
			if err != nil {
				return nil, err
			}
			e.methods = append(e.methods, method)
			if method == http.MethodGet {
				e.methods = append(e.methods, http.MethodHead)
			}
		}
		s.Block.(*block).exception = e
		return e, nil
	},
}

func (b *block) forMethod(method string) *block {
	if b.exception == nil || slices.Contains(b.exception.methods, method) {
		return b
	}
	return b.exception.others
}

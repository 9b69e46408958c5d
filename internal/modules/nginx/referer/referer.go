// Package referer tells whether a request was linked from one of the site's own pages.
//
// A list is the arguments of valid_referers, and gives $invalid_referer.
package referer

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/edge/edge/internal/text/hostnames"
	"github.com/edge/edge/internal/text/pcre"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// Module is nginx's referer module.
var Module = plugin.Module{
	Name:       "referer",
	Directives: []plugin.Declaration{validReferers},
	Variables: []plugin.Variable{{
		Name: "invalid_referer", Help: `"1" if valid_referers does not list the Referer, and else empty.`, Cached: true,
		Assignable: true,
		Get: func(r plugin.Request) []byte {
			lists := validReferers.All(r.Block())
			if lists == nil || slices.ContainsFunc(lists, func(l *list) bool {
				return l.accepts(r.Header().Get("Referer"))
			}) {
				return []byte{}
			}
			return []byte("1")
		},
	}},
}

type list struct {
	none, blocked bool
	paths         hostnames.Table[string] // what must follow the host
	patterns      []*pcre.Regexp
}

var validReferers = &plugin.Directive[*list]{
	Spec: plugin.Spec{
		Name: "valid_referers", In: plugin.Server | plugin.Location, Args: plugin.AtLeast(1), Repeat: true,
		Syntax: "none | blocked | server_names | HOST[/PATH] | ~REGEX…",
		Help:   "The Referers for which $invalid_referer is empty.",
	},
	Parse: func(s *plugin.Statement) (*list, error) {
		l := &list{}
		s.Config().AfterParse(func() error { // server_name may come later
			var errs []error
			for _, arg := range s.Args {
				names := []string{arg}
				if arg == "server_names" {
					names = s.Block.ServerNames()
				}
				for _, name := range names {
					errs = append(errs, l.add(name))
				}
			}
			return s.Place(errors.Join(errs...))
		})
		return l, nil
	},
}

func (l *list) add(name string) error {
	switch source, isPattern := strings.CutPrefix(name, "~"); {
	case name == "none":
		l.none = true
	case name == "blocked":
		l.blocked = true
	case isPattern:
		pattern, err := pcre.Compile(source, pcre.IgnoreCase)
		l.patterns = append(l.patterns, pattern)
		return err
	default:
		host, _, _ := strings.Cut(name, "/")
		if err := l.paths.Add(host, name[len(host):]); !errors.Is(err, hostnames.ErrConflict) {
			return err
		}
	}
	return nil
}

func (l *list) accepts(referer []byte) bool {
	scheme, rest, _ := bytes.Cut(referer, []byte("://"))
	if referer == nil {
		return l.none
	} else if len(referer) < len("http://i.ru") || !httpmsg.IsAny(scheme, "http", "https") {
		return l.blocked
	}
	authority, _, _ := bytes.Cut(rest, []byte("/"))
	host, _, _ := bytes.Cut(authority, []byte(":"))
	if path, found := l.paths.Find(hostnames.AppendLower(nil, host)); found {
		return bytes.HasPrefix(rest[len(authority):], []byte(path))
	}
	return slices.ContainsFunc(l.patterns, func(pattern *pcre.Regexp) bool {
		found, _ := pattern.Match(rest) // a match that gives up accepts nothing
		return found
	})
}

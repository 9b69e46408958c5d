package rewrite

import (
	"errors"
	"net/http"
	"strings"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/text/uri"
	"github.com/edge/edge/plugin"
)

type rule struct {
	pattern    plugin.Regexp
	path, args plugin.Template // args is nil if the replacement has no "?"
	keepArgs   bool
	redirect   int
	separator  byte // between a redirect and the old query
	stop, stay bool
	source     string // of the pattern, if rewrite_log is on
}

var rewriteLog = plugin.Flag("rewrite_log", "off", "Logs what each rewrite does, at the level notice.").
	Within(plugin.AnyLevel | plugin.ServerIf | plugin.LocationIf)

var rewrite = &plugin.Directive[step]{
	Spec: spec("rewrite", plugin.Between(2, 3), "REGEX REPLACEMENT [last | break | redirect | permanent]",
		"Changes a path that matches, or redirects it."),
	Parse: func(s *plugin.Statement) (step, error) {
		var w rule
		var err error
		if s.Args[1] == "" {
			return nil, errors.New("the replacement is empty")
		}
		if len(s.Args) == 3 {
			w, err = plugin.OneOf(map[string]rule{
				"last": {stop: true}, "break": {stop: true, stay: true},
				"redirect": {redirect: http.StatusFound}, "permanent": {redirect: http.StatusMovedPermanently},
			})(s.Args[2])
			if err != nil {
				return nil, err
			}
		}
		replacement, dropArgs := strings.CutSuffix(s.Args[1], "?")
		w.keepArgs = !dropArgs
		if w.redirect == 0 && isURL(replacement) {
			w.redirect = http.StatusFound
		}
		w.pattern, err = s.Config().Regexp(s.Args[0], false)
		if err != nil {
			return nil, err
		}
		w.separator = '?'
		if strings.Contains(replacement, "?") {
			w.separator = '&'
		}
		if path, args, found := strings.Cut(replacement, "?"); found && w.redirect == 0 {
			w.args, err = s.Template(args)
			if err != nil {
				return nil, err
			}
			replacement = path
		}
		s.Config().AfterParse(func() error {
			if rewriteLog.Get(s.Block) {
				w.source = s.Args[0]
			}
			return nil
		})
		w.path, err = s.Template(replacement)
		return w.apply, err
	},
}

func (w *rule) apply(r plugin.Request) (plugin.Outcome, bool) {
	if !modapi.RegexpOf(w.pattern).Test(r, r.URI()) {
		if w.source != "" {
			r.Logf(plugin.Notice, `"%s" does not match "%s"`, w.source, r.URI())
		}
		return plugin.Next(), false
	}
	if w.source != "" {
		r.Logf(plugin.Notice, `"%s" matches "%s"`, w.source, r.URI())
	}
	var oldArgs []byte
	if w.keepArgs {
		oldArgs = r.Args()
	}
	if w.redirect != 0 {
		target := unescapeRedirect(modapi.EvalEscaped(r, w.path))
		r.Response().Header.Set("Location", r.AbsoluteURL(join(target, w.separator, oldArgs)))
		return plugin.Status(w.redirect), true
	}

	path := w.path.Eval(r)
	args := oldArgs
	if len(path) == 0 {
		r.Logf(plugin.Error, "the rewritten URI has a zero length")
		return plugin.Status(http.StatusInternalServerError), true
	}
	if w.args != nil {
		args = join(modapi.EvalEscaped(r, w.args), '&', oldArgs)
	}
	if w.source != "" {
		r.Logf(plugin.Notice, `rewritten data: "%s", args: "%s"`, path, args)
	}
	r.SetURI(path)
	r.SetArgs(args)
	modapi.RequestOf(r).Relocate(!w.stay)
	return plugin.Next(), w.stop
}

func join(text []byte, separator byte, args []byte) []byte {
	if len(args) == 0 {
		return text
	}
	return append(append(text, separator), args...)
}

// unescapeRedirect decodes, in place, the escapes that a path does not need, as nginx does.
func unescapeRedirect(target []byte) []byte {
	out := target[:0]
	for i := 0; i < len(target); i++ {
		c := target[i]
		if decoded, ok := uri.Unhex(target[i:]); ok && decoded > '%' && decoded < 0x7f {
			c = decoded
			i = i + 2
		}
		out = append(out, c)
		if c == '?' {
			return append(out, target[i+1:]...)
		}
	}
	return out
}

package proxy

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/edge/edge/plugin"
)

// replacement rewrites a text that starts with prefix, or that matches pattern.
type replacement struct {
	keyword string // "off" or "default", in place of a rule
	at      *plugin.Statement
	prefix  plugin.Template
	pattern plugin.Regexp
	with    plugin.Template
}

func parseReplacement(s *plugin.Statement) (rule replacement, err error) {
	rule.at = s
	if len(s.Args) == 1 {
		rule.keyword, err = plugin.OneOf(map[string]string{"off": "off", "default": "default"})(s.Args[0])
		return rule, err
	}
	if source, ok := strings.CutPrefix(s.Args[0], "~"); ok {
		source, ignoreCase := strings.CutPrefix(source, "*")
		rule.pattern, err = s.Config().Regexp(source, ignoreCase)
	} else {
		rule.prefix, err = s.Template(s.Args[0])
	}
	if err == nil {
		rule.with, err = s.Template(s.Args[1])
	}
	return rule, err
}

// replace applies the first rule that fits.
func replace(r plugin.Request, rules []replacement, text []byte) ([]byte, bool) {
	for _, rule := range rules {
		if rule.pattern != nil {
			if rule.pattern.Match(r, text) {
				return rule.with.Eval(r), true
			}
		} else if rest, ok := bytes.CutPrefix(text, rule.prefix.Eval(r)); ok {
			return slices.Concat(rule.with.Eval(r), rest), true
		}
	}
	return text, false
}

var proxyRedirect = &plugin.Directive[replacement]{
	Spec: plugin.Spec{
		Name: "proxy_redirect", In: plugin.AnyLevel, Args: plugin.Between(1, 2), Repeat: true,
		Syntax: "default | off | FROM TO",
		Help:   "Rewrites the upstream's Location and Refresh; by default, as proxy_pass in reverse.",
	},
	Parse: parseReplacement,
}

func redirectRules(b plugin.Block, p *pass) ([]replacement, error) {
	rules := proxyRedirect.All(b)
	if rules == nil && p.variable == nil {
		rules = []replacement{{keyword: "default"}}
	}
	for i, rule := range rules {
		switch {
		case rule.keyword == "off":
			return nil, nil
		case rule.keyword == "":
		case p.variable != nil:
			return nil, rule.at.Place(errors.New(`"default" cannot be used with a proxy_pass that has variables`))
		case p.url.path == "":
			rules[i] = replacement{prefix: literal(p.url.origin + "/"), with: literal("/")}
		default:
			rules[i] = replacement{prefix: literal(p.url.origin + p.url.path), with: literal(p.location)}
		}
	}
	return rules, nil
}

func literal(text string) plugin.Template { return plugin.Template{{Text: []byte(text)}} }

func (x *exchange) rewriteRedirect(f plugin.Field) []byte {
	if f.Is("Location") {
		if target, changed := replace(x.r, x.redirects, f.Value); changed {
			return x.r.AbsoluteURL(target)
		}
	} else if at := bytes.Index(bytes.ToLower(f.Value), []byte("url=")); at >= 0 && at+4 <= len(f.Value) {
		target, _ := replace(x.r, x.redirects, f.Value[at+4:])
		return slices.Concat(f.Value[:at+4], target)
	}
	return f.Value
}

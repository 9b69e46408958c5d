package proxy

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/edge/edge/internal/wire"
	"github.com/edge/edge/plugin"
)

func cookieDirective(name, help string) *plugin.Directive[replacement] {
	return &plugin.Directive[replacement]{
		Spec: plugin.Spec{Name: name, In: plugin.AnyLevel, Args: plugin.Between(1, 2), Repeat: true, Syntax: "FROM TO | off", Help: help},
		Parse: func(s *plugin.Statement) (replacement, error) {
			if len(s.Args) == 1 && s.Args[0] != "off" {
				return replacement{}, fmt.Errorf("invalid parameter %q", s.Args[0])
			}
			return parseReplacement(s)
		},
	}
}

var (
	cookieDomain = cookieDirective("proxy_cookie_domain", "Rewrites the Domain of the upstream's cookies.")
	cookiePath   = cookieDirective("proxy_cookie_path", "Rewrites the start of their Path.")
)

// flagRule changes the attributes of the cookies of some name.
type flagRule struct {
	name    plugin.Template
	pattern plugin.Regexp
	remove  []string
	add     []string
}

var cookieFlags = &plugin.Directive[*flagRule]{
	Spec: plugin.Spec{
		Name: "proxy_cookie_flags", In: plugin.AnyLevel, Args: plugin.AtLeast(1), Repeat: true,
		Syntax: "NAME | ~REGEX [no]secure | [no]httponly | samesite=strict | lax | none | nosamesite… | off",
		Help:   "Adds or removes attributes of the upstream's cookies. The first rule that fits decides.",
	},
	Parse: func(s *plugin.Statement) (rule *flagRule, err error) {
		if len(s.Args) == 1 {
			return nil, plugin.Params{"off": plugin.Present(new(bool))}.Parse(s.Args)
		}
		rule = &flagRule{}
		for _, arg := range s.Args[1:] {
			attribute, err := plugin.OneOf(map[string]string{
				"secure": "Secure", "httponly": "HttpOnly", "samesite=strict": "SameSite=Strict", "samesite=lax": "SameSite=Lax",
				"samesite=none": "SameSite=None", "nosecure": "", "nohttponly": "", "nosamesite": "",
			})(strings.ToLower(arg))
			if err != nil {
				return nil, err
			}
			name, _, _ := strings.Cut(strings.TrimPrefix(strings.ToLower(arg), "no"), "=")
			if rule.remove = append(rule.remove, name); attribute != "" {
				rule.add = append(rule.add, attribute)
			}
		}
		if source, ok := strings.CutPrefix(s.Args[0], "~"); ok {
			rule.pattern, err = s.Config().Regexp(source, true)
		} else {
			rule.name, err = s.Template(s.Args[0])
		}
		return rule, err
	},
}

type cookieRules struct {
	domains, paths []replacement
	flags          []*flagRule
}

// newCookieRules returns nil where cookies pass as they are.
func newCookieRules(b plugin.Block) *cookieRules {
	unlessOff := func(rules []replacement) []replacement {
		if slices.ContainsFunc(rules, func(rule replacement) bool { return rule.keyword != "" }) {
			return nil
		}
		return rules
	}
	domains, paths, flags := unlessOff(cookieDomain.All(b)), unlessOff(cookiePath.All(b)), cookieFlags.All(b)
	if slices.Contains(flags, nil) {
		flags = nil
	}
	if domains == nil && paths == nil && flags == nil {
		return nil
	}
	return &cookieRules{domains, paths, flags}
}

func (c *cookieRules) rewrite(r plugin.Request, cookie []byte) []byte {
	pair, attributes, _ := bytes.Cut(cookie, []byte(";"))
	name, _, _ := bytes.Cut(pair, []byte("="))
	flags := &flagRule{}
	if at := slices.IndexFunc(c.flags, func(rule *flagRule) bool {
		return rule.pattern != nil && rule.pattern.Match(r, name) || rule.name != nil && bytes.EqualFold(rule.name.Eval(r), name)
	}); at >= 0 {
		flags = c.flags[at]
	}
	out := append(r.Alloc(len(cookie)+64), pair...)
	for attribute := range bytes.SplitSeq(attributes, []byte(";")) {
		key, value, hasValue := bytes.Cut(bytes.TrimSpace(attribute), []byte("="))
		switch {
		case len(key) == 0 || wire.IsAny(key, flags.remove...):
			continue
		case wire.Is(key, "Domain"):
			value = c.rewriteDomain(r, value)
		case wire.Is(key, "Path"):
			value, _ = replace(r, c.paths, value)
		}
		if out = append(append(out, "; "...), key...); hasValue {
			out = append(append(out, '='), value...)
		}
	}
	for _, attribute := range flags.add {
		out = append(append(out, "; "...), attribute...)
	}
	return out
}

// rewriteDomain compares whole names, without regard to case or a leading dot.
func (c *cookieRules) rewriteDomain(r plugin.Request, domain []byte) []byte {
	bare := bytes.TrimPrefix(domain, []byte("."))
	for _, rule := range c.domains {
		if rule.pattern != nil && rule.pattern.Match(r, bytes.ToLower(domain)) {
			return rule.with.Eval(r)
		}
		if rule.prefix != nil && bytes.EqualFold(bytes.TrimPrefix(rule.prefix.Eval(r), []byte(".")), bare) {
			return slices.Concat(domain[:len(domain)-len(bare)], bytes.TrimPrefix(rule.with.Eval(r), []byte(".")))
		}
	}
	return domain
}

package proxy

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/edge/edge/plugin"
)

func cookieDirective(name, help string) *plugin.Directive[replacement] {
	return &plugin.Directive[replacement]{
		Spec: plugin.Spec{
			Name: name, In: plugin.AnyLevel, Args: plugin.Between(1, 2), Repeat: true,
			Syntax: "FROM TO | off", Help: help,
		},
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

// attribute is what follows a semicolon in a Set-Cookie.
type attribute struct {
	name, value string
	remove      bool
}

// cookieAttributes is what each flag asks for.
var cookieAttributes = map[string]attribute{
	"secure": {name: "Secure"}, "nosecure": {name: "Secure", remove: true},
	"httponly": {name: "HttpOnly"}, "nohttponly": {name: "HttpOnly", remove: true},
	"samesite=strict": {name: "SameSite", value: "Strict"}, "samesite=lax": {name: "SameSite", value: "Lax"},
	"samesite=none": {name: "SameSite", value: "None"}, "nosamesite": {name: "SameSite", remove: true},
}

// flagRule changes the attributes of the cookies of some name.
type flagRule struct {
	name    plugin.Template
	pattern plugin.Regexp
	flags   []plugin.Template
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
		rule.flags, err = s.Templates(s.Args[1:])
		if err != nil {
			return nil, err
		}
		for i, flag := range rule.flags {
			if _, err := plugin.OneOf(cookieAttributes)(s.Args[1+i]); err != nil && flag.Constant() {
				return nil, err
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
	domains := unlessOff(cookieDomain.All(b))
	paths := unlessOff(cookiePath.All(b))
	flags := cookieFlags.All(b)
	if slices.Contains(flags, nil) {
		flags = nil
	}
	if domains == nil && paths == nil && flags == nil {
		return nil
	}
	return &cookieRules{domains, paths, flags}
}

// rewrite leaves a cookie that no rule changes as it was written.
func (c *cookieRules) rewrite(r plugin.Request, cookie []byte) []byte {
	pair, rest, _ := strings.Cut(string(cookie), ";")
	name, _, valid := strings.Cut(pair, "=")
	var original []attribute
	for text := range strings.SplitSeq(rest, ";") {
		if key, value, _ := strings.Cut(text, "="); strings.TrimSpace(key) != "" {
			original = append(original, attribute{name: strings.TrimSpace(key), value: strings.TrimSpace(value)})
		}
	}
	attributes := slices.Clone(original)
	for i, a := range attributes {
		if strings.EqualFold(a.name, "Domain") {
			attributes[i].value = string(c.rewriteDomain(r, []byte(a.value)))
		} else if strings.EqualFold(a.name, "Path") {
			path, _ := replace(r, c.paths, []byte(a.value))
			attributes[i].value = string(path)
		}
	}
	attributes = c.applyFlags(r, []byte(name), attributes)
	if !valid || slices.Equal(attributes, original) {
		return cookie
	}
	out := append(r.Alloc(len(cookie)+64), pair...)
	for _, a := range attributes {
		out = append(append(out, "; "...), a.name...)
		if a.value != "" {
			out = append(append(out, '='), a.value...)
		}
	}
	return out
}

func (c *cookieRules) applyFlags(r plugin.Request, name []byte, attributes []attribute) []attribute {
	rule := slices.IndexFunc(c.flags, func(rule *flagRule) bool {
		return rule.pattern != nil && rule.pattern.Match(r, name) ||
			rule.name != nil && bytes.EqualFold(rule.name.Eval(r), name)
	})
	if rule < 0 {
		return attributes
	}
	for _, flag := range c.flags[rule].flags {
		wanted, known := cookieAttributes[strings.ToLower(string(flag.Eval(r)))]
		same := func(a attribute) bool { return strings.EqualFold(a.name, wanted.name) }
		switch at := slices.IndexFunc(attributes, same); {
		case !known:
		case wanted.remove:
			attributes = slices.DeleteFunc(attributes, same)
		case at < 0:
			attributes = append(attributes, wanted)
		default:
			attributes[at].value = wanted.value
		}
	}
	return attributes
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

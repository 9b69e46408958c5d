// Package lua declares OpenResty's directives, and runs their scripts in the phases.
package lua

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/edge/edge/internal/dict"
	"github.com/edge/edge/internal/script"
	"github.com/edge/edge/plugin"
)

// Module is the *_by_lua and lua_* directives.
var Module = plugin.Module{
	Name: "lua",
	Directives: slices.Concat(rewrite.declarations(), access.declarations(), content.declarations(),
		[]plugin.Declaration{sharedDict, packagePath, timeout, onError, codeCache}),
	Build: build,
}

var (
	rewrite = newHook(script.Rewrite, plugin.AnyLevel|plugin.LocationIf, plugin.Nearest, "after the rewrite directives")
	access  = newHook(script.Access, plugin.AnyLevel|plugin.LocationIf, plugin.Nearest, "after the limits, to decide on access")
	content = newHook(script.Content, plugin.Location|plugin.LocationIf, plugin.NotInherited, "to answer the request")
)

func build(b plugin.Block, chain plugin.Chain) error {
	for _, h := range []*hook{rewrite, access, content} {
		source, s := h.find(b)
		if s == nil {
			continue
		}
		handler, err := source.handler(engineOf(b.Config()), h.phase, &script.Settings{Timeout: timeout.Get(b), AllowOnError: onError.Get(b)})
		switch {
		case err != nil:
			return err
		case h == content:
			chain.Serve(s, handler)
		case h == access:
			chain.Use(plugin.Access, handler)
		default:
			chain.Use(plugin.Adjust, handler)
		}
	}
	return nil
}

type engineKey struct{}

// engineOf starts Lua only for a configuration that has a script.
func engineOf(c plugin.Config) *script.Engine {
	return c.Shared(engineKey{}, func() any {
		prefix := c.Path("")
		path := strings.NewReplacer("${prefix}", prefix, "$prefix", prefix, ";;", ";"+defaultPath+";").Replace(packagePath.Get(c.HTTP()))
		return script.NewEngine(c, path, dicts.All(c))
	}).(*script.Engine)
}

const defaultPath = "./?.lua;/usr/local/share/lua/5.1/?.lua;/usr/local/share/lua/5.1/?/init.lua;" +
	"/usr/share/lua/5.1/?.lua;/usr/share/lua/5.1/?/init.lua"

var (
	packagePath = plugin.Setting("lua_package_path", "PATTERNS", `";;"`, plugin.ParseText,
		`Where require looks. Relative paths start at the prefix, and ";;" stands for the default.`).Within(plugin.HTTP)
	timeout = plugin.Setting("lua_timeout", "TIME", "1s", func(text string) (time.Duration, error) {
		limit, err := plugin.ParseDuration(text)
		if err == nil && limit == 0 {
			err = errors.New("it must be more than 0")
		}
		return limit, err
	}, "Stops a script that has run that long. Waiting does not count.")
	onError = plugin.Setting("lua_on_error", "deny | allow", "deny", plugin.OneOf(map[string]bool{"deny": false, "allow": true}),
		"Whether a rewrite or access script that fails gives 500, or lets the request pass.")
)

var codeCache = &plugin.Directive[bool]{
	Spec: plugin.Spec{
		Name: "lua_code_cache", In: plugin.AnyLevel | plugin.LocationIf, Args: plugin.Exactly(1), Syntax: "on", NoEffect: true,
		Help: "Scripts are always compiled once.",
	},
	Parse: func(s *plugin.Statement) (bool, error) {
		on, err := plugin.ParseFlag(s.Args[0])
		if err == nil && !on {
			err = errors.New(`"off" is not supported; reload with "edge -s reload" to pick up changed scripts`)
		}
		return on, err
	},
}

var dicts = &plugin.Names[*dict.Dict]{Kind: "lua_shared_dict"}

var sharedDict = &plugin.Directive[*dict.Dict]{
	Spec: plugin.Spec{
		Name: "lua_shared_dict", In: plugin.HTTP, Args: plugin.Exactly(2), Repeat: true, Syntax: "NAME SIZE",
		Help: "Declares ngx.shared.NAME. It outlives a reload unless its size changes.",
	},
	Parse: func(s *plugin.Statement) (*dict.Dict, error) {
		zone, err := plugin.ParseZone(strings.Join(s.Args, ":"))
		if err != nil {
			return nil, err
		}
		d := plugin.Keep(s.Config(), "dict "+zone.Name, func(old *dict.Dict) *dict.Dict {
			if old != nil && old.Capacity() == zone.Size {
				return old
			}
			return dict.New(zone.Size)
		})
		return d, dicts.Define(s.Config(), zone.Name, d)
	},
}

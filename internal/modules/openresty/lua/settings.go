package lua

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/edge/edge/internal/script"
	"github.com/edge/edge/internal/script/ngxutil"
	"github.com/edge/edge/internal/script/shdict"
	"github.com/edge/edge/plugin"
)

var settings = []plugin.Declaration{
	sharedDict, packagePath, packageCPath, timeout, onError, codeCache, checkAbort, needBody, defaultType, underscores,
	bufferHTTP10,
	maxPending, maxRunning,
	noEffect("lua_regex_cache_max_entries", "NUMBER", "Each worker keeps 4,096 compiled patterns."),
	noEffect("lua_regex_match_limit", "NUMBER", "A match is limited by its time."),
	noEffect("lua_thread_cache_max_entries", "NUMBER", "Threads are always pooled."),
	noEffect("lua_load_resty_core", "on | off", "The API is built in."),
	noEffect("lua_malloc_trim", "NUMBER", "Go's collector returns memory."),
	noEffect("lua_sa_restart", "on | off", "System calls are always restarted."),
	onlyValue("rewrite_by_lua_no_postpone", "off", "rewrite_by_lua runs after the other rewrite directives."),
	onlyValue("access_by_lua_no_postpone", "off", "access_by_lua runs after the other access rules."),
}

func settingsOf(b plugin.Block) *script.Settings {
	return &script.Settings{
		Block: b, Timeout: timeout.Get(b), AllowOnError: onError.Get(b), CheckAbort: checkAbort.Get(b),
		Uncached: !codeCache.Get(b), NeedBody: needBody.Get(b),
		DefaultType: defaultType.Get(b), Underscores: underscores.Get(b), BufferHTTP10: bufferHTTP10.Get(b),
		Filtered: headerFilter.find(b) != nil || bodyFilter.find(b) != nil,
	}
}

func optionsOf(c plugin.Config) script.Options {
	b := c.HTTP()
	prefix := strings.TrimSuffix(c.Path(""), "/") + "/"
	expand := strings.NewReplacer("${prefix}", prefix, "$prefix", prefix, ";;", ";"+defaultPath+";")
	patterns := expand.Replace(packagePath.Get(b))
	for pattern := range strings.SplitSeq(patterns, ";") {
		start, _, _ := strings.Cut(pattern, "?")
		c.Path(filepath.Dir(start)) // by which root learns that the server's user needs the directory
	}
	return script.Options{
		PackagePath: patterns, CPath: packageCPath.Get(b),
		MaxPending: maxPending.Get(b), MaxRunning: maxRunning.Get(b), WithoutRequest: settingsOf(b),
	}
}

const defaultPath = "./?.lua;/usr/local/share/lua/5.1/?.lua;/usr/local/share/lua/5.1/?/init.lua;" +
	"/usr/share/lua/5.1/?.lua;/usr/share/lua/5.1/?/init.lua"

var (
	packagePath = plugin.Setting("lua_package_path", "PATTERNS", `";;"`, plugin.ParseText,
		`Where require looks. Relative paths start at the prefix, and ";;" stands for the default.`).Within(plugin.HTTP)
	packageCPath = noEffect("lua_package_cpath", "PATTERNS", "edge loads no C modules; cjson is built in.")
	timeout      = plugin.Setting("lua_timeout", "TIME", "1s", func(text string) (time.Duration, error) {
		limit, err := plugin.ParseDuration(text)
		if err == nil && limit == 0 {
			err = errors.New("it must be more than 0")
		}
		return limit, err
	}, "Stops a script that has run that long. Waiting does not count.")
	onError = plugin.Setting("lua_on_error", "deny | allow", "deny",
		plugin.OneOf(map[string]bool{"deny": false, "allow": true}),
		"Whether a rewrite or access script that fails gives 500, or lets the request pass.")
	checkAbort = plugin.Flag("lua_check_client_abort", "off",
		"Stops a script whose client has left, or calls what it gave to ngx.on_abort.").Within(anyBlock)
	needBody = plugin.Flag("lua_need_request_body", "off",
		"Reads the request body before a rewrite, access or content script.").Within(anyBlock)
	defaultType = plugin.Flag("lua_use_default_type", "on",
		"Gives a script's response the default_type, unless it sets a Content-Type.").Within(anyBlock)
	underscores = plugin.Flag("lua_transform_underscores_in_response_headers", "on",
		"Takes an underscore in a name of ngx.header for a hyphen.").Within(anyBlock)
	bufferHTTP10 = plugin.Flag("lua_http10_buffering", "on",
		"Holds a script's output for an HTTP/1.0 client, to send its length.").Within(anyBlock)
	maxPending = plugin.Setting("lua_max_pending_timers", "NUMBER", "1024", plugin.ParseNumber,
		"How many timers of one worker may be waiting to fire.").Within(plugin.HTTP)
	maxRunning = plugin.Setting("lua_max_running_timers", "NUMBER", "256", plugin.ParseNumber,
		"How many timers of one worker may be running. One more is dropped, with an alert.").Within(plugin.HTTP)

	codeCache = &plugin.Directive[bool]{
		Spec: plugin.Spec{
			Name: "lua_code_cache", In: anyBlock, Args: plugin.Exactly(1), Syntax: "on | off", Default: "on",
			Help: "With off, each request gets a new Lua state and reads its files again. That is for development.",
		},
		Parse: func(s *plugin.Statement) (bool, error) {
			on, err := plugin.ParseFlag(s.Args[0])
			if err == nil && !on {
				s.Config().Warnf(s.Position, "lua_code_cache is off; this will hurt performance")
			}
			return on, err
		},
	}
)

func noEffect(name, syntax, help string) *plugin.Directive[string] {
	d := plugin.Setting(name, syntax, "", plugin.ParseText, help).Within(plugin.HTTP)
	d.NoEffect = true
	return d
}

// onlyValue declares a flag of which edge has just one side.
func onlyValue(name, value, help string) *plugin.Directive[string] {
	d := noEffect(name, value, help).Within(anyBlock)
	d.Parse = func(s *plugin.Statement) (string, error) {
		if !strings.EqualFold(s.Args[0], value) {
			return "", fmt.Errorf("%q is not supported. %s", s.Args[0], help)
		}
		return value, nil
	}
	return d
}

var sharedDict = &plugin.Directive[*shdict.Dict]{
	Spec: plugin.Spec{
		Name: "lua_shared_dict", In: plugin.HTTP, Args: plugin.Exactly(2), Repeat: true, Syntax: "NAME SIZE",
		Help: "Declares ngx.shared.NAME. It outlives a reload unless its size changes.",
	},
	Parse: func(s *plugin.Statement) (*shdict.Dict, error) {
		zone, err := plugin.ParseZone(strings.Join(s.Args, ":"))
		if err != nil {
			return nil, err
		}
		d := plugin.Keep(s.Config(), "dict "+zone.Name, func(old *shdict.Dict) *shdict.Dict {
			if old != nil && old.Capacity() == zone.Size {
				return old
			}
			return shdict.New(zone.Size)
		})
		return d, ngxutil.Dicts.Define(s.Config(), zone.Name, d)
	},
}

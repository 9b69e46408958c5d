package proxy

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/edge/edge/internal/cache"
	"github.com/edge/edge/internal/upstream"
	"github.com/edge/edge/plugin"
)

var cacheDirectives = []plugin.Declaration{
	cachePath, proxyCache, cacheKey, cacheValid, cacheMethods, cacheConvertHead, cacheBypass, noCache, cacheMinUses,
	cacheUseStale, cacheBackgroundUpdate, cacheRevalidate, cacheLock, cacheLockTimeout, cacheLockAge, cacheMaxRangeOffset,
}

// cacheSettings is how one location uses its cache.
type cacheSettings struct {
	choice      *cacheChoice
	key         plugin.Template
	lifetimes   []validity
	post        bool
	convertHead bool
	bypass      []plugin.Template
	noStore     []plugin.Template
	minUses     int
	useStale    upstream.Conditions
	background  bool
	revalidate  bool
	lock        bool
	lockTimeout time.Duration
	lockAge     time.Duration
	fallback    plugin.Var
	requestBody plugin.Var
}

func newCacheSettings(b plugin.Block) *cacheSettings {
	choice := proxyCache.Get(b)
	if choice == nil {
		return nil
	}
	return &cacheSettings{
		choice: choice, key: cacheKey.Get(b), lifetimes: cacheValid.All(b),
		post: union(cacheMethods.All(b))&methodPost != 0, convertHead: cacheConvertHead.Get(b),
		bypass: slices.Concat(cacheBypass.All(b)...), noStore: slices.Concat(noCache.All(b)...),
		minUses: cacheMinUses.Get(b), useStale: union(cacheUseStale.All(b)), revalidate: cacheRevalidate.Get(b),
		background: cacheBackgroundUpdate.Get(b),
		lock:       cacheLock.Get(b), lockTimeout: cacheLockTimeout.Get(b), lockAge: cacheLockAge.Get(b),
		fallback: b.Config().FindVariable("edge_fallback"), requestBody: b.Config().FindVariable("request_body"),
	}
}

const (
	methodRead uint = 1 << iota
	methodPost
)

var (
	cacheKey = plugin.Text("proxy_cache_key", "VALUE", "",
		"Requests with the same value share an entry. By default it is the URL sent to the upstream.")
	cacheMethods = setDirective(
		plugin.Spec{Name: "proxy_cache_methods", Syntax: "GET | HEAD | POST…", Help: "GET and HEAD are always cached; this can add POST."},
		map[string]uint{"get": methodRead, "head": methodRead, "post": methodPost})
	cacheConvertHead = plugin.Flag("proxy_cache_convert_head", "on", "Fetches with GET for a HEAD, so that the two share an entry.")
	cacheBypass      = testsDirective("proxy_cache_bypass", `Does not answer from the cache if any value is neither empty nor "0".`)
	noCache          = testsDirective("proxy_no_cache", `Does not store the response if any value is neither empty nor "0".`)
	cacheMinUses     = plugin.Setting("proxy_cache_min_uses", "NUMBER", "1", plugin.ParseNumber,
		"Stores a response from that request for its key on.")
	cacheUseStale = conditionsDirective("proxy_cache_use_stale", "off", "updating", upstream.OnUpdating,
		"When to answer with an expired entry.")
	cacheBackgroundUpdate = plugin.Flag("proxy_cache_background_update", "off",
		"Where a stale entry may be used while it is updated, the request that updates it gets it too.")
	cacheRevalidate = plugin.Flag("proxy_cache_revalidate", "off", "Renews an expired entry with a conditional request.")
	cacheLock       = plugin.Flag("proxy_cache_lock", "off",
		"Sends one request of a crowd on a missing or expired key, and has the others wait for it.")
	cacheLockTimeout = plugin.Duration("proxy_cache_lock_timeout", "5s",
		"A request that has waited that long goes upstream, and its response is not stored.")
	cacheMaxRangeOffset = plugin.Size("proxy_cache_max_range_offset", "",
		"A Range that starts that far in is passed to the upstream on a miss, and its response is not stored.")
	cacheLockAge = plugin.Duration("proxy_cache_lock_age", "5s", "A lock held that long passes to another request.")
)

func testsDirective(name, help string) *plugin.Directive[[]plugin.Template] {
	return &plugin.Directive[[]plugin.Template]{
		Spec:  plugin.Spec{Name: name, In: plugin.AnyLevel, Args: plugin.AtLeast(1), Repeat: true, Syntax: "VALUE…", Help: help},
		Parse: func(s *plugin.Statement) ([]plugin.Template, error) { return s.Templates(s.Args) },
	}
}

// validity is one proxy_cache_valid. The status 0 is "any".
type validity struct {
	statuses []int
	lifetime time.Duration
}

var cacheValid = &plugin.Directive[validity]{
	Spec: plugin.Spec{
		Name: "proxy_cache_valid", In: plugin.AnyLevel, Args: plugin.AtLeast(1), Repeat: true, Syntax: "[CODE… | any] TIME",
		Help: "The lifetime of a response that states none. Without codes, it is for 200, 301 and 302.",
	},
	Parse: func(s *plugin.Statement) (v validity, err error) {
		last := len(s.Args) - 1
		if last == 0 {
			v.statuses = []int{200, 301, 302}
		}
		for _, arg := range s.Args[:last] {
			status, err := plugin.NumberIn(100, 599)(arg)
			if err != nil && arg != "any" {
				return v, err
			}
			v.statuses = append(v.statuses, status)
		}
		v.lifetime, err = plugin.ParseDuration(s.Args[last])
		return v, err
	},
}

func (c *cacheSettings) lifetimeOf(status int) time.Duration {
	for _, v := range c.lifetimes {
		if slices.Contains(v.statuses, status) || slices.Contains(v.statuses, 0) {
			return v.lifetime
		}
	}
	return 0
}

var (
	caches    = &plugin.Names[*cache.Cache]{Kind: "proxy_cache zone"}
	cacheDirs = &plugin.Names[struct{}]{Kind: "cache directory"}
)

// cacheChoice is one proxy_cache; nil is "off".
type cacheChoice struct {
	fixed *cache.Cache
	name  plugin.Template
	all   map[string]*cache.Cache
}

var proxyCache = &plugin.Directive[*cacheChoice]{
	Spec: plugin.Spec{
		Name: "proxy_cache", In: plugin.AnyLevel, Args: plugin.Exactly(1), Syntax: "ZONE | off",
		Help: "Caches the upstream's responses in a zone of proxy_cache_path.",
	},
	Parse: func(s *plugin.Statement) (choice *cacheChoice, err error) {
		if s.Args[0] == "off" {
			return nil, nil
		}
		choice = &cacheChoice{all: caches.All(s.Config())}
		if choice.name, err = s.Template(s.Args[0]); choice.name.Constant() {
			caches.Bind(s, s.Args[0], &choice.fixed)
		}
		return choice, err
	},
}

// bytesPerKey gives a zone as many keys as it holds in nginx.
const bytesPerKey = 128

var cachePath = &plugin.Directive[*cache.Cache]{
	Spec: plugin.Spec{
		Name: "proxy_cache_path", In: plugin.HTTP, Args: plugin.AtLeast(2), Repeat: true,
		Syntax: "DIR keys_zone=NAME:SIZE [memory=SIZE] [max_size=SIZE] [min_free=SIZE] [inactive=TIME] [levels=1:2]",
		Help: "Declares a cache: memory (64m) over disk, 8,000 keys a megabyte, unused entries kept 10m. " +
			"use_temp_path, loader_* and manager_* have no effect.",
	},
	Parse: func(s *plugin.Statement) (*cache.Cache, error) {
		var zone plugin.Zone
		var levels []int
		limits := cache.Limits{Memory: 64 << 20, Inactive: 10 * time.Minute}
		params := plugin.Params{
			"keys_zone=":     plugin.Into(&zone, plugin.ParseZone),
			"levels=":        plugin.Into(&levels, parseLevels),
			"memory=":        plugin.Into(&limits.Memory, plugin.ParseSize),
			"max_size=":      plugin.Into(&limits.Disk, plugin.ParseSize),
			"min_free=":      plugin.Into(&limits.MinFree, plugin.ParseSize),
			"inactive=":      plugin.Into(&limits.Inactive, plugin.ParseDuration),
			"use_temp_path=": plugin.Into(new(bool), plugin.ParseFlag),
		}
		for _, process := range []string{"loader", "manager"} {
			params[process+"_files="] = plugin.Into(new(int), plugin.ParseNumber)
			params[process+"_sleep="] = plugin.Into(new(time.Duration), plugin.ParseDuration)
			params[process+"_threshold="] = params[process+"_sleep="]
		}
		if err := params.Parse(s.Args[1:]); err != nil {
			return nil, err
		}
		if zone.Name == "" || limits.Memory > 1<<40 {
			return nil, errors.New(`it must have a "keys_zone" parameter, and at most 1024g of memory`)
		}
		limits.Keys = int(min(zone.Size/bytesPerKey, math.MaxInt32))

		c := s.Config()
		dir := filepath.Clean(c.Path(s.Args[0]))
		store := plugin.Keep(c, fmt.Sprint("cache ", dir, levels), func(old *cache.Cache) *cache.Cache {
			if old == nil {
				return cache.New(dir, levels, c.Clock())
			}
			return old
		})
		c.Writes(dir)
		c.OnStart(func() error { return s.Place(store.Start(limits)) })
		return store, errors.Join(cacheDirs.Define(c, dir, struct{}{}), caches.Define(c, zone.Name, store))
	},
}

func parseLevels(text string) (levels []int, err error) {
	for part := range strings.SplitSeq(text, ":") {
		width, err := plugin.NumberIn(1, 2)(part)
		if err != nil || len(levels) == 3 {
			return nil, errors.New("expected up to three of 1 or 2, such as 1:2")
		}
		levels = append(levels, width)
	}
	return levels, nil
}

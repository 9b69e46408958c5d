package ngxutil

import (
	"errors"
	"strings"
	"unsafe"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/text/pcre"
)

// The flags that map to nothing ask for the caching and speed that every pattern gets.
var regexpFlags = map[rune]pcre.Options{
	'i': pcre.IgnoreCase, 'm': pcre.Multiline, 's': pcre.DotAll, 'x': pcre.Extended, 'u': pcre.UTF8, 'U': pcre.UTF8,
	'a': pcre.Anchored, 'd': pcre.Longest, 'D': pcre.DuplicateNames, 'J': pcre.JavaScript, 'j': 0, 'o': 0,
}

type regexpKey struct{ pattern, flags string }

type compiled struct {
	key        regexpKey
	re         *pcre.Regexp
	checksUTF8 bool
	listsNames bool // a name gives the list of its groups
}

// regexpCache holds a worker's compiled patterns.
type regexpCache struct {
	all map[regexpKey]*compiled
	// recent is indexed by the address of the pattern, since a script passes the same string each time.
	recent [256]*compiled
}

func (cache *regexpCache) get(l *lua.LState, key regexpKey) (c *compiled, err error) {
	address := uint64(uintptr(unsafe.Pointer(unsafe.StringData(key.pattern))))
	recent := &cache.recent[address*0x9e3779b97f4a7c15>>56] // Fibonacci hashing
	c = *recent
	if c != nil && c.key == key {
		return c, nil
	}
	c = cache.all[key]
	if c == nil {
		c, err = compile(l, key)
		if err != nil {
			return nil, err
		}
		bind.CachePut(cache.all, c.key, c)
	}
	*recent = c
	return c, nil
}

func compile(l *lua.LState, key regexpKey) (*compiled, error) {
	var options pcre.Options
	for _, flag := range key.flags {
		option, known := regexpFlags[flag]
		options |= option
		if !known {
			luavm.Raise(l, `unknown flag "%c" (flags "%s")`, flag, key.flags)
		}
	}
	key = regexpKey{strings.Clone(key.pattern), strings.Clone(key.flags)} // each may be a small part of a large string
	re, err := pcre.Compile(key.pattern, options)
	if fault, ok := errors.AsType[*pcre.SyntaxError](err); ok {
		message := "pcre_compile() failed: " + fault.Problem + ` in "` + key.pattern + `"`
		if fault.Offset < len(key.pattern) {
			message += ` at "` + key.pattern[fault.Offset:] + `"`
		}
		return nil, errors.New(message)
	}
	checksUTF8 := re.IsUTF8() && !strings.Contains(key.flags, "U")
	return &compiled{key, re, checksUTF8, options&pcre.DuplicateNames != 0}, nil
}

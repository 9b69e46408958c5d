// Package ipmatcher is resty.ipmatcher, with the interface of api7's lua-resty-ipmatcher.
package ipmatcher

import (
	"encoding/binary"
	"iter"
	"math"
	"net/netip"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/ngxutil"
	"github.com/edge/edge/internal/script/resty/class"
)

type matcher struct {
	values  map[netip.Prefix]lua.LValue
	lengths map[int][]int // of the prefixes, by the length of the address, in the order in which they are tried
}

// Open makes the module.
func Open(h bind.Host, l *lua.LState) lua.LValue {
	module := bind.Table(l, class.Methods(map[string]func(*matcher, *lua.LState) int{
		"match": func(m *matcher, l *lua.LState) int { return m.match(l, parse(class.OptText(l, 2, ""))) },
		"match_bin": func(m *matcher, l *lua.LState) int {
			address, _ := netip.AddrFromSlice([]byte(class.OptText(l, 2, "")))
			return m.match(l, address)
		},
	}))
	luavm.SetField(module, "_VERSION", lua.LNumber(0.3))
	metatable := class.Metatable(module)
	constructor := func(entries func(*lua.LTable) entries) lua.LGFunction {
		return func(l *lua.LState) int {
			networks, ok := l.Get(1).(*lua.LTable)
			if !ok {
				luavm.Raise(l, "missing valid ip argument")
			}
			m := &matcher{values: map[netip.Prefix]lua.LValue{}, lengths: map[int][]int{}}
			for network, value := range entries(networks) {
				h.VM().Check(l)
				if invalid, ok := m.add(ngxutil.ToString(l, network), value); !ok {
					return bind.Fail(l, "invalid ip address: "+invalid)
				}
			}
			return bind.Push(l, ngxutil.NewObject(m, metatable))
		}
	}
	return luavm.SetFuncs(l, module, bind.Functions{
		"new": constructor(listed), "new_with_value": constructor(luavm.All),
		"parse_ipv4": parseIPv4, "parse_ipv6": parseIPv6, "split_ip": splitIP,
	})
}

type entries = iter.Seq2[lua.LValue, lua.LValue]

// listed gives each item of a list with the value true.
func listed(list *lua.LTable) entries {
	return func(yield func(network, value lua.LValue) bool) {
		for i := 1; luavm.Get(list, i) != lua.LNil; i++ {
			if !yield(luavm.Get(list, i), lua.LTrue) {
				return
			}
		}
	}
}

// parse returns the zero address for what is none.
func parse(text string) netip.Addr {
	bracketed := strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]")
	if bracketed {
		text = text[1 : len(text)-1]
	}
	address, err := netip.ParseAddr(text)
	if err != nil || address.Zone() != "" || bracketed && address.Is4() {
		return netip.Addr{}
	}
	return address
}

func (m *matcher) add(network string, value lua.LValue) (invalid string, ok bool) {
	host, suffix, _ := strings.Cut(network, "/")
	address := parse(host)
	if !address.IsValid() {
		return host, false
	}
	whole := address.BitLen()
	length, given := luavm.ToNumber(lua.LString(suffix))
	if !given {
		length = float64(whole)
	}
	prefix, err := address.Prefix(class.Int(length))
	if err != nil || length != math.Trunc(length) {
		return network, false
	}
	m.values[prefix] = value
	if lengths := m.lengths[whole]; !slices.Contains(lengths, prefix.Bits()) {
		lengths = append(lengths, prefix.Bits())
		slices.SortFunc(lengths, func(a, b int) int { return rank(b, whole) - rank(a, whole) })
		m.lengths[whole] = lengths
	}
	return "", true
}

// rank is highest for a single address. As in the original, /0 comes next, and only then the longest prefix.
func rank(length, whole int) int {
	if length == 0 {
		return 2*whole - 1
	}
	return 2 * length
}

func (m *matcher) match(l *lua.LState, address netip.Addr) int {
	if !address.IsValid() {
		return bind.Push(l, lua.LFalse, lua.LString("invalid ip address, not ipv4 and ipv6"))
	}
	for _, length := range m.lengths[address.BitLen()] {
		if value, found := m.values[netip.PrefixFrom(address, length).Masked()]; found {
			return bind.Push(l, value)
		}
	}
	return bind.Push(l, lua.LFalse)
}

func parseIPv4(l *lua.LState) int {
	address := parse(class.OptText(l, 1, ""))
	if !address.Is4() {
		return bind.Push(l, lua.LFalse)
	}
	return bind.Push(l, lua.LNumber(binary.BigEndian.Uint32(address.AsSlice())))
}

func parseIPv6(l *lua.LState) int {
	address := parse(class.OptText(l, 1, ""))
	if !address.Is6() {
		return bind.Push(l, lua.LFalse)
	}
	words := luavm.NewTable(4, 0)
	for word := range slices.Chunk(address.AsSlice(), 4) {
		luavm.Append(words, lua.LNumber(binary.BigEndian.Uint32(word)))
	}
	return bind.Push(l, words)
}

func splitIP(l *lua.LState) int {
	host, suffix, found := strings.Cut(bind.CheckText(l, 1), "/")
	if !found {
		return bind.Push(l, lua.LString(host))
	} else if length, ok := luavm.ToNumber(lua.LString(suffix)); ok {
		return bind.Push(l, lua.LString(host), lua.LNumber(length))
	}
	return bind.Push(l, lua.LString(host), lua.LNil)
}

package luavm

import (
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

func (vm *VM) openString() {
	library := vm.library("string", functions{
		"byte": stringByte, "char": stringChar, "rep": vm.rep, "format": vm.format, "gmatch": vm.gmatch,
		"gsub":  vm.gsub,
		"lower": vm.mapBytes(lower), "upper": vm.mapBytes(upper),
		"dump":  vm.dump,
		"find":  func(l *lua.LState) int { return vm.find(l, true) },
		"match": func(l *lua.LState) int { return vm.find(l, false) },
		"len":   func(l *lua.LState) int { return push(l, integer(len(checkText(l, 1)))) },
		"sub": func(l *lua.LState) int {
			s := checkText(l, 1)
			return push(l, part(s, substring(s, checkInt(l, 2), optInt(l, 3, -1))).boxed())
		},
		"reverse": func(l *lua.LState) int {
			text := append(vm.takeBuffer(), checkText(l, 1)...)
			slices.Reverse(text)
			return push(l, vm.bufferToString(l, text))
		},
	})
	addShortcuts(library, shortcuts{"byte": byteShortcut, "sub": subShortcut, "len": lenShortcut})
	vm.metatables[lua.LTString] = tableOf(newRecord("__index", library))
}

var characters = func() (values [256]value) {
	for c := range values {
		values[c] = intern(string([]byte{byte(c)}))
	}
	return values
}()

// part returns a piece of whole. A small one is copied, so that keeping a key does not keep the body that it came from.
func part(whole, piece string) value {
	if len(piece) == 1 {
		return characters[piece[0]]
	} else if len(whole) > 256 && len(piece) < len(whole)/4 {
		piece = strings.Clone(piece)
	}
	return stringValue(new(piece))
}

// substring counts from 1, and from the end if negative.
func substring(s string, first, last int) string {
	if first < 0 {
		first += len(s) + 1
	}
	if last < 0 {
		last += len(s) + 1
	}
	first = max(first, 1)
	last = min(last, len(s))
	if first > last {
		return ""
	}
	return s[first-1 : last]
}

func stringByte(l *lua.LState) int {
	s := checkText(l, 1)
	first := optInt(l, 2, 1)
	s = substring(s, first, optInt(l, 3, first))
	if len(s) > maxResults {
		fail(l, "string slice too long")
	}
	for i := range len(s) {
		push(l, smallIntegers[s[i]])
	}
	return len(s)
}

func stringChar(l *lua.LState) int {
	text := make([]byte, l.GetTop())
	for i := range text {
		c := checkInt(l, i+1)
		if c < 0 || c > 255 {
			badArgument(l, i+1, "invalid value")
		}
		text[i] = byte(c)
	}
	return push(l, NewString(text))
}

func (vm *VM) mapBytes(change func(byte) byte) lua.LGFunction {
	var changed [256]byte
	for c := range changed {
		changed[c] = change(byte(c))
	}
	return func(l *lua.LState) int {
		text := append(vm.takeBuffer(), checkText(l, 1)...)
		for i, c := range text {
			text[i] = changed[c]
		}
		return push(l, vm.bufferToString(l, text))
	}
}

func (vm *VM) rep(l *lua.LState) int {
	s := checkText(l, 1)
	count := checkInt(l, 2)
	separator := optText(l, 3, "")
	if count <= 0 {
		return push(l, lua.LString(""))
	}
	vm.Reserve(l, (len(s)+len(separator))*min(count, MaxString+1))
	repeated := strings.Repeat(s+separator, count)
	return push(l, lua.LString(repeated[:len(repeated)-len(separator)]))
}

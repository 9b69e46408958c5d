package cosocket

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/luavm"
)

// This file is Redis's protocol, RESP2.

const maxReplyDepth = 64

var errBadReply = errors.New("bad reply from redis")

func appendCount(dst []byte, kind byte, n int) []byte {
	return append(strconv.AppendInt(append(dst, kind), int64(n), 10), '\r', '\n')
}

func appendBulk[T string | []byte](dst []byte, text T) []byte {
	return append(append(appendCount(dst, '$', len(text)), text...), '\r', '\n')
}

// appendArgument appends tostring(value).
func appendArgument(l *lua.LState, dst []byte, value lua.LValue) []byte {
	switch value := value.(type) {
	case lua.LString:
		return appendBulk(dst, string(value))
	case lua.LNumber:
		var digits [32]byte
		return appendBulk(dst, luavm.AppendNumber(digits[:0], float64(value)))
	}
	return appendBulk(dst, luavm.ToText(l, value).String())
}

// cutItem returns the kind and text of the line that data starts with, and its length; 0 if it is not all there.
func cutItem(data []byte) (kind byte, text []byte, length int) {
	end := bytes.IndexByte(data, '\n')
	if end <= 0 {
		return '\n', nil, end + 1
	}
	return data[0], bytes.TrimSuffix(data[1:end], []byte{'\r'}), end + 1
}

// replyScanner finds the end of some replies in data that grows. It needs no Lua, so it runs within the wait.
type replyScanner struct {
	missing int // values
	end     int
	err     error
}

func (s *replyScanner) advance(data []byte) bool {
	for ; s.missing > 0; s.missing-- {
		kind, text, length := cutItem(data[s.end:])
		if length == 0 {
			return false
		}
		switch kind {
		case '+', '-', ':':
		case '$', '*':
			count, err := strconv.Atoi(string(text))
			if err != nil || count > luavm.MaxString {
				s.err = errBadReply
				return true
			}
			if count >= 0 && kind == '*' {
				s.missing += count
			} else if count >= 0 {
				length += count + len("\r\n")
			}
		default:
			s.err = fmt.Errorf(`unknown prefix: "%d"`, kind)
			return true
		}
		if s.end+length > len(data) {
			return false
		}
		s.end += length
	}
	return true
}

// replyDecoder makes Lua values of replies that have been scanned.
type replyDecoder struct {
	data []byte
	null lua.LValue
	err  error
}

// next returns a value, or false and the message of an error reply.
func (d *replyDecoder) next(l *lua.LState, depth int) (value, message lua.LValue) {
	kind, text, length := cutItem(d.data)
	d.data = d.data[length:]
	switch kind {
	case '+':
		return lua.LString(text), nil
	case '-':
		return lua.LFalse, lua.LString(text)
	case ':':
		number, err := strconv.ParseInt(string(text), 10, 64)
		if err != nil {
			d.err = errBadReply
		}
		return lua.LNumber(number), nil
	}
	switch count, _ := strconv.Atoi(string(text)); {
	case count < 0:
		return d.null, nil
	case kind == '*':
		return d.list(l, count, depth+1), nil
	default:
		value = lua.LString(d.data[:count])
		d.data = d.data[count+len("\r\n"):]
		return value, nil
	}
}

// list returns the next count values. An error among them becomes {false, message}.
func (d *replyDecoder) list(l *lua.LState, count, depth int) *lua.LTable {
	if depth > maxReplyDepth {
		d.err = errBadReply
	}
	list := luavm.NewTable(count, 0)
	for i := 1; i <= count && d.err == nil; i++ {
		value, message := d.next(l, depth)
		if message != nil {
			value = listOf(value, message)
		}
		luavm.Set(list, i, value)
	}
	return list
}

func listOf(values ...lua.LValue) *lua.LTable {
	list := luavm.NewTable(len(values), 0)
	for i, value := range values {
		luavm.Set(list, i+1, value)
	}
	return list
}

package script

import (
	"io"
	"math/bits"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/hostnames"
	"github.com/edge/edge/internal/wire"
	"github.com/edge/edge/plugin"
)

// defaultMaxItems is how many headers or arguments a table gets, unless the script says otherwise.
const defaultMaxItems = 100

func (w *worker) requestFunctions() functions {
	return functions{
		"get_method":  func(l *lua.LState) int { return push(l, lua.LString(w.call.Method())) },
		"is_internal": func(l *lua.LState) int { return push(l, lua.LBool(w.call.Internal())) },
		"start_time":  func(l *lua.LState) int { return push(l, seconds(w.call.Start())) },
		"http_version": func(l *lua.LState) int {
			version := strings.TrimPrefix(w.call.Protocol(), "HTTP/")
			return push(l, lua.LNumber(int(version[0]-'0')*10+int(version[2]-'0'))/10)
		},
		"set_method": func(l *lua.LState) int {
			code := uint(l.CheckInt(1))
			if bits.OnesCount(code) != 1 || code < 2 || bits.Len(code)-2 >= len(methods) {
				l.RaiseError("unsupported HTTP method: %d", code)
			}
			w.call.SetMethod(methods[bits.Len(code)-2])
			return 0
		},
		"set_uri":      w.setURI,
		"get_uri_args": func(l *lua.LState) int { return pushArguments(l, w.call.Args(), 1) },
		"set_uri_args": func(l *lua.LState) int {
			l.CheckAny(1)
			w.call.SetArgs(checkQuery(l, 1))
			return 0
		},

		"get_headers": w.getHeaders,
		"raw_header":  w.rawHeader,
		"set_header": func(l *lua.LState) int {
			w.replaceField(l, w.call.Header(), checkText(l, 1), l.Get(2))
			return 0
		},
		"clear_header": func(l *lua.LState) int {
			w.call.Header().Del(checkText(l, 1))
			return 0
		},

		"read_body":     w.readBody,
		"get_body_data": func(l *lua.LState) int { return push(l, optional(w.body(l))) },
		"get_body_file": func(l *lua.LState) int { return push(l, lua.LNil) }, // get_body_data has every body
		"get_post_args": func(l *lua.LState) int {
			if w.call.Body() == nil && w.call.BodyLength() != 0 {
				l.RaiseError("no request body found; call ngx.req.read_body first")
			}
			return pushArguments(l, w.body(l), 1)
		},
		"set_body_data": func(l *lua.LState) int {
			w.call.SetBody(io.NewSectionReader(strings.NewReader(checkText(l, 1)), 0, int64(len(checkText(l, 1)))))
			return 0
		},
		"discard_body": func(*lua.LState) int {
			if w.call.Body() == nil && w.call.BodyLength() != 0 {
				w.call.SetBody(io.NewSectionReader(strings.NewReader(""), 0, 0))
			}
			return 0
		},
	}
}

func (w *worker) setURI(l *lua.LState) int {
	c, path, jump := w.call, checkText(l, 1), l.ToBool(2)
	switch {
	case path == "":
		l.RaiseError("attempt to use zero-length uri")
	case jump && c.phase != Rewrite:
		l.RaiseError("API disabled in the context of %s_by_lua*", c.phase)
	case !l.ToBool(3) && strings.ContainsFunc(path, func(r rune) bool { return r < ' ' || r == 0x7f }):
		l.RaiseError("unsafe byte in uri %q", path)
	}
	if c.SetURI([]byte(path)); jump {
		c.Relocate(true)
		return c.halt(plugin.Next())
	}
	return 0
}

func (w *worker) getHeaders(l *lua.LState) int {
	fields, raw := w.call.Header().Fields(), l.ToBool(2)
	most := int(optNumber(l, 1, defaultMaxItems))
	truncated := most > 0 && len(fields) > most
	if truncated {
		fields = fields[:most]
	}
	headers := l.CreateTable(0, len(fields))
	for _, field := range fields {
		name := field.Name
		if !raw {
			name = hostnames.AppendLower(make([]byte, 0, 64), name)
		}
		addRepeatable(l, headers, string(name), lua.LString(field.Value))
	}
	if !raw {
		headers.Metatable = w.headersMeta
	}
	if truncated {
		return push(l, headers, lua.LString("truncated"))
	}
	return push(l, headers)
}

// indexHeaders finds "X_Token" under "x-token".
func indexHeaders(l *lua.LState) int {
	return push(l, l.CheckTable(1).RawGetString(strings.ToLower(strings.ReplaceAll(l.ToString(2), "_", "-"))))
}

func (w *worker) rawHeader(l *lua.LState) int {
	var text []byte
	if !l.ToBool(1) {
		text = append(append(text, w.variable("request").Get(w.call.Request)...), "\r\n"...)
	}
	for _, field := range w.call.Header().Fields() {
		text = wire.AppendField(text, field.Name, field.Value)
	}
	return push(l, lua.LString(append(text, "\r\n"...)))
}

func (w *worker) readBody(*lua.LState) int {
	c, o := w.call, plugin.Next()
	if c.Body() == nil && c.BodyLength() != 0 {
		w.block(func() { o = c.ReadBody() })
	}
	if !o.IsNext() {
		return c.halt(o)
	}
	return 0
}

// body returns nil for a body that is empty or unread. Unlike OpenResty it
// also gives one that went to disk, so that a policy cannot be passed by padding.
func (w *worker) body(l *lua.LState) []byte {
	body := w.call.Body()
	if body == nil || body.Size() == 0 {
		return nil
	}
	if body.Size() > maxString {
		l.RaiseError("the request body is larger than %d MB", maxString>>20)
	}
	data := make([]byte, body.Size())
	if _, err := io.ReadFull(body, data); err != nil {
		l.RaiseError("reading the request body: %v", err)
	}
	return data
}

package script

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/text/hostnames"
	"github.com/edge/edge/internal/text/uri"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// defaultMaxFields is how many headers a table gets, unless the script says otherwise.
const defaultMaxFields = 100

// pushFields is get_headers, of a request or a response.
func (w *worker) pushFields(l *lua.LState, fields []plugin.Field) int {
	limit := int(bind.OptNumber(l, 1, defaultMaxFields))
	raw := l.ToBool(2)
	truncated := limit > 0 && len(fields) > limit
	if truncated {
		fields = fields[:limit]
	}
	all := luavm.NewFields(l, len(fields), !raw)
	for _, field := range fields {
		all.Add(field.Name, field.Value)
	}
	headers := all.Table()
	if !raw {
		headers.Metatable = w.headersMeta
	}
	if truncated {
		return bind.Push(l, headers, lua.LString("truncated"))
	}
	return bind.Push(l, headers)
}

// indexHeaders finds "X_Token" under "x-token".
func indexHeaders(l *lua.LState) int {
	name := hostnames.AppendLower(make([]byte, 0, 64), []byte(l.ToString(2)))
	for i, c := range name {
		if c == '_' {
			name[i] = '-'
		}
	}
	return bind.Push(l, luavm.Field(l.CheckTable(1), string(name)))
}

// responseFields includes the length, which a response keeps apart.
func responseFields(response *plugin.Response) []plugin.Field {
	fields := slices.DeleteFunc(slices.Clone(response.Header.Fields()), func(f plugin.Field) bool {
		return bytes.Equal(f.Value, httpmsg.Omitted)
	})
	if response.Length >= 0 {
		fields = append(fields, plugin.Field{
			Name: []byte("Content-Length"), Value: strconv.AppendInt(nil, response.Length, 10),
		})
	}
	return fields
}

func (w *worker) getResponseHeaders(l *lua.LState) int {
	c := w.requestState(l)
	fields := responseFields(c.request.Response())
	if !c.request.IsSubrequest() {
		fields = append(fields, plugin.Field{
			Name: []byte("Connection"), Value: w.engine.variables.sentConnection.Get(c.request),
		})
	}
	held := c.headerCommitted && !c.request.HeaderSent() && w.thread.script.phase&requestPhases != 0 &&
		c.request.Response().Length < 0 && c.request.Protocol() == "HTTP/1.1"
	if held || w.engine.variables.sentTransferEncoding.Get(c.request) != nil {
		fields = append(fields, plugin.Field{Name: []byte("Transfer-Encoding"), Value: []byte("chunked")})
	}
	return w.pushFields(l, fields)
}

func (w *worker) headerName(l *lua.LState, n int) string {
	name := bind.CheckText(l, n)
	if w.thread.script.settings.Underscores {
		name = strings.ReplaceAll(name, "_", "-")
	}
	return name
}

func (w *worker) getHeader(l *lua.LState) int {
	fields := responseFields(w.requestState(l).request.Response())
	name := w.headerName(l, 2)
	fields = slices.DeleteFunc(fields, func(f plugin.Field) bool { return !f.Is(name) })
	switch len(fields) {
	case 0:
		return 0
	case 1:
		return bind.Push(l, lua.LString(fields[0].Value))
	}
	list := luavm.NewTable(len(fields), 0)
	for _, field := range fields {
		luavm.Append(list, lua.LString(field.Value))
	}
	return bind.Push(l, list)
}

// headerIsOpen reports whether the response's head can still be changed, and logs an attempt that is too late.
func (w *worker) headerIsOpen(c *requestState, what string) bool {
	open := w.thread.script.phase == HeaderFilter || !c.headerCommitted && !c.request.HeaderSent()
	if !open {
		c.request.Logf(plugin.Error, "attempt to set %s after sending out response headers", what)
	}
	return open
}

func (w *worker) setHeader(l *lua.LState) int {
	c := w.requestState(l)
	name := w.headerName(l, 2)
	if !w.headerIsOpen(c, "ngx.header.HEADER") {
		return 0
	}
	response := c.request.Response()
	if strings.EqualFold(name, "Content-Type") {
		name = "Content-Type"
	}
	w.replaceField(l, &response.Header, name, l.Get(3))
	switch {
	case strings.EqualFold(name, "Content-Length"):
		stated := response.Header.Get(name)
		response.Header.Del(name)
		length, err := strconv.ParseUint(string(bytes.TrimSpace(stated)), 10, 63)
		response.Length = -1
		if err == nil {
			response.Length = int64(length)
		} else if len(stated) > 0 {
			l.RaiseError("invalid Content-Length")
		}
	case httpmsg.IsAny([]byte(name), "Content-Type", "Server", "Date") && len(response.Header.Get(name)) == 0:
		response.Header.Set(name, httpmsg.Omitted)
	}
	return 0
}

func (w *worker) addResponseHeader(l *lua.LState) int {
	if c := w.requestState(l); w.headerIsOpen(c, "ngx.header.HEADER") {
		w.addFields(l, &c.request.Response().Header, w.headerName(l, 1), l.Get(2))
	}
	return 0
}

// singleValueHeaders lists the fields that a new value replaces, even in a list of values.
var singleValueHeaders = []string{
	"Host", "User-Agent", "Referer", "Authorization", "Content-Type", "Content-Length", "Content-Encoding",
	"Content-Range",
	"Range", "Server", "Date", "Location", "Refresh", "Last-Modified", "Accept-Ranges", "Expires", "If-Modified-Since",
	"ETag", "WWW-Authenticate",
}

// replaceField takes a value, a list of values, or nil to remove the field.
func (w *worker) replaceField(l *lua.LState, header *plugin.Header, name string, values lua.LValue) {
	header.Del(name)
	w.addFields(l, header, name, values)
}

// maxFieldBytes bounds the header fields that the scripts of a request set, since those outlast their waits.
const (
	maxFieldBytes = 4 << 20
	fieldOverhead = 64
)

func (c *requestState) countField(l *lua.LState, size int) {
	if c.fieldBytes+size > maxFieldBytes {
		l.RaiseError("not enough memory")
	}
	c.fieldBytes += size
}

func (w *worker) addFields(l *lua.LState, header *plugin.Header, name string, values lua.LValue) {
	if values == lua.LNil {
		return
	}
	c := w.requestState(l)
	c.countField(l, len(name))
	escaped := uri.FieldName.Append(c.request.Alloc(len(name)), []byte(name))
	bind.EachValue(values, func(value lua.LValue) {
		if text := w.toString(l, value); len(text) > 0 {
			c.countField(l, len(name)+len(text)+fieldOverhead)
			if httpmsg.IsAny(escaped, singleValueHeaders...) {
				header.Del(name)
			}
			header.Append(plugin.Field{Name: escaped, Value: uri.FieldValue.Append(c.request.Alloc(len(text)), text)})
		}
	})
}

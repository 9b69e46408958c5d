package script

import (
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/ngxutil"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

func (w *worker) requestFunctions() bind.Functions {
	return bind.Functions{
		"get_method":  func(l *lua.LState) int { return bind.Push(l, lua.LString(w.requestState(l).request.Method())) },
		"is_internal": func(l *lua.LState) int { return bind.Push(l, lua.LBool(w.requestState(l).request.Internal())) },
		"start_time":  func(l *lua.LState) int { return bind.Push(l, bind.Seconds(w.requestState(l).request.Start())) },
		"http_version": func(l *lua.LState) int {
			version := strings.TrimPrefix(w.requestState(l).request.Protocol(), "HTTP/")
			return bind.Push(l, lua.LNumber(int(version[0]-'0')*10+int(version[2]-'0'))/10)
		},
		"set_method": func(l *lua.LState) int {
			w.requestState(l).request.SetMethod(methodName(l, bind.CheckNumber(l, 1)))
			return 0
		},
		"set_uri": w.setURI,
		"get_uri_args": w.reading("args", func(l *lua.LState) int {
			return ngxutil.PushArguments(l, w.requestState(l).request.Args(), 1)
		}),
		"set_uri_args": func(l *lua.LState) int {
			c := w.requestState(l)
			l.CheckTypes(1, lua.LTString, lua.LTNumber, lua.LTTable)
			c.request.SetArgs(append(c.request.Alloc(0), w.copyQuery(l, 1)...))
			return 0
		},

		"get_headers": w.reading(modapi.AllHeaders, func(l *lua.LState) int {
			return w.pushFields(l, w.requestState(l).request.Header().Fields())
		}),
		"raw_header":   w.reading(modapi.AllHeaders, w.rawHeader),
		"set_header":   func(l *lua.LState) int { return w.setRequestHeader(l, l.Get(2)) },
		"clear_header": func(l *lua.LState) int { return w.setRequestHeader(l, lua.LNil) },
	}
}

func (w *worker) setURI(l *lua.LState) int {
	c := w.requestState(l)
	path := w.copyText(l, 1)
	jump := l.ToBool(2)
	if path == "" {
		l.RaiseError("attempt to use zero-length uri")
	}
	if i := strings.IndexFunc(path, isControl); i >= 0 && !l.ToBool(3) {
		l.RaiseError(`unsafe byte "0x%02x" in uri %q (maybe you want to set the 'binary' argument?)`, path[i], path)
	}
	if !jump {
		c.request.SetURI([]byte(path))
		return 0
	}
	s := w.scriptIn(l, ServerRewrite|Rewrite)
	c.request.SetURI([]byte(path))
	modapi.RequestOf(c.request).Relocate(true)
	c.ctx = nil
	return s.halt(plugin.Next())
}

func isControl(r rune) bool { return r < ' ' || r == 0x7f }

func (w *worker) setRequestHeader(l *lua.LState, values lua.LValue) int {
	c := w.requestState(l)
	name := bind.CheckText(l, 1)
	w.replaceField(l, c.changeHeader(), name, values)
	modapi.ScriptUseOf(c.request).NoteHeader(name)
	if strings.EqualFold(name, "Host") {
		modapi.RequestOf(c.request).SetHost(c.request.Header().Get("Host"))
	}
	return 0
}

// changeHeader returns the request's header, and first notes how it came, for ngx.req.raw_header.
func (c *requestState) changeHeader() *plugin.Header {
	if len(c.sentFields) == 0 {
		c.sentFields = append(c.sentFields, c.request.Header().Fields()...)
	}
	return c.request.Header()
}

func (w *worker) addRequestHeader(l *lua.LState) int {
	c := w.requestState(l)
	name := bind.CheckText(l, 1)
	w.addFields(l, c.changeHeader(), name, l.Get(2))
	modapi.ScriptUseOf(c.request).NoteHeader(name)
	return 0
}

func (w *worker) rawHeader(l *lua.LState) int {
	c := w.requestState(l)
	if c.request.Protocol() == "HTTP/2.0" {
		l.RaiseError("http2 requests not supported yet")
	}
	var text []byte
	if !l.ToBool(1) {
		text = append(append(text, w.engine.variables.requestLine.Get(c.request)...), "\r\n"...)
	}
	c.changeHeader()
	for _, field := range c.sentFields {
		text = httpmsg.AppendField(text, field.Name, field.Value)
	}
	return bind.Push(l, lua.LString(append(text, "\r\n"...)))
}

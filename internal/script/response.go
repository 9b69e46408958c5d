package script

import (
	"bytes"
	"net/http"
	"slices"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/uri"
	"github.com/edge/edge/plugin"
)

const (
	// outputBuffer is how much a script may write before it waits for the client.
	outputBuffer = 32 << 10
	// maxPrintDepth bounds the tables inside tables that ngx.print flattens.
	maxPrintDepth = 100
)

func (w *worker) responseFunctions() functions {
	return functions{
		"print":    func(l *lua.LState) int { return w.print(l, "") },
		"say":      func(l *lua.LState) int { return w.print(l, "\n") },
		"flush":    func(l *lua.LState) int { return w.flush(l, false) },
		"eof":      func(l *lua.LState) int { return w.flush(l, true) },
		"exit":     w.exit,
		"redirect": w.redirect,
		"exec":     w.exec,
		"send_headers": func(l *lua.LState) int {
			w.call.answered = true
			return push(l, lua.LNumber(1))
		},
	}
}

// send may wait for the client, and run filters, so it is never called with the worker locked.
func (c *call) send(flush bool) error {
	if !c.HeaderSent() {
		c.SetDefaultType(c.URI())
	}
	client, output := c.SendHeader(), c.output
	c.output = c.output[:0]
	if _, err := client.Write(output); err != nil || !flush {
		return err
	}
	return client.Flush()
}

func (w *worker) print(l *lua.LState, end string) int {
	c := w.call
	if c.ended {
		return fail(l, "seen eof")
	}
	output := c.output
	for n := 1; n <= l.GetTop(); n++ {
		output = w.appendPrinted(l, output, l.Get(n), 0)
	}
	if c.output, c.answered = append(output, end...), true; len(c.output) >= outputBuffer {
		return w.flush(l, false)
	}
	return push(l, lua.LNumber(1))
}

func (w *worker) appendPrinted(l *lua.LState, dst []byte, value lua.LValue, depth int) []byte {
	list, isTable := value.(*lua.LTable)
	if !isTable {
		dst, ok := w.appendScalar(dst, value)
		if !ok {
			l.RaiseError("string, number, boolean, nil, ngx.null, or array table expected, but got %s", value.Type())
		}
		return dst
	}
	if w.mustStop() {
		l.RaiseError("%v", errTimeout)
	}
	if depth == maxPrintDepth {
		l.RaiseError("tables are nested more than %d deep", maxPrintDepth)
	}
	list.ForEach(func(key, _ lua.LValue) {
		if key.Type() != lua.LTNumber {
			l.RaiseError("non-array table found")
		}
	})
	eachValue(list, func(member lua.LValue) { dst = w.appendPrinted(l, dst, member, depth+1) })
	return dst
}

func (w *worker) flush(l *lua.LState, end bool) int {
	c := w.call
	if c.ended {
		return fail(l, "seen eof")
	}
	c.answered, c.ended = true, end
	var err error
	w.block(func() {
		if err = c.send(!end); err == nil && end {
			err = c.SendHeader().Close()
		}
	})
	if err != nil {
		return fail(l, "nginx output filter error")
	}
	return push(l, lua.LNumber(1))
}

func (w *worker) exit(l *lua.LState) int {
	c := w.call
	switch code := int(l.CheckNumber(1)); code {
	case codeOK:
		return c.halt(plugin.Allow())
	case codeDeclined:
		return c.halt(plugin.Next())
	case codeError:
		return c.halt(plugin.Status(plugin.StatusClose))
	case plugin.StatusClose, plugin.StatusClientGone, http.StatusRequestTimeout:
		return c.halt(plugin.Status(code))
	}
	status, response := checkStatus(l, 1), c.Response()
	switch hasPage := status >= http.StatusMultipleChoices || status == http.StatusCreated || status == http.StatusNoContent; {
	case hasPage && !c.answered:
		return c.halt(plugin.Status(status))
	case hasPage && status != response.Status:
		c.Logf(plugin.Error, "attempt to set status %d via ngx.exit after sending out the response status %d",
			status, max(response.Status, http.StatusOK))
	case !c.answered && response.Status == 0:
		response.Status = status
	}
	return c.halt(plugin.Done())
}

func (c *call) mustNotHaveAnswered(l *lua.LState, function string) {
	if c.answered {
		l.RaiseError("attempt to call %s after sending out the headers", function)
	}
}

func (w *worker) redirect(l *lua.LState) int {
	c, target, status := w.call, checkText(l, 1), int(optNumber(l, 2, http.StatusFound))
	if !plugin.IsRedirect(status) {
		l.RaiseError("only the statuses 301, 302, 303, 307 and 308 are allowed")
	}
	c.mustNotHaveAnswered(l, "ngx.redirect")
	c.Response().Header.Set("Location", []byte(target))
	return c.halt(plugin.Status(status))
}

func (w *worker) exec(l *lua.LState) int {
	c := w.call
	encoded, args := uri.Split([]byte(checkText(l, 1)))
	path := uri.AppendDecoded(nil, encoded)
	if len(path) == 0 || uri.Climbs(path) {
		l.RaiseError("unsafe uri")
	}
	if more := checkQuery(l, 2); len(args) == 0 {
		args = more
	} else if len(more) > 0 {
		args = slices.Concat(args, []byte("&"), more)
	}
	c.mustNotHaveAnswered(l, "ngx.exec")
	c.execURI, c.execArgs = path, args
	return c.halt(plugin.Done())
}

func headerName(l *lua.LState, n int) string { return strings.ReplaceAll(checkText(l, n), "_", "-") }

func (w *worker) getHeader(l *lua.LState) int {
	name, response := headerName(l, 2), w.call.Response()
	if strings.EqualFold(name, "Content-Length") && response.Length >= 0 {
		return push(l, lua.LString(strconv.FormatInt(response.Length, 10)))
	}
	values := slices.Collect(response.Header.Values(name))
	if len(values) < 2 {
		return push(l, optional(response.Header.Get(name)))
	}
	list := l.CreateTable(len(values), 0)
	for _, value := range values {
		list.Append(lua.LString(value))
	}
	return push(l, list)
}

func (w *worker) setHeader(l *lua.LState) int {
	c, name := w.call, headerName(l, 2)
	response := c.Response()
	if c.answered {
		c.Logf(plugin.Error, "attempt to set ngx.header.HEADER after sending out response headers")
		return 0
	}
	if name == "content-type" {
		name = "Content-Type"
	}
	if w.replaceField(l, &response.Header, name, l.Get(3)); strings.EqualFold(name, "Content-Length") {
		stated := response.Header.Get(name)
		response.Header.Del(name)
		length, err := strconv.ParseUint(string(bytes.TrimSpace(stated)), 10, 63)
		if response.Length = -1; err == nil {
			response.Length = int64(length)
		} else if stated != nil {
			l.RaiseError("invalid Content-Length")
		}
	}
	return 0
}

// replaceField takes a value, a list of values, or nil or "" to remove the field.
func (w *worker) replaceField(l *lua.LState, header *plugin.Header, name string, values lua.LValue) {
	if header.Del(name); values == lua.LNil {
		return
	}
	eachValue(values, func(value lua.LValue) {
		text, ok := w.appendScalar(w.call.Alloc(64), value)
		if !ok {
			l.RaiseError("invalid header value of type %s", value.Type())
		}
		if len(text) > 0 {
			header.Add(name, text)
		}
	})
}

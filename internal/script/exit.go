package script

import (
	"bytes"
	"net/http"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/text/uri"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

func checkStatus(l *lua.LState, n int) int {
	status := int(bind.CheckNumber(l, n))
	if status < http.StatusOK && status != http.StatusSwitchingProtocols || status > 999 {
		l.RaiseError("invalid HTTP status %d", status)
	}
	return status
}

func (w *worker) exit(l *lua.LState) int {
	s := w.scriptIn(l, yieldablePhases|HeaderFilter|Balancer)
	switch code := int(bind.CheckNumber(l, 1)); code {
	case codeOK:
		return s.halt(plugin.Allow())
	case codeDeclined:
		return s.halt(plugin.Next())
	case codeError:
		return s.halt(plugin.Status(plugin.StatusClose))
	case plugin.StatusClose, plugin.StatusClientGone, http.StatusRequestTimeout:
		return s.halt(plugin.Status(code))
	}
	c := s.state
	status := checkStatus(l, 1)
	if s.phase&requestPhases == 0 {
		return s.halt(plugin.Status(status))
	}
	response := c.request.Response()
	switch hasPage := status >= http.StatusMultipleChoices || status == http.StatusNoContent; {
	case hasPage && !c.headerCommitted:
		c.lastExit = status
		return s.halt(plugin.Status(status))
	case hasPage && status != response.Status:
		c.request.Logf(plugin.Error, "attempt to set status %d via ngx.exit after sending out the response status %d",
			status, response.Status)
	case !c.headerCommitted && response.Status == 0:
		response.Status = status
	}
	return s.halt(plugin.Done())
}

func (c *requestState) mustNotHaveResponded(l *lua.LState, attempt string) {
	if c.headerCommitted {
		l.RaiseError("attempt to call %s", attempt)
	}
}

func (w *worker) redirect(l *lua.LState) int {
	s := w.scriptIn(l, requestPhases)
	target := w.copyText(l, 1)
	status := int(bind.OptNumber(l, 2, http.StatusFound))
	if !httpmsg.IsRedirect(status) {
		l.RaiseError("only ngx.HTTP_MOVED_TEMPORARILY, ngx.HTTP_MOVED_PERMANENTLY, ngx.HTTP_PERMANENT_REDIRECT, " +
			"ngx.HTTP_SEE_OTHER, and ngx.HTTP_TEMPORARY_REDIRECT are allowed")
	}
	if i := strings.IndexFunc(target, isControl); i >= 0 {
		l.RaiseError(`unsafe byte "0x%02x" in redirect uri %q`, target[i], target)
	}
	s.state.mustNotHaveResponded(l, "ngx.redirect after sending out the headers")
	s.state.request.Response().Header.Set("Location", []byte(target))
	return s.halt(plugin.Status(status))
}

func (w *worker) exec(l *lua.LState) int {
	s := w.scriptIn(l, requestPhases)
	if l.Get(1) == lua.LString("") {
		l.RaiseError("The uri argument is empty")
	}
	path, args := splitTarget(l, w.copyText(l, 1))
	args = joinQueries(args, w.copyQuery(l, 2))
	s.state.mustNotHaveResponded(l, "ngx.exec after sending out response headers")
	s.execURI = path
	s.execArgs = args
	return s.halt(plugin.Done())
}

// splitTarget takes apart the URI of an internal request.
func splitTarget(l *lua.LState, target string) (path, args []byte) {
	encoded, args := uri.Split([]byte(target))
	path = uri.AppendDecoded(nil, encoded)
	if len(path) == 0 || uri.HasTraversal(path) || bytes.IndexByte(path, 0) >= 0 {
		l.RaiseError("unsafe uri")
	}
	return path, args
}

func joinQueries(first, second []byte) []byte {
	if len(first) == 0 || len(second) == 0 {
		return slices.Concat(first, second)
	}
	return slices.Concat(first, []byte("&"), second)
}

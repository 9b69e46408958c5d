package admin

import (
	"bytes"
	"cmp"
	"embed"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/edge/edge/internal/ops/api"
	"github.com/edge/edge/plugin"
)

// location is one admin location.
type location struct {
	node   *node
	prefix string
	users  *userList
	logins *logins
}

var securityHeaders = [][2]string{
	{"Cache-Control", "no-store"},
	{"X-Content-Type-Options", "nosniff"},
	{"Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'; form-action 'none'; base-uri 'none'"},
}

func (s *location) serve(r plugin.Request) plugin.Outcome {
	for _, field := range securityHeaders {
		r.Response().Header.Set(field[0], []byte(field[1]))
	}
	rest, inside := bytes.CutPrefix(r.URI(), []byte(strings.TrimSuffix(s.prefix, "/")))
	switch {
	case !inside || len(rest) > 0 && rest[0] != '/':
		return plugin.Status(http.StatusNotFound)
	case len(rest) == 0:
		r.Response().Header.Set("Location", r.AbsoluteURL([]byte((&url.URL{Path: s.prefix + "/"}).EscapedPath())))
		return plugin.Status(http.StatusMovedPermanently)
	case isCrossSite(r):
		return reply(r, nil, refuse(http.StatusForbidden, "a browser may not write from another site"))
	}
	user, err := s.logins.authenticate(r, s.users.current(r), s.node.failedLogins)
	if err != nil {
		return reply(r, nil, err)
	}
	if bytes.HasPrefix(rest, []byte("/api/")) {
		answer, err := (&call{request: r, node: s.node, user: user}).dispatch(rest[len("/api"):])
		return reply(r, answer, err)
	}
	return sendAsset(r, string(rest[1:]))
}

var crossOrigin http.CrossOriginProtection

func isCrossSite(r plugin.Request) bool {
	header := http.Header{}
	for _, name := range []string{"Origin", "Sec-Fetch-Site"} {
		header.Set(name, string(r.Header().Get(name)))
	}
	return crossOrigin.Check(&http.Request{
		Method: r.Method(), Host: string(r.Header().Get("Host")), URL: &url.URL{}, Header: header,
	}) != nil
}

func reply(r plugin.Request, answer any, err error) plugin.Outcome {
	status := http.StatusOK
	if err != nil {
		status = http.StatusInternalServerError
		answer = api.Problem{Error: err.Error()}
		if refused, ok := errors.AsType[*statusError](err); ok {
			status = refused.status
		}
	}
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(answer) != nil {
		return plugin.Status(http.StatusInternalServerError)
	}
	r.SetStatus(status)
	r.Response().Header.Set("Content-Type", []byte("application/json"))
	return r.Send(body.Bytes())
}

//go:embed dashboard
var dashboard embed.FS

var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8",
	".svg": "image/svg+xml",
}

// readAsset finds a file by its name without the extension, which would
// hand it to a location such as "~ \.(js|css)$", as most sites have one.
func readAsset(name string) (content []byte, mediaType string) {
	for extension, mediaType := range mediaTypes {
		if content, err := dashboard.ReadFile("dashboard/" + name + extension); err == nil {
			return content, mediaType
		}
	}
	return nil, ""
}

func sendAsset(r plugin.Request, name string) plugin.Outcome {
	content, mediaType := readAsset(cmp.Or(name, "index"))
	if content == nil {
		return reply(r, nil, unknown("page", name))
	}
	if r.Method() != http.MethodGet && r.Method() != http.MethodHead {
		r.Response().Header.Set("Allow", []byte("GET, HEAD"))
		return reply(r, nil, refuse(http.StatusMethodNotAllowed, "the API is under api/"))
	}
	r.Response().Header.Set("Content-Type", []byte(mediaType))
	return r.Send(content)
}

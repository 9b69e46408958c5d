package admin

import (
	"fmt"
	"net/http"
	"net/url"
	"reflect"

	"github.com/fasthttp/router"
	"github.com/valyala/fasthttp"

	"github.com/edge/edge/internal/ops/users"
	"github.com/edge/edge/plugin"
)

// route is one operation. The router and the OpenAPI description both come from it.
type route struct {
	method, path, summary string
	role                  users.Role
	count                 *countParam  // its one query parameter, if any
	in, out               reflect.Type // in is nil without a body
	handle                func(*call) (any, error)
}

// countParam is a query parameter that says how much to list.
type countParam struct {
	name                string
	defaultValue, limit int
}

// call is one request to the API, from a known user.
type call struct {
	*node
	request plugin.Request
	user    users.User
	name    string // the path's {name}
	count   int
}

// getRoute declares a GET, which every user may make.
func getRoute[Out any](path, summary string, handle func(*call) Out) route {
	return fallibleGetRoute(path, summary, func(c *call) (Out, error) { return handle(c), nil })
}

// fallibleGetRoute is reading that can fail.
func fallibleGetRoute[Out any](path, summary string, handle func(*call) (Out, error)) route {
	return route{
		method: http.MethodGet, path: path, summary: summary, out: reflect.TypeFor[Out](),
		handle: func(c *call) (any, error) { return handle(c) },
	}
}

func (r route) withCount(name string, defaultValue, limit int) route {
	r.count = &countParam{name, defaultValue, limit}
	return r
}

// writeRoute declares an operation that takes a body. If handle refuses with a 4xx, it must have changed nothing.
func writeRoute[In, Out any](
	method, path string, role users.Role, summary string, handle func(*call, In) (Out, error),
) route {
	return route{
		method: method, path: path, summary: summary, role: role, in: reflect.TypeFor[In](),
		out: reflect.TypeFor[Out](),
		handle: func(c *call) (any, error) {
			var in In
			if err := readJSON(c.request, &in); err != nil {
				return nil, err
			}
			return handle(c, in)
		},
	}
}

// statusError is an error with a status.
type statusError struct {
	status int
	cause  string
}

func (r *statusError) Error() string { return r.cause }

func refuse(status int, format string, args ...any) error {
	return &statusError{status, fmt.Sprintf(format, args...)}
}

func unknown(kind, name string) error {
	return refuse(http.StatusNotFound, "unknown %s %.200q", kind, name)
}

type routeKey struct{}

// newRouter makes one whose handlers only note their route, since the request is edge's own and not fasthttp's.
func newRouter(routes []route) *router.Router {
	r := router.New()
	r.RedirectTrailingSlash = false
	r.RedirectFixedPath = false
	r.HandleOPTIONS = false
	for _, found := range routes {
		r.Handle(found.method, found.path, func(ctx *fasthttp.RequestCtx) { ctx.SetUserValue(routeKey{}, found) })
	}
	return r
}

func (c *call) dispatch(path []byte) (any, error) {
	var ctx fasthttp.RequestCtx
	if c.request.Method() != http.MethodHead {
		ctx.Request.Header.SetMethod(c.request.Method())
	}
	ctx.Request.URI().SetPathBytes(path)
	c.router.Handler(&ctx)
	found, ok := ctx.UserValue(routeKey{}).(route)
	switch allowed := ctx.Response.Header.Peek("Allow"); {
	case !ok && len(allowed) > 0:
		c.request.Response().Header.Set("Allow", allowed)
		return nil, refuse(http.StatusMethodNotAllowed, "this path takes %s", allowed)
	case !ok:
		return nil, refuse(http.StatusNotFound, "unknown path %.200q; openapi.json lists them", path)
	case c.user.Role < found.role:
		return nil, refuse(http.StatusForbidden, "this needs the role %s, and %q has the role %s",
			found.role, c.user.Name, c.user.Role)
	}
	c.name, _ = ctx.UserValue("name").(string)
	if err := c.readQuery(found.count); err != nil {
		return nil, err
	}
	return found.handle(c)
}

func (c *call) readQuery(taken *countParam) error {
	if taken != nil {
		c.count = taken.defaultValue
	}
	query, err := url.ParseQuery(string(c.request.Args()))
	for name, values := range query {
		if taken == nil || name != taken.name {
			// A write that was meant for one key, or for a while, must not be taken for all, or for good.
			return refuse(http.StatusBadRequest, "unknown query parameter %.40q", name)
		}
		c.count, err = plugin.NumberIn(1, taken.limit)(values[0])
	}
	if err != nil {
		return refuse(http.StatusBadRequest, "invalid query: %v", err)
	}
	return nil
}

package modapi_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/plugin"
)

// describe puts "?" after an input that is only tested, and "!" after one that a script assigns.
func describe(all modapi.Inputs) string {
	var names []string
	for _, in := range all {
		name := in.Name
		if !in.Copied {
			name += "?"
		}
		if in.Scripted {
			name += "!"
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func TestInputs(t *testing.T) {
	for _, c := range []struct{ name, http, server, location, want, wantHere string }{
		{name: "direct", location: "probe a$ARG_x/$uri;", want: "arg_x uri"},
		{
			name: "maps", http: "map $b $a { 1 $cookie_c; } map $arg_x $b { 1 one; }", location: "probe $a;",
			want: "a arg_x? b? cookie_c",
		},
		{name: "a map's group", http: `map $http_x $a { "~^B (.+)" $1; }`, location: "probe $a;", want: "a http_x"},
		{name: "a named group", http: `map $http_x $a { "~(?<g>.+)" $g; }`, location: "probe $a;", want: "a g http_x"},
		{name: "a cycle", http: "map $a $b { 1 $a; } map $b $a { 1 $b; }", location: "probe $a;", want: "a b"},
		{
			name: "geo and split_clients", http: "geo $http_x $a { } split_clients $cookie_c $b { * 1; }",
			location: "probe $a$b;", want: "a b cookie_c? http_x?",
		},
		{
			name: "a condition", server: "if ($http_cookie ~ in) { set $a 1; }", location: "probe $a;",
			want: "a http_cookie?",
		},
		{
			name: "a condition's group", server: "location /b { if ($http_y ~ (.+)) { return 200; } }",
			location: "if ($http_x ~ (.+)) { set $a $1; } probe $a;", want: "a http_x",
		},
		{name: "Lua", location: "set_by_lua $a 'return 1' $arg_x; probe $a;", want: "a! arg_x"},
		{
			name: "auth_request_set", location: "auth_request_set $a $upstream_http_user; probe $a;",
			want: "a upstream_http_user",
		},
		{
			name: "another location", server: "location /b { set $a $cookie_c; }", location: "set $a $uri; probe $a;",
			want: "a cookie_c uri", wantHere: "a uri",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			var anywhere, here string
			probe := &plugin.Directive[plugin.Template]{
				Spec: plugin.Spec{Name: "probe", In: plugin.Location, Args: plugin.Exactly(1)},
				Parse: func(s *plugin.Statement) (plugin.Template, error) {
					value, err := s.Template(s.Args[0])
					s.Config().AfterParse(func() error {
						anywhere = describe(modapi.InputsOf(s.Config(), value))
						here = describe(modapi.InputsIn(s.Block, value))
						return nil
					})
					return value, err
				},
			}
			w := edgetest.New(t, plugin.Module{Name: "probe", Directives: []plugin.Declaration{probe}})
			w.Start(c.http, c.server+" location / { "+c.location+" }")
			if c.wantHere == "" {
				c.wantHere = c.want
			}
			if anywhere != c.want || here != c.wantHere {
				t.Errorf("got %q and in the location %q, want %q and %q", anywhere, here, c.want, c.wantHere)
			}
		})
	}
}

// Package moreheaders sets and clears headers, as OpenResty's headers-more module does.
//
// A rule is one directive: the statuses and types that it covers, and the changes that it makes.
package moreheaders

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// Module is the more_* directives.
var Module = plugin.Module{
	Name:       "moreheaders",
	Directives: []plugin.Declaration{setOutput, clearOutput, setInput, clearInput},
	Build: func(b plugin.Block, chain plugin.Chain) error {
		if all := rulesOf(b, setInput, clearInput); all != nil {
			chain.Use(plugin.Adjust, all.changeRequest)
		}
		if all := rulesOf(b, setOutput, clearOutput); all != nil {
			chain.Use(plugin.Filter, all.changeResponse)
		}
		return nil
	},
}

// rule is one directive.
type rule struct {
	depth, order int
	types        []string
	statuses     []int
	appends      bool
	onlyReplaces bool
	changes      []change
}

// change sets a header, or clears it if the value is empty.
type change struct {
	name     string
	isPrefix bool
	value    plugin.Template
}

type rules []*rule

// rulesOf returns the rules of the outermost block first, and each block's as they are written.
func rulesOf(b plugin.Block, set, remove *plugin.Directive[*rule]) rules {
	all := append(set.All(b), remove.All(b)...)
	slices.SortFunc(all, func(x, y *rule) int { return cmp.Or(x.depth-y.depth, x.order-y.order) })
	return all
}

func (u *rule) covers(contentType []byte, status int) bool {
	return (u.types == nil || slices.Contains(u.types, string(contentType))) &&
		(u.statuses == nil || slices.Contains(u.statuses, status))
}

func (u *rule) apply(header *plugin.Header, c *change, value []byte) {
	switch {
	case c.isPrefix:
		header.DelFunc(func(f plugin.Field) bool { return httpmsg.Is(f.Name[:min(len(f.Name), len(c.name))], c.name) })
	case u.onlyReplaces && header.Get(c.name) == nil:
	case u.appends && len(value) > 0:
		header.Add(c.name, value)
	case len(value) > 0:
		header.Set(c.name, value)
	case !u.appends:
		header.Del(c.name)
	}
}

func (all rules) changeRequest(r plugin.Request) plugin.Outcome {
	for _, u := range all {
		if !u.covers(r.Header().Get("Content-Type"), 0) {
			continue
		}
		for i := range u.changes {
			c := &u.changes[i]
			u.apply(r.Header(), c, c.value.Eval(r))
			if httpmsg.Is([]byte(c.name), "Host") {
				modapi.RequestOf(r).SetHost(r.Header().Get("Host"))
			}
		}
	}
	return plugin.Next()
}

func (all rules) changeResponse(r plugin.Request) plugin.Outcome {
	response := r.Response()
	for _, u := range all {
		mediaType, _, _ := bytes.Cut(response.Header.Get("Content-Type"), []byte(";"))
		if !u.covers(mediaType, response.Status) {
			continue
		}
		for i := range u.changes {
			c := &u.changes[i]
			value := c.value.Eval(r)
			name := []byte(c.name)
			switch {
			case c.isPrefix:
				u.apply(&response.Header, c, nil)
			case httpmsg.Is(name, "Content-Length"):
				response.Length = -1
				if length, err := strconv.ParseUint(string(value), 10, 63); err == nil {
					response.Length = int64(length)
				}
			case len(value) == 0 && httpmsg.IsAny(name, "Server", "Date"):
				response.Header.Set(c.name, httpmsg.Omitted)
			default:
				u.apply(&response.Header, c, value)
			}
		}
	}
	return plugin.Next()
}

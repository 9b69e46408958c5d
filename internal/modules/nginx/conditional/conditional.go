// Package conditional answers If-None-Match and its kin for files and cached responses.
//
// It is one filter, which turns a response that is marked Conditional into a 304 or a 412.
package conditional

import (
	"bytes"
	"net/http"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// Module is nginx's not-modified filter.
var Module = plugin.Module{
	Name:       "conditional",
	Directives: []plugin.Declaration{ifModifiedSince},
	Build: func(_ plugin.Block, chain plugin.Chain) error {
		chain.Use(plugin.Filter, filter)
		return nil
	},
}

type comparison int

const (
	never comparison = iota
	exact
	before
)

var ifModifiedSince = plugin.Setting("if_modified_since", "off | exact | before", "exact",
	plugin.OneOf(map[string]comparison{"off": never, "exact": exact, "before": before}),
	"How a response's time must compare with If-Modified-Since to give 304.")

func filter(r plugin.Request) plugin.Outcome {
	response := r.Response()
	request := r.Header()
	if !response.Conditional || response.Status != http.StatusOK || r.IsSubrequest() {
		return plugin.Next()
	}
	if since := request.Get("If-Unmodified-Since"); since != nil && !modifiedBy(response, since, before) {
		return plugin.Status(http.StatusPreconditionFailed)
	}
	if tags := request.Get("If-Match"); tags != nil && !listsTag(tags, response.Header.Get("ETag"), false) {
		return plugin.Status(http.StatusPreconditionFailed)
	}
	since := request.Get("If-Modified-Since")
	tags := request.Get("If-None-Match")
	if since == nil && tags == nil ||
		since != nil && !modifiedBy(response, since, ifModifiedSince.Get(r.Block())) ||
		tags != nil && !listsTag(tags, response.Header.Get("ETag"), true) {
		return plugin.Next()
	}
	response.Status = http.StatusNotModified
	response.Length = -1
	response.Header.DelFunc(func(f plugin.Field) bool {
		return httpmsg.IsAny(f.Name, "Content-Type", "Content-Encoding", "Accept-Ranges")
	})
	return plugin.Next()
}

// modifiedBy reports whether the response was last modified at that date or, if how allows it, earlier.
func modifiedBy(response *plugin.Response, date []byte, how comparison) bool {
	modified, known := httpmsg.ParseDate(response.Header.Get("Last-Modified"))
	limit, valid := httpmsg.ParseDate(date)
	return known && valid && (how == exact && modified.Equal(limit) || how == before && !modified.After(limit))
}

func listsTag(list, tag []byte, weak bool) bool {
	if weak {
		tag = bytes.TrimPrefix(tag, []byte("W/"))
	}
	for item := range httpmsg.Items(list) {
		if weak {
			item = bytes.TrimPrefix(item, []byte("W/"))
		}
		if string(item) == "*" || bytes.Equal(item, tag) {
			return true
		}
	}
	return false
}

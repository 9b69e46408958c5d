// Package codings is what gzip, gunzip and brotli share.
//
// A [Filter] chooses the responses to compress. [Accepts] and [GzipClients] say who may be sent them. A [Writer]
// feeds one body to a [Compressor], and holds little while it waits. Cached pages and files are compressed once
// (stored.go), and their copies are kept in memory (copies.go).
package codings

import (
	"bytes"
	"net/http"
	"slices"
	"strconv"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// Directives is the settings that are named after gzip, and that the other modules obey too.
var Directives = []plugin.Declaration{vary, httpVersion, proxied, disable}

var vary = plugin.Flag("gzip_vary", "off", "Adds Vary: Accept-Encoding to responses that may be compressed.")

// Vary is the value of gzip_vary.
type Vary bool

// VaryIn returns a block's.
func VaryIn(b plugin.Block) Vary { return Vary(vary.Get(b)) }

// Add marks a response whose coding depends on the client.
func (on Vary) Add(header *plugin.Header) {
	if bool(on) && !slices.ContainsFunc(header.Fields(), func(f plugin.Field) bool {
		return f.Is("Vary") && httpmsg.Is(f.Value, "Accept-Encoding")
	}) {
		header.Add("Vary", []byte("Accept-Encoding"))
	}
}

// Accepts reports whether the client asks for a coding. A subrequest never does.
func Accepts(r plugin.Request, coding string) bool {
	for item := range httpmsg.Items(r.Header().Get("Accept-Encoding")) {
		if name, weight, weighted := bytes.Cut(item, []byte(";")); httpmsg.Is(bytes.TrimSpace(name), coding) {
			q, _ := strconv.ParseFloat(string(bytes.TrimLeft(weight, " qQ=")), 64)
			return !r.IsSubrequest() && (!weighted || q > 0 && q <= 1)
		}
	}
	return false
}

// Filter compresses responses in one coding.
type Filter struct {
	Format
	Types     httpmsg.TypeSet
	MinLength int64
	Vary      Vary
	Accepts   func(plugin.Request) bool
	Sizes     plugin.Local[Size]
	// Begin returns the compressor of one body.
	Begin func() Compressor
}

// Handle is the handler for the Filter phase.
func (f *Filter) Handle(r plugin.Request) plugin.Outcome {
	response := r.Response()
	header := &response.Header
	status := response.Status
	if status != http.StatusOK && status != http.StatusForbidden && status != http.StatusNotFound ||
		len(header.Get("Content-Encoding")) > 0 || response.Length >= 0 && response.Length < f.MinLength ||
		!f.Types.Has(header.Get("Content-Type")) {
		return plugin.Next()
	}
	f.Vary.Add(header)
	if !f.Accepts(r) {
		return plugin.Next()
	}
	httpmsg.ForgetLength(response)
	httpmsg.WeakenETag(r)
	header.Set("Content-Encoding", []byte(f.Coding))
	r.WrapBody(func(next plugin.BodyWriter) plugin.BodyWriter {
		return responseWriter{NewWriter(next, f.Begin(), f.Sizes.Get(r)), f}
	})
	return plugin.Next()
}

// Size is a response's bytes before and after compression.
type Size struct{ Before, After int }

// Ratio is the value of $gzip_ratio or $brotli_ratio; nil unless there is more than the format's framing.
func (s *Size) Ratio(r plugin.Request, framing int) []byte {
	if s.After <= framing {
		return nil
	}
	return strconv.AppendFloat(r.Alloc(8), float64(s.Before)/float64(s.After), 'f', 2, 64)
}

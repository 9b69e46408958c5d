// Package gzip compresses responses, or serves files that are compressed already.
//
// A stream is the gzip format of one body. It borrows a deflater for each block.
package gzip

import (
	"github.com/edge/edge/internal/storage/files"
	"github.com/edge/edge/internal/transport/codings"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// Module is nginx's gzip and gzip_static modules.
var Module = plugin.Module{
	Name:       "gzip",
	Directives: append([]plugin.Declaration{enabled, level, types, minLength, static}, codings.Directives...),
	Variables: []plugin.Variable{{
		Name: "gzip_ratio", Help: "How many times smaller the response became.",
		Get: func(r plugin.Request) []byte { return sizes.Get(r).Ratio(r, framing) },
	}},
	Build: build,
}

var (
	enabled = plugin.Flag("gzip", "off", "Compresses responses for clients that accept it.").
		Within(plugin.AnyLevel | plugin.LocationIf)
	level     = plugin.Setting("gzip_comp_level", "1…9", "1", plugin.NumberIn(1, 9), "How hard to compress.")
	types     = httpmsg.TypesDirective("gzip_types", "", "The types, beside text/html, that are compressed.")
	minLength = plugin.Size("gzip_min_length", "20", "A response with a smaller Content-Length is left alone.")
	static    = files.UseDirective("gzip_static", ".gz")
)

var sizes = plugin.NewLocal[codings.Size]()

func build(b plugin.Block, chain plugin.Chain) error {
	if enabled.Get(b) {
		effort := level.Get(b)
		chain.Use(plugin.Filter, (&codings.Filter{
			Format: codings.Format{Coding: "gzip", Level: effort},
			Types:  types.All(b), MinLength: minLength.Get(b), Vary: codings.VaryIn(b),
			Accepts: codings.GzipClientsIn(b).Include, Sizes: sizes,
			Begin: func() codings.Compressor { return &stream{level: effort} },
		}).Handle)
	}
	if use := static.Get(b); use != files.Never {
		chain.Use(plugin.Content, (&files.Precompressed{
			Use: use, Suffix: ".gz", Coding: "gzip", Accepts: codings.GzipClientsIn(b).Include,
			Vary: codings.VaryIn(b), ETag: files.ETag.Get(b), Symlinks: files.DisableSymlinks.Get(b),
		}).Serve)
	}
	return nil
}

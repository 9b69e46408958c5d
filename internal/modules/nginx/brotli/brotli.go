// Package brotli compresses responses with Brotli, or serves files that are compressed already.
//
// A stream is one body. It borrows an encoder for each block, and goes on with a blockEncoder if another response
// has had that meanwhile.
package brotli

import (
	"fmt"
	"math/bits"

	"github.com/edge/edge/internal/storage/files"
	"github.com/edge/edge/internal/transport/codings"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// Module is the filter and static modules of ngx_brotli.
var Module = plugin.Module{
	Name:       "brotli",
	Directives: []plugin.Declaration{enabled, level, types, minLength, window, static},
	Variables: []plugin.Variable{{
		Name: "brotli_ratio", Help: "How many times smaller the response became.",
		Get: func(r plugin.Request) []byte { return sizes.Get(r).Ratio(r, 0) },
	}},
	Build: build,
}

var (
	enabled = plugin.Flag("brotli", "off", "Compresses responses for clients that accept it, in preference to gzip.").
		Within(plugin.AnyLevel | plugin.LocationIf)
	level     = plugin.Setting("brotli_comp_level", "0…11", "6", plugin.NumberIn(0, maxLevel), "How hard to compress.")
	types     = httpmsg.TypesDirective("brotli_types", "", "The types, beside text/html, that are compressed.")
	minLength = plugin.Size("brotli_min_length", "20", "A response with a smaller Content-Length is left alone.")
	window    = plugin.Setting("brotli_window", "1k | 2k | 4k … 16m", "512k", parseWindow,
		"How far back the compressor may look. It never looks further than 1m.")
	static = files.UseDirective("brotli_static", ".br")
)

// parseWindow returns the size's logarithm.
func parseWindow(text string) (int, error) {
	size, err := plugin.ParseSize(text)
	if err != nil || size < 1<<10 || size > 16<<20 || size&(size-1) != 0 {
		return 0, fmt.Errorf("invalid value %q, it must be a power of two from 1k to 16m", text)
	}
	return min(bits.TrailingZeros64(uint64(size)), maxWindowBits), nil
}

var sizes = plugin.NewLocal[codings.Size]()

func accepts(r plugin.Request) bool { return codings.Accepts(r, "br") }

func build(b plugin.Block, chain plugin.Chain) error {
	if enabled.Get(b) {
		chosen := settings{level.Get(b), window.Get(b)}
		chain.Use(plugin.Filter, (&codings.Filter{
			Format: codings.Format{Coding: "br", Level: chosen.level, Window: chosen.windowBits},
			Types:  types.All(b), MinLength: minLength.Get(b), Vary: codings.VaryIn(b), Sizes: sizes,
			Accepts: accepts, Begin: func() codings.Compressor { return &stream{settings: chosen} },
		}).Handle)
	}
	if use := static.Get(b); use != files.Never {
		chain.Use(plugin.Content, (&files.Precompressed{
			Use: use, Suffix: ".br", Coding: "br", Accepts: accepts, Vary: codings.VaryIn(b), ETag: files.ETag.Get(b),
			Symlinks: files.DisableSymlinks.Get(b),
		}).Serve)
	}
	return nil
}

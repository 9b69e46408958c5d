// Package lua holds the Lua that is built into edge.
package lua

import "embed"

// Files holds the libraries, under the paths that their module names give.
//
//go:embed *
var Files embed.FS

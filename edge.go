// Package edge is the gateway as a library, for building it with more modules.
package edge

import (
	"os"

	"github.com/edge/edge/internal/cli"
	"github.com/edge/edge/internal/modules"
	"github.com/edge/edge/plugin"
)

// Main runs the command line with the built-in modules and then extra, and exits.
func Main(extra ...plugin.Module) {
	os.Exit(cli.Run(os.Args[1:], append(modules.BuiltIn(), extra...), os.Stdout, os.Stderr))
}
